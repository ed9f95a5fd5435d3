"""From a camera's frame to the small, fixed-size grey images that the graphs take."""

from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from ...engines.cpu.roi_align import sampled
from ..geometry import Box, Floats, Image, Pose, stretched
from ..model.spec import Layout


def to_grey(image: Image) -> Image:
    return image if image.ndim == 2 else cast(Image, cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))


def halved(image: Image) -> Image:
    """Exactly, so an odd last row or column is left out."""
    height, width = (side // 2 for side in image.shape)
    return cast(
        Image, cv2.resize(image[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
    )


def shrink(image: Image, width: int, height: int) -> Image:
    """Resize to grey without aliasing.

    OpenCV's area filter is fast only when it halves, so sample at 2 or 4 times the size and halve that.
    """
    ratio = image.shape[1] / width
    halvings = 0 if ratio <= 1.2 else 1 if ratio <= 4.5 else 2
    small = cast(Image, cv2.resize(to_grey(image), (width << halvings, height << halvings)))
    for _ in range(halvings):
        small = halved(small)
    return small


class Pyramid:
    """A frame in grey, halved as often as its windows need. They all share that one pass over the frame."""

    def __init__(self, image: Image) -> None:
        self.image = image
        self._levels = [to_grey(image)]

    def level(self, spacing: float, max_spacing: float) -> tuple[Image, int]:
        """The one to sample at this spacing in the frame's pixels, and the size of its own pixels."""
        index = 0
        while spacing >= max_spacing * 2**index and min(self._levels[index].shape) > 1:
            index += 1
            if index == len(self._levels):
                self._levels.append(halved(self._levels[-1]))
        return self._levels[index], 2**index


def letterbox(frame: Pyramid, layout: Layout) -> tuple[Image, NDArray[np.float64]]:
    """The detector's input, and the 2x3 map from it back to the frame. A tall frame is laid on its side."""
    long, short = sorted(frame.image.shape[:2], reverse=True)
    wide, high = layout.search_frame
    spacing = max(long / wide, short / high)
    level, step = frame.level(spacing, layout.max_spacing)
    height, width = level.shape
    columns, rows = (max(1, round(side * step / spacing)) for side in (width, height))
    small = cv2.resize(level, (columns, rows))
    to_frame = np.array([[step * width / columns, 0, 0], [0, step * height / rows, 0]])
    if rows > columns:
        small, to_frame = small.T, to_frame[:, [1, 0, 2]]
    padded = np.zeros((high, wide), np.uint8)
    padded[: small.shape[0], : small.shape[1]] = small
    return padded, to_frame


@dataclass(frozen=True)
class Window:
    """A square of a frame, resized and, if the palm is tilted, with its `stretch` undone.

    `centre` and `spacing` are in the frame's pixels.
    """

    pixels: Image
    centre: complex
    spacing: float
    stretch: complex

    @classmethod
    def around(
        cls, frame: Pyramid, pose: Pose, context: float, side: int, border: int, max_spacing: float
    ) -> "Window":
        """`context` box sides wide, with OpenCV's `border` rule where the frame ends."""
        box, stretch = pose.box, pose.stretch
        spacing = box.size * context / side
        level, step = frame.level(spacing, max_spacing)
        right, down = (stretched(axis * spacing / step, stretch) for axis in (1 + 0j, 1j))
        return cls(sampled(level, box.centre / step, right, down, side, border), box.centre, spacing, stretch)

    def place_of(self, point: complex) -> complex:
        return stretched(point - self.centre, -self.stretch) / self.spacing + len(self.pixels) / 2 * (1 + 1j)

    def inputs(self, box: Box) -> tuple[Image, Floats]:
        """The window and a box of the frame, as a graph takes them."""
        centre = self.place_of(box.centre)
        within = [[centre.real, centre.imag, box.size / self.spacing, box.angle]]
        return self.pixels[None, None], np.array(within, np.float32)


def upright(image: Image, box: Box, side: int, border: int = cv2.BORDER_CONSTANT) -> Image:
    """The box's content, fingers up, sampled with no smoothing."""
    right = box.across / side
    return sampled(image, box.centre, right, 1j * right, side, border)
