"""From a palm in a frame, or a ready-cut one, to the embedder's inputs."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ..geometry import Box, Floats, Image, stretched
from .line_codes import SIDE
from .windows import Pyramid, Window, shrink

WINDOW, CONTEXT = 160, 1.45
CROP = 96
_STEPS = (np.arange(SIDE) + 0.5) / SIDE - 0.5
CELL_CENTRES = (_STEPS + 1j * _STEPS[:, None]).ravel()
ALL_SEEN = np.ones(SIDE * SIDE, bool)


@dataclass(frozen=True)
class View:
    """One camera's window and the box within it.

    `size` is the palm's side in the camera's pixels. `seen` marks the line code's cells inside the frame.
    """

    pixels: Image
    box: Floats
    size: float
    seen: NDArray[np.bool_]

    @property
    def seen_share(self) -> float:
        return int(np.count_nonzero(self.seen)) / self.seen.size

    def mirrored(self) -> "View":
        x, y, size, angle = self.box[0]
        box = np.array([[WINDOW - x, y, size, -angle]], np.float32)
        return View(
            self.pixels[..., ::-1].copy(), box, self.size, self.seen.reshape(SIDE, SIDE)[:, ::-1].ravel()
        )


def palm_view(frame: Pyramid, box: Box, stretch: complex = 0j) -> View:
    # Reflected, because a hard edge would look like a line that all cut-off palms share.
    window = Window.around(frame, box, CONTEXT, WINDOW, cv2.BORDER_REFLECT, stretch)
    return View(*window.inputs(box), box.size, cells_inside(frame.image.shape, box, stretch))


def cells_inside(shape: tuple[int, ...], box: Box, stretch: complex) -> NDArray[np.bool_]:
    right, down = stretched(box.across, stretch), stretched(1j * box.across, stretch)
    reach_x, reach_y = (abs(right.real) + abs(down.real)) / 2, (abs(right.imag) + abs(down.imag)) / 2
    if reach_x < box.x < shape[1] - reach_x and reach_y < box.y < shape[0] - reach_y:
        return ALL_SEEN
    cells = box.centre + right * CELL_CENTRES.real + down * CELL_CENTRES.imag
    return np.asarray((cells.real > 0) & (cells.imag > 0) & (cells.real < shape[1]) & (cells.imag < shape[0]))


def crop_view(crop: Image) -> View:
    pixels = np.pad(shrink(crop, CROP, CROP), (WINDOW - CROP) // 2, "edge")
    box = np.array([[WINDOW / 2, WINDOW / 2, CROP, 0]], np.float32)
    return View(pixels[None, None], box, min(crop.shape[:2]), ALL_SEEN)


def embedder_inputs(lines: View, veins: View | None, features: dict[str, Floats]) -> dict[str, NDArray[Any]]:
    """The print comes as the detector's `features`, in a model that has them."""
    window: dict[str, NDArray[Any]] = {"print_window": lines.pixels, "print_box": lines.box}
    return {
        **(features or window),
        "vein_window": (veins or lines).pixels,
        "vein_box": (veins or lines).box,
        "has_veins": np.full((1, 1), veins is not None, np.float32),
    }
