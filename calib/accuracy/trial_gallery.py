"""A real gallery for the length of one measurement."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ...runtime.gallery import Gallery
from ...runtime.recognition.template import Template

Enrolment = tuple[str, Sequence[Template]]


@contextmanager
def trial_gallery(palms: Iterable[Enrolment]) -> Iterator[Gallery]:
    """It has a key of its own, and leaves nothing behind."""
    with (
        TemporaryDirectory(prefix="palm-edge-") as folder,
        Gallery(Path(folder, "gallery.db"), Path(folder, "gallery.key"), create=True) as gallery,
    ):
        try:
            with gallery.edit() as edit:
                for name, templates in palms:
                    edit.add(name, templates)
            yield gallery
        finally:
            shutil.rmtree(gallery.database.state_folder, ignore_errors=True)
