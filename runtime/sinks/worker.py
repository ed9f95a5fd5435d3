"""The thread and the bounded queue between the pipeline and one sink."""

import logging
import math
import threading
import time
from collections import deque
from contextlib import closing

from ...engines.errors import PalmEdgeError
from ..events import Event, View
from .base import STALE_S, Sink

CAPACITY = 64
DRAIN_S = 2.0

Item = Event | View | PalmEdgeError

log = logging.getLogger(__name__)


class Outlet:
    """With live cameras it never makes the pipeline wait. With files it does, so that nothing is lost."""

    def __init__(self, sink: Sink, live: bool) -> None:
        self.error: BaseException | None = None
        self._shed = 0
        self._sink, self._live = sink, live
        self._stale_s = STALE_S if live and not sink.wants_late_matches else math.inf
        self._queue: deque[tuple[Item, float]] = deque()
        self._change = threading.Condition()
        self._open = True
        self._thread = threading.Thread(target=self._serve, name="output", daemon=True)
        self._thread.start()

    @property
    def undelivered(self) -> int:
        return self._shed + self._sink.undelivered

    def send(self, item: Item) -> None:
        if isinstance(item, View) and not self._sink.wants_views:
            return
        with self._change:
            if not self._live:
                self._change.wait_for(lambda: len(self._queue) < 2 or self.error)
            elif isinstance(item, View):
                self._queue = deque(entry for entry in self._queue if not isinstance(entry[0], View))
            elif len(self._queue) >= CAPACITY:
                self._shed += isinstance(self._queue.popleft()[0], Event)
            self._queue.append((item, time.monotonic()))
            self._change.notify_all()

    def close(self) -> None:
        with self._change:
            self._open = False
            self._change.notify_all()

    def join(self, patient: bool) -> None:
        self._thread.join(None if patient else DRAIN_S)

    def _serve(self) -> None:
        try:
            with closing(self._sink):
                while self._open or self._queue:
                    if entry := self._next():
                        self._deliver(*entry)
                    elif self._open and time.monotonic() >= self._sink.next_tick:
                        self._sink.next_tick = math.inf
                        self._sink.tick()
        except BaseException as error:  # Rich answers a closed pipe with SystemExit.
            with self._change:
                self.error = error
                self._change.notify_all()

    def _next(self) -> tuple[Item, float] | None:
        idle_s = self._sink.next_tick - time.monotonic()
        with self._change:
            self._change.wait_for(lambda: self._queue or not self._open, min(idle_s, threading.TIMEOUT_MAX))
            self._change.notify_all()
            return self._queue.popleft() if self._queue else None

    def _deliver(self, item: Item, sent: float) -> None:
        if isinstance(item, View):
            self._sink.show(item)
        elif isinstance(item, PalmEdgeError):
            self._sink.fail()
        elif item.event == "match" and time.monotonic() - sent > self._stale_s:
            self._shed += 1
            log.warning("match %s was withheld from a receiver that had fallen behind", item.id)
        else:
            self._sink.emit(item)
