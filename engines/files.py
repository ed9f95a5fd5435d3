"""Checksums, and files that appear whole or not at all."""

import hashlib
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def source_digest(names: Iterable[str]) -> str:
    """Digest of source files, given by their paths under `engines/`."""
    return digest(b"".join((Path(__file__).parent / name).read_bytes() for name in names))


@contextmanager
def draft_of(path: Path, *, overwrite: bool = True, private: bool = True) -> Iterator[Path]:
    """Yield a temporary file that becomes `path`, durably, if the block succeeds.

    A reader sees the old file or the new one, even after a power cut. A `private` one is its owner's alone.
    """
    path.parent.mkdir(mode=0o700 if private else 0o777, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=path.parent) as folder:
        draft = Path(folder, path.name)
        draft.touch(0o600 if private else 0o666)
        yield draft
        _flush(draft)
        (os.replace if overwrite else os.link)(draft, path)
        _flush(path.parent)


def write_atomically(path: Path, data: bytes) -> None:
    with draft_of(path, private=False) as draft:
        draft.write_bytes(data)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
