"""Opening what the recognising commands need, from their flags."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2

from ..runtime.gallery import Gallery
from ..runtime.matcher import Matcher
from ..runtime.recognition.recognizer import Recognizer
from ..runtime.rig import RigCalibration, default_rig_path
from ..runtime.sinks import Sink
from ..runtime.sinks.base import JsonLines


@contextmanager
def open_matcher(flags: Mapping[str, Any], create: bool = False) -> Iterator[Matcher]:
    """`flags` are a command's parameters by name. The matcher holds the recogniser and the gallery."""
    cv2.setNumThreads(1)  # The images are small: a pool would only spin against the capture threads.
    rig = None
    if flags["rig"] or default_rig_path().exists():
        rig = RigCalibration.load(Path(flags["rig"] or default_rig_path()))
    key_file = Path(flags["key_file"]) if flags["key_file"] else None
    with Gallery(flags["gallery"], key_file, create) as gallery:
        model = flags["model"] or gallery.model()
        with Recognizer(model, precision=flags["precision"], backend=flags["backend"], rig=rig) as recognizer:
            allow_print_only = flags.get("allow_print_only", False)
            yield Matcher(recognizer, gallery, allow_print_only=allow_print_only, groups=flags["group"] or ())


def standard_output(as_json: bool) -> Sink:
    if as_json:
        return JsonLines(getattr(sys.stdout.buffer, "raw", sys.stdout.buffer))
    from .display import Display  # Only people need wait for Rich.

    return Display()
