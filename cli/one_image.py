"""What `identify` and `verify` have in common: one still, one event, one exit code."""

import time
from pathlib import Path

from ..engines.errors import PalmEdgeError
from ..runtime.door.door import decide_once
from ..runtime.events import Event
from ..runtime.latency import TOTAL
from ..runtime.matcher.verdict import NOT_ENROLLED
from ..runtime.pair_reader import PairReader
from ..runtime.settings import Settings
from ..runtime.sinks.base import Audit
from ..runtime.sources.stills import Still
from ..runtime.terminal.parts import open_matcher
from .process import standard_output

EXIT_CODES = {"match": 0, "no_match": 1, "retry": 3}


def decide_on_image(settings: Settings, image: Path, ir: Path | None, claimed: str | None) -> int:
    pair = Still(image, ir).read()
    with open_matcher(settings) as matcher:
        started = time.monotonic()
        reading = PairReader(matcher.recognizer, ir is not None, settings.allow_print_only).read(pair)
        decision = decide_once(matcher, reading, claimed)
        if decision.reason == NOT_ENROLLED:
            raise PalmEdgeError(f"{claimed!r} is not enrolled; `palm-edge gallery list` shows who is")
        stage_ms = reading.stage_ms | decision.stage_ms | {TOTAL: 1000 * (time.monotonic() - started)}
        event = Event.of(decision, stage_ms, "file", image, settings.terminal)
        standard_output(settings.json).emit(event)
        Audit(matcher.gallery).emit(event)
    return EXIT_CODES[event.event]
