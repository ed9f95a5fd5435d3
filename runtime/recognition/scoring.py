"""The score that decisions use, and the thresholds that it is held to."""

from collections.abc import Mapping

from ..model.thresholds import DEFAULT_FALSE_MATCH_RATE, Tail
from .line_codes import agreement
from .template import Template

DESCRIPTOR_WEIGHT = 0.02
VEIN_SHARE = 0.4
# With both print and veins, each alone must be as alike as strangers' are this rarely.
# The veins' rate is the lower, to keep out a colour photo too: creases show in infrared.
AGREEMENT_RATES = (1e-3, 3e-4)


def kinds_of(a: Template, b: Template) -> list[str]:
    """The scores that these templates have, each with a threshold of its own. The last one decides."""
    size = ("", "one small, ", "both small, ")[a.is_small + b.is_small]
    return [
        size + kind
        for kind in (("print", "veins", "print+veins") if a.has_veins and b.has_veins else ("print",))
    ]


def raw_scores(a: Template, b: Template) -> list[float]:
    """In the order of `kinds_of`."""
    lines = agreement(a.print_code, b.print_code) + DESCRIPTOR_WEIGHT * float(a.descriptor @ b.descriptor)
    if not (a.has_veins and b.has_veins):
        return [lines]
    veins = agreement(a.vein_code, b.vein_code)
    return [lines, veins, lines + VEIN_SHARE * (veins - lines)]


def compare(a: Template, b: Template, thresholds: Mapping[str, Tail]) -> float:
    """A perfect print with wrong veins, or the reverse, is held below every threshold."""
    *parts, score = raw_scores(a, b)
    *part_tails, tail = (thresholds.get(kind) for kind in kinds_of(a, b))
    for part, part_tail, rate in zip(parts, part_tails, AGREEMENT_RATES, strict=False):
        # A model with no thresholds yet can be measured, but never decides.
        if tail and part_tail and (shortfall := part_tail.score_at(rate) - part) > 0:
            score = min(score, tail.score_at(DEFAULT_FALSE_MATCH_RATE) - 0.001 - 0.1 * shortfall)
    return score
