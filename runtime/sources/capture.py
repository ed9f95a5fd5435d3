"""Opening one live camera through OpenCV: a V4L2 device, a CSI sensor, a pipeline or a stream."""

import logging
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import cast

import cv2

from ...engines.errors import PalmEdgeError
from ..geometry import Image
from ..images import to_eight_bits
from .addresses import Kind, kind_of, without_secrets
from .v4l2 import DEEP_FORMATS, GREY_FORMATS, find_camera, stable_path

DEFAULT_SIZE = (1024, 768)
OPEN_TIMEOUT_S = 10
STALL_S = 2
MANUAL_EXPOSURE = 1  # V4L2_EXPOSURE_MANUAL
APPSINK = "videoconvert ! video/x-raw,format=BGR ! appsink drop=true max-buffers=1 sync=false"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Controls:
    """What to ask of a camera, in its driver's units. None leaves a control alone."""

    size: tuple[int, int] | None = None
    fps: int | None = None
    exposure: int | None = None
    gain: int | None = None
    focus: int | None = None


class Capture:
    """An open camera. `grab` waits for a frame and is cheap; `decode` is not."""

    def __init__(self, video: cv2.VideoCapture, deep: bool = False) -> None:
        self._video, self._deep, self._peak = video, deep, 0

    def grab(self) -> bool:
        return self._video.grab()

    def decode(self) -> Image | None:
        found, image = self._video.retrieve()
        if not found:
            return None
        if self._deep:
            # OpenCV gives the driver's buffer as one row of bytes, or as a picture, by version.
            width, height = size_of(self._video)
            image = image.reshape(-1).view("<u2").reshape(height, -1)[:, :width]
        if image.dtype.itemsize == 2:
            self._peak = max(self._peak, int(image.max()))
            return to_eight_bits(image, self._peak)
        return cast(Image, image[..., :3] if image.ndim == 3 else image)

    def close(self) -> None:
        self._video.release()


def connector(source: str, controls: Controls) -> Callable[[], Capture]:
    """A function that opens the camera and sets it up, for the first time and after every loss."""
    kind = kind_of(source)
    if kind is Kind.DEVICE:
        # An index may name another camera after an unplug, so reconnect by the stable path.
        return partial(open_device, stable_path(find_camera(source)), controls)
    if kind is Kind.CSI:
        return partial(open_pipeline, csi_pipeline(int(source.removeprefix("csi:")), controls))
    if controls != Controls():
        log.warning("%s: size, rate, exposure, gain and focus are set at its end", without_secrets(source))
    return partial(open_pipeline if kind is Kind.GSTREAMER else open_stream, source)


def silence_opencv() -> None:
    """Its own messages, and FFmpeg's, quote URLs with their passwords, and some go to standard output."""
    os.environ["OPENCV_FFMPEG_LOGLEVEL"] = "-8"
    getattr(cv2.utils, "logging", cv2).setLogLevel(0)  # type: ignore[union-attr,unused-ignore]


def open_with_opencv(source: str, backend: int, *settings: int) -> cv2.VideoCapture:
    silence_opencv()
    os.environ.setdefault("OPENCV_VIDEOIO_V4L_SELECT_TIMEOUT", str(STALL_S))
    return cv2.VideoCapture(source, backend, list(settings))


def open_remote(source: str, backend: int, cure: str, *settings: int) -> Capture:
    opening = (cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, 1000 * OPEN_TIMEOUT_S)
    reading = (cv2.CAP_PROP_READ_TIMEOUT_MSEC, 1000 * STALL_S)
    video = open_with_opencv(source, backend, *opening, *reading, *settings)
    if not video.isOpened():
        raise PalmEdgeError(f"{without_secrets(source)} will not open; {cure}")
    return Capture(video)


def open_stream(url: str) -> Capture:
    # Each further decoding thread would hold back one more frame.
    return open_remote(url, cv2.CAP_FFMPEG, "check its address and password", cv2.CAP_PROP_N_THREADS, 1)


def open_pipeline(pipeline: str) -> Capture:
    if not cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER):
        raise PalmEdgeError(
            "this OpenCV has no GStreamer; use JetPack's or your distribution's build, "
            "in a virtual environment made with --system-site-packages"
        )
    whole = pipeline if "appsink" in pipeline else f"{pipeline} ! {APPSINK}"
    return open_remote(whole, cv2.CAP_GSTREAMER, "try the pipeline in gst-launch-1.0")


def csi_pipeline(sensor: int, controls: Controls) -> str:
    element = f"nvarguscamerasrc sensor-id={sensor}"
    if controls.exposure is not None:
        nanoseconds = controls.exposure * 100_000  # V4L2 counts in 100 microseconds.
        element += f' exposuretimerange="{nanoseconds} {nanoseconds}"'
    if controls.gain is not None:
        element += f' gainrange="{controls.gain} {controls.gain}"'
    if controls.focus is not None:
        log.warning("csi:%d: Argus has no focus control", sensor)
    width, height = controls.size or (1280, 720)
    mode = f"video/x-raw(memory:NVMM),width={width},height={height},framerate={controls.fps or 30}/1"
    return f"{element} ! {mode} ! nvvidconv ! video/x-raw,format=BGRx"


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
    return Capture(video, deep=given in DEEP_FORMATS)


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
