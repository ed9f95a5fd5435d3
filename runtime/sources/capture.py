"""The interface of a live camera, and V4L2 devices through OpenCV."""

import logging
import os
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import cv2

from ...engines.errors import PalmEdgeError
from ..geometry import Image
from ..images import peak_of, to_eight_bits
from .v4l2 import DEEP_FORMATS, GREY_FORMATS, find_camera

DEFAULT_SIZE = (1024, 768)
STALL_S = 2
MANUAL_EXPOSURE = 1  # V4L2_EXPOSURE_MANUAL

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Controls:
    """What to ask of a camera, in its driver's units. None leaves a control alone."""

    size: tuple[int, int] | None = None
    fps: int | None = None
    exposure: int | None = None
    gain: int | None = None
    focus: int | None = None


class Capture(ABC):
    """An open camera. `grab` waits for a frame, and may set the two times by which it is dated."""

    timestamp: float | None = None
    """When the frame was captured, in seconds on the camera's own clock."""
    received: float | None = None
    """The earliest `time.monotonic()` at which it can have reached this machine."""

    @abstractmethod
    def grab(self) -> bool: ...

    @abstractmethod
    def decode(self) -> Image | None:
        """The grabbed frame, grey or BGR. None if it is damaged."""

    @abstractmethod
    def close(self) -> None: ...


class OpenCvCapture(Capture):
    def __init__(self, video: cv2.VideoCapture, has_timestamps: bool = False, deep: bool = False) -> None:
        self._video, self._has_timestamps, self._deep, self._peak = video, has_timestamps, deep, 0

    def grab(self) -> bool:
        grabbed = self._video.grab()
        if self._has_timestamps:
            self.timestamp = max(self._video.get(cv2.CAP_PROP_POS_MSEC), 0) / 1000 or None
        return grabbed

    def decode(self) -> Image | None:
        found, image = self._video.retrieve()
        if not found:
            return None
        if self._deep:
            # OpenCV gives the driver's buffer as one row of bytes, or as a picture, by version.
            width, height = size_of(self._video)
            image = image.reshape(-1).view("<u2").reshape(height, -1)[:, :width]
        if image.dtype.itemsize == 2:
            self._peak = max(self._peak, peak_of(image))
            return to_eight_bits(image, self._peak)
        return cast(Image, image[..., :3] if image.ndim == 3 else image)

    def close(self) -> None:
        self._video.release()


def silence_opencv() -> None:
    """Its own messages, and FFmpeg's, quote URLs with their passwords, and some go to standard output."""
    os.environ["OPENCV_FFMPEG_LOGLEVEL"] = "-8"
    getattr(cv2.utils, "logging", cv2).setLogLevel(0)  # type: ignore[union-attr,unused-ignore]


def open_with_opencv(source: str, backend: int, *settings: int) -> cv2.VideoCapture:
    silence_opencv()
    os.environ.setdefault("OPENCV_VIDEOIO_V4L_SELECT_TIMEOUT", str(STALL_S))
    return cv2.VideoCapture(source, backend, list(settings))


def open_device(path: Path, controls: Controls) -> Capture:
    device = find_camera(str(path))
    video = open_with_opencv(str(device.node), cv2.CAP_V4L2)
    wanted = next((name for name in ("MJPG", *GREY_FORMATS) if name in device.formats), None)
    if wanted:  # Before the size: the larger sizes often exist in MJPEG only.
        video.set(cv2.CAP_PROP_FOURCC, int.from_bytes(wanted.ljust(4).encode(), "little"))
    width, height = controls.size or DEFAULT_SIZE
    video.set(cv2.CAP_PROP_FRAME_WIDTH, width)
    video.set(cv2.CAP_PROP_FRAME_HEIGHT, height)
    video.set(cv2.CAP_PROP_FPS, controls.fps or 30)
    given = (int(video.get(cv2.CAP_PROP_FOURCC)) % 2**32).to_bytes(4, "little").decode("latin-1").strip()
    if given in DEEP_FORMATS:  # OpenCV would keep the top byte, which is black on a 10-bit sensor.
        video.set(cv2.CAP_PROP_CONVERT_RGB, 0)
    if not video.grab():
        video.release()
        raise PalmEdgeError(
            f"{path} gives no frames; close other programs that use it, "
            "or lower --size if it shares a USB bus with another camera"
        )
    log.info("%s: %dx%d %s at %g fps", path, *size_of(video), given, video.get(cv2.CAP_PROP_FPS))
    if given not in ("MJPG", *GREY_FORMATS):
        log.warning("%s gives %s, not MJPEG: two such cameras may not fit one USB bus", path, given)
    set_controls(video, path, controls)  # Some cameras forget what was set before the stream began.
    return OpenCvCapture(video, has_timestamps=True, deep=given in DEEP_FORMATS)


def set_controls(video: cv2.VideoCapture, path: Path, controls: Controls) -> None:
    if controls.exposure is not None:
        video.set(cv2.CAP_PROP_AUTO_EXPOSURE, MANUAL_EXPOSURE)
    if controls.focus is not None:
        video.set(cv2.CAP_PROP_AUTOFOCUS, 0)
    for name, control, value in (
        ("exposure", cv2.CAP_PROP_EXPOSURE, controls.exposure),
        ("gain", cv2.CAP_PROP_GAIN, controls.gain),
        ("focus", cv2.CAP_PROP_FOCUS, controls.focus),
    ):
        if value is not None and not (video.set(control, value) and video.get(control) == value):
            log.warning("%s did not take %s %d; `v4l2-ctl --list-ctrls` shows its range", path, name, value)


def size_of(video: cv2.VideoCapture) -> tuple[int, int]:
    return int(video.get(cv2.CAP_PROP_FRAME_WIDTH)), int(video.get(cv2.CAP_PROP_FRAME_HEIGHT))
