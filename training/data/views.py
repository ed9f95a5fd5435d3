"""A stored palm crop as another visit would show it: in another pose and light, by another camera."""

import math
from dataclasses import dataclass
from typing import NamedTuple, cast

import cv2
import numpy as np
from numpy.random import Generator

from ...calib.effects import marks
from ...calib.effects.camera import blur, capture, log_uniform, motion_blur, relight, shadow, smooth_noise
from ...runtime.geometry import Affine, Box, Floats, Image, square, stretch_matrix
from .crops import STORED_SIDE

# The judgement of skin is made on a grid of this many cells a side.
CELLS = 24


class View(NamedTuple):
    """`covered` is 1 in each cell under a mark. `dirt` is the share of the texture that is the window's."""

    picture: Floats
    covered: Floats
    dirt: float = 0


@dataclass(frozen=True)
class Skin:
    """What the shots of one palm share. Each choice of these makes a new palm of an old one."""

    framing: Floats
    pigment: float

    @classmethod
    def draw(cls, rng: Generator, mirrored: bool) -> "Skin":
        framing = random_pose(rng, mirrored, spread=1.2) @ np.diag([*[rng.uniform(0.88, 1.05)] * 2, 1])
        return cls(framing, rng.uniform(0.5, 2) if rng.random() < 0.12 else 0)

    def pose(self, rng: Generator, spread: float = 1.0) -> Floats:
        return (self.framing @ square(random_pose(rng, False, spread * rng.uniform(0.4, 1.25)))).astype(
            np.float32
        )


def random_pose(rng: Generator, mirrored: bool, spread: float = 1.0) -> Floats:
    """A 2x3 map in box units: what is left of a hand's pose after the aligner."""
    right, down, zoom, turn, *stretch = rng.normal(0, (0.026, 0.026, 0.034, 2.6, 0.025, 0.025)) * spread
    pose = Box(right, down, math.exp(zoom), turn).axes()
    pose[:, :2] = pose[:, :2] @ stretch_matrix(*stretch) * (-1 if mirrored else 1, 1)
    return pose.astype(np.float32)


def warp(rng: Generator, crop: Image, pose: Floats, side: int) -> Floats:
    """Cut the palm by `pose`, bent a little as skin bends."""
    across = (np.arange(side, dtype=np.float32) + 0.5) / side - 0.5
    bend = smooth_noise(rng, (side, side, 2), 4) * rng.uniform(0, 0.011 * STORED_SIDE)
    x, y = (
        bend[..., axis] + (right * across + start) + (down * across + (len(crop) - 1) / 2)[:, None]
        for axis, (right, down, start) in enumerate((pose * STORED_SIDE).tolist())
    )
    return cv2.remap(crop, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT).astype(np.float32)


def exposed(rng: Generator, picture: Floats, contrast: float) -> Floats:
    """At a new brightness, with the lines' depth set to `contrast` of it, under uneven light."""
    shading = cv2.blur(picture, (17, 17))
    depth = float(np.std(picture - shading)) + 0.3
    relative = (picture - shading) * (contrast / depth) + (shading / (shading.mean() + 1)) ** rng.uniform(
        0, 0.7
    )
    return lit(rng, relative)


def lit(rng: Generator, relative: Floats) -> Floats:
    """A palm is a dome, so it often darkens towards its edges."""
    across = np.linspace(-1, 1, len(relative), dtype=np.float32)
    falloff = (
        rng.uniform(0, 0.2)
        * rng.integers(2)
        * np.abs(across + rng.normal(0, 0.15, (2, 1))) ** rng.uniform(2, 5)
    )
    dome = np.outer(*np.exp(-falloff)).astype(np.float32)
    return relight(rng, cast(Floats, relative * dome * rng.uniform(50, 225)), 0.15)


def blank_view(rng: Generator, side: int) -> Floats:
    """Light and noise alone, of which a line code must hold nothing."""
    picture = lit(rng, np.ones((side, side), np.float32))
    return capture(rng, picture, log_uniform(rng, 0.05, 5), min(1, log_uniform(rng, 0.5, 3)))


def clean_view(rng: Generator, crop: Image, pose: Floats, side: int) -> Floats:
    return exposed(rng, warp(rng, crop, pose, side), 0.05)


