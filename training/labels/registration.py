"""Registering two shots of one palm by their lines."""

import itertools
from contextlib import suppress
from typing import cast

import cv2
import numpy as np

from ...runtime.geometry import Affine, Box, Floats, Image, square
from ...runtime.recognition.windows import upright

PIXELS_PER_SIDE = 48
PATTERN_SIDE, SEARCH_SIDE = 52, 76
MIN_CORRELATION = 0.45
FIT_UNTIL = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 40, 1e-4)


class Shot:
    """A frame reduced to the scale at which lines are registered."""

    def __init__(self, grey: Image, box: Box) -> None:
        self.box = box
        self.smooth = cast(Image, cv2.GaussianBlur(grey, (0, 0), 0.5 * box.size / PIXELS_PER_SIDE))

    def lines(self, box: Box, side: int) -> Floats:
        area = box.moved(0, 0, np.log(side / PIXELS_PER_SIDE))
        crop = upright(self.smooth, area, side, cv2.BORDER_REPLICATE).astype(np.float32)
        detail = crop - cv2.GaussianBlur(crop, (0, 0), 2.5)
        return cast(Floats, detail / np.sqrt(cv2.GaussianBlur(detail**2, (0, 0), 4) + 1))

    def locate(self, other: "Shot") -> Affine | None:
        """The map from the other shot's box units to this one's pixels; None when their lines differ."""
        pattern = other.lines(other.box, PATTERN_SIDE)
        correlation, box = 0.0, self.box
        for reach, step in ((4, 0.05), (2, 0.015)):
            steps = np.arange(-reach, reach + 1) * step
            tries = (
                box.moved(0, 0, zoom, np.degrees(turn)) for zoom, turn in itertools.product(steps, steps)
            )
            correlation, box = max(
                (self._slide(pattern, start) for start in tries), key=lambda found: found[0]
            )
        if correlation <= MIN_CORRELATION:
            return None
        margin = (SEARCH_SIDE - PATTERN_SIDE) / 2
        fit = np.array([[1, 0, margin], [0, 1, margin]], np.float32)
        with suppress(cv2.error):  # It gives up on some, and the search's own result will do for those.
            area = self.lines(box, SEARCH_SIDE)
            fit = np.asarray(cv2.findTransformECC(pattern, area, fit.copy(), cv2.MOTION_AFFINE, FIT_UNTIL)[1])
        to_pattern, to_area = (
            square(Box((side - 1) / 2, (side - 1) / 2, PIXELS_PER_SIDE, 0).axes())
            for side in (PATTERN_SIDE, SEARCH_SIDE)
        )
        return np.asarray(box.axes() @ np.linalg.inv(to_area) @ square(fit) @ to_pattern)

    def _slide(self, pattern: Floats, start: Box) -> tuple[float, Box]:
        scores = cv2.matchTemplate(self.lines(start, SEARCH_SIDE), pattern, cv2.TM_CCOEFF_NORMED)
        _, best, _, place = cv2.minMaxLoc(scores)
        right, down = (np.array(place) - (SEARCH_SIDE - PATTERN_SIDE) / 2) / PIXELS_PER_SIDE
        return best, start.moved(right, down)
