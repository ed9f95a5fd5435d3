"""Building blocks that the networks share."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def conv_bn(inputs: int, outputs: int, stride: int = 1, kernel: int = 3) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outputs)
    )


def conv_bn_relu(inputs: int, outputs: int, stride: int = 1, kernel: int = 3) -> nn.Sequential:
    return conv_bn(inputs, outputs, stride, kernel).append(nn.ReLU(inplace=True))


def head(inputs: int, hidden: int, outputs: int, kernel: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, hidden, kernel, padding=kernel // 2), nn.ReLU(), nn.Conv2d(hidden, outputs, 1)
    )


def cell_centres(maps: Tensor) -> Tensor:
    """Each cell's x and y, in cells."""
    rows, columns = (torch.arange(side, device=maps.device) + 0.5 for side in maps.shape[2:])
    return torch.stack(torch.meshgrid(columns, rows, indexing="xy"))[None]


def at_peak(maps: Tensor, heat: Tensor) -> Tensor:
    """Every channel's value in the hottest cell."""
    peak = heat.flatten(2).argmax(2, keepdim=True)
    return maps.flatten(2).gather(2, peak.expand(-1, maps.shape[1], 1))[..., 0]


class ResBlock(nn.Module):
    """ResNet's basic block."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.branch = nn.Sequential(conv_bn_relu(inputs, outputs, stride), conv_bn(outputs, outputs))
        same_shape = inputs == outputs and stride == 1
        self.shortcut = nn.Identity() if same_shape else conv_bn(inputs, outputs, stride, kernel=1)

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.branch(x) + self.shortcut(x))


def smoothing(side: int, cells: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """The matrices that take a row to its means at quarter size, and those back to full size."""
    quarter = functional.avg_pool1d(torch.eye(side, device=device), 4)
    means = functional.avg_pool1d(quarter, cells, 1, cells // 2, count_include_pad=False)
    return means, functional.interpolate(torch.eye(side // 4, device=device)[None], side, mode="linear")[0]


def local_mean(x: Tensor, cells: int) -> Tensor:
    """A smooth mean over about 4 * `cells` pixels, taken at quarter size because that is far cheaper.

    On one channel, pooling and resizing are several times faster as matrix products.
    """
    (shrink_rows, grow_rows), (shrink_columns, grow_columns) = (
        smoothing(side, cells, x.device) for side in x.shape[2:]
    )
    with torch.autocast(x.device.type, enabled=False):
        return grow_rows.T @ (shrink_rows.T @ x @ shrink_columns @ grow_columns)


def without_shading(grey: Tensor) -> Tensor:
    return grey - local_mean(grey, 3)


def local_contrast(grey: Tensor, floor: float) -> Tensor:
    """Lines at unit contrast, whatever the light. Detail weaker than `floor` grey levels stays weak."""
    detail = without_shading(grey)
    return detail / (local_mean(detail * detail, 5) + floor**2).sqrt()


def shape_and_lines(grey: Tensor) -> Tensor:
    """Two channels for finding hands: the standardised picture, and its local contrast."""
    centred = grey - grey.mean((2, 3), keepdim=True)
    spread = ((centred * centred).mean((2, 3), keepdim=True) + 16).sqrt()
    return torch.cat([centred / spread, local_contrast(grey, floor=3)], 1)


def log_grey(grey: Tensor) -> Tensor:
    """In which a change of light or skin tone only adds a constant. Mid-grey gives about 0."""
    return (grey * (1 / 100) + 0.08).log()
