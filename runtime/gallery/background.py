"""Writes that no decision may wait for."""

import logging
import queue
import threading
from collections.abc import Callable
from contextlib import suppress

from ...engines.errors import PalmEdgeError

CAPACITY = 1024
STALLED_S = 5.0

log = logging.getLogger(__name__)


class BackgroundWriter:
    """Runs jobs in order on one thread. They may be dropped, so each must be one that can come again."""

    def __init__(self) -> None:
        self._jobs: queue.Queue[Callable[[], None] | None] = queue.Queue(CAPACITY)
        self._thread: threading.Thread | None = None
        self._progress = threading.Condition()
        self._unfinished = 0
        self._is_failing = False

    def submit(self, job: Callable[[], None]) -> None:
        with self._progress, suppress(queue.Full):
            self._jobs.put_nowait(job)
            self._unfinished += 1
            if self._thread is None:
                self._thread = threading.Thread(target=self._serve, name="gallery-writer", daemon=True)
                self._thread.start()

    def flush(self) -> None:
        """Wait for the jobs so far, unless one of them stalls."""
        with self._progress:
            while self._unfinished and self._progress.wait(STALLED_S):
                pass

    def close(self) -> None:
        self.flush()
        with suppress(queue.Full):
            self._jobs.put_nowait(None)

    def _serve(self) -> None:
        while job := self._jobs.get():
            try:
                job()
                self._is_failing = False
            except Exception as error:
                if not self._is_failing:
                    expected = isinstance(error, PalmEdgeError | OSError)
                    log.warning("the gallery could not be updated: %s", error, exc_info=not expected)
                self._is_failing = True
            with self._progress:
                self._unfinished -= 1
                self._progress.notify_all()
