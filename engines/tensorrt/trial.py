"""Tries a new engine on this machine's GPU, in a process that it is free to crash."""

import statistics
import time
from contextlib import closing
from dataclasses import dataclass
from itertools import cycle, islice

from ..cuda.gpu import Gpu
from ..isolation import run_isolated
from ..parity import check_parity, load_probes
from ..profiling.timing import EventTimes, time_with_events
from .runner import TensorRtEngine
from .spec import EngineSpec


@dataclass(frozen=True)
class Trial:
    """`median_ms` is a whole call, on the wall clock."""

    parity: dict[str, float]
    cuda_graph: bool
    median_ms: float | None = None
    events: EventTimes | None = None


def try_engine(plan: bytes, spec: EngineSpec, gpu: Gpu, runs: int = 0) -> Trial:
    """Raises unless the engine loads, runs and passes the parity gate. With `runs`, it is timed too."""
    return run_isolated(f"checking the {spec}", _try, plan, spec, gpu, runs)


def _try(plan: bytes, spec: EngineSpec, gpu: Gpu, runs: int) -> Trial:
    with closing(TensorRtEngine(plan, spec, gpu)) as engine:
        parity = check_parity(engine, spec.graph)
        if not runs:
            return Trial(parity, engine.replays_graph)
        probes, times = load_probes(spec.graph), []
        for probe in islice(cycle(probes), runs):
            start = time.perf_counter()
            engine.run(probe)
            times.append(time.perf_counter() - start)
        events = time_with_events(engine, probes, runs)
        return Trial(parity, engine.replays_graph, 1000 * statistics.median(times), events)
