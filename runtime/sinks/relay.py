"""A pulse on a GPIO line for each match."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import gpiod
from gpiod.line import Direction, Value

from ...engines.cuda.gpu import JETSON_RELEASE
from ...engines.errors import PalmEdgeError
from ..events import Event
from ..settings import MAX_PULSE_MS
from .base import Sink
from .pinmux import is_tristated

STUCK_S = 1.0


class Relay(Sink):
    """`line` is CHIP:LINE, where LINE is an offset or a name. Taking it turns it off."""

    def __init__(
        self, line: str, pulse_ms: int = 1000, active_low: bool = False, allow_print_only: bool = False
    ) -> None:
        chip, _, name = line.strip().partition(":")
        if not (chip and name) or not line.isprintable():
            raise PalmEdgeError(f"{line!r} names no GPIO line; write --relay as CHIP:LINE, from `gpioinfo`")
        if not 0 < pulse_ms <= MAX_PULSE_MS:
            raise PalmEdgeError(f"a relay's pulse must last 1 to {MAX_PULSE_MS} ms")
        self._name, self._pulse_s = line, pulse_ms / 1000
        self._line = int(name) if name.isdecimal() else name
        self._allow_print_only = allow_print_only
        self._off_at = math.inf
        off = gpiod.LineSettings(Direction.OUTPUT, active_low=active_low, output_value=Value.INACTIVE)
        device = Path("/dev", f"gpiochip{chip}" if chip.isdecimal() else chip)
        self.doubt: str | None = None
        """Why the pin might not follow the line, if that could not be ruled out."""
        with self._explained():
            if JETSON_RELEASE.exists():
                self._check_pinmux(device)
            self._request = gpiod.request_lines(str(device), consumer="palm-edge", config={self._line: off})

    @property
    def is_stuck(self) -> bool:
        return time.monotonic() > self._off_at + STUCK_S

    def emit(self, event: Event) -> None:
        if event.event != "match":
            return
        if event.seconds_left <= 0 or not (event.evidence == "print_and_veins" or self._allow_print_only):
            self.undelivered += 1
        else:
            self.next_tick = self._off_at = time.monotonic() + self._pulse_s
            self._set(Value.ACTIVE)

    def fail(self) -> None:
        self.tick()

    def tick(self) -> None:
        self._set(Value.INACTIVE)
        self._off_at = math.inf

    def close(self) -> None:
        try:
            self.tick()
        finally:
            self._request.release()

    def _check_pinmux(self, device: Path) -> None:
        with gpiod.Chip(str(device)) as chip:
            tristated = is_tristated(chip.get_line_info(self._line).name)
        if tristated:
            raise PalmEdgeError(
                f"the pin of {self._name} is tristated, so it would never move; make it an output in the "
                "pinmux, with a device tree overlay, and reboot"
            )
        if tristated is None:
            self.doubt = f"the pinmux of {self._name} cannot be read; `sudo palm-edge relay-off` checks it"

    def _set(self, value: Value) -> None:
        with self._explained():
            self._request.set_value(self._line, value)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, OverflowError) as error:
            raise PalmEdgeError(
                f"the relay {self._name} cannot be driven ({getattr(error, 'strerror', error)}); "
                "check with `gpioinfo` that this user can reach the line and that it is free"
            ) from None
