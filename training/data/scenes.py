"""Pictures for the detector and the aligner: hands in their own rooms and pasted on others, in any light."""

import math
from collections import defaultdict
from dataclasses import replace
from typing import cast

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from ...calib.effects import marks
from ...calib.effects.camera import (
    blur,
    capture,
    log_uniform,
    motion_blur,
    relight,
    shadow,
    smooth_noise,
    tone_curve,
)
from ...calib.manifest import Sample
from ...runtime.geometry import Affine, Box, Floats, Image, square, stretch_matrix
from ...runtime.images import read_image
from ...runtime.recognition.windows import shrink
from .cutouts import MAX_STRETCH, Cutout, pose_of, rough_mask

# From a hand's box units to a picture's pixels, 3x3.
Placement = NDArray[np.float64]
SCENE_SIDE = 224
# How often each kind of hand is drawn.
SHARES = {"palm": 0.68, "back": 0.2, "other_hand": 0.07, "glove": 0.05}


def placement(rng: Generator, box: Box, tilt: float) -> Placement:
    """At `box`, mirrored or not, and foreshortened by about `tilt`."""
    matrix = square(np.c_[stretch_matrix(*rng.normal(0, tilt, 2)), (0, 0)])
    matrix[2, :2] = rng.normal(0, log_uniform(rng, 0.01, 0.09), 2).clip(-0.14, 0.14)
    return square(box.axes()) @ matrix * (rng.choice([-1, 1]), 1, 1)


def size_at(pose: Placement) -> float:
    return math.sqrt(abs(np.linalg.det(pose)))


