"""Pictures for the detector and the refiner: hands pasted on scenes, at any pose and in any light."""

from dataclasses import dataclass, replace
from typing import cast

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from ..calib.manifest import Sample
from ..runtime.geometry import Box, Floats, Image, square
from ..runtime.images import read_image
from ..runtime.recognition.windows import shrink, to_grey, warp
from .camera_effects import blur, capture, log_uniform, motion_blur, relight, smooth_noise

Affine = NDArray[np.float64]
LEVEL_SIZES = (10, 14, 20, 28, 40, 56, 80)
SCENE_SIDE = 256


@dataclass(frozen=True)
class Cutout:
    """A hand at several sizes, each as three planes: grey, red (nearest to infrared) and the mask."""

    levels: list[tuple[Image, Box]]
    is_palm: bool
    has_mask: bool

    @classmethod
    def load(cls, sample: Sample, box: Box) -> "Cutout":
        bgr = read_image(sample.rgb)
        mask = read_image(sample.mask, grey=True) if sample.mask else np.full(bgr.shape[:2], 255, np.uint8)
        # Trimmed, or a fringe of the old background would outline every pasted hand.
        trim = 2 * round(box.size / 100) + 1
        planes = np.dstack([to_grey(bgr), bgr[..., 2], cv2.erode(mask, np.ones((trim, trim), np.uint8))])
        levels = []
        for size in reversed(LEVEL_SIZES):
            height, width = planes.shape[:2]
            target = (max(1, round(width * size / box.size)), max(1, round(height * size / box.size)))
            planes = cv2.resize(planes, target, interpolation=cv2.INTER_AREA)
            box = box.transformed(np.diag([target[0] / width, target[1] / height, 1])[:2])
            levels.append((cast(Image, planes), box))
        return cls(levels[::-1], bool(sample.palm), sample.mask is not None)

    def placed(self, pose: Affine, shape: tuple[int, int]) -> Floats:
        """The planes, warped so that box units map to pixels by `pose`."""
        size = abs(np.linalg.det(pose[:, :2])) ** 0.5
        planes, box = next((level for level in self.levels if level[1].size >= size), self.levels[-1])
        return warp(planes, pose @ np.linalg.inv(square(box.axes())), shape[::-1]).astype(np.float32)


