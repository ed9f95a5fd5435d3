"""What FP16 and INT8 cost in accuracy: on the CPU, and with ONNX Runtime rounding as a GPU does."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...engines.errors import PalmEdgeError
from ...engines.load import EMULATED
from ...runtime.model.files import ModelFiles
from ...runtime.recognition.recognizer import Recognizer
from ...runtime.recognition.template import Template
from ..accuracy.error_rates import ErrorCurve
from ..accuracy.scoring import PairScores, Scores, embed_samples, score_pairs
from ..manifest import Sample
from ..progress import progress

TAR_RATE, DEFAULT_RATE = 1e-4, 1e-5
MOST_TAR_LOST = 0.005
RESCORED_SHARE, FEWEST_RESCORED = 0.02, 5000
# By label: the precision and the back end.
ENGINES = {
    "fp32": ("fp32", "cpu"),
    "gpu fp16": ("fp16", EMULATED),
    "gpu int8": ("int8", EMULATED),
    "cpu int8": ("int8", "cpu"),
}

Templates = Sequence[Template | None]


@dataclass(frozen=True)
class Outcome:
    """`tar` is at a false match rate of 1e-4, and the counts of matches are at the default threshold.

    A sample that gave no template counts as a miss in `tar` and `matches`.
    """

    enrolled: str
    presented: str
    tar: float
    matches: int
    false_matches: int
    genuine: int
    impostor: int

    def faults(self, fp32: "Outcome") -> list[str]:
        """The bounds widen on a set too small to resolve them: by two genuine pairs, or by counting noise."""
        lost = max(MOST_TAR_LOST, 2.5 / self.genuine)
        allowed = max(fp32.false_matches, DEFAULT_RATE * self.impostor)
        checks = {
            "loses TAR": fp32.tar - self.tar > lost,
            "refuses more palms": (fp32.matches - self.matches) / self.genuine > 2 * lost,
            "lets more strangers in": self.false_matches > allowed + math.sqrt(allowed),
        }
        return [fault for fault, failed in checks.items() if failed]


def check_precisions(files: ModelFiles, samples: Sequence[Sample]) -> Iterator[Outcome]:
    """FP32 first. Then each lower precision against itself, and against palms enrolled in FP32."""
    templates = {}
    for label, (precision, backend) in ENGINES.items():
        with Recognizer(files.folder, precision, backend) as recognizer:
            templates[label] = embed_samples(recognizer, samples)
    with Recognizer(model=files.folder, backend="cpu") as recognizer:
        baseline = score_pairs(samples, templates["fp32"], recognizer.compare)
        if not len(baseline.genuine) or not len(baseline.impostor):
            raise PalmEdgeError("this check needs two readable palms or more, some of them shown twice")
        thresholds = _thresholds(recognizer, baseline, templates["fp32"])
        yield _outcome("fp32", "fp32", baseline, thresholds)
        for presented in list(ENGINES)[1:]:
            for enrolled in (presented, "fp32"):
                pair = (templates[presented], templates[enrolled])
                scores = rescore(baseline, *pair, recognizer.compare, thresholds)
                yield _outcome(enrolled, presented, scores, thresholds)


def rescore(
    baseline: PairScores,
    probes: Templates,
    references: Templates,
    compare: Callable[[Template, Template], float],
    thresholds: Scores,
) -> PairScores:
    """Score the genuine pairs anew, and of the impostors only those that could come to matter.

    The rest keep their FP32 scores. They lie further below every cut than any rescored impostor rose.
    """
    pairing, matrix = baseline.pairing, baseline.matrix.copy()
    impostors = pairing.counted & ~pairing.same_palm
    ranked = np.sort(baseline.impostor)[::-1]
    floor = ranked[min(len(ranked) - 1, max(FEWEST_RESCORED, int(len(ranked) * RESCORED_SHARE)))]
    # Where FP32 gave no template another precision may give one, and then nothing bounds its scores.
    wanted = pairing.counted & (pairing.same_palm | ~baseline.compared | (baseline.matrix >= floor))
    done = np.zeros_like(wanted)
    while (wanted & ~done).any():
        for row, column in progress(np.argwhere(wanted & ~done).tolist(), "Comparing"):
            probe, reference = probes[pairing.probes[row]], references[pairing.references[column]]
            matrix[row, column] = compare(probe, reference) if probe and reference else -np.inf
        done |= wanted
        known = done & impostors & baseline.compared
        rise = (matrix[known] - baseline.matrix[known]).max(initial=0)
        cut = np.sort(matrix[impostors])[::-1][int(len(ranked) * TAR_RATE)]
        wanted |= impostors & (baseline.matrix >= np.minimum(thresholds, cut) - rise)
    return PairScores(pairing, matrix)


def _thresholds(recognizer: Recognizer, scores: PairScores, templates: Templates) -> Scores:
    """Each pair's default threshold, which depends only on whether its templates have veins."""
    example = {template.has_veins: template for template in templates if template}
    table = np.full((2, 2), min(recognizer.threshold(a, a) for a in example.values()))
    for first, a in example.items():
        for second, b in example.items():
            table[int(first), int(second)] = recognizer.threshold(a, b)
    kinds = np.array([bool(template and template.has_veins) for template in templates], np.intp)
    result: Scores = table[np.ix_(kinds[scores.pairing.probes], kinds[scores.pairing.references])]
    return result


def _outcome(enrolled: str, presented: str, scores: PairScores, thresholds: Scores) -> Outcome:
    pairing = scores.pairing
    accepted = scores.compared & (scores.matrix >= thresholds)
    genuine = int((pairing.counted & pairing.same_palm).sum())
    found = len(scores.genuine)
    tar = ErrorCurve.of(scores.genuine, scores.impostor).tar_at(TAR_RATE) * found / genuine if found else 0.0
    matches, false_matches = (
        int((accepted & side).sum()) for side in (pairing.same_palm, ~pairing.same_palm)
    )
    return Outcome(enrolled, presented, tar, matches, false_matches, genuine, len(scores.impostor))
