"""A pipeline for a server, which has sinks to run and no frames to read."""

import math
import time

from ..pair_reader import PairReader
from ..sources import Source
from .pipeline import FrameHandler, Pipeline

STEP_S = 0.2


class NoCamera(Source):
    origin, has_ir = "upload", False

    def take(self, max_age_s: float = math.inf) -> None:
        time.sleep(STEP_S)

    def close(self) -> None:
        """It holds nothing."""


class CameralessPipeline(Pipeline):
    """That no frame comes is no fault here."""

    def __init__(self, reader: PairReader, handler: FrameHandler, budget_ms: float) -> None:
        super().__init__(NoCamera(), reader, handler, (), budget_ms)

    def faults(self) -> list[str]:
        return []

    def _step(self) -> bool:
        self._source.take()
        self._health.note_step()
        return True
