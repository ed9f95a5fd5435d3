"""Enrolment at a door that stays in service."""

import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...engines.errors import PalmEdgeError
from ..door import Door
from ..enrolment.guided import Enrolment
from ..events import Decision, RetryReason
from ..gallery.edit import check_name
from ..gallery.names import clean_groups, clean_name
from ..matcher import Matcher
from ..recognition.problems import Problem
from ..recognition.reading import Reading
from ..sources import Pair

TIMEOUT_S = 60.0
SOMEONE_ELSE = "This palm is already enrolled under another name"


@dataclass
class Applicant:
    name: str
    known_id: str | None
    """Of the enrolled person who gets one more palm."""
    groups: Sequence[str]
    hands: int
    enrolment: Enrolment
    progress_at: float
    samples: int = 0
    guidance: str = Problem.NO_PALM.advice


class WebEnrolment:
    """The door decides on every frame as ever, and an enrolment looks at the same frames.

    Anyone might step up to the camera, so nothing is stored until the operator calls `save`.
    `see`, `fail` and `end` are the pipeline's; the rest is for other threads.
    """

    finished = False

    def __init__(self, matcher: Matcher, has_ir: bool) -> None:
        self.matcher, self._has_ir = matcher, has_ir
        self._door = Door(matcher.recognizer, matcher)
        self._applicant: Applicant | None = None
        self._changing = threading.RLock()

    @property
    def guidance(self) -> str:
        applicant = self._gathering()
        return applicant.guidance if applicant else self._door.guidance

    def see(self, pair: Pair, reading: Reading) -> Iterator[Decision]:
        yield from self._door.see(pair, reading)
        if applicant := self._gathering():
            self._gather(applicant, pair, reading)

    def fail(self, pair: Pair) -> Iterator[Decision]:
        self._interrupt()
        return self._door.fail(pair)

    def end(self, cause: RetryReason | None = None) -> Iterator[Decision]:
        self._interrupt()
        return self._door.end(cause)

    def begin(self, name: str, groups: Sequence[str], both_hands: bool, add_palm: bool) -> None:
        name, hands = clean_name(name), 1 + both_hands
        known = self.matcher.gallery.index().find(name)
        check_name(name, known, add_palm, groups, option="Add a palm")
        groups = known.groups if known else clean_groups(groups)
        enrolment = Enrolment(self.matcher.recognizer, hands=hands)
        applicant = Applicant(name, known.id if known else None, groups, hands, enrolment, time.monotonic())
        with self._changing:
            if other := self._current():
                raise PalmEdgeError(f"{other.name!r} is being enrolled; save or cancel that first")
            self._applicant = applicant

    def cancel(self) -> None:
        self._applicant = None

    def save(self, name: str) -> None:
        """`name` is the one that the operator sees, in case a colleague has begun with someone else."""
        with self._changing:
            applicant = self._current()
            if not (applicant and applicant.name == name and applicant.enrolment.finished):
                raise PalmEdgeError(f"no finished enrolment of {name!r} is waiting; start again")
            self._applicant = None
        known_id, palms = applicant.known_id, applicant.enrolment.palms
        try:
            self.matcher.enroll_palms(known_id or name, palms, applicant.groups, add_palm=bool(known_id))
        except PalmEdgeError as error:
            raise PalmEdgeError(f"nothing was stored: {error}") from None

    def progress(self) -> dict[str, Any] | None:
        if not (applicant := self._current()):
            return None
        return {
            "name": applicant.name,
            "known": bool(applicant.known_id),
            "groups": applicant.groups,
            "samples": applicant.samples,
            "wanted": applicant.hands * applicant.enrolment.wanted,
            "ready": applicant.enrolment.finished,
            "seconds_left": round(applicant.progress_at + TIMEOUT_S - time.monotonic()),
        }

    def _current(self) -> Applicant | None:
        """By the clock and not by frames, of which a resting or lost camera gives none."""
        with self._changing:
            if self._applicant and time.monotonic() - self._applicant.progress_at > TIMEOUT_S:
                self._applicant = None
            return self._applicant

    def _gathering(self) -> Applicant | None:
        applicant = self._current()
        return None if applicant is None or applicant.enrolment.finished else applicant

    def _gather(self, applicant: Applicant, pair: Pair, reading: Reading) -> None:
        template, enrolment = reading.template, applicant.enrolment
        owner = self.matcher.identify(template).person if template else None
        if owner and owner.id != applicant.known_id:
            self._interrupt()
            applicant.guidance = SOMEONE_ELSE
            return
        if template and self._has_ir and not template.has_veins:  # Even with --allow-print-only.
            reading = replace(reading, template=None, problem=Problem.NO_VEINS)
        list(enrolment.see(pair, reading))
        applicant.guidance = enrolment.guidance
        if (samples := sum(map(len, enrolment.palms))) > applicant.samples:
            applicant.samples, applicant.progress_at = samples, time.monotonic()

    def _interrupt(self) -> None:
        if applicant := self._gathering():
            list(applicant.enrolment.end())
