"""From a false-match rate to the score that keeps it."""

import math
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist

DEFAULT_FALSE_MATCH_RATE = 1e-5
LOOSEST_RATE = 1e-3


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
