"""From a false-match rate to the score that keeps it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist

DEFAULT_FALSE_MATCH_RATE = 1e-5
LOOSEST_RATE = 1e-3
# The loosest and the strictest rate that a gallery asks for.
RATE_RANGE = (LOOSEST_RATE, 1e-10)


@lru_cache
def deviations(rate: float) -> float:
    """How many standard deviations above its mean a normal variable lies this rarely."""
    return -NormalDist().inv_cdf(rate)


@dataclass(frozen=True)
class Tail:
    """A normal distribution whose upper tail lies at or above that of the impostors' scores."""

    mean: float
    deviation: float

    def __post_init__(self) -> None:
        if not (math.isfinite(self.mean) and 0 < self.deviation < math.inf):
            raise ValueError("a threshold must rise as the false-match rate falls")

    def score_at(self, false_match_rate: float) -> float:
        return self.mean + self.deviation * deviations(false_match_rate)


def envelope(tails: Sequence[Tail]) -> Tail:
    """One tail that is at least as strict as each of them throughout RATE_RANGE."""
    low, high = (max(tail.score_at(rate) for tail in tails) for rate in RATE_RANGE)
    for tail in tails:
        if [tail.score_at(rate) for rate in RATE_RANGE] == [low, high]:
            return tail
    near, far = map(deviations, RATE_RANGE)
    deviation = (high - low) / (far - near)
    return Tail(low - deviation * near, deviation)


def strictest(tails: Iterable[tuple[str, Tail]]) -> dict[str, Tail]:
    """One for each kind of comparison."""
    by_kind = defaultdict(list)
    for kind, tail in tails:
        by_kind[kind].append(tail)
    return {kind: envelope(own) for kind, own in sorted(by_kind.items())}
