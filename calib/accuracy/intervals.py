"""95% intervals with the palm as the unit.

Trials that share a palm fail together, so palms are resampled, not trials. Resampling can never show
an error that was not seen; an interval is therefore widened to the binomial one where that is wider.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .error_rates import ErrorCurve, Values, passes, useful_thresholds

RESAMPLES = 400
Z = 1.96
Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Estimate:
    """A rate and its interval, as fractions."""

    value: float
    low: float
    high: float
    trials: int

    @classmethod
    def of(cls, value: float, resampled: Sequence[float], trials: int) -> "Estimate":
        spread = Z * Z / trials
        middle = (value + spread / 2) / (1 + spread)
        reach = math.sqrt(spread * value * (1 - value) + spread**2 / 4) / (1 + spread)  # Wilson's
        low, high = np.percentile(resampled or [value], [2.5, 97.5]).tolist()
        return cls(value, max(0, min(low, middle - reach)), min(1, max(high, middle + reach)), trials)


class Trials:
    """Outcomes, each with its two palms' numbers: the same one twice where only one palm takes part."""

    def __init__(self, outcomes: Indices, first: Indices, second: Indices) -> None:
        self.count = len(outcomes)
        self.palms = int(max(first.max(), second.max())) + 1
        # Most impostor trials between two palms end alike, so a million fold into some thousands.
        shape = (int(outcomes.max()) + 1, self.palms, self.palms)
        kinds, self._repeats = np.unique(
            np.ravel_multi_index((outcomes, first, second), shape), return_counts=True
        )
        self._outcomes, self._first, self._second = np.unravel_index(kinds, shape)

    def tally(self, copies: Indices, outcomes: int) -> Values:
        """How often each outcome occurs when each palm is there `copies` times."""
        partners = np.where(self._first == self._second, 1, copies[self._second])
        weights = self._repeats * copies[self._first] * partners
        return np.asarray(np.bincount(self._outcomes, weights, outcomes), np.float64)


def share(hits: NDArray[np.bool_], first: Indices, second: Indices | None = None) -> Estimate:
    """The share of trials that are hits."""
    trials = Trials(hits.astype(np.intp), first, first if second is None else second)
    tallies = (trials.tally(copies, 2) for copies in _resamples(trials.palms))
    resampled = [tally[1] / tally.sum() for tally in tallies if tally.any()]
    return Estimate.of(float(hits.mean()), resampled, trials.count)


def mean(values: Values, palms: Indices) -> Estimate:
    """The mean of measurements, which have no binomial interval. Palms are numbered with no gap."""
    sums, counts = np.bincount(palms, values), np.bincount(palms)
    resampled = [copies @ sums / (copies @ counts) for copies in _resamples(len(counts))]
    low, high = np.percentile(resampled, [2.5, 97.5]).tolist()
    return Estimate(float(values.mean()), low, high, len(values))


def resampled_curves(scores: Values, first: Indices, second: Indices) -> list[ErrorCurve]:
    """The error curves of other sets of palms like these."""
    same = first == second
    thresholds = useful_thresholds(scores[same])
    both = [Trials(passes(thresholds, scores[kept]), first[kept], second[kept]) for kept in (same, ~same)]
    curves = []
    for copies in _resamples(max(trials.palms for trials in both)):
        genuine, impostor = (trials.tally(copies, len(thresholds)) for trials in both)
        if genuine.any() and impostor.any():
            curves.append(ErrorCurve.from_counts(thresholds, genuine, impostor))
    return curves


def _resamples(palms: int) -> Iterator[Indices]:
    rng = np.random.default_rng(0)
    return (np.bincount(rng.integers(palms, size=palms), minlength=palms) for _ in range(RESAMPLES))
