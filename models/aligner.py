"""A close look at a rough box: the hand's landmarks, the corners of its palm, and what kind of hand it is."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .layers import ResBlock, cell_centres, conv_bn_relu, shape_and_lines
from .roi_align import rotated_roi_align

SIDE = 80
CONTEXT = 2.4
KINDS = ("palm", "back", "glove", "closed", "nothing")
# The points, in this order: the crop's corners, the two outer finger valleys, and the usual 21 landmarks.
POINTS = (4, 2, 21)


class Aligner(nn.Module):
    """Every cell votes on where each point lies, so whatever part of a hand is in view can place the rest."""

    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        half, quarter, cell, coarse = widths
        self.body = nn.Sequential(
            conv_bn_relu(2, half, 2),
            conv_bn_relu(half, quarter, 2),
            conv_bn_relu(quarter, quarter),
            ResBlock(quarter, cell, 2),
        )
        self.context = nn.Sequential(ResBlock(cell, coarse, 2), ResBlock(coarse, coarse))
        self.up = nn.Sequential(conv_bn_relu(coarse, cell, kernel=1), nn.Upsample(scale_factor=2.0))
        self.merge = conv_bn_relu(cell, cell)
        self.vote_head = nn.Conv2d(cell, 3 * sum(POINTS), 1)
        self.kind_head = nn.Linear(coarse, len(KINDS))
        nn.init.normal_(self.vote_head.weight, std=0.01)

    def judge(self, crop: Tensor) -> tuple[Tensor, Tensor]:
        """The points as [point, x and y] in box units, and the logits of KINDS."""
        fine = self.body(shape_and_lines(crop).contiguous(memory_format=torch.channels_last))
        coarse = self.context(fine)
        features = self.merge(fine + self.up(coarse))
        with torch.autocast(crop.device.type, enabled=False):
            votes = self.vote_head(features.float()).flatten(2).unflatten(1, (-1, 3))
        cells = (cell_centres(features).flatten(2) / features.shape[3] - 0.5) * CONTEXT
        weights = functional.softmax(votes[:, :, :1], 3)
        points = (weights * (cells + 0.25 * votes[:, :, 1:])).sum(3)
        return points, self.kind_head(coarse.mean((2, 3))).float()

    def forward(self, window: Tensor, box: Tensor) -> tuple[Tensor, Tensor]:
        surroundings = box * box.new_tensor([1, 1, CONTEXT, 1])
        points, logits = self.judge(rotated_roi_align(window.float(), surroundings, SIDE))
        return points, functional.softmax(logits, 1)
