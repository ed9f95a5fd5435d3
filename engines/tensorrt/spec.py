"""What an engine is made from."""

from dataclasses import dataclass
from pathlib import Path

from ..engine import ROI_ALIGN
from ..files import digest, source_digest
from ..graph.ranges import Ranges
from .libraries import TENSORRT, import_tensorrt

# A change to any of these can change an engine, so it makes the cached ones stale.
SOURCES = (
    "tensorrt/builder.py",
    "graph/fp16.py",
    "graph/edit.py",
    "graph/int8.py",
    "tensorrt/plugin.py",
    "tensorrt/roi_align.cu",
    "graph/roi_align.py",
    "graph/variants.py",
)


@dataclass(frozen=True)
class EngineSpec:
    graph: Path
    precision: str
    backend: str
    plugin: bool = False

    def __str__(self) -> str:
        return f"{self.precision} {self.graph.stem}" + (" with the plugin" if self.plugin else "")

    def fingerprint(self) -> dict[str, str]:
        """All that an engine depends on, but for the GPU."""
        return {
            "graph": digest(self.graph.read_bytes()),
            "precision": self.precision,
            "ranges": digest(repr(Ranges.load(self.graph)).encode()) if self.precision == "int8" else "",
            "roi_align": "plugin" if self.plugin else "standard",
            "library": f"{self.backend} {import_tensorrt(self.backend).__version__}",
            "code": source_digest(SOURCES),
        }


def engine_specs(graph: Path, precision: str, backend: str) -> list[EngineSpec]:
    """The ways to build this graph, best first. TensorRT-RTX aborts when it parses a plugin."""
    can_use_plugin = backend == TENSORRT and ROI_ALIGN.encode() in graph.read_bytes()
    return [
        EngineSpec(graph.resolve(), precision, backend, plugin)
        for plugin in (True, False)
        if can_use_plugin or not plugin
    ]
