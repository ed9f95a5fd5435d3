"""Palm crops for the embedder, kept in memory by palm."""

import math
from collections import defaultdict
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from ...calib.manifest import Sample
from ...runtime.geometry import Box, Image, Pose
from ...runtime.images import read_image
from ...runtime.model.spec import Layout
from ...runtime.recognition.windows import Pyramid, Window, shrink, upright
from .cutouts import MAX_STRETCH, pose_of

STORED_SIDE = 112
MARGIN = 20
LAYOUT = Layout()
# In pixels across. Smaller ones teach nothing about skin.
SMALLEST_UNNAMED = 28


def stored_crop(image: Image, pose: Pose | None) -> Image:
    """The palm upright at STORED_SIDE, with a margin to shift into. A ready-cut crop's is its reflection."""
    if pose is None:
        return np.pad(shrink(image, STORED_SIDE, STORED_SIDE), MARGIN, "symmetric")
    box, side = pose.box.moved(0, 0, math.log(LAYOUT.crop_share)), STORED_SIDE + 2 * MARGIN
    window = Window.around(
        Pyramid(image), Pose(box, pose.stretch), 2, 2 * STORED_SIDE, cv2.BORDER_REFLECT, LAYOUT.max_spacing
    )
    within = Box(*window.inputs(box)[1][0].tolist())
    return upright(window.pixels, within.moved(0, 0, math.log(side / STORED_SIDE)), side)


@dataclass(frozen=True)
class Crop:
    lines: Image
    veins: Image | None
    session: str

    @classmethod
    def load(cls, sample: Sample) -> "Crop":
        veins = None
        if sample.ir and (sample.kind == "roi" or sample.ir_box):
            veins = stored_crop(
                read_image(sample.ir, grey=True), Pose(sample.ir_box) if sample.ir_box else None
            )
        return cls(stored_crop(read_image(sample.rgb), pose_of(sample)), veins, sample.session)


def unnamed_crop(sample: Sample) -> Image | None:
    """Of a hand whose owner is unknown. Of a scene, the middle."""
    pose = pose_of(sample)
    if pose and (abs(pose.stretch) > MAX_STRETCH or pose.box.size < SMALLEST_UNNAMED):
        return None
    image = read_image(sample.rgb, grey=True)
    height, width = image.shape
    return stored_crop(image, pose or Pose(Box(width / 2, height / 2, min(height, width) / 4, 0)))


class Palms:
    """Each palm's mirror image counts as another palm, so palm i has the classes 2i and 2i + 1.

    `unnamed` holds crops by what they show, to learn what is a palm's skin and what is not.
    """

    def __init__(self, data_sets: list[list[Sample]]) -> None:
        crops: dict[str, list[Crop]] = defaultdict(list)
        odds: dict[str, float] = {}
        self.firsts: list[list[Crop]] = []
        self.unnamed: dict[str, list[Image]] = defaultdict(list)
        for samples in data_sets:
            usable = [s for s in samples if s.palm and (s.kind == "roi" or s.box)]
            names = {sample.palm for sample in usable}
            # A set's share grows with the root of its palms, so that small sets' cameras are seen too.
            odds |= {name: len(names) ** -0.5 for name in names}
            for sample in usable:
                crops[sample.palm].append(Crop.load(sample))
            self.firsts.append([crops[name][0] for name in sorted(names)])
            for sample in samples:
                is_placed = sample.box or sample.shows == "no_hand"
                if not sample.palm and is_placed and (crop := unnamed_crop(sample)) is not None:
                    self.unnamed[sample.shows].append(crop)
        self.crops = list(crops.values())
        self.odds = np.repeat([odds[name] for name in crops], 2)
        self.odds /= self.odds.sum()

    def by_camera(self) -> tuple[list[list[Image]], list[list[Image]]]:
        """One shot of each palm: the prints of each data set, and the veins of each that has them."""
        prints = [[crop.lines for crop in firsts] for firsts in self.firsts if firsts]
        veins = [[crop.veins for crop in firsts if crop.veins is not None] for firsts in self.firsts]
        return prints, [camera for camera in veins if camera]

    def draw_pairs(self, rng: Generator, count: int) -> list[tuple[bool, Crop, Crop]]:
        """Of different classes: whether to mirror, and two shots, from different visits if there are any."""
        pairs = []
        for label in rng.choice(len(self.odds), min(count, len(self.odds)), False, self.odds).tolist():
            shots = self.crops[label // 2]
            first = shots[rng.integers(len(shots))]
            others = [shot for shot in shots if shot is not first]
            others = [shot for shot in others if shot.session != first.session] or others or shots
            pairs.append((label % 2 == 1, first, others[rng.integers(len(others))]))
        return pairs
