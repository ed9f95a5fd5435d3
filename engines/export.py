"""Makes the best that this machine can make of a graph, and leaves it beside that graph."""

import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from .cuda.gpu import Gpu
from .errors import PalmEdgeError
from .files import write_atomically
from .graph.ranges import has_ranges
from .graph.variants import at_precision
from .load import BACKENDS, EMULATED, check_choice, load_engine, usable_gpu
from .tensorrt.builder import build_engine, known_targets
from .tensorrt.install import exported_path, install, plugin_first
from .tensorrt.libraries import RTX, TENSORRT, installed_backends
from .tensorrt.spec import EngineSpec, engine_specs

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Destination:
    """This machine's `gpu`, or `targets` for TensorRT-RTX, or with neither the CPU."""

    backend: str
    gpu: Gpu | None = None
    targets: Sequence[str] = ()

    @classmethod
    def choose(cls, backend: str | None, targets: Sequence[str]) -> "Destination":
        check_choice("back end", backend, BACKENDS)
        if targets:
            if backend not in (None, RTX):
                raise PalmEdgeError(f"only {RTX} builds for a --target; leave out one of the two options")
            names = list(dict.fromkeys(re.sub(r"^(sm)?_?", "sm", target.lower()) for target in targets))
            if unknown := set(names) - set(known := known_targets()):
                raise PalmEdgeError(
                    f"TensorRT-RTX cannot build for {min(unknown)!r}; choose from {', '.join(known)}, "
                    "or build on the device itself with full TensorRT, as a Jetson must"
                )
            return cls(RTX, targets=names)
        if backend == "cpu":
            return cls("cpu")
        try:
            if found := usable_gpu(backend):
                return cls(found[1], found[0])
        except PalmEdgeError as error:
            if backend == TENSORRT:
                raise
            log.warning("Not building for a GPU of this machine: %s", error)
        if backend == RTX or RTX in installed_backends():
            return cls(RTX, targets=known_targets())
        return cls("cpu")

    def usual_precision(self, graphs: Iterable[Path]) -> str:
        if self.backend != "cpu":
            return "fp16"
        return "int8" if all(map(has_ranges, graphs)) else "fp32"

    def __str__(self) -> str:
        if self.backend == "cpu":
            return "the CPU model for ONNX Runtime"
        return f"{self.backend} engines for {self.gpu or ', '.join(self.targets)}"


def export_graph(graph: Path, precision: str, destination: Destination) -> dict[Path, str]:
    """The files made, each with a description."""
    plain = graph.with_suffix(f".{precision}.onnx")
    model = at_precision(graph, precision)
    load_engine(
        graph, precision=precision, backend="cpu" if destination.backend == "cpu" else EMULATED
    ).close()
    write_atomically(plain, model.SerializeToString())
    made = {plain: f"{precision} in standard ONNX operators"}
    if gpu := destination.gpu:
        choices = engine_specs(graph, precision, destination.backend)
        stored = plugin_first(choices, lambda spec: install(spec, gpu, afresh=True))
        state = "passed the parity gate"
    elif destination.targets:
        stored = build_engine(EngineSpec(graph.resolve(), precision, RTX), None, destination.targets)
        state = "unchecked until it first loads on a GPU"
    else:
        return made
    stored.save(path := exported_path(graph, precision))
    plugin = " with the plugin" if stored.fingerprint["roi_align"] == "plugin" else ""
    return made | {path: f"{precision} engine{plugin}, {state}"}
