"""The options of every command that opens a gallery."""

from pathlib import Path
from typing import Annotated

from .settings import option

GalleryOption = Annotated[str | None, option("gallery")]
KeyFileOption = Annotated[Path | None, option("key_file")]
