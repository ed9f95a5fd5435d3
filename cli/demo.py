"""The demo: the real enrolment, gallery and door, on simulated hands."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

import cv2

from ..calib.accuracy.trial_gallery import trial_gallery
from ..runtime.enrolment.guided import Enrolment, gather
from ..runtime.events import Event
from ..runtime.matcher import Matcher
from ..runtime.recognition.recognizer import Recognizer
from ..runtime.settings import Settings
from ..runtime.sinks import Sink
from ..runtime.terminal.opening import open_terminal
from ..runtime.terminal.parts import open_cameras
from .process import standard_output

ENROLLED, VISITORS = (1, 2, 3), (2, 1, 4, 3)
SAMPLES = 3


class Collector(Sink):
    def __init__(self) -> None:
        self.outcomes: list[tuple[str, str | None]] = []

    def emit(self, event: Event) -> None:
        self.outcomes.append((event.event, event.name))


def showing(hands: Iterable[int], settings: Settings) -> Settings:
    return replace(settings, camera=f"simulated:{','.join(map(str, hands))}", ir="simulated")


def demonstrate(settings: Settings) -> bool:
    """True if every decision was the right one. With the page, its user chooses the visitors."""

    def say(text: str) -> None:
        print(text, file=sys.stderr if settings.json else sys.stdout, flush=True)

    cv2.setNumThreads(1)
    model = settings.model or "bpfnet"
    with (
        Recognizer(model, precision=settings.precision, backend=settings.backend) as recognizer,
        trial_gallery(()) as gallery,
    ):
        say("Simulated RGB + IR hands. They say nothing of accuracy on real palms.\n")
        matcher = Matcher(recognizer, gallery)
        for hand in ENROLLED:
            with open_cameras(showing([hand], settings), seed=hand, visits_each=2 * SAMPLES) as source:
                (palm,) = gather(Enrolment(recognizer, SAMPLES), source, [])
            matcher.enroll(f"simulated-{hand}", palm)
            say(f"Enrolled simulated-{hand}: {len(palm)} samples, print and veins")
        door = showing(VISITORS, settings)
        if settings.web:
            door = showing(sorted(VISITORS), replace(settings, terminal="demo"))
        sinks = [standard_output(settings.json), seen := Collector()]
        with open_terminal(door, sinks, matcher=matcher, temporary_token=True) as pipeline:
            if settings.web:
                say("\nOpen the page at the address above. Ctrl-C ends the demo.")
                with suppress(KeyboardInterrupt):
                    pipeline.run()
                return True
            names = [f"simulated-{hand}" if hand in ENROLLED else None for hand in VISITORS]
            say(f"\nAt the door: {', '.join(name or 'a stranger' for name in names)}")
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
