"""Gets a checked INT8 engine for the CPU, from the cache or by making it."""

import platform
from contextlib import suppress
from pathlib import Path

import cv2

from ..cache import StoredEngine, cache_folder
from ..files import digest, source_digest
from ..graph.ranges import ranges_path
from .library import import_onnxruntime
from .runner import CpuEngine

# A change to any of these can change an engine, so it makes the cached ones stale.
SOURCES = ("cpu/roi_align.py", "cpu/int8.py", "graph/edit.py", "graph/roi_align.py")


def open_int8_engine(graph: Path) -> CpuEngine:
    fingerprint = {
        "graph": digest(graph.read_bytes()),
        "ranges": digest(ranges_path(graph).read_bytes()),
        "library": f"ONNX Runtime {import_onnxruntime().__version__}, OpenCV {cv2.__version__}",
        "code": source_digest(SOURCES),
    }
    key = digest(repr([fingerprint, platform.machine()]).encode())[:16]
    path = cache_folder() / f"{graph.stem}-int8-{key}.onnx"
    stored = StoredEngine.load(path)
    if not stored or stored.fingerprint != fingerprint:
        from ..isolation import run_isolated

        # Apart, or the memory that this takes would stay with the terminal for good.
        plan, parity = run_isolated(f"building the int8 {graph.stem}", build_checked, graph)
        stored = StoredEngine(plan, fingerprint, ["cpu"], platform.machine(), parity)
        # With no cache to write to, each start only takes a few seconds longer.
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            stored.save(path)
    return CpuEngine(stored.plan, "int8")


def build_checked(graph: Path) -> tuple[bytes, dict[str, float]]:
    from ..graph.variants import int8_for_cpu
    from ..parity import check_parity

    plan = int8_for_cpu(graph).SerializeToString()
    return plan, check_parity(CpuEngine(plan, "int8"), graph)
