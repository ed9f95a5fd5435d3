"""Palm crops for the embedder: kept in memory by palm, and drawn as pairs that look like two visits."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np
from numpy.random import Generator

from ..calib.manifest import Sample
from ..runtime.geometry import Box, Floats, Image, stretch_matrix
from ..runtime.images import read_image
from ..runtime.recognition.windows import Pyramid, Window, shrink, upright
from .camera_effects import blur, capture, log_uniform, motion_blur, relight, smooth_noise

STORED_SIDE = 112
MARGIN = 20
LOOK_ALIKES = 6


def stored_crop(image: Image, box: Box | None) -> Image:
    """The palm upright at STORED_SIDE, with a margin to shift into. A ready-cut crop's is its reflection."""
    if box is None:
        return np.pad(shrink(image, STORED_SIDE, STORED_SIDE), MARGIN, "symmetric")
    window = Window.around(Pyramid(image), box, 2, 2 * STORED_SIDE, cv2.BORDER_REFLECT)
    side = STORED_SIDE + 2 * MARGIN
    return upright(
        window.pixels, Box(*window.inputs(box)[1][0]).moved(0, 0, math.log(side / STORED_SIDE)), side
    )


@dataclass(frozen=True)
class Crop:
    lines: Image
    veins: Image | None
    session: str

    @classmethod
    def load(cls, sample: Sample) -> "Crop":
        veins = None
        if sample.ir and (sample.kind == "roi" or sample.ir_box):
            veins = stored_crop(read_image(sample.ir, grey=True), sample.ir_box)
        return cls(stored_crop(read_image(sample.rgb), sample.box), veins, sample.session)


