"""Checks a video file's structure, since FFmpeg reads past damage and OpenCV does not pass its errors on."""

import mmap
from pathlib import Path

EBML_START = b"\x1a\x45\xdf\xa3"
EBML_PARENTS = (b"\x18\x53\x80\x67", b"\x1f\x43\xb6\x75")  # Segment and Cluster
MP4_FIRST_BOXES = (b"ftyp", b"moov", b"mdat", b"wide", b"free")
MAX_PADDING = 8


def is_whole(path: Path) -> bool | None:
    """True if the lengths that the file states for its parts add up. None for formats that state none."""
    if not path.is_file() or not path.stat().st_size:
        return None
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if data[:4] == EBML_START:
            return _matroska_is_whole(data)
        if data[4:8] in MP4_FIRST_BOXES:
            return _mp4_is_whole(data)
        if data[:4] == b"RIFF":
            size = int.from_bytes(data[4:8], "little")
            return size + 8 <= len(data) if 0 < size < 2**32 - 1 else None  # Written to a pipe, it has none.
    return None


def _mp4_is_whole(data: mmap.mmap) -> bool:
    at = 0
    # Phones append data of their own, which need not be a box.
    while at + MAX_PADDING <= len(data) and data[at + 4 : at + 8] in (*MP4_FIRST_BOXES, b"moof", b"uuid"):
        size = int.from_bytes(data[at : at + 4], "big")
        size = int.from_bytes(data[at + 8 : at + 16], "big") if size == 1 else size
        at += size or len(data) - at
    return at <= len(data)


def _matroska_is_whole(data: mmap.mmap) -> bool:
    """Each element is an id, a size and a body. The first byte of an id or a size gives its width."""
    at = 0
    while at < len(data):
        size_at = at + 9 - data[at].bit_length()
        if size_at - at > 4 or size_at >= len(data) or not data[size_at]:
            return False
        width = 9 - data[size_at].bit_length()
        unknown = 2 ** (7 * width) - 1
        size, body = int.from_bytes(data[size_at : size_at + width], "big") & unknown, size_at + width
        if size != unknown and body + size > len(data):
            return False
        at = body if data[at:size_at] in EBML_PARENTS or size == unknown else body + size
    return True
