"""Fitting thresholds: each kind of comparison gets the tail of its worst camera, at its worst palm size."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from ..engines.errors import PalmEdgeError
from ..runtime.geometry import Box, Image
from ..runtime.model.thresholds import Tail, deviations
from ..runtime.recognition.recognizer import Recognizer
from ..runtime.recognition.scoring import kinds_of, raw_scores
from ..runtime.recognition.template import Template
from .accuracy.scoring import load_pair, read_pair
from .manifest import Sample
from .progress import progress

MIN_PALMS, MIN_PAIRS = 8, 400
# A quantile counts as measured when this many scores lie above it.
SCORES_BEYOND = 5
# For the people whom the fit has not seen, in standard deviations.
MARGIN = 0.25
SIZE_ALLOWANCE = 1.05

Templates = list[Template | None]


@dataclass(frozen=True)
class Fit:
    """`tail` is for one kind of comparison, on one data set under one condition."""

    kind: str
    condition: str
    pairs: int
    tail: Tail


def fit_tail(scores: NDArray[np.float64]) -> Tail:
    """As wide as the scores' upper half, and at or above each measured quantile in it."""
    rates = np.geomspace(0.5, SCORES_BEYOND / len(scores), 12)
    reach, quantiles = np.array([deviations(rate) for rate in rates]), np.quantile(scores, 1 - rates)
    deviation = max(float(np.polyfit(reach, quantiles, 1)[0]), 1e-3)
    upper = slice(len(rates) // 2, None)
    return Tail(float((quantiles - deviation * reach)[upper].max()) + MARGIN * deviation, deviation)


def shrunken(image: Image, box: Box | None, pixels: int) -> Image:
    """A frame with its palm in `box`, or a crop, with this many pixels left across the palm."""
    if box is None:
        return cast(Image, cv2.resize(image, (pixels, pixels), interpolation=cv2.INTER_AREA))
    # The box is found anew, and must not fall short.
    scale = min(1, pixels * SIZE_ALLOWANCE / box.size)
    return cast(Image, cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))


def embed_all(recognizer: Recognizer, samples: Sequence[Sample]) -> dict[int | None, Templates]:
    """By the palm's side in pixels: as it is, and near each end of the ranges that share a threshold."""
    layout = recognizer.files.spec.layout
    sides = sorted({recognizer.files.min_size, layout.small_below, layout.full_size - 3, layout.full_size})
    templates: dict[int | None, Templates] = defaultdict(list)
    for sample in progress(samples, "Embedding"):
        bgr, ir = load_pair(sample)
        reading = read_pair(recognizer, sample.kind, bgr, ir)
        templates[None].append(reading.template)
        for side in sides:
            small = None
            if reading.template:
                veins = None if ir is None else shrunken(ir, reading.ir_box, side)
                small = read_pair(recognizer, sample.kind, shrunken(bgr, reading.box, side), veins).template
            templates[side].append(small)
    return templates


def random_pairs(
    palms: NDArray[np.str_], probes: Templates, references: Templates, count: int
) -> list[tuple[Template, Template]]:
    """Of different palms. Where there are no more than `count`, each once."""
    total = len(palms) ** 2
    picks = np.random.default_rng(0).choice(total, min(2 * count, total), replace=False)
    return [
        (probe, reference)
        for i, j in zip(*np.divmod(picks, len(palms)), strict=True)
        if i < j and palms[i] != palms[j] and (probe := probes[i]) and (reference := references[j])
    ]


def fit_data_set(recognizer: Recognizer, samples: Sequence[Sample], count: int) -> Iterator[Fit]:
    samples, spec = [sample for sample in samples if sample.palm], recognizer.files.spec
    palms, templates = np.array([sample.palm for sample in samples]), embed_all(recognizer, samples)
    usable = {palm for palm, template in zip(palms, templates[None], strict=True) if template}
    if (
        len(usable) < MIN_PALMS
        or len(random_pairs(palms, templates[None], templates[None], count)) < MIN_PAIRS
    ):
        raise PalmEdgeError(
            f"this data has {len(usable)} usable palms, and a threshold takes {MIN_PALMS} or more, with "
            f"{MIN_PAIRS} pairs of different ones; add palms or shots, or train a weak model longer"
        )
    for side, probes in templates.items():
        # Only a full-size palm is enrolled, but two small ones are compared to tell a change of hands.
        for other in (side,) if side in (None, spec.layout.full_size) else (side, None):
            condition = f"{side or 'full'} against {other or 'full'}"
            pairs = random_pairs(palms, probes, templates[other], count if side is None else count // 5)
            scores = defaultdict(list)
            for a, b in progress(pairs, "Comparing"):
                for kind, score in zip(kinds_of(a, b), raw_scores(a, b, spec.score), strict=True):
                    scores[kind].append(score)
            for kind, values in scores.items():
                if len(values) >= MIN_PAIRS:
                    yield Fit(kind, condition, len(values), fit_tail(np.array(values)))
