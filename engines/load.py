"""Picks and opens the engine for a graph."""

import logging
from functools import cache
from pathlib import Path

from .cpu.install import open_int8_engine
from .cpu.library import import_onnxruntime
from .cpu.runner import CpuEngine
from .cuda.gpu import Gpu, find_gpu
from .engine import PRECISIONS, Engine
from .errors import PalmEdgeError
from .graph.ranges import Ranges, ranges_path
from .tensorrt.libraries import MODULES, TENSORRT, import_tensorrt, installed_backends

log = logging.getLogger(__name__)

BACKENDS = ("cpu", *MODULES)
# ONNX Runtime rounding as TensorRT does, to measure a GPU's accuracy without one.
EMULATED = "emulated"


def load_engine(graph: Path, *, precision: str | None = None, backend: str | None = None) -> Engine:
    """What is named is used or refused. The rest is the best that works; no step down is silent."""
    check_choice("precision", precision, PRECISIONS)
    check_choice("back end", backend, (*BACKENDS, EMULATED))
    if precision == "int8":
        Ranges.load(graph)  # No back end can do without them.
    if backend == EMULATED:
        return _emulated(graph, precision or "fp16")
    if backend != "cpu":
        try:
            if engine := _on_gpu(graph, precision, backend):
                return engine
        except PalmEdgeError as error:
            if backend:
                raise
            _warn_once(f"Running on the CPU, not the GPU: {error}")
    return _on_cpu(graph, precision)


def check_choice(what: str, value: str | None, choices: tuple[str, ...]) -> None:
    if value is not None and value not in choices:
        raise PalmEdgeError(f"there is no {what} {value!r}; choose from {', '.join(choices)}")


def usable_gpu(backend: str | None = None) -> tuple[Gpu, str] | None:
    """The GPU and the back end for it. None if there is no GPU; raises if it cannot be used."""
    gpu = find_gpu()
    if gpu is None:
        if backend:
            raise PalmEdgeError(f"the {backend} back end needs an NVIDIA GPU and there is none; use cpu")
        return None
    from .cuda.device import open_device

    *others, last = [backend] if backend else installed_backends() or [TENSORRT]
    chosen = next((name for name in others if _imports(name)), last)
    import_tensorrt(chosen)
    open_device()
    return gpu, chosen


def _imports(backend: str) -> bool:
    try:
        import_tensorrt(backend)
    except PalmEdgeError as error:
        _warn_once(f"Not using {backend}: {error}")
        return False
    return True


def _on_gpu(graph: Path, precision: str | None, backend: str | None) -> Engine | None:
    if not (found := usable_gpu(backend)):
        return None
    from .tensorrt.install import RefusedError, open_engine

    gpu, backend = found
    if precision is None:
        try:
            return open_engine(graph, "fp16", backend, gpu)
        except RefusedError as error:
            log.warning("Trying fp32 for the %s: %s", graph.stem, error)
    return open_engine(graph, precision or "fp32", backend, gpu)


def _on_cpu(graph: Path, precision: str | None) -> Engine:
    import_onnxruntime()  # No other precision would fare better.
    if precision == "fp16":
        return _emulated(graph, precision)
    if precision == "int8" or (precision is None and ranges_path(graph).exists()):
        try:
            return open_int8_engine(graph)
        except PalmEdgeError as error:
            if precision:
                raise
            log.warning("Using fp32 for the %s: %s", graph.stem, error)
    return CpuEngine(graph)


def _emulated(graph: Path, precision: str) -> Engine:
    from .graph.variants import at_precision, on_cpu
    from .parity import check_parity

    engine = on_cpu(at_precision(graph, precision), precision)
    check_parity(engine, graph)
    return engine


@cache
def _warn_once(message: str) -> None:
    """A model has several graphs, and each meets the same obstacle."""
    log.warning("%s", message)
