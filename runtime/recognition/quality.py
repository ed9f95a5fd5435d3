"""The quality gate: is this view of a palm good enough to become a template?"""

from contextlib import suppress
from dataclasses import dataclass

import cv2
import numpy as np

from ..geometry import Box, Floats
from .embedding import CROP, View
from .problems import Problem
from .windows import upright

MIN_SEEN = 0.6
"""The share of the palm inside the frame."""
MAX_SIZE = 0.75
"""The palm's side, as a share of the frame's shorter one."""
MIN_BRIGHTNESS = 8
MAX_GLARE = 0.5
"""The share of the palm that is burnt out."""
MIN_SHARPNESS, FULL_SHARPNESS = 1.55, 2.5
MIN_SMALL_CONTRAST = 0.15
"""Enlarged, a few pixels' noise looks like lines to the network, so a small palm's must be stronger."""
MIN_TEXTURE = 0.7
"""The share of a line code that is not zero. Skin gives over 0.8; light and noise alone, under 0.5."""
UNLIKE, MAX_LIKENESS = 0.45, 0.88
"""Real infrared correlates with the colour picture by up to 0.8, and a copy by nearly 1."""
FIT_UNTIL = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.005)
SIDE = CROP // 2
INNER = np.s_[4:-4, 4:-4]


@dataclass(frozen=True)
class Look:
    """`sharpness` is how much stronger the fine lines are than the coarse ones: 1 with nothing but blur."""

    brightness: float
    glare: float
    sharpness: float
    lines: Floats

    @classmethod
    def at(cls, view: View) -> "Look":
        crop = upright(view.pixels[0, 0], Box(*view.box[0].tolist()), CROP).astype(np.float32)
        small = cv2.resize(crop, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
        curvature = cv2.Laplacian(small, -1)
        fine, coarse = (cv2.GaussianBlur(curvature, (0, 0), sigma)[INNER] for sigma in (0.8, 1.6))
        sharpness = cv2.norm(fine, cv2.NORM_L1) / (cv2.norm(coarse, cv2.NORM_L1) + 1e-3)
        glare = np.count_nonzero(small > 250) / small.size
        return cls(cv2.mean(small)[0], glare, sharpness, coarse.astype(np.float32))

    @property
    def exposure_problem(self) -> Problem | None:
        if self.brightness < MIN_BRIGHTNESS:
            return Problem.TOO_DARK
        return Problem.TOO_BRIGHT if self.glare > MAX_GLARE else None

    def detail_problem(self, is_small: bool) -> Problem | None:
        if is_small:
            return Problem.TOO_FAR if np.abs(self.lines).mean() < MIN_SMALL_CONTRAST else None
        return Problem.BLURRED if self.sharpness < MIN_SHARPNESS else None

    def is_copy_of(self, other: "Look") -> bool:
        """Also of a negative. Each camera's box is found apart, so the two are first brought into line."""
        middle = self.lines[INNER]
        by_shift = cv2.matchTemplate(other.lines, middle, cv2.TM_CCORR_NORMED)
        down, right = divmod(int(np.abs(by_shift).argmax()), len(by_shift))
        likeness = float(by_shift[down, right])
        if UNLIKE < abs(likeness) <= MAX_LIKENESS:
            start = np.array([[1, 0, right], [0, 1, down]], np.float32)
            signed = middle if likeness > 0 else -middle
            with suppress(cv2.error):  # It gives up on pictures that do not fit.
                likeness, _ = cv2.findTransformECC(signed, other.lines, start, cv2.MOTION_AFFINE, FIT_UNTIL)
        return abs(likeness) > MAX_LIKENESS

    def grade(self, view: View) -> float:
        """From 0 to 1, to pick the best of a hand's frames."""
        return min(1, self.sharpness / FULL_SHARPNESS) * (1 - self.glare) * view.seen_share


def placement_problem(view: View, frame_shape: tuple[int, ...]) -> Problem | None:
    if view.size > MAX_SIZE * min(frame_shape[:2]):
        return Problem.TOO_CLOSE
    return Problem.CUT_OFF if view.seen_share < MIN_SEEN else None


def is_featureless(code: Floats) -> bool:
    return int(np.count_nonzero(np.abs(code) > 0.5)) < MIN_TEXTURE * code.size
