"""Follows the palm from frame to frame, and notices when the scene has gone empty."""

import time

from ..geometry import Box
from ..pair_reader import PairReader
from ..recognition.problems import Problem
from ..recognition.reading import Reading
from ..sources import Pair

IDLE_AFTER_S = 2.0
FOLLOW_S = 0.5  # Then the whole frame is searched again, in case something in the background holds the box.


class Tracker:
    def __init__(self, reader: PairReader) -> None:
        self._reader = reader
        self._box: Box | None = None
        self._ir_box: Box | None = None
        self._shapes: dict[str, tuple[int, ...]] = {}
        self._searched_at = 0.0
        self._palm_at = time.monotonic()

    @property
    def is_idle(self) -> bool:
        return time.monotonic() - self._palm_at > IDLE_AFTER_S

    def read(self, pair: Pair) -> Reading:
        if pair.idle:
            reading = self._reader.recognizer.read(pair.rgb)
        else:
            if self._box is None or pair.time - self._searched_at > FOLLOW_S:
                self._box, self._searched_at = None, pair.time
            reading = self._reader.read(pair, self._box, self._box and self._ir_box)
        if found := reading.problem is not Problem.NO_PALM:
            self._palm_at = time.monotonic()
        self._box = reading.box if found and not pair.file else None
        self._ir_box = reading.ir_box
        return reading

    def reset(self) -> None:
        self._box = None

    def size_changed(self, pair: Pair) -> bool:
        """True if either frame differs in size from that camera's last."""
        before = self._shapes
        self._shapes = before | {"rgb": pair.rgb.shape} | ({} if pair.ir is None else {"ir": pair.ir.shape})
        return any(self._shapes[camera] != shape for camera, shape in before.items())