def relief(rng: Generator, picture: Floats, pigment: float) -> Floats:
    """Brightness about 1, with the lines as this light and this stretch of the hand bring them out."""
    shading = cv2.blur(picture, (17, 17)) + 1
    detail = (picture + 1) / shading - 1
    depth = float(detail.std()) + 1e-3
    if pigment:
        creases = np.maximum(blur(detail, 0.9) * (-1 / depth) - 0.9, 0)
        detail -= creases * (depth * pigment * rng.uniform(0.6, 1.4))
    effect = rng.random()
    if effect < 0.3:
        # Light from the side makes one wall of a crease bright and the other dark.
        grooves, slant = blur(detail, rng.uniform(0.7, 1.8)), rng.normal(0, 0.13, 2).tolist()
        slopes = slant[0] * cv2.Sobel(grooves, -1, 1, 0) + slant[1] * cv2.Sobel(grooves, -1, 0, 1)
        detail = rng.uniform(0.5, 1) * detail + slopes
    elif effect < 0.38:
        # On dry skin, creases fade or show bright.
        detail -= np.minimum(detail - blur(detail, rng.uniform(1.5, 3)), 0) * rng.uniform(0.8, 2.2)
    if rng.random() < 0.5:
        detail *= np.exp(rng.uniform(0, 0.5) * smooth_noise(rng, detail.shape, 4))
    contrast = np.clip(depth**0.5 * 0.18 * log_uniform(rng, 0.45, 1.7), 0.008, 0.13)
    if rng.random() < 0.2:
        contrast = depth
    detail *= np.float32(contrast / depth)
    if rng.random() < 0.4:
        # Folds and blotches that come and go.
        detail += np.float32(contrast * rng.uniform(0, 0.8)) * smooth_noise(
            rng, detail.shape, int(rng.integers(6, 16))
        )
    return cast(Floats, np.maximum(1 + detail, 0.15) * (shading / shading.mean()) ** rng.uniform(0, 1))


def onto_view(rng: Generator, side: int) -> Affine:
    """From a pattern's pixels. Drawn by hand, one mark lies a little differently on each palm."""
    to_units = Box(0, 0, 1.1 / marks.SIDE, 0).moved(-marks.SIDE / 2, -marks.SIDE / 2).axes()
    return Box(side / 2, side / 2, side, 0).axes() @ square(random_pose(rng, False, 0.4)) @ square(to_units)


def line_energy(picture: Floats) -> float:
    return float((blur(picture, len(picture) / 100) - blur(picture, len(picture) / 25)).var())


def disturbed(rng: Generator, relative: Floats, mark: marks.Mark | None, is_dirty: bool) -> View:
    """Marked, lit, and seen through the camera's window."""
    side, covered, dirt = len(relative), np.zeros((CELLS, CELLS), np.float32), 0.0
    texture = line_energy(relative) if is_dirty else 0
    if mark:
        relative, share = mark.onto(relative, onto_view(rng, side))
        near = cv2.resize(
            cv2.blur(share, (side // 20 | 1,) * 2), (CELLS, CELLS), interpolation=cv2.INTER_AREA
        )
        covered = np.clip(near * 10 - 0.2, 0, 1).astype(np.float32)
    if is_dirty:
        window = cast(Floats, cv2.resize(marks.dirt(rng), (side, side), interpolation=cv2.INTER_AREA))
        own = line_energy(window)
        relative, dirt = cast(Floats, relative * window), own / (own + texture)
    picture = lit(rng, relative)
    return View(shadow(rng, picture) if rng.random() < 0.25 else picture, covered, dirt)


def filmed(rng: Generator, picture: Floats) -> Floats:
    effect = rng.random()
    if effect < 0.25:
        picture = blur(picture, rng.uniform(0.4, 1.5))
    elif effect < 0.35:
        picture = motion_blur(rng, picture)
    elif effect < 0.42:
        picture = picture + rng.uniform(0.3, 1.5) * (picture - blur(picture, rng.uniform(0.8, 2)))
    light = log_uniform(rng, 0.15, 0.7) if rng.random() < 0.15 else 1
    pixels = log_uniform(rng, 0.28, 0.9) if rng.random() < 0.3 else 1
    return capture(rng, picture * light, log_uniform(rng, 0.15, 3 if light == pixels == 1 else 1.8), pixels)


def print_view(
    rng: Generator, crop: Image, pose: Floats, side: int, pigment: float = 0, mark: marks.Mark | None = None
) -> View:
    is_dirty = rng.random() < (0.03 if mark else 0.2)
    view = disturbed(rng, relief(rng, warp(rng, crop, pose, side), pigment), mark, is_dirty)
    return view._replace(picture=filmed(rng, view.picture))


def vein_view(rng: Generator, crop: Image, pose: Floats, side: int) -> Floats:
    """Raw infrared is far fainter and softer than the enhanced crops that public sets hold."""
    picture = blur(warp(rng, crop, pose, 2 * side), rng.uniform(0.3, 1.5))
    picture = capture(rng, exposed(rng, picture, log_uniform(rng, 0.006, 0.05)), log_uniform(rng, 0.1, 1))
    return cast(Floats, cv2.resize(picture, (side, side), interpolation=cv2.INTER_AREA))


def coarsened(rng: Generator, picture: Floats, pixels: int) -> Floats:
    """As a camera with only `pixels` across the palm records it, at half the picture's size."""
    side = len(picture)
    if rng.random() < 0.2:
        picture = blur(picture, rng.uniform(0.2, 0.5) * side / pixels)
    coarse = cast(Floats, cv2.resize(picture, (pixels, pixels), interpolation=cv2.INTER_AREA))
    # Enlarged and then pooled, as the runtime does.
    enlarged = cv2.resize(capture(rng, coarse, log_uniform(rng, 0.05, 0.9)), (side, side))
    return cast(Floats, cv2.resize(enlarged, (side // 2, side // 2), interpolation=cv2.INTER_AREA))
