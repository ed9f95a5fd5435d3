"""The answer to one template."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ..gallery import Palm, Person
from ..recognition.problems import Problem
from ..recognition.template import Template

# Nobody was recognised.
UNKNOWN_PALM = "unknown_palm"
NOT_ENROLLED = "not_enrolled"
AMBIGUOUS = "ambiguous"
TOO_FAR = Problem.TOO_FAR.value
# Somebody was recognised, and may not enter.
VEINS_REQUIRED = "veins_required"
NOT_IN_GROUP = "not_in_group"
REMOVED = "removed"
SUSPENDED = "suspended"
NOT_YET_VALID = "not_yet_valid"
EXPIRED = "expired"
OUTSIDE_HOURS = "outside_hours"
HOLIDAY = "holiday"
CLOCK_UNTRUSTED = "clock_untrusted"


class Match(NamedTuple):
    """A palm that a probe passed for. `rate` is the false-match rate that it was held to."""

    person: Person
    palm: Palm
    probe: Template
    score: float
    rate: float
    threshold: float | None = None


@dataclass(frozen=True)
class Verdict:
    """True only if someone is admitted: then `name` is set, and otherwise `reason`.

    `score` is None if nothing was compared.
    """

    name: str | None = None
    score: float | None = None
    reason: str | None = None
    stage_ms: dict[str, float] = field(default_factory=dict)
    matches: tuple[Match, ...] = field(default=(), repr=False, compare=False)
    """The recognised person's palms that passed, the deciding one first."""
    template: Template | None = field(default=None, repr=False, compare=False)
    """The one that was asked about."""
    threshold: float | None = field(default=None, compare=False)
    """What `score` had to reach."""

    def __bool__(self) -> bool:
        return self.name is not None

    @property
    def person(self) -> Person | None:
        """Who was recognised, whether admitted or refused."""
        return self.matches[0].person if self.matches else None

    @property
    def used_veins(self) -> bool:
        """True if someone was recognised with veins on both sides."""
        return bool(self.matches) and self.matches[0].palm.has_veins and self.matches[0].probe.has_veins
