"""Enrol and recognise in a few lines. The commands and the server do so through this class too."""

import math
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...engines.errors import PalmEdgeError
from ..door.door import Door, decide_once
from ..enrolment.folder import require_corresponding_names
from ..enrolment.guided import Enrolment, gather
from ..enrolment.photos import log_left_out, palms_in
from ..events import Event, Preview, event_values
from ..gallery import Gallery, Person
from ..gallery.edit import check_name
from ..gallery.names import clean_groups, clean_name
from ..images import ImageLike
from ..latency import TOTAL
from ..pair_reader import PairReader
from ..pipeline import Pipeline
from ..settings import EVENTS, PAGE, PANEL, Settings, section
from ..sinks import Sink
from ..sources.pair import Origin, Source
from ..terminal.parts import open_cameras, open_matcher
from .history import AuditBuffer
from .inputs import Address, Images, Supplied, is_address, pair_of
from .result import Result

# What only a whole terminal has. To take one and do nothing with it would mislead.
NOT_HERE = {"camera", "ir", "json", "record", *section(PAGE), *section(EVENTS), *section(PANEL)}


class Palms:
    """A gallery with its model. Any thread may use it, and it opens no door.

    `gallery` is a path, a PostgreSQL address or an open `Gallery`. The keywords are the commands' flags,
    such as `key_file`, `group` and `allow_print_only`, and win over `settings`.
    """

    def __init__(
        self,
        gallery: str | os.PathLike[str] | Gallery | None = None,
        *,
        create: bool = True,
        settings: Settings | None = None,
        **flags: Any,
    ) -> None:
        if unknown := flags.keys() - (vars(Settings()).keys() - NOT_HERE):
            raise PalmEdgeError(f"Palms has no setting {min(unknown)!r}; docs/library.md lists those it has")
        shared = gallery if isinstance(gallery, Gallery) else None
        if gallery is not None and shared is None:
            flags["gallery"] = gallery
        self.settings = replace(settings or Settings(), **flags)
        self._terminal, self._is_closed = self.settings.terminal_id, False
        self._resources = ExitStack()
        self.matcher = self._resources.enter_context(open_matcher(self.settings, create, shared))
        self.gallery = self.matcher.gallery
        self._history = AuditBuffer(self.gallery)
        self._resources.callback(self._history.flush)

    def __enter__(self) -> "Palms":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._is_closed = True
        self._resources.close()

    def identify(
        self, image: ImageLike, ir: ImageLike | None = None, *, source: Origin | None = None
    ) -> Result:
        """Whose palm is it? `source` is how the audit log describes the image."""
        return self._decide(None, image, ir, source)

    def verify(
        self, name: str, image: ImageLike, ir: ImageLike | None = None, *, source: Origin | None = None
    ) -> Result:
        """Is it this person's palm? They are given by name or by id."""
        return self._decide(clean_name(name), image, ir, source)

    def enroll(
        self,
        name: str,
        photos: ImageLike | Images | Address | Source,
        ir: ImageLike | Images | Address | None = None,
        *,
        groups: Iterable[str] = (),
        both_hands: bool = False,
        add_palm: bool = False,
        on_left_out: Callable[[str], None] = log_left_out,
        sinks: Sequence[Sink] = (),
        source: Origin | None = None,
    ) -> Person:
        """Store a person from photos, or from whatever `--camera` takes. All is stored, or nothing.

        `on_left_out` is told of each photo that is not used, and why. `sinks` get a camera's guidance.
        """
        self._require_open()
        name, groups = clean_name(name), clean_groups(groups)
        known = self.gallery.index().find(name)
        check_name(name, known, add_palm, groups)  # Before anyone holds up a hand.
        recognizer, samples = self.matcher.recognizer, self.settings.samples
        hands = 2 if both_hands or self.settings.both_hands else 1
        with ExitStack() as opened:
            if isinstance(photos, Source):
                pairs = photos
            elif is_address(photos):
                pairs = opened.enter_context(open_to_enrol(self._showing(photos, ir)))
            else:
                pairs = Supplied(photos, ir, fps=None)
            if pairs.stills:
                palms = palms_in(recognizer, pairs, samples, hands, on_left_out)
            else:
                timeout_s = self.settings.timeout_s if pairs.origin == "live" else math.inf
                palms = gather(Enrolment(recognizer, samples, hands, timeout_s), pairs, sinks)
        if len(palms) < hands:
            on_left_out("the other hand, as only one hand was seen; choose --add-palm to enrol it")
        who = known.id if known else name  # By id, in case they were renamed meanwhile.
        return self.matcher.enroll_palms(who, palms, groups, add_palm=add_palm, source=source)

    def remove(self, name: str) -> None:
        """Erase a person, given by name or by id."""
        self._require_open()
        self.gallery.remove(name)

    def people(self) -> list[Person]:
        """Everyone, by name."""
        self._require_open()
        return self.gallery.people()

    def watch(
        self, frames: Images | Address, ir: Images | Address | None = None, *, fps: float = 30
    ) -> Iterator[Result]:
        """One result per presentation, from whatever `--camera` takes or an iterable of frames or pairs.

        `fps` is the iterable's frame rate. The work is done in this thread, while the next result is awaited.
        """
        self._require_open()
        with (
            open_cameras(self._showing(frames, ir))
            if is_address(frames)
            else Supplied(frames, ir, fps) as source
        ):
            recognizer = self.matcher.recognizer
            reader = PairReader(recognizer, source.has_ir, self.matcher.allow_print_only)
            door = Door(recognizer, self.matcher)
            for items in Pipeline(source, reader, door, (), self.settings.budget_ms, self._terminal).steps():
                events = [item for item in items if isinstance(item, Event)]
                view = next((item for item in items if isinstance(item, Preview)), None)
                for event in events:
                    self._history.add(event)
                for event in events:
                    # An event that compared nothing on this frame is about a hand that has gone.
                    in_view = view and event is events[-1] and (event.file or "rescore" in event.stage_ms)
                    yield Result.explain(vars(event), view.reading if view and in_view else None)
                self._require_open()

    def _decide(
        self, claimed: str | None, image: ImageLike, ir: ImageLike | None, source: Origin | None
    ) -> Result:
        self._require_open()
        if source == "live":
            raise PalmEdgeError("a photo is never `live`, which stands for a person at the door; use `watch`")
        file = Path(image) if isinstance(image, str | os.PathLike) else None
        pair, matcher = pair_of(image, ir), self.matcher
        started = time.monotonic()
        reading = PairReader(matcher.recognizer, ir is not None, matcher.allow_print_only).read(pair)
        decision = decide_once(matcher, reading, claimed)
        stage_ms = reading.stage_ms | decision.stage_ms | {TOTAL: 1000 * (time.monotonic() - started)}
        values = event_values(
            decision, stage_ms, source or ("file" if file else "program"), file, self._terminal
        )
        self._history.add(result := Result.explain(values, reading))
        return result

    def _showing(self, camera: Any, ir: Any) -> Settings:
        if ir is not None and not is_address(ir):
            raise PalmEdgeError("the colour source is a path or an address, so ir must be one too")
        # As text, a folder called 12 would be camera 12.
        camera, ir = (
            Path(each).absolute() if isinstance(each, os.PathLike) else each for each in (camera, ir)
        )
        return replace(self.settings, camera=camera, ir=ir)

    def _require_open(self) -> None:
        if self._is_closed:
            raise PalmEdgeError("this Palms is closed; use it inside its `with` block")


def open_to_enrol(settings: Settings) -> Source:
    """Simulated hands visit often enough to give every sample."""
    with ExitStack() as unchecked:
        source = unchecked.enter_context(open_cameras(settings, seed=1, visits_each=settings.samples))
        if source.stills and settings.camera and settings.ir:
            require_corresponding_names(Path(settings.camera), Path(settings.ir))
        unchecked.pop_all()
    return source
