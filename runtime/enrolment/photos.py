"""Enrolment from photos: one person's folder, or a folder of people."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...engines.errors import PalmEdgeError
from ..door.presentation import SAME_HAND_RATE, same_palm
from ..images import list_folders, list_images
from ..recognition.problems import Problem
from ..recognition.recognizer import Recognizer
from ..recognition.template import Template
from ..sources import Pair
from ..sources.stills import IR_SUFFIX, Still, stills_by_suffix, with_partners
from .guided import NoUsablePalmError

MAX_PHOTOS = 100  # Each is compared with every other.

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Photo:
    file: Path | None
    template: Template
    quality: float


def palms_in(recognizer: Recognizer, pairs: Iterable[Pair], samples: int, hands: int) -> list[list[Template]]:
    """The best samples of the most photographed palms. A stray photo of another palm is left out."""
    palms = sorted(group_by_palm(recognizer, usable_photos(recognizer, pairs)), key=len, reverse=True)
    if len(palms) > hands and len(palms[hands]) == len(palms[hands - 1]):
        cure = "add --both-hands if they are one person's, or " if hands == 1 else ""
        raise PalmEdgeError(
            f"{palms[hands - 1][0].file} and {palms[hands][0].file} do not look like the same palm; "
            f"{cure}keep only the right photos"
        )
    for palm in palms[hands:]:
        for photo in palm:
            log.warning(
                "left out %s: it is not like the rest; is it the other hand (--both-hands)?", photo.file
            )
    best = (sorted(palm, key=lambda photo: -photo.quality)[:samples] for palm in palms[:hands])
    return [[photo.template for photo in palm] for palm in best]


def usable_photos(recognizer: Recognizer, pairs: Iterable[Pair]) -> list[Photo]:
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
    if not photos:
        raise NoUsablePalmError(f"no usable palm in {unusable[0]}" + (" or the rest" if unusable[1:] else ""))
    for note in unusable:
        log.warning("left out %s", note)
    return photos


def group_by_palm(recognizer: Recognizer, photos: Sequence[Photo]) -> list[list[Photo]]:
    # Every other photo is a chance for a stranger's to join the samples.
    rate = SAME_HAND_RATE / max(len(photos) - 1, 1)
    palms: list[list[Photo]] = []
    for photo in photos:
        joined, apart = [photo], []
        for palm in palms:
            if any(same_palm(recognizer, photo.template, other.template, rate) for other in palm):
                joined = palm + joined
            else:
                apart.append(palm)
        palms = [*apart, joined]
    return palms


def people_in(folder: Path) -> dict[str, list[list[Still]]]:
    """By name, the sets of photos in NAME.jpg, NAME/ and NAME/ANY/. Each set is enrolled by itself."""
    if not folder.is_dir():
        raise PalmEdgeError(f"{folder} is not a folder; --import takes one that holds a folder per person")
    people: dict[str, list[list[Still]]] = {}
    for still in stills_by_suffix(list_images(folder)):
        people.setdefault(still.rgb.stem, []).append([still])
    for person in list_folders(folder):
        for place in (person, *list_folders(person)):
            if stills := stills_by_suffix(list_images(place)):
                people.setdefault(person.name, []).append(stills)
    if not people:
        raise PalmEdgeError(f"{folder} holds nobody; give each person a folder of photos under their name")
    return people


def require_pairs(folder: Path, stills: list[Still]) -> None:
    """One imported person's photos. Infrared ones that pair with nothing must not enrol the print alone."""
    for still in stills:
        places = {name.casefold() for name in still.rgb.relative_to(folder).parts[1:-1]}
        if still.rgb.stem.casefold().endswith(IR_SUFFIX) or places & {"ir", "nir", "infrared"}:
            raise PalmEdgeError(
                f"{still.rgb} has no colour partner; keep both in one folder, as x.jpg and x{IR_SUFFIX}.jpg"
            )
    if any(still.ir for still in stills):
        with_partners(stills)
