"""Video files, read whole and paired by their own timestamps."""

import logging
from collections.abc import Generator, Iterator
from dataclasses import replace
from pathlib import Path
from typing import cast

import cv2

from ...engines.errors import PalmEdgeError
from ..geometry import Image
from ..images import MAX_PIXELS
from .addresses import without_secrets
from .capture import open_with_opencv
from .containers import is_whole
from .frames import Emitter, Frame, fingerprint, sample
from .pair import Pair, make_pair

# FFmpeg would also play a text file or a single photo, so the name decides what is a video.
VIDEO_SUFFIXES = {
    *(".3gp", ".avi", ".flv", ".h264", ".m4v", ".mjpeg", ".mjpg", ".mkv", ".mov"),
    *(".mp4", ".mpeg", ".mpg", ".mts", ".ogv", ".ts", ".webm", ".wmv", ".y4m"),
}
GAP_S = 0.25
MAX_BAD_FRAMES = 1000

log = logging.getLogger(__name__)


def read_video(source: Path | str) -> Iterator[Frame]:
    """`source` is a file or a URL. Damage is reported once every frame that can be read has been given."""
    # An absolute path, or FFmpeg takes a name such as 12:30.mp4 for a URL.
    address, label = (
        (str(source.absolute()), source) if isinstance(source, Path) else (source, without_secrets(source))
    )
    video = open_with_opencv(address, cv2.CAP_FFMPEG)
    try:
        if video.get(cv2.CAP_PROP_FRAME_WIDTH) * video.get(cv2.CAP_PROP_FRAME_HEIGHT) > MAX_PIXELS:
            raise PalmEdgeError(f"{label} has over {MAX_PIXELS // 10**6} megapixels; scale it down")
        period = 1 / max(video.get(cv2.CAP_PROP_FPS), 1)
        time, failures, undecodable, gaps = -period, 0, False, []
        # OpenCV answers the end of the file and a frame that it cannot decode alike.
        while failures <= MAX_BAD_FRAMES:
            if (image := video.read()[1]) is None:
                failures += 1
                continue
            stamp = video.get(cv2.CAP_PROP_POS_MSEC) / 1000
            if time >= 0 and (failures or stamp - time > max(GAP_S, 3 * period)):
                gaps.append(f"from {time:.1f} to {stamp:.1f} s")
                undecodable |= failures > 0
            time, failures = stamp if stamp > time else time + period, 0
            yield Frame(cast(Image, image), time)
        stated = video.get(cv2.CAP_PROP_FRAME_COUNT) * period
    finally:
        video.release()
    if time < 0:
        raise PalmEdgeError(f"{label} is empty, cut short or not a video; save or copy it again")
    whole = is_whole(source) if isinstance(source, Path) else None
    if gaps and (undecodable or not whole):
        raise PalmEdgeError(f"{label} is damaged: it lacks the frames {gaps[0]}; copy it again")
    if whole is False:
        raise PalmEdgeError(f"{label} is damaged, or cut short at {time:.1f} s; copy it again")
    if gaps:  # A variable frame rate looks the same.
        log.warning("%s has no frames %s", label, ", ".join(gaps[:3]))
    if whole is None and time + period < 0.9 * stated - 0.2:  # So does a longer sound track.
        log.warning("%s has pictures for only %.1f of its %.1f s", label, time, stated)


def pair_videos(rgb: Path | str, ir: Path | str | None, skew_s: float) -> Generator[Pair, None, None]:
    if ir is None:
        yield from (make_pair(frame.image, None, frame.time) for frame in read_video(rgb))
    else:
        yield from pair_by_time(read_video(rgb), read_video(ir), skew_s)


def pair_by_time(colour: Iterator[Frame], infrared: Iterator[Frame], skew_s: float) -> Iterator[Pair]:
    """Each colour frame gets the nearest lit infrared frame, if that is near enough and not frozen."""
    emitter = Emitter()
    lit = (frame for frame in infrared if emitter.is_lit(sample(frame.image)))
    nearest, coming = next(lit, None), next(lit, None)
    marks_before = (0, 0)
    for frame in colour:
        moved_on = False
        while nearest and coming and abs(coming.time - frame.time) <= abs(nearest.time - frame.time):
            nearest, coming, moved_on = coming, next(lit, None), True
        partner = nearest if nearest and abs(nearest.time - frame.time) <= skew_s else None
        if partner:
            marks = fingerprint(sample(frame.image)), fingerprint(sample(partner.image))
            if marks[1] == marks_before[1] and marks[0] != marks_before[0]:
                if not moved_on:
                    continue  # A slower infrared video has simply nothing new yet.
                partner = None
            marks_before = marks
        pair = make_pair(frame.image, partner.image if partner else None, frame.time)
        yield replace(pair, skew_s=abs((partner or frame).time - frame.time))
