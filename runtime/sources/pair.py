"""What every source gives: a colour frame with its infrared partner."""

import math
from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, cast

import cv2

from ..geometry import Image
from ..images import ImageError
from .frames import is_monochrome, shows_skin_colour

Origin = Literal["live", "file", "simulated", "program", "upload"]

SWAPPED = "the colour and infrared sources look swapped"


@dataclass(frozen=True, eq=False)
class Pair:
    """`time` is in seconds: `time.monotonic()` at the older frame's arrival if live, else from the start.

    `file` is set on a still. The frames of an `idle` source's pair may lie far apart in time.
    """

    rgb: Image
    ir: Image | None
    time: float
    file: Path | None = None
    idle: bool = False
    delay_s: float = 0.0
    """How long before `time` the older frame was captured, as far as is known."""
    skew_s: float = 0.0
    """How far apart in time the two frames are."""


def make_pair(
    rgb: Image, ir: Image | None, time: float, file: Path | None = None, idle: bool = False
) -> Pair:
    """From frames as they were decoded, grey or BGR."""
    if ir is not None and ir.ndim == 3:
        if is_monochrome(rgb) and shows_skin_colour(ir):
            raise ImageError(f"{SWAPPED}: --ir shows colour and the other is grey; exchange them")
        ir = cast(Image, cv2.cvtColor(ir, cv2.COLOR_BGR2GRAY))
    if rgb.ndim == 2:
        rgb = cast(Image, cv2.cvtColor(rgb, cv2.COLOR_GRAY2BGR))
    return Pair(rgb, ir, time, file, idle)


class Source(Iterator[Pair], ABC):
    """An iterator of pairs, and a context manager that releases what lies behind it."""

    origin: Origin
    has_ir: bool
    stills = False
    dropped = 0

    @abstractmethod
    def take(self, max_age_s: float = math.inf) -> Pair | None:
        """The next pair, None if there is none for now, or StopIteration at the end.

        A live source sheds a waiting pair that is older than `max_age_s`, and waits for a fresh one.
        """

    @abstractmethod
    def close(self) -> None: ...

    def set_idle(self, idle: bool) -> None:
        """While idle, a live source decodes only a few frames a second, and does not pair them."""

    def __next__(self) -> Pair:
        while (pair := self.take()) is None:
            pass
        return pair

    def __enter__(self) -> "Source":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Recorded(Source):
    """Gives every pair, and decodes the next one while the caller works."""

    def __init__(
        self, pairs: Generator[Pair, None, None], origin: Origin, has_ir: bool, stills: bool = False
    ) -> None:
        self.origin, self.has_ir, self.stills = origin, has_ir, stills
        self._pairs = pairs
        self._decoder = ThreadPoolExecutor(1, "decode")
        self._coming = self._decoder.submit(self._decode)

    def _decode(self) -> Pair | None:
        return next(self._pairs, None)

    def take(self, max_age_s: float = math.inf) -> Pair:
        pair = self._coming.result()
        if pair is None:
            raise StopIteration
        self._coming = self._decoder.submit(self._decode)
        return pair

    def close(self) -> None:
        self._decoder.shutdown()
        self._pairs.close()


class Mirrored(Source):
    """Flips another source's frames left to right."""

    def __init__(self, source: Source, rgb: bool, ir: bool) -> None:
        self.origin, self.has_ir, self.stills = source.origin, source.has_ir, source.stills
        self._source, self._rgb, self._ir = source, rgb, ir

    def take(self, max_age_s: float = math.inf) -> Pair | None:
        pair, self.dropped = self._source.take(max_age_s), self._source.dropped
        if pair and self._rgb:
            pair = replace(pair, rgb=cast(Image, cv2.flip(pair.rgb, 1)))
        if pair and self._ir and pair.ir is not None:
            pair = replace(pair, ir=cast(Image, cv2.flip(pair.ir, 1)))
        return pair

    def set_idle(self, idle: bool) -> None:
        self._source.set_idle(idle)

    def close(self) -> None:
        self._source.close()
