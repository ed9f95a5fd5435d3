"""Labelled hands, kept at several sizes and ready to be placed anywhere at any pose."""

from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from ...calib.manifest import Sample
from ...runtime.geometry import (
    CORNERS,
    VALLEYS,
    Affine,
    Box,
    Floats,
    Image,
    Pose,
    as_pairs,
    inverse,
    mapped,
    square,
)
from ...runtime.images import read_image
from ...runtime.recognition.windows import to_grey

LEVEL_SIZES = (8, 12, 18, 27, 40, 60)
# How much of its frame a hand keeps around it, in palm sides.
REACH = 7
FINGERTIPS = [8, 12, 16, 20]
FINGERS = np.arange(1, 21).reshape(5, 4)
# Beyond this a hand is seen edge on, and its landmarks give no pose.
MAX_STRETCH = 0.45


def pose_of(sample: Sample) -> Pose | None:
    if sample.corners:
        return Pose.through(np.array(sample.corners))
    return Pose(sample.box) if sample.box else None


def rough_mask(sample: Sample, pose: Pose, shape: tuple[int, ...]) -> Image:
    """Covers the hand and a little more, by its landmarks."""
    mask = np.zeros(shape[:2], np.uint8)
    joints = as_pairs(np.array(sample.landmarks)).astype(np.int32)
    width = max(2, round(0.55 * pose.box.size))
    palm = cv2.convexHull(joints[[0, 1, 2, *FINGERS[1:, 0]]])
    forearm = as_pairs(sample.landmarks[0] + (pose.place(np.array([0, 1j])) - pose.box.centre)).astype(
        np.int32
    )
    cv2.fillConvexPoly(mask, palm, 255)
    cv2.polylines(mask, [palm, *joints[FINGERS]], True, 255, width)
    cv2.polylines(mask, [forearm], False, 255, 2 * width)
    return mask


def kinds_of(sample: Sample, landmarks: NDArray[np.complex128]) -> tuple[str, ...]:
    """What the aligner may call it. Which side of an `other_hand` shows is not known."""
    if sample.shows == "glove" and not sample.landmarks:
        return ("glove", "nothing")  # Its box is a guess.
    if sample.shows != "other_hand":
        return (sample.shows,)
    folded = np.count_nonzero(landmarks[FINGERTIPS].imag > -0.45)
    return ("closed", "back") if folded >= 2 else ("palm", "closed", "back")


@dataclass(frozen=True, eq=False)
class Cutout:
    """Each level has four planes, and the map to them from box units.

    The planes are grey, red (nearest to infrared), the hand's mask, and where the frame is. `points` are
    the aligner's, in box units, and `trust` is 0 for those that are not known.
    """

    levels: list[tuple[Image, Affine]]
    palm: str
    kinds: tuple[str, ...]
    has_mask: bool
    points: NDArray[np.complex128]
    trust: Floats
    disparity: complex | None

    @classmethod
    def load(cls, sample: Sample, pose: Pose) -> "Cutout":
        bgr, box = read_image(sample.rgb), cast(Box, sample.box)
        frame = np.pad(np.full((len(bgr) - 2, bgr.shape[1] - 2), 255, np.uint8), 1)
        mask = rough_mask(sample, pose, bgr.shape) if sample.landmarks else frame
        if sample.mask:
            # Trimmed, or a fringe of the old background would outline every pasted hand.
            trim = 2 * round(box.size / 100) + 1
            mask = cast(Image, cv2.erode(read_image(sample.mask, grey=True), np.ones((trim, trim), np.uint8)))
        to_units = inverse(pose.matrix())
        landmarks = mapped(to_units, np.array(sample.landmarks or [box.centre] * 21))
        points = np.r_[CORNERS, mapped(to_units, mapped(box.axes(), VALLEYS)), landmarks]
        in_frame = [0 < at.real < bgr.shape[1] and 0 < at.imag < len(bgr) for at in sample.landmarks]
        trust = np.array([1] * 6 + (in_frame or [0] * 21), np.float32) * (
            1 if sample.shows == "palm" else 0.25
        )
        disparity = (sample.ir_box.centre - box.centre) / box.size if sample.ir and sample.ir_box else None
        levels = shrunken_levels(np.dstack([to_grey(bgr), bgr[..., 2], mask, frame]), pose)
        kinds = kinds_of(sample, landmarks)
        return cls(levels, sample.palm, kinds, sample.mask is not None, points, trust, disparity)

    def placed(self, pose: NDArray[np.float64], shape: tuple[int, int], detail: float) -> list[Floats]:
        """The planes, with box units mapped to pixels by the 3x3 `pose`, from `detail` pixels a palm."""
        index = min(int(np.searchsorted(LEVEL_SIZES, detail)), len(LEVEL_SIZES) - 1)
        planes, from_units = self.levels[index]
        # OpenCV counts from pixel centres.
        shift = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
        matrix = np.linalg.solve(shift, pose @ np.linalg.solve(square(from_units), shift))
        warped = cv2.warpPerspective(planes, matrix, shape[::-1], borderMode=cv2.BORDER_REPLICATE)
        return cast(list[Floats], list(cv2.split(warped.astype(np.float32))))


def shrunken_levels(planes: Image, pose: Pose) -> list[tuple[Image, Affine]]:
    box, levels = pose.box, []
    left, top = (max(0, round(middle - REACH * box.size)) for middle in (box.x, box.y))
    planes = planes[top : round(box.y + REACH * box.size), left : round(box.x + REACH * box.size)]
    matrix, size = pose.matrix() - np.array([[0, 0, left], [0, 0, top]]), box.size
    for wanted in reversed(LEVEL_SIZES):
        height, width = planes.shape[:2]
        scale = min(1, wanted / size)
        target = (max(3, round(width * scale)), max(3, round(height * scale)))
        planes = cast(Image, cv2.resize(planes, target, interpolation=cv2.INTER_AREA))
        matrix, size = matrix * [[target[0] / width], [target[1] / height]], size * scale
        planes[[0, -1], :, 3] = planes[:, [0, -1], 3] = 0
        levels.append((planes, matrix))
    return levels[::-1]
