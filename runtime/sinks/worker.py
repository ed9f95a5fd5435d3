"""The threads and bounded queues between the pipeline and its sinks."""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Iterable
from contextlib import closing

from ...engines.errors import PalmEdgeError
from ..events import Event, Preview
from .base import Sink

CAPACITY = 64
DRAIN_S = 4.0

Item = Event | Preview | PalmEdgeError

log = logging.getLogger(__name__)


class SinkWorker:
    """With live cameras it never makes the pipeline wait. With files it does, so that nothing is lost."""

    def __init__(self, sink: Sink, live: bool) -> None:
        self.error: BaseException | None = None
        self._shed = 0
        self._sink, self._live = sink, live
        self._withholds_stale = live and not sink.wants_late_matches
        self._queue: deque[Item] = deque()
        self._change = threading.Condition()
        self._open = True
        self._thread = threading.Thread(target=self._serve, name="output", daemon=True)
        self._thread.start()

    @property
    def undelivered(self) -> int:
        return self._shed + self._sink.undelivered

    def send(self, item: Item) -> None:
        if isinstance(item, Preview) and not self._sink.wants_views:
            return
        with self._change:
            if not self._live:
                self._change.wait_for(lambda: len(self._queue) < 2 or self.error)
            elif isinstance(item, Preview):
                self._queue = deque(other for other in self._queue if not isinstance(other, Preview))
            elif len(self._queue) >= CAPACITY:
                self._shed += isinstance(self._queue.popleft(), Event)
            self._queue.append(item)
            self._change.notify_all()

    def close(self) -> None:
        with self._change:
            self._open = False
            self._change.notify_all()

    def join(self, timeout_s: float | None) -> None:
        self._thread.join(timeout_s)

    def _serve(self) -> None:
        try:
            with closing(self._sink):
                while self._open or self._queue:
                    if item := self._next():
                        self._deliver(item)
                    elif self._open and time.monotonic() >= self._sink.next_tick:
                        self._sink.next_tick = math.inf
                        self._sink.tick()
        except BaseException as error:  # Rich answers a closed pipe with SystemExit.
            with self._change:
                self.error = error
                self._change.notify_all()

    def _next(self) -> Item | None:
        idle_s = self._sink.next_tick - time.monotonic()
        with self._change:
            self._change.wait_for(lambda: self._queue or not self._open, min(idle_s, threading.TIMEOUT_MAX))
            self._change.notify_all()
            return self._queue.popleft() if self._queue else None

    def _deliver(self, item: Item) -> None:
        if isinstance(item, Preview):
            self._sink.show(item)
        elif isinstance(item, PalmEdgeError):
            self._sink.fail()
        elif self._withholds_stale and item.seconds_left <= 0:
            self._shed += 1
            log.warning("match %s was withheld from a receiver that had fallen behind", item.id)
        else:
            self._sink.emit(item)


class SinkGroup:
    """Hands each item to every sink's worker."""

    def __init__(self, sinks: Iterable[Sink], live: bool) -> None:
        self._workers = [SinkWorker(sink, live) for sink in sinks]

    @property
    def error(self) -> BaseException | None:
        return next((worker.error for worker in self._workers if worker.error), None)

    @property
    def undelivered(self) -> int:
        return sum(worker.undelivered for worker in self._workers)

    def send(self, item: Item) -> None:
        for worker in self._workers:
            worker.send(item)

    def close(self, wait: bool) -> None:
        """Close the sinks. Unless `wait` is set, one that is still busy after a few seconds is abandoned."""
        for worker in self._workers:
            worker.close()
        deadline = time.monotonic() + DRAIN_S
        for worker in self._workers:
            worker.join(None if wait else max(deadline - time.monotonic(), 0))


class Outbox(SinkGroup):
    """Keeps the items for the thread that sent them."""

    def __init__(self) -> None:
        super().__init__((), live=False)
        self._items: list[Item] = []

    def send(self, item: Item) -> None:
        self._items.append(item)

    def take(self) -> list[Item]:
        items, self._items = self._items, []
        return items