class Studio:
    """A frame with a palm and a box is a palm; a box alone marks the back of a hand; neither, a scene."""

    def __init__(self, samples: list[Sample]) -> None:
        frames = [sample for sample in samples if sample.kind == "frame"]
        frames += [replace(s, rgb=s.ir, box=s.ir_box, mask=None) for s in frames if s.ir and s.ir_box]
        hands = [(sample, Cutout.load(sample, sample.box)) for sample in frames if sample.box]
        self.palms = [cutout for _, cutout in hands if cutout.is_palm]
        self.backs = [cutout for _, cutout in hands if not cutout.is_palm]
        self.scenes = [
            shrink(read_image(sample.rgb), SCENE_SIDE, SCENE_SIDE)
            for sample in frames
            if not sample.box and not sample.palm
        ]
        # Every palm is drawn about equally often, however many shots it has.
        _, which, shots = np.unique(
            [s.palm for s, _ in hands if s.palm], return_inverse=True, return_counts=True
        )
        self.odds = np.cumsum(shots[which] ** -0.7)

    def pick(self, rng: Generator, back_share: float) -> Cutout:
        if self.backs and rng.random() < back_share:
            return self.backs[rng.integers(len(self.backs))]
        return self.palms[int(np.searchsorted(self.odds, rng.random() * self.odds[-1]))]

    def background(self, rng: Generator, shape: tuple[int, int]) -> Floats:
        if self.scenes and rng.random() < 0.65:
            scene = np.rot90(self.scenes[rng.integers(len(self.scenes))], int(rng.integers(4)))
            side = round(log_uniform(rng, 40, SCENE_SIDE))
            top, left = rng.integers(SCENE_SIDE - side + 1, size=2)
            picture = cv2.resize(scene[top : top + side, left : left + side], shape[::-1]).astype(np.float32)
            gain = rng.choice([1, 1, log_uniform(rng, 0.1, 1)])
            return cast(Floats, picture * np.float32(gain) + np.float32(rng.choice([0, 255 * (1 - gain)])))
        level = float(rng.choice([rng.uniform(0, 25), rng.uniform(0, 255), rng.uniform(225, 290)]))
        picture = level + log_uniform(rng, 0.5, 25) * smooth_noise(rng, shape, int(rng.integers(2, 9)))
        for _ in range(rng.integers(4)):
            corners = rng.uniform(-0.2, 1.2, (4, 2)) * shape[::-1]
            cv2.fillConvexPoly(picture, corners.astype(np.int32), rng.uniform(0, 255))
        return cast(Floats, picture)

    def empty(self, rng: Generator, shape: tuple[int, int]) -> Floats:
        return finish(rng, self.background(rng, shape))

    def compose(self, rng: Generator, hand: Cutout, pose: Affine, shape: tuple[int, int]) -> Floats:
        if rng.random() < 0.5:
            pose = pose * (-1, 1, 1)
        grey, red, mask = cast(list[Floats], cv2.split(hand.placed(pose, shape)))
        mask /= 255
        picture = red if rng.random() < 0.3 else grey
        if hand.has_mask and rng.random() < 0.75:
            size = abs(np.linalg.det(pose[:, :2])) ** 0.5
            skin, behind = restyle(rng, picture, mask, size), self.background(rng, shape)
            if rng.random() < 0.2:
                behind *= 0.15
            mask = blur(mask, rng.uniform(0.3, 0.9)) ** rng.uniform(1, 2)
            picture = behind + (skin - behind) * mask
        occlude(rng, picture, pose)
        return finish(rng, picture)


def restyle(rng: Generator, skin: Floats, mask: Floats, size: float) -> Floats:
    """Another skin tone and light: often flat as against a window, or domed as under infrared."""
    mean = float((skin * mask).sum() / (mask.sum() + 1)) + 1
    contrast = log_uniform(rng, 0.2, 1.4)
    skin = cast(Floats, (1 + (skin / mean - 1) * contrast) * log_uniform(rng, 50, 220))
    if rng.random() < 0.45:
        reach = max(3, round(size * rng.uniform(0.15, 0.6))) | 1
        skin *= 1 - rng.uniform(-0.9, 1.3) * (1 - cv2.blur(mask, (reach, reach)))
    return skin


def occlude(rng: Generator, picture: Floats, pose: Affine) -> None:
    """Sleeves, and the rim of a guide window, each as a slab beside the palm."""
    shade = float(rng.choice([rng.uniform(0, 50), rng.uniform(0, 255)]))
    slabs = [(180 + rng.normal(0, 25), rng.uniform(0.6, 1.3))] if rng.random() < 0.3 else []
    if rng.random() < 0.2:
        turn = rng.normal(0, 10)
        slabs += [(turn + side, rng.uniform(0.55, 0.95)) for side in (90, 180, 270) if rng.random() < 0.9]
    for direction, distance in slabs:
        slab = Box(0, 0, 1, direction).moved(0, -distance - 2, np.log(4))
        cv2.fillConvexPoly(picture, (slab.corners() @ pose[:, :2].T + pose[:, 2]).astype(np.int32), shade)


def finish(rng: Generator, picture: Floats) -> Floats:
    picture = relight(rng, picture, 0.3) * (log_uniform(rng, 0.25, 1.3) if rng.random() < 0.4 else 1)
    if rng.random() < 0.1:
        picture = motion_blur(rng, picture)
    pixels = rng.uniform(0.45, 1) if rng.random() < 0.2 else 1
    return capture(rng, picture, log_uniform(rng, 0.2, 3), pixels)
