"""The options of every command that opens a gallery."""

from pathlib import Path
from typing import Annotated

import typer

# Text, because a Path would fold the two slashes of a server's address into one.
GalleryOption = Annotated[
    str | None,
    typer.Option(
        "--gallery",
        envvar="PALM_EDGE_GALLERY",
        metavar="PATH",
        help="A gallery file, or postgresql://USER@HOST/DATABASE.",
        show_default="~/.local/share/palm-edge/gallery.db",
    ),
]
KeyFileOption = Annotated[
    Path | None,
    typer.Option(
        "--key-file",
        envvar="PALM_EDGE_KEY_FILE",
        help="The gallery's key.",
        show_default="~/.config/palm-edge/gallery.key",
    ),
]
