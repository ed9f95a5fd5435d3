"""One camera's thread: it passes on fresh frames, and reconnects after an unplug, stall, freeze or lag."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing

from ...engines.errors import PalmEdgeError
from ..events import STALE_S
from ..geometry import Image
from .capture import STALL_S, Capture
from .frames import Emitter, Frame, FrameClock, fingerprint, is_flat, sample

FROZEN_S = 10.0  # Longer than a still scene lasts between the key frames of a compressed stream.
BEHIND_S = 2.0  # A camera that is late for this long is reopened, which drops its backlog.
RECONNECT_S = 0.25
MAX_RECONNECT_S = 2.0
IDLE_PERIOD_S = 0.09

log = logging.getLogger(__name__)


class CameraThread:
    """`ready` ends with the first frame, or with the reason why there is none: that is not retried."""

    def __init__(self, label: str, connect: Callable[[], Capture], infrared: bool = False) -> None:
        self.label = label
        self.idle = False
        self.ready: Future[None] = Future()
        self._connect = connect
        self._emitter = Emitter() if infrared else None
        # Several, as a hung driver may cycle through its buffers. They outlast a reconnect.
        self._recent: deque[int] = deque(maxlen=8)
        self._lost = False
        self._stop = threading.Event()

    def start(self, deliver: Callable[[Frame], None]) -> None:
        self._thread = threading.Thread(target=self._run, args=(deliver,), name="capture", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()

    def join(self) -> None:
        self._thread.join(STALL_S + 1)

    def _run(self, deliver: Callable[[Frame], None]) -> None:
        pause = RECONNECT_S
        while True:
            try:
                with closing(self._connect()) as capture:
                    self._relay(capture, deliver)
            except Exception as error:  # Whatever a driver throws, the camera must be tried again.
                known = isinstance(error, PalmEdgeError)
                failure = str(error) if known else f"{self.label} failed ({type(error).__name__}); replug it"
                if not self.ready.done():
                    self.ready.set_exception(PalmEdgeError(failure))
                    return
                if not self._lost and not self._stop.is_set():
                    log.warning("%s (reconnecting)", failure)
                    self._lost, pause = True, RECONNECT_S
            if self._stop.wait(pause):
                return
            pause = min(2 * pause, MAX_RECONNECT_S)

    def _relay(self, capture: Capture, deliver: Callable[[Frame], None]) -> None:
        decoded = changed = time.monotonic()
        clock, late_since = FrameClock(), None
        while not self._stop.is_set():
            if not capture.grab():
                raise PalmEdgeError(f"{self.label} gives no frames; check its connection")
            now = time.monotonic()
            delay_s = clock.delay_s(now, capture.timestamp, capture.received)
            late_since = None if delay_s <= STALE_S else late_since or now
            if late_since and now - late_since > BEHIND_S:
                raise PalmEdgeError(f"{self.label} is {delay_s:.0f} s behind; if that recurs, lower its rate")
            if self.idle and now - decoded < IDLE_PERIOD_S:
                continue
            decoded = now
            image = capture.decode()
            if image is not None and self._is_fresh(sample(image)):
                changed = now
                deliver(Frame(image, now, delay_s))
                self._note_working()
            elif now - changed > FROZEN_S:
                raise PalmEdgeError(f"{self.label} is frozen or sends damaged frames; check its connection")

    def _is_fresh(self, pixels: Image) -> bool:
        if self._emitter and not self._emitter.is_lit(pixels):
            return False
        if is_flat(pixels):  # A dark scene repeats itself, and can show no palm.
            return True
        mark = fingerprint(pixels)
        if mark in self._recent:
            return False
        self._recent.append(mark)
        return True

    def _note_working(self) -> None:
        if not self.ready.done():
            self.ready.set_result(None)
        if self._lost:
            log.warning("%s is back", self.label)
            self._lost = False
