"""A pulse on a GPIO line for each match."""

import math
import time

from ...engines.errors import PalmEdgeError
from ..events import Event
from ..settings import MAX_PULSE_MS
from .base import Sink, may_open
from .gpio import OutputLine

STUCK_S = 1.0


class Relay(Sink):
    """`line` is CHIP:LINE, where LINE is an offset or a name. Taking it turns it off."""

    def __init__(
        self, line: str, pulse_ms: int = 1000, active_low: bool = False, allow_print_only: bool = False
    ) -> None:
        if not 0 < pulse_ms <= MAX_PULSE_MS:
            raise PalmEdgeError(f"a relay's pulse must last 1 to {MAX_PULSE_MS} ms")
        self._pulse_s, self._allow_print_only = pulse_ms / 1000, allow_print_only
        self._off_at = math.inf
        self._line = OutputLine("relay", line, active_low)
        self.doubt = self._line.doubt

    @property
    def is_stuck(self) -> bool:
        return time.monotonic() > self._off_at + STUCK_S

    def emit(self, event: Event) -> None:
        if may_open(event, self._allow_print_only):
            self.next_tick = self._off_at = time.monotonic() + self._pulse_s
            self._line.set(True)
        elif event.event == "match":
            self.undelivered += 1

    def fail(self) -> None:
        self.tick()

    def tick(self) -> None:
        self._line.set(False)
        self._off_at = math.inf

    def close(self) -> None:
        self._line.close()
        self._off_at = math.inf
