"""The figures that a table of scores gives: error rates, rank-1, and what the default threshold does."""

from collections.abc import Callable, Sequence

import numpy as np

from ...runtime.recognition.template import Template
from .error_rates import ErrorCurve
from .intervals import Estimate, Indices, resampled_curves, share
from .scoring import ENROLLED_SAMPLES, PairScores, Scores

Figures = dict[str, Estimate | int | float]

FAR_POWERS = (3, 4, 5)


def pair_counts(scores: PairScores) -> Figures:
    same = scores.pairing.same_palm[scores.pairing.counted]
    return {"genuine": int(same.sum()), "impostor": int((~same).sum())}


def pair_figures(scores: PairScores, prefix: str = "pair") -> Figures:
    probes, references = _palm_grids(scores)
    compared = scores.compared
    return _error_figures(prefix, scores.matrix[compared], probes[compared], references[compared])


def threshold_figures(
    scores: PairScores, templates: Sequence[Template | None], threshold: Callable[[Template, Template], float]
) -> Figures:
    """A genuine pair that lacks a template counts as refused."""
    pairing = scores.pairing
    accepted = np.zeros(scores.matrix.shape, bool)
    references = [templates[index] for index in pairing.references]
    for row, index in enumerate(pairing.probes):
        if probe := templates[index]:
            accepted[row] = scores.matrix[row] >= [
                threshold(probe, other) if other else np.inf for other in references
            ]
    first, second = _palm_grids(scores)
    genuine, impostor = pairing.counted & pairing.same_palm, pairing.counted & ~pairing.same_palm
    figures: Figures = {"false_accepts": int(accepted[impostor].sum())}
    for key, kept in (("accepted", genuine), ("false_accept_rate", impostor & scores.compared)):
        if kept.any():
            figures[key] = share(accepted[kept], first[kept], second[kept])
    return figures


def enrolment_figures(scores: PairScores) -> Figures:
    """Across visits, a palm is its first four samples and its best score counts; else each sample is one."""
    pairing, figures = scores.pairing, Figures()
    probes, references = pairing.palms[pairing.probes], pairing.palms[pairing.references]
    matrix, same = scores.matrix, pairing.same_palm
    if pairing.across_visits:
        enrolled = np.unique(references)
        columns = (np.flatnonzero(references == palm)[:ENROLLED_SAMPLES] for palm in enrolled)
        matrix = np.column_stack([matrix[:, own].max(axis=1) for own in columns])
        same = np.equal.outer(probes, enrolled)
        rows, palms = np.nonzero(matrix > -np.inf)
        figures = _error_figures(
            f"enrol{ENROLLED_SAMPLES}", matrix[rows, palms], probes[rows], enrolled[palms]
        )
    else:
        np.fill_diagonal(same, False)
    if (has_mate := same.any(axis=1)).any():
        own, others = (np.where(kept, matrix, -np.inf).max(axis=1) for kept in (same, ~same))
        figures["rank1"] = share((own > others)[has_mate], probes[has_mate])
    return figures


def _palm_grids(scores: PairScores) -> tuple[Indices, Indices]:
    palms = scores.pairing.palms
    first, second = np.broadcast_arrays(palms[scores.pairing.probes, None], palms[scores.pairing.references])
    return first, second


def _error_figures(prefix: str, scores: Scores, first: Indices, second: Indices) -> Figures:
    """A rate is left out where there are too few impostor pairs to show it."""
    genuine, impostor = scores[first == second], scores[first != second]
    if not (len(genuine) and len(impostor)):
        return {}
    curve, others = ErrorCurve.of(genuine, impostor), resampled_curves(scores, first, second)
    figures: Figures = {
        f"{prefix}_eer": Estimate.of(curve.eer, [other.eer for other in others], len(genuine))
    }
    for power in FAR_POWERS:
        if len(impostor) >= 10**power:
            rate, *resampled = (each.tar_at(10.0**-power) for each in (curve, *others))
            figures[f"{prefix}_tar@1e-{power}"] = Estimate.of(rate, resampled, len(genuine))
    return figures
