"""Data sets as users have them: a manifest, a folder per palm, or a publisher's layout."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ..engines.errors import PalmEdgeError
from ..runtime.images import list_folders, list_images, read_image
from .manifest import KINDS, Sample, read_manifest
from .publishers import LAYOUTS, subfolders

log = logging.getLogger(__name__)

MAX_ROI_SIDE = 300


def read_dataset(path: str | Path, kind: str | None = None) -> list[Sample]:
    """`kind` says whether a folder's pictures are frames or ROIs, where their shape would mislead."""
    if kind not in (None, *KINDS):
        raise PalmEdgeError(f"the kind is {kind!r}; use frame or roi")
    path = Path(path)
    if not path.is_dir():
        return read_manifest(path)
    if (path / "manifest.csv").is_file():
        return read_manifest(path / "manifest.csv")
    layout, samples = _read_folder(path)
    if not samples:
        raise PalmEdgeError(
            f"{path} holds no palms; name a manifest, or a folder with one subfolder per palm"
        )
    if kind is None:
        height, width = read_image(samples[0].rgb).shape[:2]
        kind = "roi" if height == width <= MAX_ROI_SIDE else "frame"
    palms = len({sample.palm for sample in samples})
    log.info("Read %s as %s: %d palms, %d pictures of kind %s", path, layout, palms, len(samples), kind)
    return [replace(sample, kind=kind) for sample in samples]


def _read_folder(root: Path) -> tuple[str, list[Sample]]:
    folders = subfolders(root)
    for name, (required, read) in LAYOUTS.items():
        if required <= folders.keys():
            return name, list(read(folders))
    return "a folder per palm", [sample for palm in list_folders(root) for sample in _palm_samples(palm)]


def _palm_samples(folder: Path) -> Iterator[Sample]:
    """A subfolder is a visit. NAME_ir and NAME_mask belong to the picture NAME."""
    for session, visit in [("1", folder), *((visit.name, visit) for visit in list_folders(folder))]:
        if session.casefold() in ("ir", "nir", "rgb"):
            raise PalmEdgeError(
                f"{visit} would be read as a visit; keep both cameras' pictures in one folder, "
                "as NAME.jpg and NAME_ir.jpg"
            )
        pictures: dict[str, Path] = {}
        for path in list_images(visit):
            if (twin := pictures.setdefault(path.stem.casefold(), path)) != path:
                raise PalmEdgeError(f"{path} and {twin.name} have one name; rename or remove one of them")
        for stem, path in pictures.items():
            if not stem.endswith(("_ir", "_mask")):
                ir, mask = pictures.get(f"{stem}_ir"), pictures.get(f"{stem}_mask")
                yield Sample(folder.name, session, "frame", path, ir, mask=mask)
            elif stem.rpartition("_")[0] not in pictures:
                raise PalmEdgeError(f"{path} has no colour picture beside it; add that, or remove this one")
