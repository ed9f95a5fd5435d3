"""The live views as the page gets them."""

import base64
from typing import Any

import cv2
import numpy as np

from ..door.door import LEAVE
from ..events import Event, Preview
from ..geometry import Box, Image

LONG_SIDE = 512
JPEG_QUALITY = 70


def picture(image: Image, box: Box | None) -> dict[str, Any]:
    """The box's corners go clockwise from the fingers' left, in the small picture's pixels."""
    scale = min(LONG_SIDE / max(image.shape[:2]), 1)
    size = [max(round(side * scale), 1) for side in image.shape[1::-1]]
    _, jpeg = cv2.imencode(".jpg", cv2.resize(image, size), (cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY))
    corners = np.round(box.corners() * scale, 1).tolist() if box else None
    return {"jpeg": base64.b64encode(jpeg.tobytes()).decode(), "corners": corners}


def pictures(view: Preview, latest: Event | None) -> dict[str, Any]:
    """`decided` is set only while the hand in view is the one that `latest` is about."""
    shown: dict[str, Any] = {"guidance": view.guidance}
    if view.pair and view.reading:
        shown |= {
            "usable": view.reading.template is not None,
            "rgb": picture(view.pair.rgb, view.reading.box),
        }
        if latest and view.guidance == LEAVE:
            shown["decided"] = {"id": latest.id, "event": latest.event}
        if view.pair.ir is not None:
            shown["ir"] = picture(view.pair.ir, view.reading.ir_box)
    return shown
