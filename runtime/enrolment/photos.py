"""Enrolment from one person's photos."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from ...engines.errors import PalmEdgeError
from ..matcher.enrolling import group_by_palm
from ..recognition.problems import Problem
from ..recognition.recognizer import Recognizer
from ..recognition.template import Template
from ..sources import Pair
from .guided import NoUsablePalmError

MAX_PHOTOS = 100  # Each may be compared with every other.

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Photo:
    file: Path | None
    template: Template
    quality: float


def log_left_out(note: str) -> None:
    log.warning("left out %s", note)


def palms_in(
    recognizer: Recognizer,
    pairs: Iterable[Pair],
    samples: int,
    hands: int,
    on_left_out: Callable[[str], None] = log_left_out,
) -> list[list[Template]]:
    """The best samples of the most photographed palms. A stray photo of another palm is left out."""
    photos = sorted(usable_photos(recognizer, pairs, on_left_out), key=lambda photo: -photo.quality)
    files = {photo.template: photo.file for photo in photos}
    palms = sorted(group_by_palm(recognizer, list(files)), key=len, reverse=True)
    if len(palms) > hands and len(palms[hands]) == len(palms[hands - 1]):
        cure = "add --both-hands if they are one person's, or " if hands == 1 else ""
        raise PalmEdgeError(
            f"{files[palms[hands - 1][0]]} and {files[palms[hands][0]]} do not look like the same palm; "
            f"{cure}keep only the right photos"
        )
    for palm in palms[hands:]:
        for stray in palm:
            on_left_out(f"{files[stray]}: it is not like the rest; add --both-hands if it is the other hand")
    return [palm[:samples] for palm in palms[:hands]]


def usable_photos(
    recognizer: Recognizer, pairs: Iterable[Pair], on_left_out: Callable[[str], None]
) -> list[Photo]:
    photos, unusable = [], []
    for count, pair in enumerate(pairs):
        if count == MAX_PHOTOS:
            raise PalmEdgeError(f"one person may have {MAX_PHOTOS} photos; for many people, use --import")
        reading = recognizer.read(pair.rgb, pair.ir).at_full_size()
        if reading.template:
            photos.append(Photo(pair.file, reading.template, reading.quality))
        else:
            problem = reading.problem or Problem.NO_PALM
            unusable.append(f"{pair.file} ({problem.value}: {problem.advice})")
    if not (photos or unusable):
        raise PalmEdgeError("there is no photo to enrol; give one or more")
    if not photos:
        raise NoUsablePalmError(f"no usable palm in {unusable[0]}" + (" or the rest" if unusable[1:] else ""))
    for note in unusable:
        on_left_out(note)
    return photos
