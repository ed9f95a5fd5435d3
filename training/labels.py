"""Precise, model-labelled boxes for whole hands on a plain background.

Finger valleys give the box where they can be made out. A linear fit carries that convention to the
other hands through their landmarks. Then each palm's shots are registered, so that all of them share one box.
"""

import json
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from ..calib.manifest import Sample
from ..engines.errors import PalmEdgeError
from ..runtime.geometry import Box, Image
from ..runtime.images import read_image
from ..runtime.recognition.recognizer import Recognizer
from ..runtime.recognition.windows import Pyramid
from .registration import Shot
from .silhouette import box_from_outline, hand_mask
from .valleys import Points, box_from_valleys

MIN_AGREEMENT = 0.75


@dataclass
class Hand:
    sample: Sample
    rough: Box
    landmarks: Points
    from_valleys: Box | None

    def pose(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The landmarks in box units as a right hand's, and the signs that mirror a correction alike."""
        points = np.linalg.solve(self.rough.axes()[:, :2], (self.landmarks - self.rough.axes()[:, 2]).T).T
        side = np.sign(points[5, 0] - points[17, 0])
        return (points * (side, 1)).ravel(), np.array([side, 1, 1, side])


def read_landmarks(path: Path) -> dict[Path, tuple[Box, Points]]:
    try:
        return {
            (path.parent / name).resolve(): (Box(*entry["box"]), np.reshape(entry["landmarks"], (21, 2)))
            for name, entry in json.loads(path.read_bytes()).items()
        }
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise PalmEdgeError(f"{path} must map each frame to a `box` and 21 `landmarks`: {error}") from error


def prepare(sample: Sample, stem: Path, aspect: float | None) -> tuple[Sample, Image, float]:
    """Write the hand's mask and, if the frame was squeezed out of `aspect`, a restored copy.

    Returns the sample with those files, its frame, and how much wider that has become.
    """
    stem.parent.mkdir(parents=True, exist_ok=True)
    bgr = read_image(sample.rgb)
    height, width = bgr.shape[:2]
    restored = round(aspect * height) if aspect else width
    if abs(restored / width - 1) > 0.01:
        bgr = cast(Image, cv2.resize(bgr, (restored, height), interpolation=cv2.INTER_CUBIC))
        sample = replace(sample, rgb=write_png(stem.with_suffix(".png"), bgr))
    mask = write_png(stem.with_suffix(".mask.png"), hand_mask(bgr))
    return replace(sample, mask=mask), bgr, bgr.shape[1] / width


def write_png(path: Path, image: Image) -> Path:
    path.write_bytes(cv2.imencode(".png", image)[1].tobytes())
    return path


def fit_boxes(hands: list[Hand]) -> list[Box]:
    """Each hand's valley box or, lacking one, what a ridge fit on the others makes of its landmarks."""
    poses, signs = (np.array(column) for column in zip(*(hand.pose() for hand in hands), strict=True))
    known = [i for i, hand in enumerate(hands) if hand.from_valleys]
    if not known:
        return [hand.rough for hand in hands]
    moves = np.array([hand.rough.move_to(hand.from_valleys) for hand in hands if hand.from_valleys])
    moves *= signs[known]
    poses -= poses[known].mean(0)
    gram = poses[known].T @ poses[known] + 0.5 * np.eye(poses.shape[1])
    fitted = (poses @ np.linalg.solve(gram, poses[known].T @ moves) + moves.mean(0)) * signs
    boxes = []
    for hand, move in zip(hands, fitted, strict=True):
        expected = hand.rough.moved(*move)
        # A ring or a shadow can pass for a valley.
        if hand.from_valleys and hand.from_valleys.overlap(expected) < MIN_AGREEMENT:
            hand.from_valleys = None
        boxes.append(hand.from_valleys or expected)
    return boxes


def agree(hands: list[Hand], boxes: list[Box]) -> list[Box]:
    """One palm's boxes, moved onto the same skin: the median of the shots that saw valleys."""
    shots = [
        Shot(read_image(hand.sample.rgb, grey=True), box) for hand, box in zip(hands, boxes, strict=True)
    ]
    reference = max(range(len(hands)), key=lambda i: (hands[i].from_valleys is not None, boxes[i].size))
    found = [box if i == reference else shots[i].locate(shots[reference]) for i, box in enumerate(boxes)]
    votes = [
        common.move_to(boxes[i])
        for i, common in enumerate(found)
        if common and (hands[i].from_valleys or not hands[reference].from_valleys)
    ]
    move = np.median(votes, 0)
    return [common.moved(*move) if common else box for common, box in zip(found, boxes, strict=True)]


def label_palms(
    samples: list[Sample], landmarks_file: Path, folder: Path, aspect: float | None
) -> list[Sample]:
    landmarks = read_landmarks(landmarks_file)
    hands = []
    for index, sample in enumerate(samples):
        if sample.rgb.resolve() in landmarks:
            rough, points = landmarks[sample.rgb.resolve()]
            sample, bgr, widening = prepare(sample, folder / f"{index:06}", aspect)
            rough, points = rough.transformed(np.diag([widening, 1, 1])[:2]), points * (widening, 1)
            hands.append(Hand(sample, rough, points, box_from_valleys(bgr, points, rough)))
    if not hands:
        raise PalmEdgeError(f"{landmarks_file} names none of these frames; its paths are relative to itself")
    boxes = fit_boxes(hands)
    by_palm = defaultdict(list)
    for index, hand in enumerate(hands):
        by_palm[hand.sample.palm].append(index)
    return [
        replace(hands[index].sample, box=box)
        for shots in by_palm.values()
        for index, box in zip(shots, agree([hands[i] for i in shots], [boxes[i] for i in shots]), strict=True)
    ]


def label_backs(
    samples: list[Sample], pattern: str, folder: Path, aspect: float | None, recognizer: Recognizer
) -> list[Sample]:
    """A box with no palm marks the back of a hand. Frames whose names do not match stay empty scenes.

    The refiner places the box as it would a palm's. Otherwise a poor box alone would give a back away.
    """
    labelled = []
    for index, sample in enumerate(samples):
        if sample.rgb.match(pattern):
            sample, bgr, _ = prepare(sample, folder / f"{index:06}", aspect)
            rough = box_from_outline(hand_mask(bgr))
            hand = recognizer.finder.confirm(Pyramid(bgr), rough)
            sample = replace(sample, box=hand.box if hand else rough)
        labelled.append(sample)
    return labelled
