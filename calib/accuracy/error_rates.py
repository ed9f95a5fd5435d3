"""Error rates from genuine and impostor scores. Rates are fractions; a score at the threshold is accepted."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Values = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class ErrorCurve:
    """False match and false non-match rates at rising thresholds."""

    thresholds: Values
    fmr: Values
    fnmr: Values

    @classmethod
    def of(cls, genuine: ArrayLike, impostor: ArrayLike) -> "ErrorCurve":
        thresholds = useful_thresholds(genuine)
        counts = (np.bincount(passes(thresholds, s), minlength=len(thresholds)) for s in (genuine, impostor))
        return cls.from_counts(thresholds, *counts)

    @classmethod
    def from_counts(cls, thresholds: Values, genuine: ArrayLike, impostor: ArrayLike) -> "ErrorCurve":
        """Entry k of the counts is how many scores pass exactly k thresholds."""
        refused_genuine, refused_impostor = np.cumsum(genuine), np.cumsum(impostor)
        fmr = (refused_impostor[-1] - refused_impostor) / refused_impostor[-1]
        return cls(thresholds, fmr, refused_genuine / refused_genuine[-1])

    @property
    def eer(self) -> float:
        """The lowest rate that some threshold keeps both errors within."""
        return float(np.maximum(self.fmr, self.fnmr).min())

    def tar_at(self, false_match_rate: float) -> float:
        return 1 - float(self.fnmr[self.fmr <= false_match_rate].min())


def useful_thresholds(genuine: ArrayLike) -> Values:
    """Raising any other threshold to the next genuine score loses no genuine pair."""
    return np.append(np.unique(np.asarray(genuine, np.float64)), np.inf)


def passes(thresholds: Values, scores: ArrayLike) -> NDArray[np.intp]:
    """How many of the thresholds each score reaches."""
    return np.searchsorted(thresholds, np.asarray(scores, np.float64), side="right")
