"""BPFNet's fusion network, sized for the edge."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .layers import ResBlock, conv_bn_relu, local_contrast, local_mean, log_grey, without_shading
from .roi_align import rotated_roi_align

PRINT_SIDE = 96
VEIN_SIDE = 48
CODE_SIDE = 24
DESCRIPTOR_SIZE = 512
DIRECTIONS_PER_CHANNEL = 4
EMPTY_SLOPE = 0.9
LOCAL_FEATURES = 24
# What is judged of each cell: that a mark or a glove covers it, how much of its texture is dirt on the
# camera's window, and that it is no palm at all.
SKIN = ("covered", "dirty", "other")


def palm_lines(roi: Tensor) -> Tensor:
    # Shading goes twice: once leaves the curve of a palm lit from the front, which all palms share.
    return local_contrast(without_shading(roi), floor=0.4)


def lines_and_depth(roi: Tensor) -> Tensor:
    """Two channels: the lines at unit contrast, and how dark they really are, which gives ink away."""
    detail = without_shading(without_shading(log_grey(roi)))
    # A mean of magnitudes, because a mean of squares lets one strong line silence all around it.
    return torch.cat([detail / (local_mean(detail.abs(), 5) + 0.003), 10 * detail], 1).clamp(-6, 6)


def on_bare_skin(logits: Tensor, skin: Tensor) -> Tensor:
    return logits * (1.5 - 2.5 * skin[:, :1].detach().sigmoid()).clamp(0, 1)


class CrossModalSelection(nn.Module):
    """Gives each print channel the vein channel that correlates with it most (equations 4 and 5)."""

    def forward(self, prints: Tensor, veins: Tensor) -> Tensor:
        channels = veins.flatten(2)
        # A print channel's own norm is the same along its row, so it cannot change the choice.
        correlation = prints.flatten(2) @ functional.normalize(channels, dim=2, eps=1e-3).transpose(1, 2)
        chosen = correlation.argmax(2, keepdim=True).expand(-1, -1, channels.shape[2])
        return channels.gather(1, chosen).reshape(prints.shape)


class CommonLines(nn.Module):
    """Takes out of a line code what many palms share, such as the usual run of the three main creases.

    Left in, that makes look-alikes score high, and more so on some cameras than on others. `whitening`
    then takes out what neighbouring cells share, so that more of them count as separate evidence.
    """

    directions: Tensor
    whitening: Tensor

    def __init__(self, depth: int) -> None:
        super().__init__()
        self.register_buffer("directions", torch.zeros(DIRECTIONS_PER_CHANNEL * depth, depth * CODE_SIDE**2))
        self.register_buffer("whitening", functional.pad(torch.eye(depth)[..., None, None], [1] * 4))

    def own_part(self, logits: Tensor) -> Tensor:
        shared = functional.linear(logits.flatten(1), self.directions) @ self.directions
        return logits - shared.reshape(logits.shape)

    def forward(self, logits: Tensor) -> Tensor:
        is_unfitted = self.training and not self.directions.any()
        own = logits if is_unfitted else functional.conv2d(self.own_part(logits), self.whitening, padding=1)
        # Where the network saw nothing, the code stays empty.
        return own.tanh() * (EMPTY_SLOPE * logits).abs().clamp(max=1)


class Branch(nn.Module):
    """One modality: a 24x24 code of its lines for the local comparison, and 12x12 features to fuse."""

    def __init__(self, stem: nn.Sequential, width: int, fused: int, code: int) -> None:
        super().__init__()
        self.lines = stem.append(ResBlock(width, width))
        self.code_head = nn.Conv2d(width, code, 3, padding=1)
        self.common_head = CommonLines(code)
        self.down = ResBlock(width, fused, 2)

    def forward(self, roi: Tensor) -> tuple[Tensor, Tensor]:
        lines = self.lines(palm_lines(roi))
        return self.common_head(self.code_head(lines)), self.down(lines)


class VeinCoder(nn.Module):
    """A vein branch with nothing to fuse."""

    def __init__(self, width: int, code: int) -> None:
        super().__init__()
        self.lines = conv_bn_relu(1, width, 2, kernel=7).append(ResBlock(width, width))
        self.code_head = nn.Conv2d(width, code, 3, padding=1)
        self.common_head = CommonLines(code)

    def forward(self, roi: Tensor) -> tuple[Tensor, Tensor]:
        lines = self.lines(palm_lines(roi))
        return self.common_head(self.code_head(lines)), lines


class PrintBranch(nn.Module):
    """As Branch, and it also judges each cell: see SKIN. Where the skin is covered, the code is empty."""

    def __init__(self, half: int, width: int, fused: int, code: int) -> None:
        super().__init__()
        self.lines = nn.Sequential(
            conv_bn_relu(2, half, 2, kernel=5), conv_bn_relu(half, width, 2), ResBlock(width, width)
        )
        self.down = ResBlock(width, fused, 2)
        self.up = nn.Sequential(conv_bn_relu(fused, width, kernel=1), nn.Upsample(scale_factor=2.0))
        self.merge = conv_bn_relu(width, width)
        self.code_head = nn.Conv2d(width, code + len(SKIN), 3, padding=1)
        self.common_head = CommonLines(code)

    def forward(self, roi: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The code, the logits of SKIN, and the features to fuse."""
        lines = self.lines(lines_and_depth(roi).contiguous(memory_format=torch.channels_last))
        features = self.down(lines)
        outputs = self.code_head(self.merge(lines + self.up(features))).float()
        logits, skin = outputs[:, : -len(SKIN)], outputs[:, -len(SKIN) :]
        return self.common_head(on_bare_skin(logits, skin)), skin, features


