"""Teaching DNet to find hands, and the refiner to correct its boxes."""

import math
from typing import cast

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from ..calib.manifest import Sample
from ..models.dnet import (
    KINDS,
    REFINER_CONTEXT,
    REFINER_SIDE,
    STRIDE,
    TYPICAL_SIZE,
    DNet,
    Refiner,
    cell_centres,
)
from ..runtime.geometry import Box, Floats, inverse, square, stretch_matrix
from ..runtime.images import read_image
from ..runtime.recognition.windows import FRAME_HEIGHT, FRAME_WIDTH, Pyramid, letterbox
from .camera_effects import log_uniform
from .losses import focal_loss, heat_map, weighted_l1
from .objective import Batch, Objective
from .scenes import Affine, Studio, finish

FRAME_SHAPE = (FRAME_HEIGHT, FRAME_WIDTH)
# A frame's label: x, y, size, angle, the disparity, and how far to trust the box and the disparity.
Label = list[float]
NO_HAND: Label = [0, 0, 1, 0, 0, 0, 0, 0]
BACK_TRUST = 0.2


def stretched(box: Box, stretch: tuple[float, float]) -> Affine:
    return box.axes() @ square(np.c_[stretch_matrix(*stretch), (0, 0)])


def random_stretch(rng: Generator) -> tuple[float, float]:
    amount = rng.uniform(0, 0.2) if rng.random() < 0.45 else rng.uniform(0, 0.02)
    direction = rng.uniform(0, 2 * math.pi)
    return amount * math.cos(direction), amount * math.sin(direction)


def untouched(sample: Sample) -> tuple[Floats, Label]:
    """The frame as the runtime would show it. Only these teach the disparity, which belongs to the rig."""
    small, to_frame = letterbox(Pyramid(read_image(sample.rgb)))
    if sample.box is None:
        return small.astype(np.float32), NO_HAND
    to_small = inverse(to_frame)
    box = sample.box.transformed(to_small)
    in_ir = box
    if sample.ir and sample.ir_box:
        in_ir = sample.ir_box.transformed(inverse(letterbox(Pyramid(read_image(sample.ir)))[1]))
    trust = [1 if sample.palm else BACK_TRUST, in_ir is not box]
    return small.astype(np.float32), [
        box.x,
        box.y,
        box.size,
        box.angle,
        in_ir.x - box.x,
        in_ir.y - box.y,
        *trust,
    ]


def as_turned_photo(rng: Generator, picture: Floats, label: Label) -> Floats:
    """Black outside a tilted rectangle around the hand. Bright, such a shape would pass for a palm."""
    x, y, size = (FRAME_WIDTH / 2, FRAME_HEIGHT / 2, rng.uniform(15, 50)) if label is NO_HAND else label[:3]
    height = size * rng.uniform(1.8, 5)
    middle = rng.uniform(-0.4, 0.4, 2) * (height - 1.8 * size) + (x, y)
    corners = cv2.boxPoints((middle.tolist(), (height * rng.uniform(1, 1.5), height), rng.uniform(0, 180)))
    return cast(Floats, picture * cv2.fillConvexPoly(np.zeros_like(picture), corners.astype(np.int32), 1.0))


class DetectorObjective(Objective):
    network: DNet

    def __init__(self, network: DNet, samples: list[Sample], batch_size: int) -> None:
        super().__init__()
        self.network, self.batch_size, self.studio = network, batch_size, Studio(samples)
        self.frames = [untouched(s) for s in samples if s.kind == "frame" and (s.box or not s.palm)]

    def example(self, rng: Generator) -> tuple[Floats, Label]:
        choice = rng.random()
        if choice < 0.12:
            picture, label = self.frames[rng.integers(len(self.frames))]
            return (finish(rng, picture) if rng.random() < 0.6 else picture), label
        picture, label = self.studio.empty(rng, FRAME_SHAPE), NO_HAND
        if choice > 0.22:
            size = log_uniform(rng, 7, 30) if rng.random() < 0.3 else rng.uniform(20, 100)
            x, y = (rng.uniform(0.25 * size, side - 0.25 * size) for side in FRAME_SHAPE[::-1])
            box, hand = Box(x, y, size, rng.uniform(-180, 180)), self.studio.pick(rng, back_share=0.12)
            picture = self.studio.compose(rng, hand, stretched(box, random_stretch(rng)), FRAME_SHAPE)
            label = [x, y, size, box.angle, 0, 0, 1 if hand.is_palm else BACK_TRUST, 0]
        if rng.random() < 0.3:
            picture = as_turned_photo(rng, picture, label)
        # The black bands that other aspects leave.
        band = rng.random()
        if band < 0.6:
            picture[max(int(rng.choice([120, 90, 106])), round(label[1] + 0.2 * label[2])) :] = 0
        elif band < 0.75:
            picture[:, max(128, round(label[0] + 0.2 * label[2])) :] = 0
        return picture, label

    def draw(self, rng: Generator) -> Batch:
        pictures, labels = zip(*(self.example(rng) for _ in range(self.batch_size)), strict=True)
        return {
            "frames": torch.from_numpy(np.stack(pictures))[:, None],
            "labels": torch.tensor(labels).float(),
        }

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        maps = self.network.maps(batch["frames"])
        labels = batch["labels"][..., None, None]
        centre, size, angle, disparity, trust, has_disparity = torch.split(labels, [2, 1, 1, 2, 1, 1], 1)
        offset = centre / STRIDE - cell_centres(maps.centre)
        heat = heat_map(offset, size / STRIDE) * (trust > 0)
        # The cells around the peak learn the box too: on a near tie, any of them may win.
        near = heat * (heat > 0.3)
        near = near / near.sum((2, 3), keepdim=True).clamp(min=1) * trust
        turn = torch.deg2rad(angle)
        return {
            "centre": focal_loss(maps.centre.float(), heat),
            "offset": 4 * weighted_l1(maps.offset * STRIDE / size, offset * STRIDE / size, near),
            "size": 4 * weighted_l1(maps.size, (size / TYPICAL_SIZE).log(), near),
            "rotation": 2 * weighted_l1(maps.rotation, torch.cat([turn.sin(), turn.cos()], 1), near),
            "disparity": 0.3 * weighted_l1(maps.disparity, disparity / STRIDE, near * has_disparity),
        }


