"""The quality gate: is this view of a palm good enough to become a template?"""

from contextlib import suppress
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from ..geometry import Box, Floats
from ..model.spec import Gates
from .embedding import PalmView
from .problems import Problem
from .windows import upright

# Pictures that correlate less than this are not worth aligning to see whether one is a copy.
UNLIKE = 0.45
FIT_UNTIL = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.005)
SIDE = 48
INNER = np.s_[4:-4, 4:-4]


@dataclass(frozen=True)
class Metrics:
    """`sharpness` is how much stronger the fine lines are than the coarse ones: 1 with nothing but blur."""

    brightness: float
    glare: float
    sharpness: float
    lines: Floats

    @classmethod
    def at(cls, view: PalmView) -> "Metrics":
        crop = upright(view.pixels[0, 0], Box(*view.box[0].tolist()), 2 * SIDE).astype(np.float32)
        small = cv2.resize(crop, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
        curvature = cv2.Laplacian(small, -1)
        fine, coarse = (cv2.GaussianBlur(curvature, (0, 0), sigma)[INNER] for sigma in (0.8, 1.6))
        sharpness = cv2.norm(fine, cv2.NORM_L1) / (cv2.norm(coarse, cv2.NORM_L1) + 1e-3)
        glare = np.count_nonzero(small > 250) / small.size
        return cls(cv2.mean(small)[0], glare, sharpness, np.asarray(coarse, np.float32))

    def exposure_problem(self, gates: Gates) -> Problem | None:
        if self.brightness < gates.min_brightness:
            return Problem.TOO_DARK
        return Problem.TOO_BRIGHT if self.glare > gates.max_glare else None

    def lacks_detail(self, is_small: bool, gates: Gates) -> bool:
        if is_small:
            return bool(np.abs(self.lines).mean() < gates.min_small_contrast)
        return self.sharpness < gates.min_sharpness

    def why_unreadable(self, size: float, gates: Gates) -> Problem:
        """Little light, glare and few pixels all take lines away, and holding still cures none of them."""
        if self.brightness < gates.dim_brightness:
            return Problem.TOO_DARK
        if self.glare > gates.max_glare / 3:
            return Problem.TOO_BRIGHT
        return Problem.TOO_FAR if size < SIDE else Problem.BLURRED

    def is_copy_of(self, other: "Metrics", gates: Gates) -> bool:
        """Also of a negative. Each camera's box is found apart, so the two are first brought into line."""
        middle = self.lines[INNER]
        by_shift = cv2.matchTemplate(other.lines[::2, ::2], middle[::2, ::2], cv2.TM_CCORR_NORMED)
        down, right = divmod(int(np.abs(by_shift).argmax()), len(by_shift))
        likeness = float(by_shift[down, right])
        if UNLIKE < abs(likeness) <= gates.max_likeness:
            start = np.array([[1, 0, 2 * right], [0, 1, 2 * down]], np.float32)
            signed = middle if likeness > 0 else -middle
            with suppress(cv2.error):  # It gives up on pictures that do not fit.
                likeness, _ = cv2.findTransformECC(signed, other.lines, start, cv2.MOTION_AFFINE, FIT_UNTIL)
        return abs(likeness) > gates.max_likeness

    def grade(self, view: PalmView, gates: Gates) -> float:
        """From 0 to 1, to pick the best of a hand's frames."""
        return min(1, self.sharpness / gates.full_sharpness) * (1 - self.glare) * view.seen_share


def placement_problem(view: PalmView, frame_shape: tuple[int, ...], gates: Gates) -> Problem | None:
    if view.size > gates.max_size * min(frame_shape[:2]):
        return Problem.TOO_CLOSE
    return Problem.CUT_OFF if view.seen_share < gates.min_seen else None


def texture(code: Floats) -> float:
    """The share that will not be stored as zero."""
    return int(np.count_nonzero(np.abs(code) > 0.5)) / code.size


@dataclass(frozen=True)
class SkinJudgement:
    """What the embedder makes of a crop. `bare` marks the cells that no mark covers."""

    bare: NDArray[np.bool_]
    covered: float
    dirt: float
    other: float
    texture: float
    vein_texture: float
    infrared: float

    @classmethod
    def of(cls, found: dict[str, Floats], seen: NDArray[np.bool_]) -> "SkinJudgement":
        chances = found["skin"][0].reshape(3, -1)
        bare, (_, dirt, other) = chances[0] < 0.5, (chances.sum(1) / seen.size).tolist()
        on_skin = texture(found["print_code"]) * bare.size / max(int(np.count_nonzero(bare)), 1)
        covered = np.count_nonzero(seen & ~bare) / bare.size
        return cls(
            bare, float(covered), dirt, other, on_skin, texture(found["vein_code"]), found["infrared"].item()
        )

    def print_problem(
        self, view: PalmView, metrics: Metrics, palm_score: float, gates: Gates
    ) -> Problem | None:
        if np.count_nonzero(self.bare & view.seen) < (1 - gates.max_covered) * self.bare.size:
            # What is reflected in from beyond the frame's edge looks like a mark.
            return Problem.COVERED if view.seen_share > 0.85 else Problem.CUT_OFF
        if self.texture < gates.min_texture:
            # A sharp and well-lit picture with no lines is of something that has none.
            problem = metrics.why_unreadable(view.size, gates)
            is_sharp = metrics.sharpness > 0.85 * gates.full_sharpness
            return Problem.COVERED if problem is Problem.BLURRED and is_sharp else problem
        return (
            Problem.BACK_OF_HAND if self.other > gates.max_other[palm_score < gates.sure_hand_score] else None
        )