class Palms:
    """Each palm's mirror image counts as another palm, so palm i has the classes 2i and 2i + 1."""

    def __init__(self, data_sets: list[list[Sample]]) -> None:
        crops: dict[str, list[Crop]] = defaultdict(list)
        odds: dict[str, float] = {}
        self.firsts: list[list[Crop]] = []
        for samples in data_sets:
            usable = [s for s in samples if s.palm and (s.kind == "roi" or s.box)]
            names = {sample.palm for sample in usable}
            # A set's share grows with the root of its size, so that small sets' cameras are seen too.
            odds |= {name: math.sqrt(len(usable)) / len(names) for name in names}
            for sample in usable:
                crops[sample.palm].append(Crop.load(sample))
            self.firsts.append([crops[name][0] for name in sorted(names)])
        self.crops = list(crops.values())
        self.odds = np.repeat([odds[name] for name in crops], 2)
        self.odds /= self.odds.sum()

    @property
    def classes(self) -> int:
        return len(self.odds)

    def by_camera(self) -> tuple[list[list[Image]], list[list[Image]]]:
        """One shot of each palm: the prints of each data set, and the veins of each that has them."""
        prints = [[crop.lines for crop in firsts] for firsts in self.firsts if firsts]
        veins = [[crop.veins for crop in firsts if crop.veins is not None] for firsts in self.firsts]
        return prints, [camera for camera in veins if camera]

    def draw_classes(self, rng: Generator, count: int, centres: Floats) -> list[int]:
        """Half at random, and for each a look-alike by its class centre: those are who sets the threshold."""
        count = min(count, self.classes)
        chosen: list[int] = rng.choice(self.classes, (count + 1) // 2, replace=False, p=self.odds).tolist()
        for likeness in centres[chosen[: count // 2]] @ centres.T:
            likeness[chosen] = -np.inf
            chosen.append(
                int(rng.choice(np.argsort(-likeness)[: min(LOOK_ALIKES, self.classes - len(chosen))]))
            )
        return chosen

    def draw_pairs(self, rng: Generator, count: int, centres: Floats) -> list[tuple[int, Crop, Crop]]:
        """Two shots each of different classes, from different visits where there are any."""
        pairs = []
        for label in self.draw_classes(rng, count, centres):
            shots = self.crops[label // 2]
            first = shots[rng.integers(len(shots))]
            others = [shot for shot in shots if shot is not first]
            others = [shot for shot in others if shot.session != first.session] or others or shots
            pairs.append((label, first, others[rng.integers(len(others))]))
        return pairs


def random_pose(rng: Generator, mirrored: bool, spread: float = 1.0) -> Floats:
    """A 2x3 map in box units: what is left of a hand's pose after the refiner."""
    right, down, zoom, turn, *stretch = rng.normal(0, (0.028, 0.028, 0.038, 2.8, 0.02, 0.02)) * spread
    pose = Box(right, down, math.exp(zoom), turn).axes()
    pose[:, :2] = pose[:, :2] @ stretch_matrix(*stretch) * (-1 if mirrored else 1, 1)
    return pose.astype(np.float32)


def warp(rng: Generator, crop: Image, pose: Floats, side: int) -> Floats:
    """Cut the palm by `pose`, bent a little as skin bends."""
    across = (np.arange(side, dtype=np.float32) + 0.5) / side - 0.5
    grid = across[None, :, None] * pose[:, 0] + across[:, None, None] * pose[:, 1] + pose[:, 2]
    grid += smooth_noise(rng, grid.shape, 4) * rng.uniform(0, 0.011)
    grid = grid * STORED_SIDE + (len(crop) - 1) / 2
    return cv2.remap(crop, grid, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT).astype(np.float32)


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
    return relight(rng, cast(Floats, relative * dome * log_uniform(rng, 55, 200)), 0.13)


def blank_view(rng: Generator, side: int) -> Floats:
    """Light and noise alone, of which a line code must hold nothing."""
    picture = lit(rng, np.ones((side, side), np.float32))
    return capture(rng, picture, log_uniform(rng, 0.05, 5), min(1, log_uniform(rng, 0.5, 3)))


def clean_view(rng: Generator, crop: Image, pose: Floats, side: int) -> Floats:
    return exposed(rng, warp(rng, crop, pose, side), 0.05)


def print_view(rng: Generator, crop: Image, pose: Floats, side: int) -> Floats:
    picture = exposed(rng, warp(rng, crop, pose, side), log_uniform(rng, 0.018, 0.08))
    effect = rng.random()
    if effect < 0.25:
        picture = blur(picture, rng.uniform(0.4, 1.5))
    elif effect < 0.33:
        picture = motion_blur(rng, picture)
    elif effect < 0.43:
        # On dry skin or in raking light, creases fade or show bright.
        picture += np.minimum(picture - blur(picture, rng.uniform(1.5, 3)), 0) * -rng.uniform(0.8, 2.2)
    if rng.random() < 0.1:
        # A sleeve, a shadow or a rim over one edge.
        slab = Box(side / 2, side / 2, side, rng.uniform(0, 360)).moved(
            0, -rng.uniform(1.3, 1.55), math.log(2)
        )
        cv2.fillConvexPoly(picture, slab.corners().astype(np.int32), rng.uniform(0, 255))
    pixels = log_uniform(rng, 0.33, 0.8) if rng.random() < 0.25 else 1
    return capture(rng, picture, log_uniform(rng, 0.1, 1.3), pixels)


def vein_view(rng: Generator, crop: Image, pose: Floats, side: int) -> Floats:
    """Raw infrared is far fainter and softer than the enhanced crops that public sets hold."""
    picture = blur(warp(rng, crop, pose, 2 * side), rng.uniform(0.3, 1.5))
    picture = capture(rng, exposed(rng, picture, log_uniform(rng, 0.008, 0.04)), log_uniform(rng, 0.1, 0.8))
    return cast(Floats, cv2.resize(picture, (side, side), interpolation=cv2.INTER_AREA))


def small_view(rng: Generator, crop: Image, pose: Floats, side: int, pixels: int, contrast: float) -> Floats:
    """As a camera with only `pixels` across the palm records it, enlarged to `side` as the runtime does."""
    picture = exposed(rng, warp(rng, crop, pose, 2 * side), contrast)
    if rng.random() < 0.2:
        picture = blur(picture, rng.uniform(0.2, 0.5) * 2 * side / pixels)
    coarse = cast(Floats, cv2.resize(picture, (pixels, pixels), interpolation=cv2.INTER_AREA))
    stored = capture(rng, coarse, log_uniform(rng, 0.05, 0.7))
    return cast(
        Floats,
        cv2.resize(cv2.resize(stored, (2 * side, 2 * side)), (side, side), interpolation=cv2.INTER_AREA),
    )
