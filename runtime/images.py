"""Images as people have them, turned into the arrays that the recogniser takes."""

import io
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, cast

import cv2
import numpy as np
import PIL.Image
import pillow_heif
from numpy.typing import NDArray
from PIL import ExifTags, ImageOps

from ..engines.errors import PalmEdgeError
from .geometry import Image

MAX_PIXELS = 64_000_000
MAX_SIDE = 32_000
FORMATS = ("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP", "AVIF", "HEIF")
PHONE_SUFFIXES = {".avif", ".heic", ".heif", ".hif"}
SUFFIXES = {
    ".bmp",
    ".jfif",
    ".jpeg",
    ".jpg",
    ".pgm",
    ".png",
    ".ppm",
    ".tif",
    ".tiff",
    ".webp",
    *PHONE_SUFFIXES,
}

ImageLike = (
    str | os.PathLike[str] | bytes | bytearray | memoryview | BinaryIO | PIL.Image.Image | NDArray[Any]
)

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
# Pillow remarks on odd EXIF data and large sizes. `catch_warnings` is not safe among threads.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.TiffImagePlugin")
warnings.filterwarnings("ignore", category=PIL.Image.DecompressionBombWarning)


class ImageError(PalmEdgeError):
    """The fault lies in the image that was given."""


def is_image(value: object) -> bool:
    """True for one image, and False for several, as in a list or a stack of frames."""
    if isinstance(value, np.ndarray):
        return value.ndim < 3 or (value.ndim == 3 and value.shape[2] <= 4)
    kinds = str, os.PathLike, bytes, bytearray, memoryview, PIL.Image.Image
    return isinstance(value, kinds) or hasattr(value, "read")


def load_image(image: ImageLike, label: str = "the image") -> Image:
    """Upright, 8 bits, BGR or grey. An array that is so already is not copied."""
    if isinstance(image, np.ndarray):
        return from_array(image, label)
    if isinstance(image, str | os.PathLike):
        return read_image(Path(image))
    if not is_image(image):
        raise ImageError(f"{label} is {type(image).__name__}; give a path, bytes, a PIL image or an array")
    with explained(label):
        if isinstance(image, PIL.Image.Image):
            require_size(image.size, label)
            return pixels_of(image.copy())  # Turning it must leave the caller's as it is.
        file = io.BytesIO(image) if isinstance(image, bytes | bytearray | memoryview) else image
        return decode_file(file, label)


def read_image(path: str | Path, grey: bool = False) -> Image:
    """Upright, 8 bits, BGR or grey. What is transparent becomes black."""
    with explained(path):
        return decode_file(path, path, grey)


def decode_file(file: str | Path | BinaryIO, label: object, grey: bool = False) -> Image:
    with PIL.Image.open(file, formats=FORMATS) as picture:
        require_size(picture.size, label)
        return pixels_of(picture, grey)


def require_size(size: tuple[int, ...], label: object) -> None:
    if size[0] * size[1] > MAX_PIXELS:
        raise too_large(label)
    if not 0 < min(size) <= max(size) <= MAX_SIDE:
        raise ImageError(f"{label} must be 1 to {MAX_SIDE:,} pixels a side; crop or shrink it")


def too_large(label: object) -> ImageError:
    return ImageError(f"{label} has over {MAX_PIXELS // 10**6} megapixels; scale it down")


@contextmanager
def explained(label: object) -> Iterator[None]:
    try:
        yield
    except PalmEdgeError:
        raise
    except FileNotFoundError:
        raise ImageError(f"{label} does not exist; check the path") from None
    except IsADirectoryError:
        raise ImageError(f"{label} is a folder; name one image file") from None
    except PermissionError:
        raise ImageError(f"{label} may not be read by this user; check its permissions") from None
    except PIL.Image.DecompressionBombError:
        raise too_large(label) from None
    except PIL.UnidentifiedImageError:
        raise ImageError(
            f"{label} is empty or not an image; use JPEG, PNG, HEIC, AVIF, BMP, TIFF or WebP"
        ) from None
    except (EOFError, IndexError, OSError, RuntimeError, SyntaxError, TypeError, ValueError) as error:
        cause = " ".join(str(error).split())
        raise ImageError(f"{label} is damaged or cut short ({cause}); save or copy it again") from None


def from_array(array: NDArray[Any], label: str) -> Image:
    if array.shape[2:] == (1,):
        array = array[..., 0]
    is_deep_grey = array.dtype == np.uint16 and array.ndim == 2
    if not (
        is_deep_grey or (array.dtype == np.uint8 and array.ndim > 1 and array.shape[2:] in ((), (3,), (4,)))
    ):
        raise ImageError(
            f"{label} is {array.dtype} of shape {array.shape}; give uint8 grey, BGR or BGRA, or uint16 grey"
        )
    require_size(array.shape[:2], label)
    if is_deep_grey:
        return to_eight_bits(array, peak_of(array))
    if array.shape[2:] == (4,):
        colour, alpha = cv2.cvtColor(array, cv2.COLOR_BGRA2BGR), cv2.extractChannel(array, 3)
        # Cameras that give BGRx leave the fourth channel at zero.
        if alpha.any() and alpha.min() < 255:
            colour = cv2.multiply(colour, cv2.cvtColor(alpha, cv2.COLOR_GRAY2BGR), scale=1 / 255)
        return cast(Image, colour)
    return np.ascontiguousarray(array)


def pixels_of(picture: PIL.Image.Image, grey: bool = False) -> Image:
    turn_upright(picture)
    pixels = decode(picture)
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
    # A phone's export may hold a photo twice, as it was taken and converted.
    converted = {path.stem for path in images if path.suffix.lower() not in PHONE_SUFFIXES}
    twins = {path for path in images if path.suffix.lower() in PHONE_SUFFIXES and path.stem in converted}
    return sorted(set(images) - twins, key=name_order)


def list_folders(parent: Path) -> list[Path]:
    """In name order, without those that archivers and file servers leave behind."""
    visible = (path for path in parent.iterdir() if not path.name.startswith((".", "__MACOSX", "@")))
    return sorted(filter(Path.is_dir, visible), key=name_order)


def name_order(path: Path) -> tuple[list[str | int], str]:
    parts = re.split(r"(\d+)", path.stem.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], path.name
