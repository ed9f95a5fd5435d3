"""The score that decisions use, and the thresholds that it is held to."""

import math
from collections.abc import Mapping

from ..model.spec import Score
from ..model.thresholds import DEFAULT_FALSE_MATCH_RATE, Tail
from .line_codes import agreement
from .template import Template


def kinds_of(a: Template, b: Template) -> list[str]:
    """The scores that these templates have, each with a threshold of its own. The last one decides."""
    size = ("", "one small, ", "both small, ")[a.is_small + b.is_small]
    return [
        size + kind
        for kind in (("print", "veins", "print+veins") if a.has_veins and b.has_veins else ("print",))
    ]


def ramp(value: float, low: float, high: float) -> float:
    return min(max((value - low) / (high - low), 0), 1)


def in_common(a: Template, b: Template, weights: Score) -> tuple[float, float]:
    """The most dirt, and the most marks, that they can share. Marks leak into a code along their edges."""
    vouched = weights.vouched_dirt * ramp(float(a.descriptor @ b.descriptor), *weights.vouching)
    return max(min(a.dirt, b.dirt) - weights.clean_dirt - vouched, 0), math.sqrt(min(a.covered, b.covered))


def raw_scores(a: Template, b: Template, weights: Score) -> list[float]:
    """In the order of `kinds_of`."""
    lines = agreement(a.print_code, b.print_code, weights)
    lines += weights.descriptor_weight * float(a.descriptor @ b.descriptor)
    # What is on one palm alone can only lower the score. What may be on both could make strangers agree.
    dirt, marks = in_common(a, b, weights)
    lines -= min(weights.dirt_penalty * dirt, weights.most_dirt_penalty) + weights.mark_penalty * marks
    lines -= weights.crease_penalty * ramp(max(a.crease_contrast, b.crease_contrast), *weights.dark_creases)
    if not (a.has_veins and b.has_veins):
        return [lines]
    veins = agreement(a.vein_code, b.vein_code, weights)
    return [lines, veins, lines + weights.vein_share * (veins - lines)]


def compare(a: Template, b: Template, weights: Score, thresholds: Mapping[str, Tail]) -> float:
    """A perfect print with wrong veins, or the reverse, is held below every threshold."""
    *parts, score = raw_scores(a, b, weights)
    *part_tails, tail = (thresholds.get(kind) for kind in kinds_of(a, b))
    for part, part_tail, rate in zip(parts, part_tails, weights.agreement_rates, strict=False):
        # A model with no thresholds yet can be measured, but never decides.
        if tail and part_tail and (shortfall := part_tail.score_at(rate) - part) > 0:
            score = min(score, tail.score_at(DEFAULT_FALSE_MATCH_RATE) - 0.001 - 0.1 * shortfall)
    return score
