"""Process-wide set-up for the commands that watch cameras: signals, standard output and the log."""

import gc
import io
import logging
import os
import queue
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..runtime.sinks import Sink

STDOUT, STDERR = 1, 2
LOG_BACKLOG = 1000
LOG_DRAIN_S = 1.0


@contextmanager
def quick_start() -> Iterator[None]:
    """For the heavy imports. What they make lives for good, so no collection need ever look at it."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def interrupt_on_signals() -> None:
    """A service's stop, or a lost SSH link, then unwinds just as Ctrl-C does, and turns the relay off."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, signal.default_int_handler)


def reserve_stdout() -> None:
    """Send what C libraries print, as Jetson's camera driver does, to standard error.

    Python keeps the real standard output, unbuffered, so a stalled reader leaves nothing to flush at exit.
    """
    if sys.stdout is sys.__stdout__ and sys.stdout:
        sys.stdout.flush()
        stream = io.FileIO(os.dup(STDOUT), "w", closefd=False)
        os.dup2(STDERR, STDOUT)
        sys.stdout = io.TextIOWrapper(stream, sys.stdout.encoding, sys.stdout.errors, write_through=True)


def standard_output(as_json: bool) -> "Sink":
    if as_json:
        from ..runtime.sinks.base import JsonLines

        return JsonLines(getattr(sys.stdout.buffer, "raw", sys.stdout.buffer))
    from .display import Display  # Only people need wait for Rich.

    return Display()


class BackgroundLog(logging.Handler):
    """Writes to standard error from a thread, and drops lines while its reader is stalled."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: queue.Queue[str | threading.Event] = queue.Queue(LOG_BACKLOG)
        threading.Thread(target=self._write, name="log", daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(queue.Full):
            self._lines.put_nowait(self.format(record) + "\n")

    def flush(self) -> None:
        with suppress(queue.Full, KeyboardInterrupt):
            self._lines.put_nowait(written := threading.Event())
            written.wait(LOG_DRAIN_S)

    def _write(self) -> None:
        while True:
            if isinstance(line := self._lines.get(), threading.Event):
                line.set()
                continue
            with suppress(OSError):  # Not through sys.stderr, whose lock a blocked write would hold at exit.
                os.write(STDERR, line.encode(sys.stderr.encoding, "backslashreplace"))


def log_in_background() -> None:
    """A full pipe on standard error must stop neither the door nor its shutdown."""
    root = logging.getLogger()
    if any(getattr(handler, "stream", None) is sys.__stderr__ for handler in root.handlers):
        logging.basicConfig(format="%(message)s", handlers=[BackgroundLog()], force=True)
        logging.captureWarnings(True)
