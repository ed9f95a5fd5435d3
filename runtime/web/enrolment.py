"""Enrolment at a door that stays in service."""

import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ...engines.errors import PalmEdgeError
from ..door import Door
from ..enrolment.guided import Enrolment
from ..events import Decision, RetryReason
from ..gallery.edit import check_name
from ..gallery.errors import BusyError, UnreachableError
from ..gallery.index import Index
from ..gallery.names import clean_groups, clean_name
from ..gallery.records import new_id
from ..matcher import Matcher
from ..matcher.verdict import AMBIGUOUS
from ..recognition.problems import Problem
from ..recognition.reading import Reading
from ..sources import Pair
from .records.people import existing
from .wording import plain

TIMEOUT_S = 60.0
ENDINGS_KEPT = 100
SOMEONE_ELSE = "This palm is already enrolled under another name"


@dataclass
class Applicant:
    name: str
    known_id: str | None
    """Of the enrolled person who gets one more palm."""
    groups: Sequence[str]
    hands: int
    enrolment: Enrolment
    operator: str
    """Whatever the page that began it calls itself. It tells colleagues apart, and grants nothing."""
    id: str = field(default_factory=new_id)
    """Also the id of the first palm stored, so the gallery can say whether it was, even after a crash."""
    progress_at: float = field(default_factory=time.monotonic)
    samples: int = 0
    guidance: str = Problem.NO_PALM.advice
    turned_away: bool = False
    """True from the sight of someone else's palm until the next sample."""
    turned_away_id: str | None = None


def was_stored(index: Index, enrolment_id: str) -> bool:
    return any(palm.id == enrolment_id for palm in index.palms())


