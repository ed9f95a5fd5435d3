"""Opens network streams and GStreamer pipelines, Jetson's CSI cameras among them, through OpenCV."""

import logging
import time

import cv2

from ...engines.errors import PalmEdgeError
from .addresses import without_secrets
from .capture import STALL_S, Controls, OpenCvCapture, open_with_opencv

OPEN_TIMEOUT_S = 10
CATCH_UP_S = 2.0
WAITED_S = 0.005
APPSINK = "videoconvert ! video/x-raw,format=BGR ! appsink drop=true max-buffers=1 sync=false"
# For any other, FFmpeg may make timestamps up from a frame rate that it has guessed.
TIMESTAMPED_SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "srt")
OPENCV_VERSION, OLDEST_OPENCV = tuple(map(int, cv2.__version__.split(".")[:2])), (4, 6)
# Older releases have no decoder thread count, and refuse to open a pipeline that is given timeouts.
BEFORE_4_7 = OPENCV_VERSION < (4, 7)

log = logging.getLogger(__name__)


def open_stream(url: str) -> OpenCvCapture:
    has_timestamps = url.partition(":")[0].lower() in TIMESTAMPED_SCHEMES
    return OpenCvCapture(open_with_ffmpeg(url, url), has_timestamps)


def open_with_ffmpeg(source: str, url: str, read_timeout_s: int = STALL_S) -> cv2.VideoCapture:
    """`url` is how the user named the source. A timeout of 0 is none."""
    # Each further decoding thread would hold back one more frame.
    threads = () if BEFORE_4_7 else (cv2.CAP_PROP_N_THREADS, 1)
    video = open_with_opencv(source, cv2.CAP_FFMPEG, *timeouts(read_timeout_s), *threads)
    return caught_up(video, without_secrets(url), "check its address and password")


def open_pipeline(pipeline: str) -> OpenCvCapture:
    if not cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER):
        raise PalmEdgeError(
            "this OpenCV has no GStreamer; use JetPack's or your distribution's build, "
            "in a virtual environment made with --system-site-packages"
        )
    whole = pipeline if "appsink" in pipeline else f"{pipeline} ! {APPSINK}"
    video = open_with_opencv(whole, cv2.CAP_GSTREAMER, *(() if BEFORE_4_7 else timeouts(STALL_S)))
    return OpenCvCapture(caught_up(video, without_secrets(whole), "try the pipeline in gst-launch-1.0"))


def timeouts(read_s: int) -> tuple[int, ...]:
    if OPENCV_VERSION < OLDEST_OPENCV:
        raise PalmEdgeError(f"OpenCV {cv2.__version__} is too old to read streams; install 4.6 or later")
    opening = cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, 1000 * OPEN_TIMEOUT_S
    return *opening, cv2.CAP_PROP_READ_TIMEOUT_MSEC, 1000 * read_s


def caught_up(video: cv2.VideoCapture, label: str, cure: str) -> cv2.VideoCapture:
    """The stream at its newest frame. Raises if it did not open, or is a recording."""
    try:
        if not video.isOpened():
            raise PalmEdgeError(f"{label} will not open; {cure}")
        if is_recording(video):
            raise PalmEdgeError(f"{label} plays a recording, not a live camera; give the file's path")
        skip_queued_frames(video)
    except PalmEdgeError:
        video.release()
        raise
    return video


def is_recording(video: cv2.VideoCapture) -> bool:
    """A live MP4 states a length too, that of its first fragments, but it runs on past it."""
    frames, fps = video.get(cv2.CAP_PROP_FRAME_COUNT), max(video.get(cv2.CAP_PROP_FPS), 1)
    if frames < 1:
        return False
    return frames / fps > OPEN_TIMEOUT_S or not all(video.grab() for _ in range(int(frames + min(fps, 30))))


def skip_queued_frames(video: cv2.VideoCapture) -> None:
    """Opening a stream can read seconds of it ahead. Those frames end where a grab has to wait."""
    deadline = time.monotonic() + CATCH_UP_S
    while (wall := time.monotonic()) < deadline:
        working = time.thread_time()
        if not video.grab() or time.monotonic() - wall - (time.thread_time() - working) > WAITED_S:
            return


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
