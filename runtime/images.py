"""Image files as people save them, read into the arrays that the recogniser takes."""

import re
import warnings
from pathlib import Path
from typing import Any, cast

import cv2
import numpy as np
import PIL.Image
from numpy.typing import NDArray
from PIL import ExifTags, ImageOps

from ..engines.errors import PalmEdgeError
from .geometry import Image

MAX_PIXELS = 64_000_000
FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP")
SUFFIXES = {".bmp", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}


def read_image(path: str | Path, grey: bool = False) -> Image:
    """Upright, 8 bits, BGR or grey. What is transparent becomes black."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Pillow remarks on odd EXIF data and large sizes.
            with PIL.Image.open(path, formats=FORMATS) as picture:
                if picture.width * picture.height > MAX_PIXELS:
                    raise PIL.Image.DecompressionBombError
                turn_upright(picture)
                pixels = decode(picture)
    except FileNotFoundError:
        raise PalmEdgeError(f"{path} does not exist; check the path") from None
    except IsADirectoryError:
        raise PalmEdgeError(f"{path} is a folder; name one image file") from None
    except PermissionError:
        raise PalmEdgeError(f"{path} may not be read by this user; check its permissions") from None
    except PIL.Image.DecompressionBombError:
        raise PalmEdgeError(f"{path} has over {MAX_PIXELS // 10**6} megapixels; scale it down") from None
    except PIL.UnidentifiedImageError:
        raise PalmEdgeError(f"{path} is empty or not an image; use JPEG, PNG, BMP, TIFF or WebP") from None
    except (IndexError, OSError, SyntaxError, TypeError, ValueError) as error:
        raise PalmEdgeError(f"{path} is damaged or cut short ({error}); save or copy it again") from None
    if pixels.ndim == 2:
        return pixels if grey else cast(Image, cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGR))
    return cast(Image, cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY if grey else cv2.COLOR_RGB2BGR))


def turn_upright(picture: PIL.Image.Image) -> None:
    exif = picture.getexif()
    # Pillow writes the other tags back, and fails on those that some phones and editors get wrong.
    for tag in exif.keys() - {ExifTags.Base.Orientation}:
        del exif[tag]
    ImageOps.exif_transpose(picture, in_place=True)


def decode(picture: PIL.Image.Image) -> Image:
    if picture.mode.startswith("I"):
        deep = np.asarray(picture)
        return to_eight_bits(deep, peak_of(deep))
    if picture.has_transparency_data:
        black = PIL.Image.new("RGBA", picture.size, "black")
        picture = PIL.Image.alpha_composite(black, picture.convert("RGBA"))
    return np.array(picture if picture.mode in ("L", "RGB") else picture.convert("RGB"))


def peak_of(deep: NDArray[Any]) -> int:
    """The brightest value, less the few that stuck pixels or a bad row may give."""
    step = max(1, min(deep.shape) // 256)
    return int(np.percentile(deep[::step, ::step], 99.5))


def to_eight_bits(deep: NDArray[Any], peak: int) -> Image:
    """Sensors put 10, 12 or 14 bits in a 16-bit word; the brightest value seen tells which."""
    bits = max(8, peak.bit_length() + peak.bit_length() % 2)
    return cast(Image, np.clip(deep >> (bits - 8), 0, 255).astype(np.uint8))


def list_images(folder: str | Path) -> list[Path]:
    """In name order, with 2 before 10. Hidden files, other kinds of file and subfolders are passed over."""
    images = [
        path
        for path in Path(folder).iterdir()
        if path.suffix.lower() in SUFFIXES and not path.name.startswith(".") and path.is_file()
    ]
    return sorted(images, key=name_order)


def list_folders(parent: Path) -> list[Path]:
    """In name order, without those that archivers and file servers leave behind."""
    visible = (path for path in parent.iterdir() if not path.name.startswith((".", "__MACOSX", "@")))
    return sorted(filter(Path.is_dir, visible), key=name_order)


def name_order(path: Path) -> tuple[list[str | int], str]:
    parts = re.split(r"(\d+)", path.stem.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name
