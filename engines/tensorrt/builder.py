"""One way to build, for TensorRT 10.3 to 11.x and TensorRT-RTX: strongly typed, precision in the graph."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from ..cache import StoredEngine, writable_cache
from ..cuda.device import open_device
from ..cuda.gpu import Gpu
from ..engine import one_line
from ..errors import PalmEdgeError
from ..files import digest, write_atomically
from ..isolation import report_progress, run_isolated
from .libraries import RTX, import_tensorrt, shared_logger
from .plugin import register_plugin
from .spec import EngineSpec


def build_engine(spec: EngineSpec, gpu: Gpu | None, targets: Sequence[str] = ()) -> StoredEngine:
    """For this machine's `gpu` or, with TensorRT-RTX and no need of a GPU, for `targets`. It is unchecked."""
    built_for = [gpu.name] if gpu else list(targets)
    fingerprint = spec.fingerprint()
    timings = writable_cache() / f"{digest(repr([fingerprint['library'], built_for]).encode())[:16]}.timings"
    plan = run_isolated(f"building the {spec}", _build, spec, gpu, targets, timings)
    return StoredEngine(plan, fingerprint, built_for)


def known_targets() -> list[str]:
    """The GPU architectures for which the installed TensorRT-RTX builds. On Turing it has no FP32 MatMul."""
    names = (name.lower() for name in import_tensorrt(RTX).ComputeCapability.__members__)
    return [name for name in names if name.startswith("sm") and name != "sm75"]


def _build(spec: EngineSpec, gpu: Gpu | None, targets: Sequence[str], timings: Path) -> bytes:
    from ..graph.variants import at_precision

    graph = at_precision(spec.graph, spec.precision, spec.plugin).SerializeToString()
    trt = import_tensorrt(spec.backend)
    with open_device().current() if gpu else nullcontext():
        if gpu and spec.plugin:
            register_plugin(trt, gpu.architecture)
        logger = shared_logger(trt)
        builder = trt.Builder(logger)
        network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
        parser = trt.OnnxParser(network, logger)
        if not parser.parse(graph):
            reason = one_line(parser.get_error(0)) if parser.num_errors else logger.reason()
            raise PalmEdgeError(f"TensorRT cannot read the {spec} ({reason}); try a newer release of it")
        config = builder.create_builder_config()
        # TF32 is on by default, and would compute the sampling grid with no more bits than FP16 has.
        config.clear_flag(trt.BuilderFlag.TF32)
        config.progress_monitor = monitor = _progress_monitor(trt)
        if spec.backend == RTX:
            _aim(trt, config, targets)
        timing_cache = _attach_timing_cache(config, timings)
        plan = builder.build_serialized_network(network, config)
        if plan is None:
            raise PalmEdgeError(
                f"TensorRT cannot build the {spec} ({logger.reason()}); "
                "free some GPU memory or try another precision"
            )
        measured = bytes(timing_cache.serialize())
        write_atomically(timings, digest(measured).encode() + b"\n" + measured)
        del monitor  # It had to outlive the build.
        return bytes(plan)


def _aim(trt: Any, config: Any, targets: Sequence[str]) -> None:
    """RTX's own settings: the architectures, and memory that a CUDA graph can capture."""
    config.set_flag(trt.BuilderFlag.REQUIRE_USER_ALLOCATION)
    names = [target.upper() for target in targets] or ["CURRENT"]
    config.num_compute_capabilities = len(names)
    for index, name in enumerate(names):
        if not config.set_compute_capability(getattr(trt.ComputeCapability, name), index):
            raise PalmEdgeError(f"TensorRT-RTX cannot add the target {name.lower()}; build for it alone")


def _attach_timing_cache(config: Any, path: Path) -> Any:
    """Earlier builds' kernel timings if they are whole and TensorRT accepts them, else an empty cache."""
    checksum, _, measured = (path.read_bytes() if path.exists() else b"").partition(b"\n")
    cache = config.create_timing_cache(measured) if checksum == digest(measured).encode() else None
    if cache is None or not config.set_timing_cache(cache, False):
        cache = config.create_timing_cache(b"")
        config.set_timing_cache(cache, False)
    return cache


def _progress_monitor(trt: Any) -> Any:
    class Monitor(trt.IProgressMonitor):  # type: ignore[misc]
        def __init__(self) -> None:
            trt.IProgressMonitor.__init__(self)
            self.steps: dict[str, int] = {}

        def phase_start(self, phase: str, parent: str | None, steps: int) -> None:
            self.steps[phase] = steps

        def step_complete(self, phase: str, step: int) -> bool:
            report_progress(phase, step + 1, self.steps.get(phase, step + 1))
            return True

        def phase_finish(self, phase: str) -> None: ...

    return Monitor()
