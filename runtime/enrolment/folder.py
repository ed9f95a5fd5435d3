"""Who is who in a folder of people. Whatever could mean two people is refused, and nobody is passed over."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ...engines.errors import PalmEdgeError
from ..gallery.names import name_key
from ..images import list_folders, list_images, name_order
from ..recognition.recognizer import Recognizer
from ..recognition.template import Template
from ..sources.stills import IR_SUFFIX, Still, stills_by_suffix, with_partners
from .photos import palms_in

# Kinds of file that people take for photos, and that are not read.
UNREAD_SUFFIXES = {
    *(".arw", ".cr2", ".cr3", ".dng", ".gif", ".jp2", ".jxl", ".nef"),
    *(".avi", ".mkv", ".mov", ".mp4", ".webm"),
}
SIDES = {"l": "left", "lh": "left", "left": "left", "r": "right", "rh": "right", "right": "right"}
INFRARED_WORDS = {"ir", "nir", "infrared"}
CAMERA_WORDS = {*INFRARED_WORDS, "vein", "veins", "rgb", "color", "colour", "vis", "visible", "print"}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PersonFiles:
    """One name, and the photos and folders that bear it."""

    name: str
    entries: list[Still | Path]

    def palms(self, recognizer: Recognizer, samples: int, both_hands: bool) -> list[list[Template]]:
        sets = self.photo_sets()
        hands = 2 if both_hands and len(sets) == 1 else 1
        return [
            palm for stills in sets for palm in palms_in(recognizer, map(Still.read, stills), samples, hands)
        ]

    def require_one_entry(self) -> None:
        if len(self.entries) > 1:
            paths = (repr((e.rgb if isinstance(e, Still) else e).name) for e in self.entries)
            raise PalmEdgeError(
                f"{' and '.join(paths)} are the same name; put one person's photos in one folder, "
                "and give a namesake a name of their own"
            )

    def photo_sets(self) -> list[list[Still]]:
        """One set of photos, or one for each hand."""
        self.require_one_entry()
        (entry,) = self.entries
        sets = [[entry]] if isinstance(entry, Still) else list(map(_stills_in, self._places(entry)))
        require_pairs([still for stills in sets for still in stills])
        return sets

    def _places(self, folder: Path) -> list[Path]:
        if not (inner := [place for place in list_folders(folder) if _holds_photos(place)]):
            return [folder]
        if infrared := [place for place in inner if place.name.casefold() in INFRARED_WORDS]:
            raise _no_colour_partner(infrared[0])
        sides = [self._side(place.name) for place in inner]
        if None in sides or len(set(sides)) < len(sides) or list_images(folder):
            raise PalmEdgeError(
                f"{folder} holds {', '.join(f'{place.name}/' for place in inner[:5])}, which could be "
                "different people; keep a person's photos directly in their folder, or in left/ and right/"
            )
        return inner

    def _side(self, folder_name: str) -> str | None:
        words = set(_words(folder_name)) - {"hand", "palm"}
        if len(words) > 1:
            words -= set(_words(self.name))
        return SIDES.get(words.pop()) if len(words) == 1 else None


def people_in(folder: Path) -> list[PersonFiles]:
    """Everyone in NAME.jpg, NAME/ and NAME/left/ with NAME/right/."""
    if not folder.is_dir():
        raise PalmEdgeError(f"{folder} is not a folder; --import takes one that holds a folder per person")
    stills = stills_by_suffix(list_images(folder))
    read = {still.rgb.stem for still in stills}
    unread = [Still(path) for path in _unread_files(folder) if path.stem not in read]
    people: dict[str, PersonFiles] = {}
    entries: list[Still | Path] = [*stills, *unread, *list_folders(folder)]
    for entry in entries:
        name = entry.rgb.stem if isinstance(entry, Still) else entry.name
        people.setdefault(name_key(name), PersonFiles(name, [])).entries.append(entry)
    if not people:
        raise PalmEdgeError(f"{folder} holds nobody; give each person a folder of photos under their name")
    return list(people.values())


def require_corresponding_names(camera: Path, ir: Path) -> None:
    """Two folders pair up in name order, so one stray file would store somebody else's veins."""
    if camera.is_dir() and ir.is_dir() and camera.resolve() != ir.resolve():
        for colour, infrared in zip(list_images(camera), list_images(ir), strict=False):
            first, second = ([w for w in _words(p.stem) if w not in CAMERA_WORDS] for p in (colour, infrared))
            if first != second:
                raise PalmEdgeError(
                    f"{colour} would be paired with {infrared}, which may show another hand; "
                    f"name each infrared photo after its partner: {colour.stem}{IR_SUFFIX}{infrared.suffix}"
                )


def _stills_in(folder: Path) -> list[Still]:
    stills, unread = stills_by_suffix(list_images(folder)), list(_unread_files(folder))
    if stills:
        for path in unread:
            log.warning("left out %s: such files are not read; save it as JPEG", path)
        return stills
    if unread:
        raise PalmEdgeError(
            f"{folder} holds only {unread[0].suffix} files, which are not read; save them as JPEG"
        )
    raise PalmEdgeError(f"{folder} holds no photos; put JPEG or PNG files directly in it")


def require_pairs(stills: list[Still]) -> None:
    """Infrared photos that pair with nothing must not enrol the print alone."""
    for still in stills:
        if still.rgb.stem.casefold().endswith(IR_SUFFIX):
            raise _no_colour_partner(still.rgb)
    if any(still.ir for still in stills):
        with_partners(stills)


def _no_colour_partner(path: Path) -> PalmEdgeError:
    return PalmEdgeError(
        f"{path} has no colour partner; keep both in one folder, as x.jpg and x{IR_SUFFIX}.jpg"
    )


def _holds_photos(folder: Path) -> bool:
    return bool(list_images(folder) or any(_unread_files(folder)) or list_folders(folder))


def _unread_files(folder: Path) -> Iterator[Path]:
    paths = (path for path in sorted(folder.iterdir(), key=name_order) if not path.name.startswith("."))
    return (path for path in paths if path.suffix.lower() in UNREAD_SUFFIXES and path.is_file())


def _words(text: str) -> list[str]:
    """Runs of letters, and numbers without their leading zeros."""
    return [word.lstrip("0") or "0" for word in re.findall(r"[^\W\d_]+|\d+", text.casefold())]