def scene_of(sample: Sample) -> Image:
    """The frame with its hand, if it has one, painted over. Faces and clothes stay."""
    grey = read_image(sample.rgb, grey=True)
    scene = shrink(grey, SCENE_SIDE, SCENE_SIDE)
    if sample.landmarks and (pose := pose_of(sample)):
        hand = cv2.dilate(
            shrink(rough_mask(sample, pose, grey.shape), SCENE_SIDE, SCENE_SIDE), np.ones((9, 9))
        )
        scene = np.where(hand > 0, cv2.blur(scene, (61, 61)), scene)
        scene = np.where(hand > 0, np.roll(scene, SCENE_SIDE // 2, 1), scene)
    return scene


class SceneComposer:
    """Labelled hands, and scenes without any."""

    def __init__(self, data_sets: list[list[Sample]]) -> None:
        self.hands: list[Cutout] = []
        self.shots: dict[str, list[Cutout]] = defaultdict(list)
        odds, kinds = [], []
        for samples in data_sets:
            frames = [sample for sample in samples if sample.kind == "frame"]
            infrared = [
                replace(s, rgb=s.ir, ir=None, box=s.ir_box, mask=None, corners=(), landmarks=())
                for s in frames
                if s.ir and s.ir_box
            ]
            posed = [(s, pose) for s in frames + infrared if (pose := pose_of(s))]
            posed = [(s, pose) for s, pose in posed if abs(pose.stretch) < MAX_STRETCH]
            # A set's share grows with the root of how many people it has, not with their number of shots.
            names = [sample.palm or str(sample.rgb) for sample, _ in posed]
            _, which, shots = np.unique(names, return_inverse=True, return_counts=True)
            odds += (1 / shots[which] / math.sqrt(max(len(shots), 1))).tolist()
            kinds += [sample.shows for sample, _ in posed]
            self.hands += [Cutout.load(sample, pose) for sample, pose in posed]
        for hand in self.hands:
            self.shots[hand.palm].append(hand)
        weights = np.array(odds)
        for kind, share in SHARES.items():
            chosen = np.array(kinds) == kind
            weights[chosen] *= share / max(weights[chosen].sum(), 1e-9)
        self.odds = np.cumsum(weights)
        frames = [sample for samples in data_sets for sample in samples if sample.kind == "frame"]
        self.scenes = [scene_of(s) for s in frames if s.shows == "no_hand" or (s.landmarks and not s.mask)]

    def pick(self, rng: Generator) -> Cutout:
        return self.hands[int(np.searchsorted(self.odds, rng.random() * self.odds[-1]))]

    def another_shot(self, rng: Generator, hand: Cutout) -> Cutout:
        shots = self.shots[hand.palm] if hand.palm else [hand]
        return shots[rng.integers(len(shots))]

    def background(self, rng: Generator, shape: tuple[int, int], plain_share: float = 0.25) -> Floats:
        if self.scenes and rng.random() > plain_share:
            scene = self.scenes[rng.integers(len(self.scenes))]
            picture = part_of(scene, region(rng, shape, log_uniform(rng, 0.2, 1.2)), shape)
            gain = float(rng.choice([1, 1, 1, log_uniform(rng, 0.1, 1)]))
            return picture * gain + float(rng.choice([0, 255 * (1 - gain)]))
        level = float(rng.choice([rng.uniform(0, 25), rng.uniform(0, 255), rng.uniform(225, 290)]))
        picture = level + log_uniform(rng, 0.5, 25) * smooth_noise(rng, shape, int(rng.integers(2, 9)))
        for _ in range(rng.integers(5)):
            corners = rng.uniform(-0.2, 1.2, (4, 2)) * shape[::-1]
            cv2.fillConvexPoly(picture, corners.astype(np.int32), rng.uniform(0, 255))
        return picture

    def compose(
        self,
        rng: Generator,
        hand: Cutout,
        pose: Placement,
        shape: tuple[int, int],
        under: Floats | None = None,
    ) -> Floats:
        """The hand in its own frame or on a new background, or else on what is already `under` it."""
        size = size_at(pose)
        grey, red, mask, frame = hand.placed(pose, shape, size * rng.uniform(0.85, 1.5))
        picture, mask = red if rng.random() < 0.3 else grey, mask * np.float32(1 / 255)
        style = rng.random()
        if under is None and style < (0.15 if hand.has_mask else 0.7):
            if not hand.has_mask:
                beyond = self.background(rng, shape) if rng.random() < 0.5 else 0
                picture = beyond + (picture - beyond) * (frame * np.float32(1 / 255))
            return picture
        behind = self.background(rng, shape) if under is None else under
        if not hand.has_mask:
            mask = blur(mask * frame * np.float32(1 / 255), max(0.5, size * rng.uniform(0.02, 0.12)))
        elif under is None and style > 0.85:
            picture, behind = as_infrared(rng, red, mask, size), behind * rng.uniform(0, 0.2)
        else:
            picture = restyle(rng, picture, mask, size)
        if hand.has_mask:
            mask = cast(Floats, cv2.pow(blur(mask, rng.uniform(0.3, 0.9)), rng.uniform(1, 2)))
        return behind + (picture - behind) * mask


def region(rng: Generator, shape: tuple[int, int], share: float, roam: float = 0.35) -> Affine:
    """From a picture to `share` of a scene's width, up to `roam` of it off the middle, at any angle."""
    x, y = SCENE_SIDE * (0.5 + rng.uniform(-roam, roam, 2))
    angle = rng.uniform(-180, 180) if rng.random() < 0.6 else rng.normal(0, 15)
    matrix = Box(x, y, share * SCENE_SIDE / shape[1], angle).axes() * (rng.choice([-1, 1]), 1, 1)
    matrix[:, 2] -= matrix[:, :2] @ shape[::-1] / 2
    return matrix


def part_of(
    scene: Image, to_scene: Affine, shape: tuple[int, int], border: int = cv2.BORDER_REFLECT
) -> Floats:
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(scene, to_scene, shape[::-1], None, flags, border).astype(np.float32)


def restyle(rng: Generator, skin: Floats, mask: Floats, size: float) -> Floats:
    """Another skin tone and light: often flat as against a window, or lit from the rim."""
    mean = float(np.vdot(skin, mask) / (mask.sum() + 1)) + 1
    contrast = log_uniform(rng, 0.3, 1.6)
    skin = cast(Floats, (1 + (skin / mean - 1) * contrast) * rng.uniform(40, 230))
    if rng.random() < 0.45:
        reach = max(3, round(size * rng.uniform(0.15, 0.6))) | 1
        skin *= 1 - rng.uniform(-1.2, 1.2) * (1 - cv2.blur(mask, (reach, reach)))
    return skin


def as_infrared(rng: Generator, red: Floats, mask: Floats, size: float) -> Floats:
    """Smooth skin under a lamp beside the lens, which leaves the hand's edges dark."""
    soft = size * rng.uniform(0.02, 0.08) + 0.3
    skin = blur(red * mask, soft) / (blur(mask, soft) + 1e-3)
    reach = max(3, round(size * rng.uniform(0.15, 0.7))) | 1
    dome = cv2.pow(cv2.blur(mask, (reach, reach)).clip(0), rng.uniform(0.5, 2))
    return cast(Floats, restyle(rng, skin + rng.uniform(0, 0.4) * (red - skin), mask, size) * dome)


def marked(rng: Generator, picture: Floats, pose: Placement) -> Floats:
    """Ink or a plaster on the palm."""
    mark = marks.ink(rng) if rng.random() < 0.75 else marks.patch(rng)
    to_units = Box(0, 0, rng.uniform(1, 1.3) / marks.SIDE, 0).moved(-marks.SIDE / 2, -marks.SIDE / 2).axes()
    # A pattern is finer than this picture, and would alias.
    soft = 0.3 * marks.SIDE / size_at(pose)
    mark = replace(mark, share=blur(mark.share, soft), brightness=blur(mark.brightness, soft))
    affine = np.c_[pose[:2, :2] - np.outer(pose[:2, 2], pose[2, :2]), pose[:2, 2]]
    return mark.onto(picture, affine @ square(to_units))[0]


def slab(picture: Floats, pose: Placement, direction: float, distance: float, shade: float) -> None:
    """Cover all that lies over `distance` palm sides away, in `direction` degrees from the fingers."""
    corners = Box(0, 0, 1, direction).moved(0, -distance - 5, math.log(10)).corners()
    axes = pose[:2, :2] - np.outer(pose[:2, 2], pose[2, :2])
    cv2.fillConvexPoly(picture, (corners @ axes.T + pose[:2, 2]).astype(np.int32), shade)


def occlude(rng: Generator, picture: Floats, pose: Placement) -> None:
    """Sleeves, the rim of a guide window, and the frame's own edges, beyond which all is black."""
    shade = float(rng.choice([rng.uniform(0, 50), rng.uniform(0, 255)]))
    if rng.random() < 0.2:
        slab(picture, pose, 180 + rng.normal(0, 25), rng.uniform(0.6, 1.3), shade)
    if rng.random() < 0.22:
        turn = rng.normal(0, 12)
        for side in (90, 180, 270):
            if rng.random() < 0.9:
                slab(picture, pose, turn + side, rng.uniform(0.6, 1.15), shade)


def cut_by_frame(rng: Generator, picture: Floats, pose: Placement) -> None:
    """The finger valleys stay in view."""
    for direction in rng.choice([rng.uniform(0, 360), rng.normal(0, 15)]) + 90 * np.arange(4):
        if rng.random() < 0.5:
            nearest = 0.75 if math.cos(math.radians(direction)) > 0.6 else 0.35
            slab(picture, pose, direction, rng.uniform(nearest, 1.35), 0)


def finish(rng: Generator, picture: Floats) -> Floats:
    picture = relight(rng, picture, 0.25)
    if rng.random() < 0.4:
        picture = shadow(rng, picture)
    if rng.random() < 0.08:
        picture *= 1 + rng.uniform(0.01, 0.05) * smooth_noise(rng, picture.shape, int(rng.integers(30, 80)))
    if rng.random() < 0.3:
        picture = tone_curve(rng, picture)
    if rng.random() < 0.35:
        picture *= log_uniform(rng, 0.28, 1.7)
    if rng.random() < 0.12:
        picture += (rng.uniform(100, 255) - picture) * rng.uniform(0.1, 0.6)  # Glare in the lens.
    if rng.random() < 0.06:
        picture = motion_blur(rng, picture)
    pixels = rng.uniform(0.45, 1) if rng.random() < 0.15 else 1
    return capture(rng, picture, log_uniform(rng, 0.2, 4), pixels)
