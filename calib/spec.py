"""Fitting a model's spec to data: its gates, its box convention, and what shared marks and dirt cost."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import cv2
import numpy as np

from ..runtime.geometry import Box, Image
from ..runtime.latency import Stopwatch
from ..runtime.model.spec import Gates, Outline, Score, Spec
from ..runtime.recognition.quality import SkinJudgement
from ..runtime.recognition.reader import Inspection, Reader
from ..runtime.recognition.scoring import in_common, raw_scores
from ..runtime.recognition.template import Template
from ..runtime.recognition.windows import Pyramid, shrink, to_grey, upright
from .accuracy.scoring import load_pair
from .effects import marks
from .int8.ranges import spread
from .manifest import Sample
from .progress import progress

MOST_SAMPLES, FEWEST_BOXES = 150, 20
MARKED_PALMS, PATTERNS = 10, 16
# Of the usual texture of bare skin. Gloves have about two thirds.
TEXTURE_SHARE, VEIN_TEXTURE_SHARE = 0.74, 0.5
# Less of either tells too little to price by.
PLAIN_DIRT, PLAIN_MARKS = 0.1, 0.15


def fit_spec(reader: Reader, data_sets: Sequence[Sequence[Sample]]) -> Spec:
    """Each data set is one camera's, and counts equally."""
    spec, seen, crops = reader.files.spec, [], []
    for samples in data_sets:
        named = [sample for sample in samples if sample.palm]
        chosen = [named[index] for index in spread(len(named), MOST_SAMPLES)]
        seen.append([(sample, read(reader, sample)) for sample in progress(chosen, "Fitting the gates")])
        by_palm = {sample.palm: (sample, found) for sample, found in seen[-1] if found.reading.template}
        crops.append([crop_of(*entry) for entry in list(by_palm.values())[:MARKED_PALMS]])
    skins = [own for entries in seen if (own := [found.skin for _, found in entries if found.skin])]
    if not skins:
        return spec
    entries = [entry for entries in seen for entry in entries]
    with_veins = [found.skin for sample, found in entries if sample.ir and found.skin]
    score = replace(
        spec.score, clean_dirt=max(float(np.median([skin.dirt for skin in own])) for own in skins)
    )
    return replace(
        spec,
        score=fit_penalties(reader, crops, score),
        gates=fit_gates(spec.gates, skins, with_veins),
        outline=fit_outline(spec.outline, [(found.reading.box, sample.box) for sample, found in entries]),
    )


def read(reader: Reader, sample: Sample) -> Inspection:
    bgr, ir = load_pair(sample)
    if sample.kind == "roi":
        return reader.read_crops(bgr, ir)
    return reader.read(Pyramid(bgr), None if ir is None else Pyramid(ir), None, None, Stopwatch())


def crop_of(sample: Sample, found: Inspection) -> Image:
    grey, box = to_grey(load_pair(sample, use_ir=False)[0]), found.hand and found.hand.pose.box
    crop = upright(grey, box, round(box.size), cv2.BORDER_REFLECT) if box else grey
    return shrink(crop, marks.SIDE, marks.SIDE)


def fit_gates(gates: Gates, skins: list[list[SkinJudgement]], with_veins: list[SkinJudgement]) -> Gates:
    usual = min(float(np.median([skin.texture for skin in own])) for own in skins)
    gates = replace(gates, min_texture=TEXTURE_SHARE * usual)
    if not with_veins:
        return gates
    return replace(
        gates,
        min_vein_texture=VEIN_TEXTURE_SHARE * float(np.median([skin.vein_texture for skin in with_veins])),
        min_infrared=0.4 * min(float(np.quantile([skin.infrared for skin in with_veins], 0.01)), 0.5),
    )


def fit_outline(outline: Outline, boxes: list[tuple[Box | None, Box | None]]) -> Outline:
    moves = [found.move_to(annotated) for found, annotated in boxes if found and annotated]
    if len(moves) < FEWEST_BOXES:
        return outline
    _, down, log_scale, _ = np.median(moves, 0).tolist()
    return Outline(outline.down + down, outline.log_scale + log_scale)


def fit_penalties(reader: Reader, crops: list[list[Image]], score: Score) -> Score:
    """Steep enough that strangers who share a mark, or a dirty window, score no higher than bare ones."""
    free, rng = replace(score, dirt_penalty=0, mark_penalty=0, vouched_dirt=0), np.random.default_rng(0)

    def pairs(pictures: list[Image]) -> Iterator[tuple[Template, Template]]:
        templates = (reader.read_crops(picture, None).reading.template for picture in pictures)
        return combinations(filter(None, templates), 2)

    bare, rows = [], []
    for own in progress(crops, "Marking palms"):
        bare += [raw_scores(a, b, free)[0] for a, b in pairs(own)]
        for index in range(PATTERNS):
            ink = marks.ink(rng)
            shade = marks.dirt(rng) if index % 2 else 1 + ink.share * (ink.brightness - 1)
            marked = [(crop * shade).clip(0, 255).astype(np.uint8) for crop in own]
            rows += [(raw_scores(a, b, free)[0], *in_common(a, b, free)) for a, b in pairs(marked)]
    if not (bare and rows):
        return score
    scores, dirt, covered = np.array(rows).T
    excess = scores - max(bare)
    slopes = [
        float(np.max(excess[plain] / shared[plain], initial=least))
        for shared, plain, least in (
            (dirt, dirt > PLAIN_DIRT, Score.dirt_penalty),
            (covered, (covered > PLAIN_MARKS) & (dirt <= PLAIN_DIRT), Score.mark_penalty),
        )
    ]
    most = max(float(excess.max()), Score.most_dirt_penalty)
    return replace(score, dirt_penalty=slopes[0], most_dirt_penalty=most, mark_penalty=slopes[1])
