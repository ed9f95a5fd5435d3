"""The gallery failures that callers tell apart."""

from pathlib import Path

from ...engines.errors import PalmEdgeError


class DamagedError(PalmEdgeError):
    """Stored data is missing or fails authentication."""

    def __init__(self, gallery: str, detail: str) -> None:
        super().__init__(
            f"the gallery {gallery} is damaged or was altered ({detail}); "
            "repair it with `palm-edge gallery restore BACKUP`"
        )


class NoGalleryError(PalmEdgeError):
    def __init__(self, gallery: str) -> None:
        super().__init__(f"there is no gallery at {gallery}; `palm-edge enroll` makes one, or pass --gallery")


class NotEnrolledError(PalmEdgeError):
    def __init__(self, name: str) -> None:
        super().__init__(f"nobody is enrolled as {name!r}; `palm-edge gallery list` shows who is")


class BusyError(PalmEdgeError):
    """A writer holds the file's lock."""


class LoginRefusedError(PalmEdgeError):
    """The server is up and turns this terminal away, which is no outage."""


class WrongKeyError(PalmEdgeError):
    def __init__(self, gallery: str, key_file: Path) -> None:
        super().__init__(f"{key_file} is not the key of {gallery}; pass the right one as --key-file")


class UnreachableError(PalmEdgeError):
    """The server cannot be reached: the one failure that a terminal may ride out."""
