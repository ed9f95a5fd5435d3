"""What the `gallery` commands share."""

import logging
from typing import TYPE_CHECKING, Annotated

import typer

from ...runtime.settings import Settings
from .settings import with_settings

if TYPE_CHECKING:
    from ...runtime.gallery import Gallery

with_gallery = with_settings("gallery", "key_file")
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
Name = Annotated[str, typer.Argument(metavar="NAME", help="A person's name or id.")]


def open_gallery(settings: Settings, create: bool = False, allow_backup: bool = False) -> "Gallery":
    from ...runtime.gallery import Gallery

    return Gallery(settings.gallery, settings.key_file, create, allow_backup=allow_backup)


def log_warnings(gallery: "Gallery") -> None:
    for warning in gallery.warnings():
        logging.getLogger(__name__).warning("%s", warning)