class FNet(nn.Module):
    def __init__(self, print_widths: tuple[int, ...], vein_widths: tuple[int, ...], deep: int) -> None:
        super().__init__()
        self.print_branch = PrintBranch(*print_widths)
        self.vein_branch = Branch(nn.Sequential(conv_bn_relu(1, vein_widths[0], 2, kernel=7)), *vein_widths)
        self.infrared_head = nn.Linear(vein_widths[1], 1)
        self.selection = CrossModalSelection()
        self.trunk = ResBlock(print_widths[2], deep, 2)
        # Flattened, not pooled: where a line lies is what tells palms apart. Every place is described
        # by the same weights, which leaves too few of them to learn the training palms by heart.
        size = LOCAL_FEATURES * (PRINT_SIDE // 16) ** 2
        self.local_head = nn.Sequential(
            nn.Conv2d(deep, LOCAL_FEATURES, 1, bias=False), nn.Flatten(), nn.BatchNorm1d(size, affine=False)
        )
        # Fitted after training.
        self.projection_head = nn.Linear(size, DESCRIPTOR_SIZE, bias=False).requires_grad_(False)

    def local_features(self, fused: Tensor) -> Tensor:
        features: Tensor = self.local_head(self.trunk(fused))
        return features

    def describe(self, fused: Tensor) -> Tensor:
        return functional.normalize(self.projection_head(self.local_features(fused)))

    def forward(
        self,
        print_window: Tensor,
        print_box: Tensor,
        vein_window: Tensor,
        vein_box: Tensor,
        has_veins: Tensor,
    ) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
        """The descriptor, both codes, the chances of SKIN, and the chance that the veins are in infrared."""
        roi = rotated_roi_align(print_window.float(), print_box, PRINT_SIDE)
        print_code, skin, prints = self.print_branch(roi)
        vein_code, veins = self.vein_branch(rotated_roi_align(vein_window.float(), vein_box, VEIN_SIDE, 2))
        fused = prints + self.selection(prints, veins) * has_veins[..., None, None]
        infrared = self.infrared_head(veins.mean((2, 3)))
        return self.describe(fused), print_code, vein_code, skin.sigmoid(), infrared.sigmoid()
