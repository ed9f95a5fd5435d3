"""Files that another process may be reading."""

import hashlib
import os
import secrets
from collections.abc import Iterable
from pathlib import Path


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def source_digest(names: Iterable[str]) -> str:
    """Digest of source files, given by their paths under `engines/`."""
    return digest(b"".join((Path(__file__).parent / name).read_bytes() for name in names))


def write_atomically(path: Path, data: bytes) -> None:
    """A reader sees the old file or the new one, even after a power cut."""
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
