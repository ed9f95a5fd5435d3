"""Guided enrolment from moving pictures: several good samples of one palm, each in another pose."""

import math
import time
from collections import Counter
from collections.abc import Iterator, Sequence

from ...engines.errors import PalmEdgeError
from ..door.presentation import SAME_HAND_RATE, same_palm
from ..events import Decision, RetryReason
from ..geometry import Box
from ..pair_reader import PairReader
from ..pipeline import Pipeline
from ..recognition.problems import Problem
from ..recognition.reading import Reading
from ..recognition.recognizer import Recognizer
from ..recognition.template import Template
from ..sinks import Sink
from ..sources import Pair, Source

DEFAULT_SAMPLES = 5
FRAMES_PER_SAMPLE = 3
PATIENCE_S = 1.0  # Someone who runs out of poses is still enrolled, only slower.
BYSTANDER_RATE = 1e-5  # Every frame in view is a chance for a bystander to get among the samples.
MOVES = ("Come a little closer", "Turn it a little left", "Move back a little", "Turn it a little right")


class NoUsablePalmError(PalmEdgeError):
    """The input was sound, but showed nothing to enrol."""


def is_another_pose(first: Box, second: Box) -> bool:
    right, down, log_scale, turn = first.move_to(second)
    return math.hypot(right, down) > 0.15 or abs(log_scale) > 0.06 or abs(turn) > 5


class Enrolment:
    """Gathers `palms` for the caller to store. The first steady palm is the one: others are ignored.

    `timeout_s`, the longest wait for the next sample, is for live cameras only.
    """

    def __init__(
        self,
        recognizer: Recognizer,
        samples: int = DEFAULT_SAMPLES,
        hands: int = 1,
        timeout_s: float = math.inf,
    ) -> None:
        self.guidance = Problem.NO_PALM.advice
        self.finished = False
        self.problems: Counter[Problem] = Counter()
        self.recognizer, self.wanted, self._hands, self._timeout_s = recognizer, samples, hands, timeout_s
        self._palms: list[list[Template]] = [[]]
        self._poses: list[Box] = []
        self._window: list[tuple[float, Template, Box]] = []
        self._progress_at = time.monotonic() if timeout_s < math.inf else 0.0

    @property
    def palms(self) -> list[list[Template]]:
        """A file may end, or a person leave, before the last palm has all its samples."""
        return [palm for palm in self._palms if palm]

    def see(self, pair: Pair, reading: Reading) -> Iterator[Decision]:
        reading, waited = reading.at_full_size(), pair.time - self._progress_at
        if waited > self._timeout_s:
            self.finished = True
        elif reading.template and reading.box:
            self._guide(self._offer(reading.quality, reading.template, reading.box, waited))
            if len(self._window) == FRAMES_PER_SAMPLE:
                self._keep_best()
                self._progress_at = pair.time
        elif reading.problem:
            self.problems[reading.problem] += 1
            self._window.clear()
            self._guide(reading.problem.advice)
        return iter(())

    def fail(self, pair: Pair) -> Iterator[Decision]:
        return self.end()

    def end(self, cause: RetryReason | None = None) -> Iterator[Decision]:
        self._window.clear()
        if cause is RetryReason.CAMERA_LOST:
            self.finished |= time.monotonic() - self._progress_at > self._timeout_s
        return iter(())

    def _offer(self, quality: float, template: Template, box: Box, waited: float) -> str:
        *done, palm = self._palms
        if any(self._belongs(template, other, SAME_HAND_RATE) for other in done):
            return "Now show your other hand"
        if palm and not self._belongs(template, palm, BYSTANDER_RATE):
            return "Keep to the same hand"
        # It must move at least once: a patch of background, enrolled, would open the door by itself.
        needs_move = waited < PATIENCE_S or len(palm) == 1
        if needs_move and not all(is_another_pose(pose, box) for pose in self._poses):
            return MOVES[(len(palm) - 1) % len(MOVES)]
        if self._window and not same_palm(self.recognizer, self._window[-1][1], template):
            self._window.clear()
        self._window.append((quality, template, box))
        return "Hold your palm there"

    def _belongs(self, template: Template, palm: list[Template], rate: float) -> bool:
        return any(same_palm(self.recognizer, template, sample, rate) for sample in palm)

    def _keep_best(self) -> None:
        _, template, box = max(self._window, key=lambda frame: frame[0])
        self._window.clear()
        self._palms[-1].append(template)
        self._poses.append(box)
        if len(self._palms[-1]) == self.wanted:
            self.finished = len(self._palms) == self._hands
            self._palms.append([])
            self._poses.clear()

    def _guide(self, advice: str) -> None:
        hand = f"Hand {len(self._palms)}, sample" if self._hands > 1 else "Sample"
        self.guidance = f"{hand} {len(self._palms[-1]) + 1} of {self.wanted}: {advice}"


def gather(enrolment: Enrolment, source: Source, sinks: Sequence[Sink]) -> list[list[Template]]:
    """Run an enrolment to its end. With an infrared source, every sample has veins."""
    Pipeline(source, PairReader(enrolment.recognizer, source.has_ir), enrolment, sinks).run()
    # A live camera can always give more, so there a palm is whole or it is not enrolled.
    palms = [palm for palm in enrolment.palms if source.origin != "live" or len(palm) == enrolment.wanted]
    if palms:
        return palms
    troubles = (problem for problem, _ in enrolment.problems.most_common() if problem is not Problem.NO_PALM)
    advice = next(troubles, Problem.NO_PALM).advice
    raise NoUsablePalmError(f"too few good views of a palm, so nothing was enrolled. {advice}")
