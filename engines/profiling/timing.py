"""Times an engine on the GPU's own clock."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from statistics import median

from ..engine import Inputs
from ..tensorrt.runner import TensorRtEngine

RUNS = 200
# A CUDA graph's first launch also uploads it.
WARM_UP_RUNS = 3


@dataclass(frozen=True)
class EventTimes:
    """Medians between CUDA events."""

    with_transfers_ms: float
    without_transfers_ms: float

    def __str__(self) -> str:
        return f"{self.with_transfers_ms:.3f} ms with transfers, {self.without_transfers_ms:.3f} without"


def time_with_events(engine: TensorRtEngine, samples: Sequence[Inputs], runs: int = RUNS) -> EventTimes:
    """The samples take turns."""

    def median_ms(transfers: bool) -> float:
        times = engine.event_ms(islice(cycle(samples), WARM_UP_RUNS + runs), transfers=transfers)
        return median(times[WARM_UP_RUNS:])

    return EventTimes(median_ms(True), median_ms(False))
