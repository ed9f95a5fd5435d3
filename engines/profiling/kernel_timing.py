"""Times the plugin's kernel alone, and its peers on the same work with the same clock."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median

import numpy as np

from ..cuda.device import Action, Stream, open_device
from ..cuda.gpu import Gpu
from ..errors import PalmEdgeError
from ..isolation import run_isolated
from ..tensorrt.kernel import Kernel
from .roi_align_cases import RoiAlignCase, find_cases
from .timing import WARM_UP_RUNS

# A launch from Python takes longer than such a kernel runs, so each replay holds many.
LAUNCHES, REPLAYS = 100, 20
# Of the largest input value.
TOLERANCE = 1e-3

# It gives the launcher of a CUDA graph that samples the case's examples in turn, LAUNCHES times in all.
Sampler = Callable[[RoiAlignCase, Stream], AbstractContextManager[Action]]


@dataclass(frozen=True)
class KernelTimes:
    """The median microseconds of one launch by case, or why there are none."""

    microseconds: dict[str, float] = field(default_factory=dict)
    error: str | None = None


def time_kernels(graphs: Iterable[Path], gpu: Gpu, peers: Mapping[str, Sampler]) -> dict[str, KernelTimes]:
    """By sampler. Each has a process of its own, so one that fails costs the others nothing."""
    cases, results = find_cases(graphs), {}
    for name, sampler in {"plugin": partial(plugin_sampler, gpu.architecture), **peers}.items():
        try:
            results[name] = KernelTimes(run_isolated(f"timing the {name} kernel", time_cases, sampler, cases))
        except PalmEdgeError as error:
            results[name] = KernelTimes(error=str(error))
    return results


def side_by_side(results: Mapping[str, KernelTimes]) -> Iterator[str]:
    """A line for each case, then one for each sampler that failed."""
    timed = {name: result.microseconds for name, result in results.items() if not result.error}
    for case in next(iter(timed.values()), ()):
        yield f"{case}: " + ", ".join(f"{name} {by_case[case]:.1f} us" for name, by_case in timed.items())
    yield from (f"{name} was not timed: {result.error}" for name, result in results.items() if result.error)


def time_cases(sampler: Sampler, cases: Iterable[RoiAlignCase]) -> dict[str, float]:
    device, microseconds = open_device(), {}
    with device.current(), ExitStack() as cleanup:
        stream = device.stream(cleanup)
        elapsed_ms = stream.timer(cleanup)
        for case in cases:
            with sampler(case, stream) as replay:
                times = [elapsed_ms(replay) for _ in range(WARM_UP_RUNS + REPLAYS)]
            microseconds[str(case)] = 1000 * median(times[WARM_UP_RUNS:]) / LAUNCHES
    return microseconds


@contextmanager
def plugin_sampler(architecture: str, case: RoiAlignCase, stream: Stream) -> Iterator[Action]:
    """Afterwards it checks what the kernel wrote: a wrong answer has no time worth reporting."""
    device, kernel = open_device(), Kernel(architecture)
    with ExitStack() as cleanup:
        launches, outputs = [], []
        for example in case.examples:
            addresses = []
            for array in (example.features, example.boxes, np.full_like(example.pooled, np.nan)):
                pinned = device.allocate_pinned(array.nbytes, cleanup)
                pinned.view(np.float32)[:] = array.ravel()
                addresses.append(device.allocate(array.nbytes, cleanup))
                stream.upload(addresses[-1], pinned)
                stream.wait()
            outputs.append((pinned, addresses[-1]))
            shape = example.features.shape
            launches.append(partial(kernel.launch, False, addresses, shape, case.settings, stream.handle))

        def launch_all() -> None:
            for launch in islice(cycle(launches), LAUNCHES):
                launch()

        if not (replay := stream.capture(launch_all, cleanup)):
            raise PalmEdgeError(f"{device.name} has no CUDA graphs; use cuda-bindings to time the kernel")
        yield replay
        for example, (pinned, address) in zip(case.examples, outputs, strict=True):
            stream.download(pinned, address)
            stream.wait()
            error = np.abs(pinned.view(np.float32) - example.pooled.ravel()).max()
            if not error <= TOLERANCE * np.abs(example.features).max():
                raise PalmEdgeError(
                    f"the kernel is off by {error:.3g} on {case}; run `palm-edge doctor --gpu`"
                )
