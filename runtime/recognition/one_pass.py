"""Reading as `bpfnet-paper` does: the print is cut from the features that found the palm."""

from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from ..geometry import Box, Floats, Image, Pose, inverse
from .detection import Hand, Run, candidates
from .windows import Pyramid

MIN_SCORE = 0.3
# A ready-cut crop is shown at this share of the frame's height, as large as palms are in the paper's data.
CROP_SHARE = 0.5


def fitted_frame(image: Image, size: tuple[int, int]) -> tuple[Image, NDArray[np.float64]]:
    """The detector's colour input of this width and height, and the 2x3 map from it back to the image."""
    height, width = image.shape[:2]
    scale = min(size[0] / width, size[1] / height)
    columns, rows = max(1, round(width * scale)), max(1, round(height * scale))
    resized = cv2.resize(image, (columns, rows), interpolation=cv2.INTER_AREA)
    frame = np.zeros((1, 3, size[1], size[0]), np.uint8)
    frame[0, :, :rows, :columns] = resized.reshape(rows, columns, -1).transpose(2, 0, 1)
    return frame, np.array([[width / columns, 0, 0], [0, height / rows, 0]])


def framed_crop(crop: Image, size: tuple[int, int]) -> tuple[Image, Box]:
    """A ready-cut palm in the middle of an empty frame."""
    side = round(CROP_SHARE * size[1])
    left, top = (size[0] - side) // 2, (size[1] - side) // 2
    placed = cv2.copyMakeBorder(cv2.resize(crop, (side, side)), top, 0, left, 0, cv2.BORDER_CONSTANT)
    whole = cv2.copyMakeBorder(placed, 0, size[1] - side - top, 0, size[0] - side - left, cv2.BORDER_CONSTANT)
    return fitted_frame(cast(Image, whole), size)[0], Box(left + side / 2, top + side / 2, side, 0)


def shared_features(features: Floats, box: Box) -> dict[str, Floats]:
    return {
        "features": features.copy(),
        "print_box": np.array([[box.x, box.y, box.size, box.angle]], np.float32),
    }


class OnePassFinder:
    """There is no refiner, so a box from a calibration or the disparity head is taken as it is."""

    def __init__(self, run: Run, size: tuple[int, int]) -> None:
        self._run, self._size = run, size

    def find(self, frame: Pyramid, near: Box | None = None, any_kind: bool = False) -> Hand | None:
        fitted, to_frame = fitted_frame(frame.image, self._size)
        found = self._run("detector", {"frame": fitted})
        if found["score"].item() < MIN_SCORE:
            return None
        box, _ = next(candidates(found, to_frame))
        disparity = complex(*to_frame[:, :2] @ found["disparity"][0]) / box.size
        features = shared_features(found["features"], box.transformed(inverse(to_frame)))
        return Hand(Pose(box), box, disparity=disparity, features=features)

    def confirm(self, frame: Pyramid, box: Box, any_kind: bool = False) -> Hand | None:
        return Hand(Pose(box), box)

    def crop_features(self, crop: Image) -> dict[str, Floats]:
        frame, box = framed_crop(crop, self._size)
        return shared_features(self._run("detector", {"frame": frame})["features"], box)
