"""Model-labelled boxes and crop corners for whole hands.

Landmarks give each palm's pose. On a plain background, finger valleys give the box where they can be made
out, and a linear fit carries that convention to the other hands. Each palm's shots are then registered,
so that all of them mark the same skin.
"""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from ...calib.manifest import Sample
from ...engines.errors import PalmEdgeError
from ...runtime.geometry import CORNERS, VALLEYS, Box, Image, as_pairs, inverse, mapped
from ...runtime.images import read_image
from ...runtime.recognition.recognizer import Recognizer
from ...runtime.recognition.windows import Pyramid
from .landmarks import Landmarks, pose_of, read_landmarks
from .registration import Shot
from .silhouette import box_from_outline, hand_mask
from .valleys import box_from_valleys

MIN_AGREEMENT = 0.75


@dataclass
class PlainHand:
    sample: Sample
    rough: Box
    from_valleys: Box | None

    def pose(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The landmarks in box units as a right hand's, and the signs that mirror a correction alike."""
        points = as_pairs((np.array(self.sample.landmarks) - self.rough.centre) / self.rough.across)
        side = np.sign(points[5, 0] - points[17, 0])
        return (points * (side, 1)).ravel(), np.array([side, 1, 1, side])


def with_landmarks(sample: Sample, landmarks: Landmarks) -> Sample:
    pose = pose_of(landmarks)
    box, corners = Box.below(*pose.place(VALLEYS).tolist()), pose.place(CORNERS)
    return replace(sample, box=box, corners=tuple(corners.tolist()), landmarks=tuple(landmarks.tolist()))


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


def fit_boxes(hands: list[PlainHand]) -> list[Box]:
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


def agree(hands: list[PlainHand], boxes: list[Box]) -> list[Sample]:
    """One palm's shots, with their valleys and corners moved onto the same skin."""
    samples = [replace(hand.sample, box=box) for hand, box in zip(hands, boxes, strict=True)]
    shots = [Shot(read_image(sample.rgb, grey=True), box) for sample, box in zip(samples, boxes, strict=True)]
    first = max(range(len(hands)), key=lambda i: (hands[i].from_valleys is not None, boxes[i].size))
    found = [box.axes() if i == first else shots[i].locate(shots[first]) for i, box in enumerate(boxes)]
    maps = {i: matrix for i, matrix in enumerate(found) if matrix is not None}
    corners = np.mean([mapped(inverse(maps[i]), np.array(samples[i].corners)) for i in maps], 0)
    votes = [
        mapped(inverse(maps[i]), mapped(boxes[i].axes(), VALLEYS))
        for i in maps
        if hands[i].from_valleys or not hands[first].from_valleys
    ]
    valleys = np.asarray(np.median(as_pairs(np.array(votes)), 0) @ (1, 1j), complex)
    for i, matrix in maps.items():
        box = Box.below(*mapped(matrix, valleys).tolist())
        samples[i] = replace(samples[i], box=box, corners=tuple(mapped(matrix, corners).tolist()))
    return samples


def label_hands(
    samples: list[Sample], landmarks_file: Path, folder: Path, aspect: float | None
) -> list[Sample]:
    """Named palms must lie on a plain background, and are left out without landmarks. Others may not."""
    landmarks = read_landmarks(landmarks_file)
    if not any(sample.rgb.resolve() in landmarks for sample in samples):
        raise PalmEdgeError(f"{landmarks_file} names none of these frames; its paths are relative to itself")
    hands, unnamed = [], []
    for index, sample in enumerate(samples):
        points = landmarks.get(sample.rgb.resolve())
        if not sample.palm:
            unnamed.append(sample if points is None else with_landmarks(sample, points))
        elif points is not None:
            sample, bgr, widening = prepare(sample, folder / f"{index:06}", aspect)
            points = points.real * widening + 1j * points.imag
            sample = with_landmarks(sample, points)
            rough = cast(Box, sample.box)
            hands.append(PlainHand(sample, rough, box_from_valleys(bgr, as_pairs(points), rough)))
    boxes = fit_boxes(hands) if hands else []
    by_palm = defaultdict(list)
    for index, hand in enumerate(hands):
        by_palm[hand.sample.palm].append(index)
    named = (agree([hands[i] for i in shots], [boxes[i] for i in shots]) for shots in by_palm.values())
    return [sample for shots in named for sample in shots] + unnamed


def label_backs(
    samples: list[Sample], pattern: str, folder: Path, aspect: float | None, recognizer: Recognizer
) -> list[Sample]:
    """A box with no palm marks the back of a hand. Frames whose names do not match stay empty scenes.

    The aligner places the box as it would a palm's. Otherwise a poor box alone would give a back away.
    """
    labelled = []
    for index, sample in enumerate(samples):
        if sample.rgb.match(pattern):
            sample, bgr, _ = prepare(sample, folder / f"{index:06}", aspect)
            rough = box_from_outline(hand_mask(bgr))
            hand = recognizer.reader.finder.confirm(Pyramid(bgr), rough)
            sample = replace(sample, box=hand.outline if hand else rough)
        labelled.append(sample)
    return labelled
