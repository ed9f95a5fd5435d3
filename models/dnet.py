"""BPFNet's detection network, sized for the edge: where in a small copy of the frame hands are."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from .layers import ResBlock, cell_centres, conv_bn_relu, head, log_grey

STRIDE = 8
TYPICAL_SIZE = 16
# The network knows palms of 6 to 48 pixels. Larger ones are found in a copy this many times smaller.
SHRINK = 3
# Between these sizes that copy comes to count double, since it shows the whole hand around the palm.
HANDOVER_SIZES = (30, 42)
CANDIDATES = 4


class Maps(NamedTuple):
    """Per cell. Offset is in cells, size a logarithm, rotation a sine and a cosine, disparity in palms."""

    centre: Tensor
    offset: Tensor
    size: Tensor
    rotation: Tensor
    disparity: Tensor


class DNet(nn.Module):
    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        quarter, cell, coarse = widths
        self.body = nn.Sequential(
            conv_bn_relu(1, quarter, 4, kernel=7), conv_bn_relu(quarter, cell, 2), conv_bn_relu(cell, cell)
        )
        self.context = nn.Sequential(
            conv_bn_relu(cell, coarse, 2),
            ResBlock(coarse, coarse),
            conv_bn_relu(coarse, cell, kernel=1),
            nn.Upsample(scale_factor=2.0),
        )
        self.merge = conv_bn_relu(cell, cell)
        self.head = head(cell, cell, 8)

    def maps(self, grey: Tensor) -> Maps:
        features = self.body(log_grey(grey).contiguous(memory_format=torch.channels_last))
        outputs = self.head(self.merge(features + self.context(features))).float()
        centre, *others = torch.split(outputs, [1, 2, 1, 2, 2], 1)
        # Few cells hold a hand, so the logits start low.
        return Maps(centre - 3, *others)

    def forward(self, frame: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The likeliest hands, best first: (x, y, size, sine, cosine), score, and the IR camera's disparity.

        The frame's height must be a multiple of SHRINK * 2 * STRIDE.
        """
        height, width = frame.shape[2:]
        fine = frame.float()
        # Rows first, as a sum: on one channel that is several times faster than pooling both ways.
        rows = torch.unflatten(fine, 2, (-1, SHRINK)).mean(3)
        coarse = functional.avg_pool2d(rows, (1, SHRINK))
        # Both copies on one canvas take a single pass.
        maps = self.maps(torch.cat([fine, functional.pad(coarse, (0, width - coarse.shape[3]))], 2))
        cells = cell_centres(maps.centre) * STRIDE
        is_coarse = (cells[:, 1:] > height).float()
        scale = 1 + (SHRINK - 1) * is_coarse
        origins = is_coarse * torch.tensor([0.0, height], device=frame.device)[:, None, None]
        centres = (cells - origins + maps.offset * STRIDE) * scale
        size = maps.size.clamp(-2, 2).exp() * TYPICAL_SIZE * scale
        is_peak = functional.max_pool2d(maps.centre, 3, 1, 1) <= maps.centre
        low, high = HANDOVER_SIZES
        share = torch.maximum(is_coarse, 1 - 0.5 * ((size - low) / (high - low)).clamp(0, 1))
        score, places = (maps.centre.sigmoid() * share * is_peak).flatten(1).topk(CANDIDATES)
        decoded = torch.cat([centres, size, maps.rotation, maps.disparity], 1).flatten(2).transpose(1, 2)
        found = decoded.gather(1, places[..., None].expand(-1, -1, decoded.shape[2]))
        return found[..., :5], score, found[..., 5:]
