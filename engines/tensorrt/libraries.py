"""Imports TensorRT or TensorRT-RTX, and says what to do when that fails."""

import importlib
import importlib.util
import logging
import threading
from functools import cache
from typing import Any

from ..cuda.gpu import JETSON_RELEASE
from ..engine import one_line
from ..errors import PalmEdgeError

log = logging.getLogger(__name__)

TENSORRT, RTX = "tensorrt", "tensorrt-rtx"
MODULES = {TENSORRT: "tensorrt", RTX: "tensorrt_rtx"}
OLDEST = (10, 3)


def installed_backends() -> list[str]:
    """In order of preference."""
    return [backend for backend, module in MODULES.items() if importlib.util.find_spec(module)]


def install_advice(backend: str = TENSORRT) -> str:
    if JETSON_RELEASE.exists():
        return "use JetPack 6.1 or later, and make the virtual environment with --system-site-packages"
    return "install the rtx extra" if backend == RTX else "install the cuda12 or cuda13 extra"


def import_tensorrt(backend: str) -> Any:
    try:
        trt = importlib.import_module(MODULES[backend])
    except (ImportError, OSError) as error:
        raise PalmEdgeError(
            f"cannot import {backend} ({one_line(error)}); {install_advice(backend)}"
        ) from error
    if backend == TENSORRT and tuple(map(int, trt.__version__.split(".")[:2])) < OLDEST:
        raise PalmEdgeError(f"TensorRT {trt.__version__} is older than 10.3; {install_advice()}")
    return trt


@cache
def shared_logger(trt: Any) -> Any:
    """TensorRT keeps the first logger that it is given, so one serves the whole process."""

    class Logger(trt.ILogger):  # type: ignore[misc]
        def __init__(self) -> None:
            trt.ILogger.__init__(self)
            self.lock = threading.Lock()
            self.errors: list[str] = []

        def log(self, severity: Any, message: str) -> None:
            log.debug("TensorRT: %s", message)
            if int(severity) <= int(trt.ILogger.Severity.ERROR):
                with self.lock:
                    self.errors = [*self.errors, one_line(message)][:3]

        def reason(self) -> str:
            """The first errors since the last call."""
            with self.lock:
                errors, self.errors = self.errors, []
            return "; ".join(errors) or "it gave no reason"

    return Logger()