class WebEnrolment:
    """The door decides on every frame as ever, and an enrolment looks at the same frames.

    Anyone might step up to the camera, so nothing is stored until the operator calls `save`.
    `see`, `fail` and `end` are the pipeline's; the rest is for other threads.
    """

    finished = False

    def __init__(self, matcher: Matcher, has_ir: bool) -> None:
        self.matcher, self.has_ir = matcher, has_ir
        self._door = Door(matcher.recognizer, matcher)
        self._applicant: Applicant | None = None
        self._changing = threading.RLock()
        self._ending = threading.Lock()
        """Held throughout a save or a cancel, which the pipeline must not wait for."""
        self._endings: deque[tuple[str, dict[str, str]]] = deque(maxlen=ENDINGS_KEPT)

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

    def begin(
        self, name: str, groups: Sequence[str], both_hands: bool, add_palm: bool, operator: str = ""
    ) -> dict[str, str]:
        name, hands = clean_name(name), 1 + both_hands
        known = self.matcher.gallery.index().find(name)
        check_name(name, known, add_palm, groups)
        name, groups = (known.name, known.groups) if known else (name, clean_groups(groups))
        enrolment = Enrolment(self.matcher.recognizer, hands=hands)
        applicant = Applicant(name, known.id if known else None, groups, hands, enrolment, operator)
        with self._changing:
            if other := self._current():
                raise PalmEdgeError(f"{other.name!r} is being enrolled; wait, or save or cancel that first")
            self._applicant = applicant
        return {"enrolment": applicant.id}

    def current_id(self, name: str | None = None) -> str | None:
        """Of the enrolment under way; with `name`, only if it is that person's."""
        applicant = self._current()
        return applicant.id if applicant and name in (None, applicant.name) else None

    def cancel(self, enrolment_id: str, operator: str = "") -> dict[str, str]:
        with self._ending:
            if self.current_id() == enrolment_id:
                self._finish(enrolment_id, "cancelled", operator=operator)
        return self.outcome(enrolment_id)

    def save(self, enrolment_id: str, operator: str = "") -> dict[str, str]:
        """Safe to repeat: for an enrolment that has ended, it only says how."""
        applicant = self._current()
        with self._ending:
            if applicant and applicant is self._applicant and applicant.id == enrolment_id:
                if not applicant.enrolment.finished:
                    raise PalmEdgeError("samples are still missing; wait for them, or cancel and start again")
                try:
                    self._store(applicant)
                except (UnreachableError, BusyError):
                    applicant.progress_at = time.monotonic()
                    raise PalmEdgeError(
                        "the gallery did not confirm the save. The samples are kept, so save again"
                    ) from None
                except PalmEdgeError as error:
                    self._finish(enrolment_id, "refused", reason=plain(str(error)))
                else:
                    self._finish(enrolment_id, "saved", operator=operator)
        return self.outcome(enrolment_id)

    def outcome(self, enrolment_id: str) -> dict[str, str]:
        """`running`, `saved`, `refused`, `cancelled`, `timed_out`, or `lost` if a restart ended it."""
        if self.current_id() == enrolment_id:
            return {"outcome": "running"}
        ending = dict(self._endings.copy()).get(enrolment_id, {"outcome": "lost"})
        if ending["outcome"] != "saved" and was_stored(self.matcher.gallery.stored_index(), enrolment_id):
            return {"outcome": "saved"}
        return ending

    def progress(self, index: Index) -> dict[str, Any] | None:
        if not (applicant := self._current()):
            return None
        return {
            "id": applicant.id,
            "operator": applicant.operator,
            "name": applicant.name,
            "known": bool(applicant.known_id),
            "groups": applicant.groups,
            "samples": applicant.samples,
            "wanted": applicant.hands * applicant.enrolment.wanted,
            "ready": applicant.enrolment.finished,
            "guidance": applicant.guidance,
            "turned_away": {"name": index.name_of(applicant.turned_away_id)}
            if applicant.turned_away
            else None,
            "seconds_left": max(round(applicant.progress_at + TIMEOUT_S - time.monotonic()), 0),
        }

    def _store(self, applicant: Applicant) -> None:
        name, known_id, palms = applicant.name, applicant.known_id, applicant.enrolment.palms
        with self.matcher.gallery.edit() as edit:
            if was_stored(edit.index, applicant.id):  # By a save whose confirmation was lost.
                return
            if known_id:
                existing(edit.by_id(known_id))
            elif edit.named_like(name):
                raise PalmEdgeError(f"someone else has been given the name {name!r} meanwhile; start again")
            enroller = self.matcher.enroller(edit)
            enroller.enroll(known_id or name, palms, applicant.groups, bool(known_id), applicant.id)

    def _finish(self, enrolment_id: str, outcome: str, **details: str) -> None:
        with self._changing:
            self._endings.append((enrolment_id, {"outcome": outcome, **details}))
            self._applicant = None

    def _current(self) -> Applicant | None:
        """By the clock and not by frames, of which a resting or lost camera gives none."""
        with self._changing:
            applicant = self._applicant
            if (
                applicant
                and not self._ending.locked()
                and time.monotonic() - applicant.progress_at > TIMEOUT_S
            ):
                self._finish(applicant.id, "timed_out")
            return self._applicant

    def _gathering(self) -> Applicant | None:
        applicant = self._current()
        return None if applicant is None or applicant.enrolment.finished else applicant

    def _gather(self, applicant: Applicant, pair: Pair, reading: Reading) -> None:
        template, enrolment = reading.template, applicant.enrolment
        if template:
            verdict = self.matcher.identify(template)
            owner_id = verdict.person.id if verdict.person else None
            if verdict.reason == AMBIGUOUS or owner_id not in (None, applicant.known_id):
                self._interrupt()
                applicant.guidance, applicant.turned_away, applicant.turned_away_id = (
                    SOMEONE_ELSE,
                    True,
                    owner_id,
                )
                return
        if template and self.has_ir and not template.has_veins:  # Even with --allow-print-only.
            reading = replace(reading, template=None, problem=Problem.NO_VEINS)
        list(enrolment.see(pair, reading))
        applicant.guidance = enrolment.guidance
        if (samples := sum(map(len, enrolment.palms))) > applicant.samples:
            applicant.samples, applicant.progress_at = samples, time.monotonic()
            applicant.turned_away = False

    def _interrupt(self) -> None:
        if applicant := self._gathering():
            list(applicant.enrolment.end())
