"""The serial line to the panel."""

import math
import os
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager

import osdp
import serial

from ....engines.errors import PalmEdgeError

WRITE_S = 0.1


class Port(osdp.Channel):
    """libosdp calls it from C, so it never raises: it notes a `fault` and falls silent."""

    def __init__(self, path: str, baud: int) -> None:
        try:
            self._serial = serial.Serial(path, baud, timeout=0, write_timeout=WRITE_S, exclusive=True)
        except (OSError, ValueError, termios.error) as error:
            cause = os.strerror(number) if (number := getattr(error, "errno", None)) else "no serial port"
            raise PalmEdgeError(
                f"the OSDP port {path} cannot be opened ({cause}); check the adapter, that this user is in "
                "its group, and that no other program holds it"
            ) from None
        self.fault: str | None = None
        self.send_by = math.inf
        """Nothing is written after this `time.monotonic()`."""
        self._last = b""
        self._perishable = b"", math.inf

    def expire_last_packet(self, deadline: float) -> None:
        """A panel that missed a reply asks again, however much later, and libosdp then repeats the packet.

        Past `deadline` the repeat is dropped, so that the panel times out and starts afresh.
        """
        self._perishable = self._last, deadline

    def read(self, max_bytes: int) -> bytes:
        with self._noting_faults():
            return self._serial.read(max_bytes)
        return b""

    def write(self, buf: bytes) -> int:
        packet, deadline = self._perishable
        if buf != packet:
            self._perishable, deadline = (b"", math.inf), self.send_by
        self._last = bytes(buf)
        if time.monotonic() < deadline and not self.fault:
            with self._noting_faults():
                self._serial.write(buf)
        return len(buf)

    def flush(self) -> None:
        with self._noting_faults():
            self._serial.reset_input_buffer()

    def close(self) -> None:
        with self._noting_faults():
            self._serial.reset_output_buffer()
        self._serial.close()

    @contextmanager
    def _noting_faults(self) -> Iterator[None]:
        try:
            yield
        except (OSError, termios.error):
            self.fault = "the serial port has failed; check the adapter"
