"""Builds, checks and times every kind of engine on this machine's GPU."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ..cuda.gpu import Gpu
from ..engine import PRECISIONS
from ..errors import PalmEdgeError
from ..tensorrt.builder import build_engine
from ..tensorrt.spec import engine_specs
from ..tensorrt.trial import Trial, try_engine
from .timing import RUNS


@dataclass(frozen=True)
class Finding:
    """Exactly one of `trial` and `error` is set."""

    graph: str
    precision: str
    plugin: bool
    trial: Trial | None = None
    error: str | None = None


def survey(graphs: Iterable[Path], backend: str, gpu: Gpu) -> Iterator[Finding]:
    """Always builds, so that the result speaks of this TensorRT as it is today. It installs nothing."""
    for graph in graphs:
        for precision in PRECISIONS:
            for spec in engine_specs(graph, precision, backend):
                try:
                    trial = try_engine(build_engine(spec, gpu).plan, spec, gpu, RUNS)
                    yield Finding(graph.stem, precision, spec.plugin, trial)
                except PalmEdgeError as error:
                    yield Finding(graph.stem, precision, spec.plugin, error=str(error))
