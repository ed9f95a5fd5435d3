"""Everything that `palm-edge evaluate` measures on one data set."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from ...engines.errors import PalmEdgeError
from ...runtime.geometry import wrap_degrees
from ...runtime.images import read_image
from ...runtime.recognition.reading import Reading
from ..manifest import Sample
from ..progress import progress
from ..splits import check_disjoint
from .distractors import distractor_templates
from .intervals import Estimate, mean, share
from .open_set import identify_open_set
from .scoring import (
    AS_THEY_ARE,
    Conditions,
    Pairing,
    PairScores,
    descriptor_cosine,
    read_samples,
    score_pairs,
)
from .verification import Figures, enrolment_figures, pair_counts, pair_figures, threshold_figures

if TYPE_CHECKING:
    from ...runtime.recognition.recognizer import Recognizer

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class OpenSet:
    """`distractors` more palms join the gallery: those of `pool`, their variants, then simulated ones."""

    distractors: int = 0
    pool: Sequence[Sample] = ()
    attempts: int = 1


@dataclass
class Evaluation:
    """`problems` counts why samples with a palm gave no template."""

    figures: Figures = field(default_factory=dict)
    problems: Counter[str] = field(default_factory=Counter)
    scores: PairScores | None = None
    thresholds: Sequence[float] = ()

    def to_json(self) -> dict[str, object]:
        """Rates are percentages."""
        report: dict[str, object] = {}
        intervals = {}
        for key, figure in self.figures.items():
            if isinstance(figure, Estimate):
                figure, low, high = (round(100 * rate, 5) for rate in (figure.value, figure.low, figure.high))
                intervals[key] = [low, high]
            report[key] = figure
        trials = {key: figure.trials for key, figure in self.figures.items() if isinstance(figure, Estimate)}
        return report | {"problems": dict(self.problems), "intervals": intervals, "trials": trials}


def evaluate(
    recognizer: "Recognizer",
    samples: Sequence[Sample],
    conditions: Conditions = AS_THEY_ARE,
    open_set: OpenSet | None = None,
    pairs: bool = True,
) -> Evaluation:
    palms = [sample for sample in samples if sample.palm]
    # What can be refused is refused before the slow part.
    if pairs:
        Pairing.of(palms)
    if open_set:
        check_disjoint(open_set.pool, palms, "the distractors and the test data")

    result = Evaluation()
    if empty := [sample for sample in samples if not sample.palm]:
        found = np.array([bool(reading.template) for reading in read_samples(recognizer, empty, conditions)])
        result.figures |= {"frames": len(empty), "false_palms": int(found.sum())}
        result.figures["false_palm_rate"] = share(found, np.arange(len(empty)))
    if not palms:
        return result

    readings = read_samples(recognizer, palms, conditions)
    templates = [reading.template for reading in readings]
    result.problems.update(reading.problem.value for reading in readings if reading.problem)
    result.figures |= _acquisition_figures(palms, readings) | _box_figures(recognizer, palms)
    if pairs:
        result.scores = scores = score_pairs(palms, templates, recognizer.compare)
        result.figures |= pair_counts(scores) | pair_figures(scores) | enrolment_figures(scores)
        result.figures |= pair_figures(score_pairs(palms, templates, descriptor_cosine), "descriptor")
        try:
            result.thresholds = sorted({recognizer.threshold(each, each) for each in templates if each})
            result.figures |= threshold_figures(scores, templates, recognizer.threshold)
        except PalmEdgeError as error:  # A newly trained model has error rates before it has thresholds.
            log.warning("Nothing was measured at the threshold: %s", error)
    if open_set:
        use_ir = any(template.has_veins for template in templates if template)
        others, origins = distractor_templates(recognizer, open_set.pool, open_set.distractors, use_ir)
        result.figures |= {f"distractors_{origin}": count for origin, count in origins.items()}
        result.figures |= identify_open_set(recognizer, palms, templates, others, open_set.attempts)
    return result


def _acquisition_figures(samples: Sequence[Sample], readings: Sequence[Reading]) -> Figures:
    names, palms = np.unique([sample.palm for sample in samples], return_inverse=True)
    failed = np.array([reading.template is None for reading in readings])
    counts = {"palms": len(names), "samples": len(samples), "no_template": int(failed.sum())}
    return {**counts, "failure_to_acquire": share(failed, palms)}


def _box_figures(recognizer: "Recognizer", samples: Sequence[Sample]) -> Figures:
    """A palm that is not found overlaps by 0."""
    palms, overlaps, turns = [], [], []
    for sample in progress([sample for sample in samples if sample.kind == "frame"], "Detecting"):
        if sample.box:
            box = recognizer.detect(read_image(sample.rgb))
            palms.append(sample.palm)
            overlaps.append(box.overlap(sample.box) if box else 0)
            turns += [abs(wrap_degrees(box.angle - sample.box.angle))] if box else []
    if not palms:
        return {}
    iou = mean(np.array(overlaps, float), np.unique(palms, return_inverse=True)[1])
    return {"iou": iou, "worst_angle_error": round(max(turns, default=180.0), 1)}
