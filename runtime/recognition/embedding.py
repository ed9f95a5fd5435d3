"""From a palm in a frame, or a ready-cut one, to the embedder's inputs."""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ..geometry import CORNERS, Floats, Image, Pose
from ..model.spec import Layout
from .line_codes import SIDE
from .windows import Pyramid, Window, shrink

_STEPS = (np.arange(SIDE) + 0.5) / SIDE - 0.5
CELL_CENTRES = (_STEPS + 1j * _STEPS[:, None]).ravel()
ALL_SEEN = np.ones(SIDE * SIDE, bool)


@dataclass(frozen=True)
class PalmView:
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

    def mirrored(self) -> "PalmView":
        x, y, size, angle = self.box[0]
        box = np.array([[self.pixels.shape[3] - x, y, size, -angle]], np.float32)
        return PalmView(
            self.pixels[..., ::-1].copy(), box, self.size, self.seen.reshape(SIDE, SIDE)[:, ::-1].ravel()
        )


def crop_pose(pose: Pose, layout: Layout) -> Pose:
    return Pose(pose.box.moved(0, 0, math.log(layout.crop_share)), pose.stretch)


def palm_view(frame: Pyramid, pose: Pose, layout: Layout) -> PalmView:
    crop = crop_pose(pose, layout)
    # Reflected, because a hard edge would look like a line that all cut-off palms share.
    window = Window.around(frame, crop, layout.context, layout.window, cv2.BORDER_REFLECT, layout.max_spacing)
    return PalmView(*window.inputs(crop.box), pose.box.size, cells_inside(frame.image.shape, crop))


def cells_inside(shape: tuple[int, ...], pose: Pose) -> NDArray[np.bool_]:
    corners = (pose.place(corner) for corner in CORNERS.tolist())
    if all(0 < corner.real < shape[1] and 0 < corner.imag < shape[0] for corner in corners):
        return ALL_SEEN
    cells = pose.place(CELL_CENTRES)
    return np.asarray((cells.real > 0) & (cells.imag > 0) & (cells.real < shape[1]) & (cells.imag < shape[0]))


def crop_view(crop: Image, layout: Layout) -> PalmView:
    pixels = np.pad(shrink(crop, layout.crop, layout.crop), (layout.window - layout.crop) // 2, "edge")
    box = np.array([[layout.window / 2, layout.window / 2, layout.crop, 0]], np.float32)
    return PalmView(pixels[None, None], box, min(crop.shape[:2]), ALL_SEEN)


def embedder_inputs(
    lines: PalmView, veins: PalmView | None, features: dict[str, Floats]
) -> dict[str, NDArray[Any]]:
    """The print comes as the detector's `features`, in a model that has them."""
    window: dict[str, NDArray[Any]] = {"print_window": lines.pixels, "print_box": lines.box}
    return {
        **(features or window),
        "vein_window": (veins or lines).pixels,
        "vein_box": (veins or lines).box,
        "has_veins": np.full((1, 1), veins is not None, np.float32),
    }
