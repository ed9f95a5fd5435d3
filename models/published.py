"""BPFNet at its published size: one ResNet-18 whose features serve both detection and the print."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from .fnet import CODE_SIDE, DESCRIPTOR_SIZE, CrossModalSelection
from .layers import ResBlock, at_peak, cell_centres, conv_bn_relu, head
from .roi_align import rotated_roi_align

STRIDE = 16
PRINT_SIDE, VEIN_SIDE = 32, 128
IMAGENET_MEAN, IMAGENET_SPREAD = (123.7, 116.3, 103.5), (58.4, 57.1, 57.4)


@dataclass(frozen=True)
class PaperSizes:
    """`width` is that of ResNet's first layer. `frame` is width and height, in multiples of 64."""

    width: int = 64
    frame: tuple[int, int] = (1024, 768)
    codes: tuple[int, int] = (16, 8)


class PaperMaps(NamedTuple):
    """Per cell. Size and disparity are in cells; rotation holds two logits for its sign, then two angles."""

    centre: Tensor
    size: Tensor
    disparity: Tensor
    rotation: Tensor

    def boxes(self) -> Tensor:
        """Each cell's x, y and size in pixels, its angle in radians, and its disparity."""
        sign, angles = torch.split(self.rotation.float(), 2, 1)
        turn = angles.gather(1, sign.argmax(1, keepdim=True))
        size = self.size.float().mean(1, keepdim=True).clamp(min=1)
        centres = cell_centres(turn).expand(len(turn), -1, -1, -1)
        return torch.cat([centres * STRIDE, size * STRIDE, turn, self.disparity.float() * STRIDE], 1)


def layer(inputs: int, outputs: int, stride: int) -> nn.Sequential:
    return nn.Sequential(ResBlock(inputs, outputs, stride), ResBlock(outputs, outputs))


class ResNet18(nn.Module):
    """Its first `layers` layers, on BGR pixels."""

    def __init__(self, width: int, first_stride: int, layers: int) -> None:
        super().__init__()
        self.stem = conv_bn_relu(3, width, first_stride, kernel=7).append(nn.MaxPool2d(3, 2, 1))
        self.layers = nn.Sequential(
            *(layer(width << max(n - 1, 0), width << n, 2 if n else 1) for n in range(layers))
        )

    def forward(self, bgr: Tensor) -> Tensor:
        mean, spread = (bgr.new_tensor(rgb[::-1])[:, None, None] for rgb in (IMAGENET_MEAN, IMAGENET_SPREAD))
        features: Tensor = self.layers(self.stem((bgr - mean) / spread))
        return features


def upsampling(inputs: int, outputs: int) -> nn.Sequential:
    doubling = nn.ConvTranspose2d(outputs, outputs, 4, 2, 1, bias=False)
    return conv_bn_relu(inputs, outputs).extend([doubling, nn.BatchNorm2d(outputs), nn.ReLU()])


class PaperDNet(nn.Module):
    def __init__(self, sizes: PaperSizes) -> None:
        super().__init__()
        width = sizes.width
        self.backbone = ResNet18(width, first_stride=4, layers=4)
        self.up = nn.Sequential(upsampling(8 * width, 4 * width), upsampling(4 * width, 2 * width))
        self.heads = nn.ModuleList(head(2 * width, 4 * width, outputs, kernel=3) for outputs in (1, 2, 2, 4))

    def maps(self, frame: Tensor) -> tuple[PaperMaps, Tensor]:
        features = self.up(self.backbone(frame))
        centre, size, *others = (predict(features) for predict in self.heads)
        # Sizes start at a third of the frame. From zero, the first ROIs would hold no palm to learn from.
        return PaperMaps(centre - 3, size + features.shape[2] / 3, *others), features

    def forward(self, frame: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """As the edge DNet, and then the shared features."""
        maps, features = self.maps(frame.float())
        best = at_peak(torch.cat([maps.boxes(), maps.centre.sigmoid()], 1), maps.centre)
        place, turn, disparity, score = torch.split(best, [3, 1, 2, 1], 1)
        return torch.cat([place, turn.sin(), turn.cos()], 1), score, disparity, features


class PaperFNet(nn.Module):
    """The two code heads are not the paper's. Without them, nothing would make the veins agree."""

    def __init__(self, sizes: PaperSizes) -> None:
        super().__init__()
        width = sizes.width
        self.print_branch = layer(2 * width, 4 * width, 2)
        self.vein_branch = ResNet18(width, first_stride=2, layers=2)
        self.selection = CrossModalSelection()
        self.trunk = layer(4 * width, 8 * width, 2)
        self.head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.BatchNorm1d(8 * width))
        self.code_heads = nn.ModuleList(
            nn.Conv2d(n * width, code, 1) for n, code in zip((4, 2), sizes.codes, strict=True)
        )

    def forward(
        self, features: Tensor, print_box: Tensor, vein_window: Tensor, vein_box: Tensor, has_veins: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        prints = self.print_branch(rotated_roi_align(features.float(), print_box, PRINT_SIDE, 1, 1 / STRIDE))
        veins = self.vein_branch(rotated_roi_align(vein_window.float(), vein_box, VEIN_SIDE))
        fused = self.head(self.trunk(prints + self.selection(prints, veins) * has_veins[..., None, None]))
        print_code, vein_code = (
            functional.interpolate(code_head(branch), (CODE_SIDE, CODE_SIDE), mode="bilinear").tanh()
            for code_head, branch in zip(self.code_heads, (prints, veins), strict=True)
        )
        descriptor = functional.pad(functional.normalize(fused), (0, DESCRIPTOR_SIZE - fused.shape[1]))
        return descriptor, print_code, vein_code
