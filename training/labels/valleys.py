"""The palm's box from the two outer finger valleys."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from ...runtime.geometry import Box, Image
from ...runtime.recognition.windows import upright

Points = NDArray[np.float64]

# Base joints of the fingers on either side of each valley, in the usual 21-point hand model.
OUTER_GAPS = ((5, 9), (13, 17))
PATCH_SIDE = 64
STRIP = slice(18, 46)


def find_valley(bgr: Image, landmarks: Points, bases: tuple[int, int], size: float) -> Points | None:
    """Where the gap between two fingers, or the dark line if they touch, gives way to even skin."""
    base = landmarks[list(bases)].mean(0)
    up_x, up_y = landmarks[[joint + 1 for joint in bases]].mean(0) - base
    area = Box(base[0], base[1], 0.7 * size, math.degrees(math.atan2(up_x, -up_y))).moved(0, -0.25)
    patch = upright(bgr, area, PATCH_SIDE, cv2.BORDER_REPLICATE).astype(np.float32)
    strip = cv2.GaussianBlur(patch, (0, 0), 1)[:, STRIP]
    unevenness = np.linalg.norm(np.ptp(strip, axis=1), axis=1)
    between_fingers, on_palm = np.percentile(unevenness[:22], 40), np.percentile(unevenness[-16:], 50)
    if between_fingers < 1.8 * on_palm:
        return None
    row = int(np.cumsum(np.minimum(unevenness, between_fingers) - (between_fingers + on_palm) / 2).argmax())
    if not 8 < row < PATCH_SIDE - 8:
        return None
    skin = np.median(strip[row + 3 : row + 8], (0, 1))
    unlike_skin = np.linalg.norm(strip[row - 4 : row + 1] - skin, axis=2).mean(0)
    weights = np.maximum(unlike_skin - 0.6 * unlike_skin.max(), 0)
    column = np.average(np.arange(STRIP.start, STRIP.stop), weights=weights)
    return area.axes() @ ((column + 0.5) / PATCH_SIDE - 0.5, (row + 1) / PATCH_SIDE - 0.5, 1)


def box_from_valleys(bgr: Image, landmarks: Points, rough: Box) -> Box | None:
    first, second = (find_valley(bgr, landmarks, bases, rough.size) for bases in OUTER_GAPS)
    if first is None or second is None:
        return None
    box = Box.below(*sorted((complex(*first), complex(*second)), key=lambda at: (at / rough.across).real))
    return box if box.overlap(rough) > 0.45 else None
