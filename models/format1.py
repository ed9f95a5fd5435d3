"""The networks in a checkpoint of format 1. They load and export, so that their templates stay valid."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from .fnet import DESCRIPTOR_SIZE, PRINT_SIDE, VEIN_SIDE, Branch, CrossModalSelection
from .layers import ResBlock, at_peak, cell_centres, conv_bn_relu, head, shape_and_lines
from .lpcanet import SMALL_SIDE, SmallCoder
from .roi_align import rotated_roi_align

STRIDE = 16
TYPICAL_SIZE = 32
NEARNESS = 0.7
REFINER_SIDE = 80
REFINER_CONTEXT = 2.0
KINDS = ("palm", "back", "nothing")


class Maps(NamedTuple):
    """Per cell. Offset and disparity are in cells, size is a logarithm, rotation a sine and a cosine."""

    centre: Tensor
    offset: Tensor
    size: Tensor
    rotation: Tensor
    disparity: Tensor


class DNet(nn.Module):
    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        half, quarter, eighth, cell, coarse = widths
        self.body = nn.Sequential(
            conv_bn_relu(2, half, 2),
            conv_bn_relu(half, quarter, 2),
            conv_bn_relu(quarter, eighth, 2),
            conv_bn_relu(eighth, eighth),
            ResBlock(eighth, cell, 2),
        )
        self.context = nn.Sequential(
            ResBlock(cell, coarse, 2),
            ResBlock(coarse, coarse),
            conv_bn_relu(coarse, cell, kernel=1),
            nn.Upsample(scale_factor=2.0),
        )
        self.merge = conv_bn_relu(cell, cell)
        self.centre_head = head(cell, cell, 3)
        self.size_head = head(cell, cell, 1)
        self.rotation_head = head(cell, cell, 2)
        self.disparity_head = head(cell, cell, 2)

    def maps(self, grey: Tensor) -> Maps:
        features = self.body(shape_and_lines(grey).contiguous(memory_format=torch.channels_last))
        features = self.merge(features + self.context(features))
        centre = self.centre_head(features)
        # Few cells hold a palm, so the logits start low.
        return Maps(
            centre[:, :1] - 3,
            centre[:, 1:],
            self.size_head(features),
            self.rotation_head(features),
            self.disparity_head(features),
        )

    def forward(self, frame: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The likeliest hand: (x, y, size, sine, cosine), its score, and the IR camera's disparity."""
        maps = self.maps(frame.float())
        centres = (cell_centres(maps.offset) + maps.offset) * STRIDE
        decoded = [centres, maps.size.exp() * TYPICAL_SIZE, maps.rotation, maps.centre.sigmoid()]
        # Of two candidates, the nearer is more likely the hand that is being shown.
        best = at_peak(torch.cat([*decoded, maps.disparity * STRIDE], 1), maps.centre + NEARNESS * maps.size)
        return best[:, :5], best[:, 5:6], best[:, 6:]


class Refiner(nn.Module):
    """Corrects a rough box, and tells a palm from the back of a hand and from anything else."""

    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        half, quarter, eighth, cell, hidden = widths
        self.body = nn.Sequential(
            conv_bn_relu(2, half, 2),
            conv_bn_relu(half, quarter, 2),
            conv_bn_relu(quarter, quarter),
            ResBlock(quarter, eighth, 2),
            ResBlock(eighth, cell, 2),
            ResBlock(cell, cell),
        )
        self.head = nn.Sequential(
            nn.Flatten(),
            nn.Linear(cell * (REFINER_SIDE // STRIDE) ** 2, hidden, bias=False),
            nn.BatchNorm1d(hidden),
            nn.ReLU(),
            nn.Linear(hidden, 6 + len(KINDS)),
        )

    def judge(self, crop: Tensor) -> tuple[Tensor, Tensor]:
        """The correction (right, down, log scale, radians, then the stretch) and the logits of KINDS."""
        outputs = self.head(self.body(shape_and_lines(crop).contiguous(memory_format=torch.channels_last)))
        return outputs[:, :6] * 0.1, outputs[:, 6:]

    def forward(self, window: Tensor, box: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        surroundings = box * box.new_tensor([1, 1, REFINER_CONTEXT, 1])
        correction, logits = self.judge(rotated_roi_align(window.float(), surroundings, REFINER_SIDE))
        return correction[:, :4], functional.softmax(logits, 1), correction[:, 4:]


class FNet(nn.Module):
    def __init__(self, print_widths: tuple[int, ...], vein_widths: tuple[int, ...], deep: int) -> None:
        super().__init__()
        half, width, fused, code = print_widths
        stem = nn.Sequential(conv_bn_relu(1, half, 2, kernel=5), conv_bn_relu(half, width, 2))
        self.print_branch = Branch(stem, width, fused, code)
        self.vein_branch = Branch(nn.Sequential(conv_bn_relu(1, vein_widths[0], 2, kernel=7)), *vein_widths)
        self.selection = CrossModalSelection()
        self.trunk = ResBlock(fused, deep, 2)
        # Flattened, not pooled: where a line lies is what tells palms apart.
        self.head = nn.Sequential(
            nn.Flatten(),
            nn.Dropout(0.15),
            nn.Linear(deep * (PRINT_SIDE // 16) ** 2, DESCRIPTOR_SIZE, bias=False),
            nn.BatchNorm1d(DESCRIPTOR_SIZE),
        )

    def describe(self, fused: Tensor) -> Tensor:
        return functional.normalize(self.head(self.trunk(fused)))

    def forward(
        self,
        print_window: Tensor,
        print_box: Tensor,
        vein_window: Tensor,
        vein_box: Tensor,
        has_veins: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        print_code, prints = self.print_branch(rotated_roi_align(print_window.float(), print_box, PRINT_SIDE))
        vein_code, veins = self.vein_branch(rotated_roi_align(vein_window.float(), vein_box, VEIN_SIDE, 2))
        fused = prints + self.selection(prints, veins) * has_veins[..., None, None]
        return self.describe(fused), print_code, vein_code


class SmallEmbedder(SmallCoder):
    def forward(
        self,
        print_window: Tensor,
        print_box: Tensor,
        vein_window: Tensor,
        vein_box: Tensor,
        has_veins: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor]:
        roi = rotated_roi_align(print_window.float(), print_box, SMALL_SIDE, 2)
        outputs, (_, fine, coarse, *_) = self.lpcanet(roi)
        code = self.common_head(self.code_head(fine + self.context(coarse)))
        veins, _ = self.vein_branch(rotated_roi_align(vein_window.float(), vein_box, SMALL_SIDE, 2))
        return functional.normalize(self.descriptor_head(outputs)), code, veins * has_veins[..., None, None]
