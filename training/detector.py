"""Teaching DNet to find hands."""

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from ..calib.effects.camera import log_uniform
from ..models.dnet import STRIDE, TYPICAL_SIZE, DNet
from ..models.layers import cell_centres
from ..runtime.geometry import Box, Floats
from .data.scenes import SceneComposer, cut_by_frame, finish, marked, occlude, placement
from .losses import focal_loss, heat_map, weighted_l1
from .objective import Batch, Objective

# The network is all convolutions, so it can learn from pieces smaller than its frame.
SIDE = 112
SHAPE = (SIDE, SIDE)
SMALLEST, LARGEST = 5.5, 50
MOST_HANDS = 3
# A hand's label: x, y, size, angle, the disparity, and how far to trust the box and the disparity.
Label = list[float]
NO_HAND: Label = [0, 0, 1, 0, 0, 0, 0, 0]


def as_turned_photo(rng: Generator, picture: Floats, label: Label) -> None:
    """Black outside a tilted rectangle around the hand. Bright, such a shape would pass for a palm."""
    x, y, size = (SIDE / 2, SIDE / 2, rng.uniform(8, 40)) if label is NO_HAND else label[:3]
    height = max(size, 20) * log_uniform(rng, 1.7, 5)
    middle = rng.uniform(-0.4, 0.4, 2) * (height - 1.7 * size) + (x, y)
    turn = rng.uniform(0, 180) * rng.integers(2)
    corners = cv2.boxPoints((middle.tolist(), (height * rng.uniform(1, 1.5), height), turn))
    picture *= cv2.fillConvexPoly(np.zeros_like(picture), corners.astype(np.int32), 1.0)


class DetectorObjective(Objective):
    network: DNet

    def __init__(self, network: DNet, composer: SceneComposer, batch_size: int) -> None:
        super().__init__()
        self.network, self.batch_size, self.composer = network, batch_size, composer

    def add_hand(
        self, rng: Generator, size: float, boxes: list[Label], under: Floats | None
    ) -> Floats | None:
        """None if it would lie on one of the hands so far."""
        margin = min(0.3 * size + 5, SIDE / 2)
        x, y = rng.uniform(margin, SIDE - margin, 2).tolist()
        if any(abs(complex(x - other[0], y - other[1])) < 1.2 * other[2] + 1.8 * size for other in boxes):
            return None
        angle = rng.uniform(-180, 180) if rng.random() < 0.65 else rng.normal(0, 25)
        hand, pose = self.composer.pick(rng), placement(rng, Box(x, y, size, angle), 0.12)
        pose[2, :2] = 0  # Over a whole room, perspective would reach its horizon.
        picture = self.composer.compose(rng, hand, pose, SHAPE, under)
        if under is None and size > 15:  # Only a near hand is partly out of view.
            picture = marked(rng, picture, pose) if rng.random() < 0.25 else picture
            occlude(rng, picture, pose)
            if rng.random() < 0.35:
                cut_by_frame(rng, picture, pose)
        shift = hand.disparity or 0j
        boxes.append([x, y, size, angle, shift.real, shift.imag, hand.trust[0], hand.disparity is not None])
        return picture

    def example(self, rng: Generator) -> tuple[Floats, list[Label]]:
        choice, labels = rng.random(), list[Label]()
        picture = None
        if choice < 0.08:
            # The smaller copy of the frame finds this one. Here, its fingers must not pass for hands.
            picture = self.add_hand(rng, LARGEST * rng.uniform(1.25, 2.5), [], None)
        elif choice > 0.2:
            size = log_uniform(rng, SMALLEST, LARGEST) if rng.random() < 0.7 else rng.uniform(15, 36)
            picture = self.add_hand(rng, size, labels, None)
        if picture is None:
            picture = self.composer.background(rng, SHAPE, plain_share=0.15)
        if rng.random() < 0.2:
            as_turned_photo(rng, picture, labels[0] if labels else NO_HAND)
        while len(labels) < MOST_HANDS and rng.random() < 0.3:
            added = self.add_hand(rng, log_uniform(rng, SMALLEST, 16), labels, picture)
            picture = picture if added is None else added
        return finish(rng, picture), labels + [NO_HAND] * (MOST_HANDS - len(labels))

    def draw(self, rng: Generator) -> Batch:
        pictures, labels = zip(*(self.example(rng) for _ in range(self.batch_size)), strict=True)
        return {
            "frames": torch.from_numpy(np.array(pictures, np.float32))[:, None],
            "labels": torch.from_numpy(np.array(labels, np.float32)),
        }

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        maps = self.network.maps(batch["frames"])
        labels = batch["labels"].flatten(0, 1)[..., None, None]
        centre, size, angle, disparity, trust, has_disparity = torch.split(labels, [2, 1, 1, 2, 1, 1], 1)
        offset = centre / STRIDE - cell_centres(maps.centre)
        heat = heat_map(offset, size / STRIDE) * (trust > 0)
        # The cells around the peak learn the box too: on a near tie, any of them may win.
        near = heat * (heat > 0.3)
        near = near / near.sum((2, 3), keepdim=True).clamp(min=1) * trust
        turn = torch.deg2rad(angle)
        _, offsets, sizes, rotations, disparities = (part.repeat_interleave(MOST_HANDS, 0) for part in maps)
        return {
            "centre": focal_loss(maps.centre, torch.unflatten(heat, 0, (-1, MOST_HANDS)).amax(1)),
            "offset": 2 * weighted_l1(offsets * STRIDE / size, offset * STRIDE / size, near),
            "size": 2 * weighted_l1(sizes, (size / TYPICAL_SIZE).log(), near),
            "rotation": weighted_l1(rotations, torch.cat([turn.sin(), turn.cos()], 1), near),
            "disparity": 0.3 * weighted_l1(disparities, disparity, near * has_disparity),
        }
