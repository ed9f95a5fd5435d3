"""Why a person was or was not recognised, for whoever has to help them."""

from dataclasses import dataclass
from typing import NamedTuple

from ..recognition.reading import Reading
from ..recognition.recognizer import Recognizer
from ..recognition.scoring import kinds_of, raw_scores
from ..recognition.template import Template
from . import search
from .matcher import Matcher

POOR_QUALITY, MUCH_COVERED, MUCH_DIRT = 0.6, 0.15, 0.25


class Check(NamedTuple):
    score: float
    threshold: float

    @property
    def margin(self) -> float:
        return self.score - self.threshold


@dataclass(frozen=True)
class Explanation:
    """`checks` are of the enrolled sample that came nearest to passing. `quality` is by camera, 0 to 1."""

    checks: dict[str, Check]
    quality: dict[str, float]
    cure: str


def explain(matcher: Matcher, name: str, reading: Reading) -> Explanation:
    index, probe = matcher.gallery.index(), reading.template
    person = index.find(name)
    if probe is None or person is None:
        return Explanation({}, {}, reading.problem.advice if reading.problem else "Enrol this person")
    comparer, rate = search.Comparer(matcher.recognizer, matcher.gallery), search.verify_rate(person, 1)
    each = [
        checks_of(comparer.recognizer(own.model_id), own, sample, rate)
        for own, _, palm, _ in search.comparisons_to_verify(index, person, probe)
        for sample in matcher.gallery.samples(palm)
    ]
    checks = max(each, key=lambda checks: min(check.margin for check in checks.values()), default={})
    quality = {"colour": reading.quality} | ({"infrared": reading.ir_quality} if probe.has_veins else {})
    return Explanation(checks, quality, likely_cure(checks, reading, probe))


def checks_of(recognizer: Recognizer, probe: Template, sample: Template, rate: float) -> dict[str, Check]:
    """With veins, the print and the veins must each pass, and so must the two together."""
    weights, tails = recognizer.files.spec.score, recognizer.files.thresholds
    *parts, _ = kinds = kinds_of(probe, sample)
    thresholds = [
        tails[kind].score_at(own) for kind, own in zip(parts, weights.agreement_rates, strict=False)
    ]
    thresholds.append(recognizer.threshold(probe, sample, rate))
    checks = map(Check, raw_scores(probe, sample, weights), thresholds)
    return {kind.rpartition(", ")[2]: check for kind, check in zip(kinds, checks, strict=True)}


def likely_cure(checks: dict[str, Check], reading: Reading, probe: Template) -> str:
    failed = {kind for kind, check in checks.items() if check.margin < 0}
    causes = (
        (not checks, "They have no palm that this picture can be compared with: enrol one with --add-palm"),
        (not failed, "The palm is recognised. If they were refused all the same, the reason says why"),
        (probe.is_small, "The palm is small in the picture: come closer"),
        (probe.dirt > MUCH_DIRT, "Clean the camera's window"),
        (
            probe.covered > MUCH_COVERED,
            "Part of the palm is covered or marked: clean it, or use the other hand",
        ),
        ("veins" in failed and "print" not in failed, "The veins differ: check the infrared lamp and focus"),
        (reading.quality < POOR_QUALITY, "The picture is poor: add light, and hold the hand flat and still"),
    )
    otherwise = "This may be their other hand, or someone else's; if not, enrol it again with --add-palm"
    return next((cure for applies, cure in causes if applies), otherwise)
