"""Teaching the aligner where a hand's points are, and what kind of hand it is."""

import math
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from ..calib.effects.camera import log_uniform
from ..models.aligner import CONTEXT, KINDS, POINTS, SIDE, Aligner
from ..runtime.geometry import Box, Floats, Pose, as_pairs, inverse, mapped, square
from .data.cutouts import Cutout
from .data.scenes import SceneComposer, cut_by_frame, finish, marked, occlude, part_of, placement, region
from .objective import Batch, Objective

SHAPE = (SIDE, SIDE)
VIEW = Box(SIDE / 2, SIDE / 2, SIDE / CONTEXT, 0)
COUNT = sum(POINTS)
# In a mirror, the corners and the valleys change sides. A landmark stays on its finger.
MIRRORED = np.r_[1, 0, 3, 2, 5, 4, 6:COUNT]
# Corners, valleys and landmarks. Each group's weight is shared among its points.
WEIGHTS = np.repeat(np.divide((1.0, 0.5, 0.5), POINTS), POINTS).astype(np.float32)


class Example(NamedTuple):
    """`to_hand` turns an error in the view into one on the skin, and `order` gives it its own corner."""

    crop: Floats
    kinds: list[bool]
    points: NDArray[np.float64] = np.zeros((COUNT, 2))
    trust: Floats = np.zeros(COUNT, np.float32)
    to_hand: NDArray[np.float64] = np.eye(2)
    order: NDArray[np.intp] = np.arange(4)


def allowed(*kinds: str) -> list[bool]:
    return [kind in kinds for kind in KINDS]


class AlignerObjective(Objective):
    network: Aligner

    def __init__(self, network: Aligner, composer: SceneComposer, batch_size: int) -> None:
        super().__init__()
        self.network, self.pair_count, self.composer = network, batch_size // 2, composer

    def without_hand(self, rng: Generator) -> Example:
        composer = self.composer
        if rng.random() < 0.55:
            # A wrist, some fingers, or a hand upside down: no further look would find the palm from here.
            box = VIEW.moved(0, 0, turn=rng.uniform(100, 260))
            if rng.random() < 0.6:
                box = VIEW.moved(0, 0, 0, rng.uniform(0, 360)).moved(
                    0, rng.uniform(1.1, 2), rng.normal(0.2, 0.3)
                )
                box = box.moved(0, 0, 0, rng.uniform(0, 360))
            crop = composer.compose(rng, composer.pick(rng), placement(rng, box, 0.1), SHAPE)
        else:
            crop = composer.background(rng, SHAPE, plain_share=0.15)
        crop = finish(rng, crop)
        if rng.random() < 0.3:
            cut_by_frame(rng, crop, placement(rng, VIEW, 0))
        return Example(crop, allowed("nothing"))

    @torch.no_grad()
    def decoys(self, rng: Generator, count: int) -> list[Example]:
        """Places in a scene that the network steers to when it looks twice, and takes for a hand."""
        scenes = [
            self.composer.scenes[index] for index in rng.integers(len(self.composer.scenes), size=3 * count)
        ]
        regions = [region(rng, SHAPE, log_uniform(rng, 0.15, 1), 0.45) for _ in scenes]
        borders = rng.choice([cv2.BORDER_CONSTANT, cv2.BORDER_REFLECT], len(scenes)).tolist()
        self.network.eval()
        for _ in range(2):
            crops = np.array(
                [part_of(*how[:2], SHAPE, how[2]) for how in zip(scenes, regions, borders, strict=True)]
            )
            points, logits = self.network.judge(
                torch.from_numpy(crops)[:, None].to(self.network.kind_head.weight)
            )
            for index, corners in enumerate(points[:, :4].cpu().numpy() @ (1, 1j)):
                step = VIEW.axes() @ square(Pose.through(corners).matrix()) @ square(inverse(VIEW.axes()))
                regions[index] = regions[index] @ square(step)
        self.network.train()
        likeliest = logits.softmax(1)[:, KINDS.index("nothing")].argsort()[:count].tolist()
        return [Example(finish(rng, crops[index]), allowed("nothing")) for index in likeliest]

    def with_hand(self, rng: Generator, hand: Cutout, roughness: float) -> Example:
        right, down, zoom, turn = (rng.normal(0, (0.14, 0.14, 0.18, 0.24)) * roughness).tolist()
        pose = placement(rng, VIEW.moved(right, down, zoom, math.degrees(turn)), 0.11 * roughness)
        crop = self.composer.compose(rng, hand, pose, SHAPE)
        if rng.random() < 0.22:
            crop = marked(rng, crop, pose)
        occlude(rng, crop, pose)
        crop = finish(rng, crop)
        if rng.random() < 0.3:
            cut_by_frame(rng, crop, pose)
        order = MIRRORED if np.linalg.det(pose) < 0 else np.arange(COUNT)
        points = as_pairs((mapped(pose, hand.points)[order] - VIEW.centre) / VIEW.size)
        to_hand = np.linalg.inv(pose[:2, :2] - np.outer(pose[:2, 2], pose[2, :2])) * VIEW.size
        return Example(crop, allowed(*hand.kinds), points, hand.trust * WEIGHTS, to_hand, order[:4])

    def draw(self, rng: Generator) -> Batch:
        """Two shots of a palm lie side by side."""
        count = 2 * (self.pair_count // 12) if self.composer.scenes else 0
        examples = self.decoys(rng, count) if count else []
        while len(examples) < 2 * self.pair_count:
            if rng.random() < 0.09:
                examples += [self.without_hand(rng), self.without_hand(rng)]
            else:
                hand, roughness = self.composer.pick(rng), log_uniform(rng, 0.15, 1.5)
                shots = (hand, self.composer.another_shot(rng, hand))
                examples += [self.with_hand(rng, shot, roughness) for shot in shots]
        columns = zip(Example._fields, zip(*examples, strict=True), strict=True)
        return {name: torch.from_numpy(np.array(values, np.float32)) for name, values in columns}

    def forward(self, batch: Batch, progress: float) -> dict[str, Tensor]:
        points, logits = self.network.judge(batch["crop"][:, None])
        errors, trust = points - batch["points"], batch["trust"]
        with torch.autocast(points.device.type, enabled=False):
            on_skin = errors[:, :4] @ batch["to_hand"].transpose(1, 2)
        on_skin = on_skin.gather(1, batch["order"].long()[..., None].expand(-1, -1, 2))
        # A label may be a little off. What recognition needs is that every shot finds the same skin.
        disagreement = (on_skin[::2] - on_skin[1::2]).abs().sum(2) * trust[::2, :4]
        chances = logits.log_softmax(1)
        is_right = chances.masked_fill(batch["kinds"] == 0, -1e4).logsumexp(1)
        return {
            "points": 10 * (errors.abs().sum(2) * trust).sum(1).mean(),
            "repeat": 10 * disagreement.sum(1).mean(),
            "kind": -1.5 * (is_right + 0.005 * chances.mean(1)).mean(),
        }
