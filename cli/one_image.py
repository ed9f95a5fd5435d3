"""What `identify` and `verify` have in common: one still, one event, one exit code."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..engines.errors import PalmEdgeError
from ..runtime.door.door import decide_once
from ..runtime.events import Event
from ..runtime.latency import TOTAL
from ..runtime.matcher import NOT_ENROLLED
from ..runtime.pair_reader import PairReader
from ..runtime.sinks.base import Audit
from ..runtime.sources.stills import Still
from .terminal_setup import open_matcher, standard_output

EXIT_CODES = {"match": 0, "no_match": 1, "retry": 3}


def decide_on_image(flags: Mapping[str, Any], image: Path, ir: Path | None, claimed: str | None) -> int:
    pair = Still(image, ir).read()
    with open_matcher(flags) as matcher:
        started = time.monotonic()
        reading = PairReader(matcher.recognizer, ir is not None, flags["allow_print_only"]).read(pair)
        decision = decide_once(matcher, reading, claimed)
        if decision.reason == NOT_ENROLLED:
            raise PalmEdgeError(f"{claimed!r} is not enrolled; `palm-edge gallery list` shows who is")
        stage_ms = reading.stage_ms | decision.stage_ms | {TOTAL: 1000 * (time.monotonic() - started)}
        event = Event.of(decision, stage_ms, "file", image, flags["terminal"])
        standard_output(flags["json"]).emit(event)
        Audit(matcher.gallery).emit(event)
    return EXIT_CODES[event.event]
