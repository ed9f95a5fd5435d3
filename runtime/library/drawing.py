"""A palm's box and a caption, drawn on its frame."""

import cv2
import numpy as np

from ..events import Outcome
from ..geometry import Box, Image

Colour = tuple[int, int, int]

GREEN, AMBER, RED, WHITE = (80, 220, 80), (0, 190, 255), (70, 70, 255), (255, 255, 255)
TINTS: dict[Outcome, Colour] = {"match": GREEN, "no_match": RED, "retry": AMBER}
FONT = cv2.FONT_HERSHEY_SIMPLEX


def draw_box(canvas: Image, box: Box, colour: Colour, scale: float = 1, thickness: int = 2) -> None:
    """The square, and a stroke towards the fingers."""
    stroke = np.array([[0, -0.5, 1], [0, -0.3, 1]]) @ box.axes().T
    lines = [np.round(points * scale).astype(np.int32) for points in (box.corners(), stroke)]
    cv2.polylines(canvas, lines, True, colour, thickness, cv2.LINE_AA)


def annotated(image: Image, box: Box | None, outcome: Outcome, caption: str) -> Image:
    """A copy in colour. Lines and letters grow with the image, and a long caption shrinks to fit."""
    canvas = np.dstack([image] * 3) if image.ndim == 2 else image.copy()
    height, width = canvas.shape[:2]
    unit = min(height, width) / 480
    if box:
        draw_box(canvas, box, TINTS[outcome], thickness=max(round(2 * unit), 1))
    (text_width, _), _ = cv2.getTextSize(caption, FONT, 1, 2)
    size = min(0.8 * unit, 0.9 * width / max(text_width, 1))
    canvas[height - round(44 * unit) :] //= 4
    corner = round(12 * unit), height - round(14 * unit)
    cv2.putText(canvas, caption, corner, FONT, size, TINTS[outcome], max(round(2 * size), 1), cv2.LINE_AA)
    return canvas
