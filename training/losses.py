"""The paper's losses, and the one that teaches the line codes."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..runtime.recognition.line_codes import BLOCKS, SLIP_PRICE, SPARSE

REACH = 3
HARDNESS, CODE_MARGIN = 1.5, 3.0


def heat_map(offset: Tensor, size: Tensor) -> Tensor:
    """A Gaussian that is 1 in the palm's own cell. Offsets to the palm, and its size, are in cells."""
    distance = offset.square().sum(1, keepdim=True)
    spread = (0.25 * size).clamp(min=0.5)
    return (-(distance - distance.amin((2, 3), keepdim=True)) / (2 * spread**2)).exp()


def focal_loss(logits: Tensor, heat: Tensor) -> Tensor:
    """Equation 1, per palm."""
    chance, peaks = logits.sigmoid(), heat == 1
    hit = (1 - chance) ** 2 * functional.logsigmoid(logits)
    miss = (1 - heat) ** 4 * chance**2 * functional.logsigmoid(-logits)
    return -torch.where(peaks, hit, miss).sum() / peaks.sum().clamp(min=1)


def weighted_l1(predicted: Tensor, wanted: Tensor, weights: Tensor) -> Tensor:
    """Equation 2, over the cells that `weights` picks."""
    return ((predicted - wanted).abs() * weights).sum() / weights.sum().clamp(min=1)


def two_bin_loss(rotation: Tensor, turn: Tensor) -> Tensor:
    """Equation 3: pick the angle's sign, and regress the angle in that bin."""
    positive = (turn > 0).long()
    angle = rotation[:, 2:].gather(1, positive[:, None])[:, 0]
    return functional.cross_entropy(rotation[:, :2], positive) + functional.l1_loss(angle, turn)


class ArcMargin(nn.Module):
    """Equation 6."""

    def __init__(self, size: int, classes: int, scale: float = 32, margin: float = 0.5) -> None:
        super().__init__()
        self.centres = nn.Parameter(torch.randn(classes, size) * 0.05)
        self.scale, self.margin = scale, margin

    def forward(self, descriptors: Tensor, labels: Tensor, margin_share: float = 1.0) -> Tensor:
        cosines = functional.linear(descriptors, functional.normalize(self.centres)).float()
        angles = cosines.gather(1, labels[:, None]).clamp(-0.999, 0.999).acos()
        widened = (angles + self.margin * margin_share).clamp(max=math.pi).cos()
        return functional.cross_entropy(self.scale * cosines.scatter(1, labels[:, None], widened), labels)


def ternary(code: Tensor) -> Tensor:
    """Rounded to -1, 0 or 1 as in a template, with the gradient passed straight through."""
    return code + (code.round() - code).detach()


def registered_scores(first: Tensor, second: Tensor) -> Tensor:
    """Every code of `first` against every code of `second`: blocks slide, each near its neighbours."""
    count, depth, side, _ = first.shape
    block = side // BLOCKS
    kernels = first.unfold(2, block, block).unfold(3, block, block).permute(2, 3, 0, 1, 4, 5).flatten(0, 2)
    areas = functional.pad(second, [REACH] * 4)
    areas = areas.unfold(2, block + 2 * REACH, block).unfold(3, block + 2 * REACH, block)
    # Channels last throughout: max-pooling is many times faster that way.
    areas = areas.permute(0, 4, 5, 2, 3, 1).flatten(3).permute(0, 3, 1, 2)
    scores = functional.conv2d(areas, kernels, groups=BLOCKS**2)
    for parents in (2, 1):
        children = torch.unflatten(relax(scores).permute(0, 2, 3, 1), 3, (parents, 2, parents, 2, count))
        scores = children.sum(4).sum(5).float().flatten(3).permute(0, 3, 1, 2)
    # Chance agreement grows with the root of what both codes fill.
    filled = [functional.avg_pool2d(code.square().mean(1), 3).flatten(1) for code in (first, second)]
    shared = (filled[0] @ filled[1].T).float() / filled[0].shape[1]
    return scores.amax((2, 3)).T / (depth * side * side * (shared + SPARSE).sqrt())


def relax(scores: Tensor) -> Tensor:
    """Let a part move by one cell from where its parent puts it, at a price."""
    return torch.lerp(scores, functional.max_pool2d(scores, 3, 1, 1), 1 - SLIP_PRICE)


def pair_loss(scores: Tensor, margin: float, weights: Tensor | float = 1) -> Tensor:
    """Genuine pairs lie on the diagonal. Each must beat every impostor, since one threshold serves all.

    That threshold is set by how the impostors spread, so `margin` and all else count in their deviations.
    """
    same = torch.eye(*scores.shape, dtype=torch.bool, device=scores.device)
    impostor = scores[~same].float()
    standard = (scores.float() - impostor.mean()) / (impostor.std() + 1e-3)
    worst = torch.logsumexp(HARDNESS * standard[~same], 0) / HARDNESS
    return (weights * functional.softplus((worst + margin - standard[same]) / 2)).mean()


def code_loss(first: Tensor, second: Tensor, weights: Tensor | float = 1) -> Tensor:
    """The first len(second) codes of `first` pair up with `second`; all other pairs are impostors."""
    return pair_loss(registered_scores(ternary(first), ternary(second)), CODE_MARGIN, weights)
