"""Imports ONNX Runtime on first use, since on some boards that alone can abort the process."""

import importlib
import os
import platform
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import Any

from ..errors import PalmEdgeError

CPUS = Path("/sys/devices/system/cpu")
TRIAL = "import onnxruntime; onnxruntime.InferenceSession(b'')"  # It raises, unless it aborts first.


@cache
def import_onnxruntime() -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Read when it loads. A door reports to nobody.
    if platform.machine() == "aarch64" and has_offline_cores() and _aborts():
        raise PalmEdgeError(
            "ONNX Runtime aborts on this board while some of its cores are offline; choose a power mode "
            "with every core on (on a Jetson, with `sudo nvpmodel -m N`). GPU engines that have been "
            "built and checked then work in every mode"
        )
    return importlib.import_module("onnxruntime")


def has_offline_cores() -> bool:
    try:
        return (CPUS / "online").read_text() != (CPUS / "present").read_text()
    except OSError:
        return False


def _aborts() -> bool:
    return subprocess.run([sys.executable, "-c", TRIAL], capture_output=True).returncode < 0
