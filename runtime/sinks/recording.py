"""Annotated video of what the cameras see: the only thing that ever writes their pictures to disk."""

import logging
import shutil
from pathlib import Path

import cv2
import numpy as np

from ...engines.errors import PalmEdgeError
from ..events import Event, Preview
from ..geometry import Box, Image
from ..library.drawing import AMBER, GREEN, TINTS, WHITE, draw_box
from ..sources.capture import silence_opencv
from .base import Sink

CODECS = {".mp4": "mp4v", ".mkv": "mp4v", ".avi": "MJPG"}
PANEL_WIDTH, PANEL_HEIGHT, CAPTION_HEIGHT = 640, 480, 64
FPS = 15
CAPTION_S = 2.0
RESERVE_BYTES = 200 * 2**20  # The gallery may share the disk.

log = logging.getLogger(__name__)


def panel(image: Image | None, box: Box | None, colour: tuple[int, int, int]) -> Image:
    """The frame at a fixed size, with its box and a stroke towards the fingers."""
    canvas = np.zeros((PANEL_HEIGHT, PANEL_WIDTH, 3), np.uint8)
    if image is not None:
        scale = min(PANEL_WIDTH / image.shape[1], PANEL_HEIGHT / image.shape[0])
        width, height = (max(1, int(side * scale)) for side in image.shape[1::-1])
        canvas[:height, :width] = np.atleast_3d(cv2.resize(image, (width, height)))
        if box:
            draw_box(canvas, box, colour, scale)
    return canvas


class Recording(Sink):
    """Plays in the source's own time. A full disk ends the recording, not the terminal."""

    wants_views = wants_late_matches = True

    def __init__(self, path: Path, has_ir: bool, simulated: bool = False) -> None:
        codec = CODECS.get(path.suffix.lower())
        if codec is None:
            raise PalmEdgeError(f"cannot record to {path}; end its name in {', '.join(CODECS)}")
        try:
            path.touch(0o600, exist_ok=False)
        except OSError as error:
            raise PalmEdgeError(f"cannot record to {path} ({error.strerror}); name a new file") from None
        self._path, self._has_ir = path, has_ir
        self._label = "SIMULATED  " if simulated else ""
        size = (PANEL_WIDTH * (1 + has_ir), PANEL_HEIGHT + CAPTION_HEIGHT)
        silence_opencv()
        fourcc = cv2.VideoWriter.fourcc(*codec)
        self._video = cv2.VideoWriter(str(path.absolute()), cv2.CAP_FFMPEG, fourcc, FPS, size)
        if not self._video.isOpened():
            path.unlink(missing_ok=True)
            raise PalmEdgeError(f"this OpenCV cannot write {path.suffix} files; try another format")
        self._event: Event | None = None
        self._event_time = self._written_to = self._time = -np.inf

    def emit(self, event: Event) -> None:
        self._event, self._event_time = event, self._time

    def show(self, view: Preview) -> None:
        if view.pair is None or not self._video.isOpened():
            return
        self._time = view.pair.time
        # A still shows for a second, and so does any longer gap.
        self._written_to = max(
            self._written_to, self._time - (1 if view.pair.file or self._began else 1 / FPS)
        )
        repeats = int((self._time - self._written_to) * FPS + 1e-6)
        if repeats and shutil.disk_usage(self._path.parent).free < RESERVE_BYTES:
            log.warning("the disk is nearly full, so the recording to %s has stopped", self._path)
            self.close()
        elif repeats:
            picture = self._draw(view)
            for _ in range(repeats):
                self._video.write(picture)
            self._written_to += repeats / FPS

    @property
    def _began(self) -> bool:
        return self._written_to > -np.inf

    def close(self) -> None:
        self._video.release()

    def _draw(self, view: Preview) -> Image:
        assert view.pair and view.reading
        colour = GREEN if view.reading.template else AMBER
        panels = [panel(view.pair.rgb, view.reading.box, colour)]
        if self._has_ir:
            panels.append(panel(view.pair.ir, view.reading.ir_box, colour))
        picture = np.pad(np.hstack(panels), ((0, CAPTION_HEIGHT), (0, 0), (0, 0)))
        lines = [(self._label + ("" if view.pair.file else view.guidance), WHITE)]
        if (event := self._event) and (view.pair.file or self._time - self._event_time < CAPTION_S):
            tint = TINTS[event.event]
            lines.append((f"{event.event}: {event.name or event.reason}", tint))
        for row, (text, tint) in enumerate(lines):
            corner = (12, PANEL_HEIGHT + 24 + 28 * row)
            cv2.putText(picture, text, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.7, tint, 2, cv2.LINE_AA)
        return picture
