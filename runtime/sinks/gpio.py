"""One GPIO output line."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import gpiod
from gpiod.line import Direction, Value

from ...engines.cuda.gpu import JETSON_RELEASE
from ...engines.errors import PalmEdgeError
from .pinmux import is_tristated


class OutputLine:
    """`line` is CHIP:LINE, where LINE is an offset or a name. Taking it turns it off, and so does `close`.

    `setting` is the flag that named it, for messages.
    """

    def __init__(self, setting: str, line: str, active_low: bool = False) -> None:
        chip, _, name = line.strip().partition(":")
        if not (chip and name) or not line.isprintable():
            raise PalmEdgeError(
                f"{line!r} names no GPIO line; write --{setting} as CHIP:LINE, from `gpioinfo`"
            )
        self._setting, self._name = setting, line
        self._line = int(name) if name.isdecimal() else name
        off = gpiod.LineSettings(Direction.OUTPUT, active_low=active_low, output_value=Value.INACTIVE)
        device = Path("/dev", f"gpiochip{chip}" if chip.isdecimal() else chip)
        self.doubt: str | None = None
        """Why the pin might not follow the line, if that could not be ruled out."""
        with self._explained():
            if JETSON_RELEASE.exists():
                self._check_pinmux(device)
            self._request = gpiod.request_lines(str(device), consumer="palm-edge", config={self._line: off})

    def set(self, on: bool) -> None:
        with self._explained():
            self._request.set_value(self._line, Value.ACTIVE if on else Value.INACTIVE)

    def close(self) -> None:
        try:
            self.set(False)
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

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, OverflowError) as error:
            raise PalmEdgeError(
                f"the {self._setting} {self._name} cannot be driven ({getattr(error, 'strerror', error)}); "
                "check with `gpioinfo` that this user can reach the line and that it is free"
            ) from None
