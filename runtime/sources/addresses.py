"""The text that names a source: what kind it is, and how to show it without its secrets."""

import re
from enum import Enum, auto

from ...engines.errors import PalmEdgeError
from . import v4l2

URL = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)
REPLAY = re.compile(r"\bfile:|filesrc\b|splitmuxsrc\b", re.IGNORECASE)


class Kind(Enum):
    DEVICE = auto()
    CSI = auto()
    GSTREAMER = auto()
    STREAM = auto()
    HTTP = auto()
    SIMULATED = auto()
    FILE = auto()


def kind_of(source: str) -> Kind:
    if source.isdecimal() or (source.startswith(f"{v4l2.DEV}/") and not source.startswith("/dev/shm/")):
        return Kind.DEVICE
    if re.fullmatch(r"csi:\d+", source):
        return Kind.CSI
    if source.partition(":")[0] == "simulated":
        return Kind.SIMULATED
    if (" ! " in source or URL.match(source)) and REPLAY.search(source):
        raise PalmEdgeError(
            "a recording played as a stream would pass for a live camera; give the file's path"
        )
    if " ! " in source:
        return Kind.GSTREAMER
    if source.lower().startswith(("http://", "https://")):
        return Kind.HTTP
    return Kind.STREAM if URL.match(source) else Kind.FILE


def without_secrets(source: str) -> str:
    """Cameras take passwords before the host, in the path and in the query, so only the host is kept."""
    if " ! " in source:
        return f"{without_secrets(source.split()[0])} ! ..."
    scheme = URL.match(source)
    if not scheme and not re.search(r":.*@|:/.*=", source):  # A mistyped URL is still a secret.
        return source
    prefix = scheme.group() if scheme else ""
    login, _, rest = source.removeprefix(prefix).rpartition("@")
    if re.search(r"/.*[=_]|[?&;].*=", login):  # That @ may be part of a password in the path or query.
        return f"{prefix}..."
    return prefix + re.split(r"[/?#;&\s]", rest)[0]
