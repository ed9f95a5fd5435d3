"""LPCANet: an iResNet with max-pooled channel attention, for palms of few pixels."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from .fnet import (
    DESCRIPTOR_SIZE,
    LOCAL_FEATURES,
    SKIN,
    CommonLines,
    VeinCoder,
    lines_and_depth,
    on_bare_skin,
    palm_lines,
)
from .layers import conv_bn_relu
from .roi_align import rotated_roi_align

SMALL_SIDE = 48
BLOCKS = {50: (3, 4, 6, 3), 101: (3, 4, 23, 3), 152: (3, 8, 36, 3)}
EXPANSION = 4


@dataclass(frozen=True)
class LpcaSizes:
    """`pooling` is the paper's max, or avg or both for its comparison."""

    stem: int = 24
    widths: tuple[int, ...] = (16, 16, 24, 40)
    depth: int = 50
    pooling: str = "max"
    code: int = 16
    veins: tuple[int, int] = (24, 8)


def pooled(x: Tensor, pooling: str) -> Tensor:
    if pooling == "both":
        return pooled(x, "max") + pooled(x, "avg")
    return functional.max_pool2d(x, x.shape[2:]) if pooling == "max" else x.mean((2, 3), keepdim=True)


class ChannelAttention(nn.Module):
    """Equations 6 to 8."""

    def __init__(self, channels: int, pooling: str) -> None:
        super().__init__()
        hidden, self.pooling = max(8, channels // 16), pooling
        self.gate = nn.Sequential(nn.Conv2d(channels, hidden, 1), nn.ReLU(), nn.Conv2d(hidden, channels, 1))

    def forward(self, x: Tensor) -> Tensor:
        return x * torch.sigmoid(self.gate(pooled(x, self.pooling)))


class Block(nn.Module):
    """A stage's start, middle or end block. Only the end block puts a ReLU on the main path."""

    def __init__(self, inputs: int, width: int, stride: int, index: int, count: int, pooling: str) -> None:
        super().__init__()
        outputs, is_start, is_end = width * EXPANSION, index == 0, index == count - 1
        # The start block ends in a normalisation, so the block after it needs none of its own.
        before = [] if is_start else [nn.ReLU()] if index == 1 else [nn.BatchNorm2d(inputs), nn.ReLU()]
        self.branch = nn.Sequential(
            *before,
            conv_bn_relu(inputs, width, kernel=1),
            conv_bn_relu(width, width, stride),
            nn.Conv2d(width, outputs, 1, bias=False),
            *([nn.BatchNorm2d(outputs)] if is_start else []),
        )
        self.attention = ChannelAttention(outputs, pooling)
        self.shortcut = nn.Sequential()
        if is_start:
            self.shortcut.extend([nn.MaxPool2d(3, stride, 1)] if stride > 1 else [])
            self.shortcut.extend([nn.Conv2d(inputs, outputs, 1, bias=False), nn.BatchNorm2d(outputs)])
        self.after = nn.Sequential(*([nn.BatchNorm2d(outputs), nn.ReLU()] if is_end else []))

    def forward(self, x: Tensor) -> Tensor:
        result: Tensor = self.after(self.shortcut(x) + self.attention(self.branch(x)))
        return result


class LPCANet(nn.Module):
    """With as many `outputs` as there are palms, this is the paper's classifier."""

    def __init__(self, sizes: LpcaSizes, outputs: int) -> None:
        super().__init__()
        self.pooling, channels = sizes.pooling, sizes.stem
        self.stem = conv_bn_relu(1, channels, 2, kernel=7)
        self.stages = nn.ModuleList()
        for width, count in zip(sizes.widths, BLOCKS[sizes.depth], strict=True):
            stage = nn.Sequential()
            for index in range(count):
                stride = 2 if index == 0 and self.stages else 1
                stage.append(Block(channels, width, stride, index, count, sizes.pooling))
                channels = width * EXPANSION
            self.stages.append(stage)
        self.head = nn.Sequential(nn.Flatten(), nn.Linear(channels, outputs))

    def forward(self, roi: Tensor) -> tuple[Tensor, list[Tensor]]:
        return self.of_lines(palm_lines(roi))

    def of_lines(self, lines: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The outputs, and the features of the stem and of each stage."""
        features = [self.stem(lines)]
        for stage in self.stages:
            features.append(stage(features[-1]))
        return self.head(pooled(features[-1], self.pooling)), features


class SmallCoder(nn.Module):
    """LPCANet with a descriptor and line codes like FNet's, so that a small palm gives the same template."""

    def __init__(self, sizes: LpcaSizes) -> None:
        super().__init__()
        self.lpcanet = LPCANet(sizes, DESCRIPTOR_SIZE)
        self.descriptor_head = nn.BatchNorm1d(DESCRIPTOR_SIZE)
        fine, coarse = (EXPANSION * width for width in sizes.widths[:2])
        self.context = nn.Sequential(conv_bn_relu(coarse, fine), nn.Upsample(scale_factor=2.0))
        self.code_head = nn.Conv2d(fine, sizes.code, 3, padding=1)
        self.common_head = CommonLines(sizes.code)
        self.vein_branch = VeinCoder(*sizes.veins)


class SmallEmbedder(SmallCoder):
    """Behind FNet's inputs and outputs."""

    def __init__(self, sizes: LpcaSizes) -> None:
        super().__init__(sizes)
        fine, coarse = (EXPANSION * width for width in sizes.widths[:2])
        self.lpcanet.stem = conv_bn_relu(2, sizes.stem, 2, kernel=7)
        self.skin_head = nn.Conv2d(fine, len(SKIN), 1)
        self.infrared_head = nn.Linear(sizes.veins[0], 1)
        # Pooled features have lost where each line lies, which the shortlist needs.
        self.local_head = nn.Sequential(
            nn.Conv2d(coarse, LOCAL_FEATURES, 4, 2, 1),
            nn.Flatten(),
            nn.Linear(LOCAL_FEATURES * (SMALL_SIDE // 8) ** 2, DESCRIPTOR_SIZE, bias=False),
        )

    def describe(self, roi: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The descriptor, the code, and the logits of SKIN."""
        lines = lines_and_depth(roi).contiguous(memory_format=torch.channels_last)
        outputs, (_, fine, coarse, *_) = self.lpcanet.of_lines(lines)
        merged = fine + self.context(coarse)
        skin = self.skin_head(merged).float()
        code = self.common_head(on_bare_skin(self.code_head(merged).float(), skin))
        return functional.normalize(self.descriptor_head(outputs + self.local_head(coarse))), code, skin

    def describe_veins(self, roi: Tensor) -> tuple[Tensor, Tensor]:
        """The code, and the logit of its being infrared."""
        code, features = self.vein_branch(roi)
        return code, self.infrared_head(features.mean((2, 3)))

    def forward(
        self,
        print_window: Tensor,
        print_box: Tensor,
        vein_window: Tensor,
        vein_box: Tensor,
        has_veins: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
        descriptor, code, skin = self.describe(
            rotated_roi_align(print_window.float(), print_box, SMALL_SIDE, 2)
        )
        veins, infrared = self.describe_veins(rotated_roi_align(vein_window.float(), vein_box, SMALL_SIDE, 2))
        return descriptor, code, veins * has_veins[..., None, None], skin.sigmoid(), infrared.sigmoid()
