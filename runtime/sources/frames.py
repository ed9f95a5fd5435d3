"""One camera's frames: their age, and cheap tests on a sparse sample of their pixels."""

import math
import zlib
from dataclasses import dataclass

import numpy as np

from ..events import STALE_S
from ..geometry import Image

FLAT_RANGE = 24
UNLIT_SHARE = 0.85
CLOCK_DRIFT = 0.02  # How much slower than ours a camera's clock may run.


@dataclass(frozen=True, eq=False)
class Frame:
    """`time` is when it arrived, and `delay_s` how long before that it was captured."""

    image: Image
    time: float
    delay_s: float = 0.0


class FrameClock:
    """Works out how old the frames of one connection are when they arrive."""

    def __init__(self) -> None:
        self._offset = self._backlog_from = math.inf
        self._previous: float | None = None

    def delay_s(self, now: float, timestamp: float | None, received: float | None) -> float:
        pause = 0.0 if self._previous is None else now - self._previous
        self._previous = now
        if timestamp is not None:
            # The two clocks have no common zero, so the promptest frame so far counts as undelayed.
            self._offset = min(now - timestamp, self._offset + CLOCK_DRIFT * min(pause, 1))
            return now - timestamp - self._offset
        delay = 0.0 if received is None else now - received
        if max(delay, pause) > STALE_S:
            # With no timestamps, nothing tells where the frames that queued up meanwhile end.
            self._backlog_from = min(self._backlog_from, now - max(delay, pause))
        return max(delay, now - self._backlog_from)


def sample(image: Image) -> Image:
    step = max(1, image.shape[1] // 64)
    return np.ascontiguousarray(image[::step, ::step])


def is_flat(pixels: Image) -> bool:
    return int(pixels.max()) - int(pixels.min()) < FLAT_RANGE


def fingerprint(pixels: Image) -> int:
    """Sensor noise makes this differ between any two exposures of a lit scene."""
    return zlib.crc32(pixels.data)


def is_monochrome(image: Image) -> bool:
    """A colour camera in the dark is colourless too, so a flat frame does not count."""
    pixels = sample(image)
    colourless = pixels.ndim == 2 or int(np.abs(pixels[..., 2].astype(np.int16) - pixels[..., 0]).max()) <= 4
    return colourless and not is_flat(pixels)


def shows_skin_colour(image: Image) -> bool:
    """Red over green over blue. A colour sensor behind an infrared filter gives purple, which is not that."""
    blue, green, red = sample(image).astype(np.int16).transpose(2, 0, 1)
    return bool(np.mean((red > green + 8) & (green > blue)) > 0.03)


class Emitter:
    """Some infrared cameras light every other frame. The unlit ones are darker than the frame before."""

    def __init__(self) -> None:
        self._previous = 0.0

    def is_lit(self, pixels: Image) -> bool:
        previous, self._previous = self._previous, float(pixels.mean())
        return self._previous + 1 >= UNLIT_SHARE * previous
