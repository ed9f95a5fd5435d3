"""Signs of life for systemd, which kills a terminal that stops giving them."""

import socket
import time
from contextlib import suppress

from ..pipeline import Pipeline
from .base import Sink

BEAT_S = 1.0


class Watchdog(Sink):
    """`address` is the value of NOTIFY_SOCKET."""

    def __init__(self, pipeline: Pipeline, address: str) -> None:
        self.next_tick = 0.0
        self._pipeline = pipeline
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._message = b"READY=1\nWATCHDOG=1"

    def tick(self) -> None:
        self.next_tick = time.monotonic() + BEAT_S
        if not self._pipeline.is_hung:
            with suppress(OSError):  # A manager that hears nothing ends us itself.
                self._socket.sendto(self._message, self._address)
                self._message = b"WATCHDOG=1"

    def close(self) -> None:
        self._socket.close()
