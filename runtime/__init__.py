"""Cameras in, names out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..engines.errors import PalmEdgeError
    from .door import Door
    from .events import Event, Preview
    from .gallery import Gallery, Palm, Person
    from .geometry import Box
    from .images import load_image
    from .library.palms import Palms
    from .library.result import Result
    from .matcher import Matcher, Verdict
    from .pair_reader import PairReader
    from .pipeline import Pipeline
    from .recognition.problems import Problem
    from .recognition.reading import Reading
    from .recognition.recognizer import Recognizer
    from .recognition.template import Template
    from .rig import RigCalibration
    from .settings import Settings
    from .simulated import SimulatedHand, SimulatedRig
    from .sinks import Sink
    from .sources import Pair, open_pairs
    from .terminal.opening import open_terminal
    from .terminal.serving import open_server

__all__ = [
    "Box",
    "Door",
    "Event",
    "Gallery",
    "Matcher",
    "Pair",
    "PairReader",
    "Palm",
    "PalmEdgeError",
    "Palms",
    "Person",
    "Pipeline",
    "Preview",
    "Problem",
    "Reading",
    "Recognizer",
    "Result",
    "RigCalibration",
    "Settings",
    "SimulatedHand",
    "SimulatedRig",
    "Sink",
    "Template",
    "Verdict",
    "load_image",
    "open_pairs",
    "open_server",
    "open_terminal",
]

_HOMES = {
    "Box": ".geometry",
    "Door": ".door",
    "Event": ".events",
    "Gallery": ".gallery",
    "Matcher": ".matcher",
    "Pair": ".sources",
    "PairReader": ".pair_reader",
    "Palm": ".gallery",
    "PalmEdgeError": "..engines.errors",
    "Palms": ".library.palms",
    "Person": ".gallery",
    "Pipeline": ".pipeline",
    "Preview": ".events",
    "Problem": ".recognition.problems",
    "Reading": ".recognition.reading",
    "Recognizer": ".recognition.recognizer",
    "Result": ".library.result",
    "RigCalibration": ".rig",
    "Settings": ".settings",
    "SimulatedHand": ".simulated",
    "SimulatedRig": ".simulated",
    "Sink": ".sinks",
    "Template": ".recognition.template",
    "Verdict": ".matcher",
    "load_image": ".images",
    "open_pairs": ".sources",
    "open_server": ".terminal.serving",
    "open_terminal": ".terminal.opening",
}


def __getattr__(name: str) -> Any:
    """Imported on first use, so that `--help` does not wait for OpenCV and ONNX Runtime."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
