"""From what a program has, be it photos, frames or a camera's address, to a source of pairs."""

import itertools
import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from ...engines.errors import PalmEdgeError
from ..images import ImageLike, is_image, load_image
from ..sources.pair import Pair, Source, make_pair

Address = str | int | os.PathLike[str]
"""Whatever `--camera` takes."""
Images = Iterable[ImageLike | tuple[ImageLike, ImageLike | None]]

_MISSING: Any = object()


def is_address(value: object) -> bool:
    return isinstance(value, str | int | os.PathLike)


def pair_of(image: ImageLike, ir: ImageLike | None, time: float = 0.0, label: str = "the image") -> Pair:
    """`label` is what errors call an image that has no path."""
    infrared = None if ir is None else load_image(ir, f"{label}'s infrared partner")
    return make_pair(load_image(image, label), infrared, time)


class Supplied(Source):
    """A program's own images. Each is fetched in the caller's thread, when its turn comes.

    With `fps` they are the frames of a video, and without it each is a photo.
    """

    origin = "program"

    def __init__(self, images: object, ir: object, fps: float | None) -> None:
        if fps is not None and not (isinstance(fps, int | float) and 0 < fps < math.inf):
            raise PalmEdgeError(f"fps must be a number above 0, not {fps!r}")
        self._fps, self.stills = fps, fps is None
        items = map(_split, _each(images)) if ir is None else _zipped(images, ir)
        first = list(itertools.islice(items, 1))
        self.has_ir = any(infrared is not None for _, infrared in first)
        self._items = enumerate(itertools.chain(first, items))

    def take(self, max_age_s: float = math.inf) -> Pair:
        index, (image, ir) = next(self._items)
        if self._fps:
            return pair_of(image, ir, index / self._fps, f"frame {index + 1}")
        label = f"photo {index + 1}"
        if (ir is not None) != self.has_ir:  # Or the print alone might be enrolled, unasked.
            raise PalmEdgeError(f"of photos 1 and {index + 1}, one has no infrared partner; give all or none")
        file = Path(image) if isinstance(image, str | os.PathLike) else Path(label)
        return replace(pair_of(image, ir, index, label), file=file)

    def close(self) -> None:
        """What the images come from is the program's to close."""


def _each(images: object) -> Iterator[Any]:
    if is_image(images):
        return iter([images])
    if not isinstance(images, Iterable):
        raise PalmEdgeError(f"expected images, or a camera or file to read; got {type(images).__name__}")
    return iter(images)


def _split(item: Any) -> tuple[ImageLike, ImageLike | None]:
    is_pair = isinstance(item, tuple | list) and len(item) == 2
    return cast("tuple[ImageLike, ImageLike | None]", tuple(item) if is_pair else (item, None))


def _zipped(images: object, ir: object) -> Iterator[tuple[ImageLike, ImageLike | None]]:
    for image, partner in itertools.zip_longest(_each(images), _each(ir), fillvalue=_MISSING):
        if image is _MISSING or partner is _MISSING:
            raise PalmEdgeError("the colour and infrared images differ in number; give one of each, in order")
        yield image, partner
