"""The demo: the real enrolment, gallery and door, on simulated hands."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import cv2

from ..calib.accuracy.trial_gallery import trial_gallery
from ..runtime.door import Door
from ..runtime.enrolment.guided import Enrolment, gather
from ..runtime.events import Event
from ..runtime.matcher import Matcher
from ..runtime.pair_reader import PairReader
from ..runtime.pipeline import Pipeline
from ..runtime.recognition.recognizer import Recognizer
from ..runtime.sinks import Sink
from ..runtime.sinks.recording import Recording
from ..runtime.sources import Source, open_pairs
from .outputs import add_page
from .terminal_setup import standard_output

if TYPE_CHECKING:
    from ..runtime.web.access import Access

ENROLLED, VISITORS = (1, 2, 3), (2, 1, 4, 3)
SAMPLES = 3


class Collector(Sink):
    def __init__(self) -> None:
        self.outcomes: list[tuple[str, str | None]] = []

    def emit(self, event: Event) -> None:
        self.outcomes.append((event.event, event.name))


def simulated(hands: tuple[int, ...], seed: int, visits_each: int = 1) -> Source:
    return open_pairs(
        f"simulated:{','.join(map(str, hands))}", "simulated", seed=seed, visits_each=visits_each
    )


def serve(page: "Access", matcher: Matcher, sinks: list[Sink]) -> None:
    from ..runtime.web.stage import Stage

    stage, recognizer = Stage(sorted(VISITORS), has_ir=True), matcher.recognizer
    pipeline = Pipeline(
        stage, PairReader(recognizer, True), Door(recognizer, matcher), sinks, terminal="demo"
    )
    add_page(pipeline, page, matcher, stage, "demo")
    with suppress(KeyboardInterrupt):
        pipeline.run()


def demonstrate(
    model: str,
    precision: str | None,
    backend: str | None,
    json: bool,
    record: Path | None,
    page: "Access | None" = None,
) -> bool:
    """Whether every decision was the right one. With a page, its user chooses the visitors."""

    def say(text: str) -> None:
        print(text, file=sys.stderr if json else sys.stdout, flush=True)

    cv2.setNumThreads(1)
    with (
        Recognizer(model, precision=precision, backend=backend) as recognizer,
        trial_gallery(()) as gallery,
    ):
        seen = Collector()
        sinks: list[Sink] = [standard_output(json), seen]
        if record:
            sinks.append(Recording(record, has_ir=True, simulated=True))
        say("Simulated RGB + IR hands. They say nothing of accuracy on real palms.\n")
        matcher = Matcher(recognizer, gallery)
        for hand in ENROLLED:
            with simulated((hand,), seed=hand, visits_each=2 * SAMPLES) as source:
                (palm,) = gather(Enrolment(recognizer, SAMPLES), source, [])
            matcher.enroll(f"simulated-{hand}", palm)
            say(f"Enrolled simulated-{hand}: {len(palm)} samples, print and veins")
        if page:
            say("\nOpen the page at the address above. Ctrl-C ends the demo.")
            serve(page, matcher, sinks)
            return True
        names = [f"simulated-{hand}" if hand in ENROLLED else None for hand in VISITORS]
        say(f"\nAt the door: {', '.join(name or 'a stranger' for name in names)}")
        with simulated(VISITORS, seed=0) as source:
            pipeline = Pipeline(source, PairReader(recognizer, True), Door(recognizer, matcher), sinks)
            pipeline.run()
        say(f"\nPer pair of frames, on {recognizer.backend} in {recognizer.precision}:")
        say(pipeline.latency.report())
    right = seen.outcomes == [("match" if name else "no_match", name) for name in names]
    say(
        "\nEvery decision was right."
        if right
        else "\nSome decisions were wrong: this model or engine is faulty."
    )
    return right
