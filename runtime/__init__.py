"""Cameras in, names out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..engines.errors import PalmEdgeError
    from .geometry import Box
    from .recognition.reading import Reading
    from .recognition.recognizer import Recognizer
    from .recognition.template import Template
    from .settings import Settings
    from .terminal.opening import open_terminal

__all__ = ["Box", "PalmEdgeError", "Reading", "Recognizer", "Settings", "Template", "open_terminal"]

_HOMES = {
    "Box": ".geometry",
    "PalmEdgeError": "..engines.errors",
    "Reading": ".recognition.reading",
    "Recognizer": ".recognition.recognizer",
    "Settings": ".settings",
    "Template": ".recognition.template",
    "open_terminal": ".terminal.opening",
}


def __getattr__(name: str) -> Any:
    """Imported on first use, so that `--help` does not wait for OpenCV and ONNX Runtime."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
