"""Cameras in, names out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..engines.errors import PalmEdgeError
    from .geometry import Box
    from .recognition.reading import Reading
    from .recognition.recognizer import Recognizer
    from .recognition.template import Template

__all__ = ["Box", "PalmEdgeError", "Reading", "Recognizer", "Template"]


def __getattr__(name: str) -> Any:
    """Imported on first use, so that `--help` does not wait for OpenCV and ONNX Runtime."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(".recognition.recognizer", __name__), name)
