"""Gets a checked engine for this GPU: from the cache, from beside the graph, or by building it."""

import logging
import re
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from ..cache import StoredEngine, cache_folder, sole_builder
from ..cpu.library import import_onnxruntime
from ..cuda.gpu import Gpu
from ..errors import PalmEdgeError
from ..files import digest, write_atomically
from ..isolation import StoppedError
from ..parity import load_probes
from .builder import build_engine
from .kernel import compile_kernel
from .runner import TensorRtEngine
from .spec import EngineSpec, engine_specs
from .trial import try_engine

log = logging.getLogger(__name__)

Result = TypeVar("Result")

REFUSAL_LASTS_S = 24 * 3600  # Its cause may have passed, in a way that no message shows.
OUT_OF_MEMORY = re.compile(r"out.?of.?memory|insufficient.*memory|bad_alloc|MemoryError|NvMapMemAlloc", re.I)


class RefusedError(PalmEdgeError):
    """This spec does not work here, but another may."""


def exported_path(graph: Path, precision: str) -> Path:
    return graph.with_suffix(f".{precision}.engine")


def open_engine(graph: Path, precision: str, backend: str, gpu: Gpu) -> TensorRtEngine:
    def load(spec: EngineSpec) -> TensorRtEngine:
        stored = install(spec, gpu)
        try:
            return TensorRtEngine(stored.plan, spec, gpu)
        except PalmEdgeError:
            # Something has changed since it was checked. If that is the engine, this replaces it.
            stored = install(spec, gpu, afresh=True)
        return TensorRtEngine(stored.plan, spec, gpu)

    return plugin_first(engine_specs(graph, precision, backend), load)


def plugin_first(choices: list[EngineSpec], attempt: Callable[[EngineSpec], Result]) -> Result:
    for spec in choices[:-1]:
        try:
            return attempt(spec)
        except RefusedError as error:
            log.warning("The %s uses standard operators in place of the plugin: %s", choices[-1], error)
    return attempt(choices[-1])


def install(spec: EngineSpec, gpu: Gpu, afresh: bool = False) -> StoredEngine:
    """`afresh` trusts no earlier verdict, good or bad."""
    fingerprint = spec.fingerprint()
    key = digest(repr([fingerprint, gpu.name]).encode())[:16]
    path = cache_folder() / f"{spec.graph.stem}-{spec.precision}-{key}.engine"
    # A build can take minutes, so one that failed is not repeated at every start.
    refusal = path.with_suffix(f".cuda-{gpu.cuda}.refused")

    def fitting(source: Path) -> StoredEngine | None:
        stored = StoredEngine.load(source)
        fits = (
            stored
            and stored.fingerprint == fingerprint
            and {gpu.name, gpu.architecture} & {*stored.built_for}
        )
        return stored if fits else None

    def ready() -> StoredEngine | None:
        stored = None if afresh else fitting(path)
        return stored if stored and stored.checked_on == str(gpu) else None

    def admit(stored: StoredEngine) -> StoredEngine:
        checked = replace(stored, checked_on=str(gpu), parity=try_engine(stored.plan, spec, gpu).parity)
        checked.save(path)
        refusal.unlink(missing_ok=True)
        return checked

    if stored := ready():
        return stored
    # What the user can cure is found out before the build, and is not held against the engine.
    load_probes(spec.graph)
    import_onnxruntime()
    if spec.plugin:
        try:
            compile_kernel(gpu.architecture)
        except PalmEdgeError as error:
            raise RefusedError(error) from error
    with sole_builder(path.name):
        if stored := ready():
            return stored
        if refusal.exists() and not afresh and abs(time.time() - refusal.stat().st_mtime) < REFUSAL_LASTS_S:
            raise RefusedError(f"{refusal.read_text()} (an earlier result: `export-engine` tries again)")
        for source in (path, exported_path(spec.graph, spec.precision)):
            if stored := fitting(source):
                try:
                    return admit(stored)
                except PalmEdgeError as error:
                    if _is_passing(error):
                        raise
                    log.warning("Not using %s: %s", source, error)
        path.unlink(missing_ok=True)
        log.info("Building the %s for %s. This happens once.", spec, gpu.name)
        try:
            return admit(build_engine(spec, gpu))
        except PalmEdgeError as error:
            if _is_passing(error):
                raise
            write_atomically(refusal, str(error).encode())
            raise RefusedError(error) from error


def _is_passing(error: PalmEdgeError) -> bool:
    """True if the engine is not to blame, so that the next start should try it again."""
    return isinstance(error, StoppedError) or bool(OUT_OF_MEMORY.search(str(error)))