def cut_by_frame(rng: Generator, picture: Floats, box: Box) -> Floats:
    """Where the frame ends, the runtime's window is black. The finger valleys stay in view."""
    turn = rng.uniform(0, 360)
    for direction in turn + 90 * np.arange(4) if rng.random() < 0.45 else ():
        if rng.random() < 0.6:
            gap = rng.uniform(0.7 if math.cos(math.radians(direction)) > 0.6 else 0.2, 1.3)
            beyond = Box(box.x, box.y, box.size, direction).moved(0, -gap - 3, math.log(6))
            cv2.fillConvexPoly(picture, beyond.corners().astype(np.int32), 0.0)
    return picture


class RefinerObjective(Objective):
    network: Refiner

    def __init__(self, network: Refiner, samples: list[Sample], batch_size: int) -> None:
        super().__init__()
        self.network, self.batch_size, self.studio = network, batch_size, Studio(samples)

    def example(self, rng: Generator) -> tuple[Floats, list[float], str]:
        shape, middle = (REFINER_SIDE, REFINER_SIDE), REFINER_SIDE / 2
        if rng.random() < 0.13:
            box = Box(middle, middle, REFINER_SIDE / REFINER_CONTEXT, 0)
            return cut_by_frame(rng, self.studio.empty(rng, shape), box), [0.0] * 6, "nothing"
        hand = self.studio.pick(rng, back_share=0.25)
        kind = "palm" if hand.is_palm else "back"
        error = rng.normal(0, (0.1, 0.1, 0.12, 0.16)) * log_uniform(rng, 0.2, 1.3)
        if hand.is_palm and rng.random() < 0.05:
            kind = "nothing"
            if rng.random() < 0.5:
                error[3] = rng.uniform(1, 2 * math.pi - 1)
            else:
                error[:2] = Box(0, 0, rng.uniform(0.7, 1.8), rng.uniform(0, 360)).axes()[:, 0]
        right, down, zoom, turn = error.tolist()
        box = Box(middle, middle, REFINER_SIDE / REFINER_CONTEXT, 0).moved(
            right, down, zoom, math.degrees(turn)
        )
        stretch = random_stretch(rng)
        picture = self.studio.compose(rng, hand, stretched(box, stretch), shape)
        return cut_by_frame(rng, picture, box), [right, down, zoom, turn, *stretch], kind

    def draw(self, rng: Generator) -> Batch:
        crops, corrections, kinds = zip(*(self.example(rng) for _ in range(self.batch_size)), strict=True)
        return {
            "crops": torch.from_numpy(np.stack(crops))[:, None],
            "corrections": torch.tensor(corrections),
            "kinds": torch.tensor([KINDS.index(kind) for kind in kinds]),
        }

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        corrections, logits = self.network.judge(batch["crops"])
        palms = (batch["kinds"] == KINDS.index("palm")).float()[:, None]
        return {
            "box": 10 * weighted_l1(corrections[:, :4], batch["corrections"][:, :4], palms),
            "stretch": 10 * weighted_l1(corrections[:, 4:], batch["corrections"][:, 4:], palms),
            "kind": 2 * functional.cross_entropy(logits, batch["kinds"], label_smoothing=0.005),
        }
