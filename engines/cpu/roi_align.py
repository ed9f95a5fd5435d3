"""The rotated ROIAlign of a grey image by OpenCV, which is several times faster than GridSample."""

import cmath
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ..engine import Inputs

# The entry of a graph's metadata that lists its cuts.
CUTS_KEY = "palm_edge.cuts"


def sampled(
    image: NDArray[Any],
    centre: complex,
    right: complex,
    down: complex,
    side: int,
    border: int = cv2.BORDER_CONSTANT,
) -> NDArray[Any]:
    """A square of bilinear samples, these steps apart. A point is x + iy, and pixel i covers [i, i + 1]."""
    first = centre - (right + down) * (side - 1) / 2 - (0.5 + 0.5j)
    to_image = np.array([[right.real, down.real, first.real], [right.imag, down.imag, first.imag]])
    return cv2.warpAffine(
        image, to_image, (side, side), None, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, border
    )


class ImageCut(NamedTuple):
    """`image` and `box` name inputs. The box's x, y, size and degrees are multiplied by `factors`."""

    image: str
    box: str
    factors: Sequence[float]
    side: int
    samples: int

    def make(self, inputs: Inputs) -> NDArray[Any]:
        x, y, size, degrees = (a * b for a, b in zip(inputs[self.box][0].tolist(), self.factors, strict=True))
        count = self.side * self.samples
        right = cmath.rect(size / count, math.radians(degrees))
        pooled = sampled(inputs[self.image][0, 0].astype(np.float32), complex(x, y), right, 1j * right, count)
        if self.samples > 1:
            pooled = cv2.resize(pooled, (self.side, self.side), interpolation=cv2.INTER_AREA)
        return pooled[None, None]
