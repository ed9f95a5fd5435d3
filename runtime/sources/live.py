"""Live cameras: frames pair by time, the newest pair wins, and nothing queues."""

import logging
import math
import threading
import time
from dataclasses import replace
from functools import partial

from .camera_thread import CameraThread
from .frames import Frame
from .pair import Pair, Source, make_pair

RGB, IR = 0, 1
UNPAIRED_S = 0.4
POLL_S = 0.25

log = logging.getLogger(__name__)


class FramePairer:
    """Joins two cameras' frames as they arrive. No frame is used twice."""

    def __init__(self, skew_s: float) -> None:
        self._skew_s = skew_s
        self._waiting: list[Frame | None] = [None, None]
        self._arrived = [-math.inf, -math.inf]
        self._period = [2 * skew_s, 2 * skew_s]

    def offer(self, camera: int, frame: Frame) -> tuple[Frame, Frame] | None:
        gap = min(frame.time - self._arrived[camera], 2 * self._skew_s)
        self._period[camera] += 0.3 * (gap - self._period[camera])
        self._arrived[camera], self._waiting[camera] = frame.time, frame
        rgb, ir = self._waiting
        # Past half of the other camera's period, its next frame will be the nearer one.
        if rgb and ir and abs(rgb.time - ir.time) <= min(self._skew_s, 0.55 * self._period[1 - camera]):
            self._waiting = [None, None]
            return rgb, ir
        return None


class Live(Source):
    """When infrared frames stop coming, colour frames go on alone, so that people can be told why."""

    origin = "live"

    def __init__(self, rgb: CameraThread, ir: CameraThread | None, skew_s: float) -> None:
        self.has_ir = ir is not None
        self._cameras = [rgb, ir] if ir else [rgb]
        self._pairing = FramePairer(skew_s)
        self._arrival = threading.Condition()
        self._newest: tuple[Frame, Frame | None, bool] | None = None
        self._last_ir: Frame | None = None
        self._paired_at = math.inf
        self._idle = self._warned = False
        try:
            for index, camera in enumerate(self._cameras):
                camera.start(partial(self._offer, index))
            for camera in self._cameras:
                camera.ready.result()
        except BaseException:
            self.close()
            raise
        with self._arrival:
            self._paired_at = time.monotonic()

    def _offer(self, camera: int, frame: Frame) -> None:
        with self._arrival:
            if camera == IR:
                self._last_ir = frame
            if self._idle:
                if camera == RGB:
                    self._publish(frame, self._last_ir)
                    self._last_ir = None
            elif frames := self._pairing.offer(camera, frame):
                self._paired_at, self._warned = frame.time, False
                self._publish(*frames)
            elif camera == RGB and not self.has_ir:
                self._publish(frame, None)
            elif camera == RGB and frame.time - self._paired_at > UNPAIRED_S:
                if not self._warned:
                    log.warning("no infrared frame pairs with the colour frames; check it, and --skew-ms")
                self._warned = True
                self._publish(frame, None)

    def _publish(self, rgb: Frame, ir: Frame | None) -> None:
        self.dropped += self._newest is not None
        self._newest = rgb, ir, self._idle
        self._arrival.notify()

    def take(self, max_age_s: float = math.inf) -> Pair | None:
        with self._arrival:
            if self._newest and time.monotonic() - arrived(*self._newest) > max_age_s:
                self._newest = None
                self.dropped += 1
            self._arrival.wait_for(lambda: self._newest, POLL_S)
            newest, self._newest = self._newest, None
        if newest is None:
            return None
        rgb, ir, idle = newest
        captured = min(frame.time - frame.delay_s for frame in (rgb, ir) if frame)
        pair = make_pair(rgb.image, ir.image if ir else None, arrived(*newest), idle=idle)
        return replace(pair, delay_s=pair.time - captured, skew_s=abs(rgb.time - (ir or rgb).time))

    def set_idle(self, idle: bool) -> None:
        if idle != self._idle:
            with self._arrival:
                self._idle, self._paired_at = idle, time.monotonic()
                for camera in self._cameras:
                    camera.idle = idle

    def close(self) -> None:
        for camera in self._cameras:
            camera.stop()
        for camera in self._cameras:
            camera.join()


def arrived(rgb: Frame, ir: Frame | None, idle: bool) -> float:
    return rgb.time if idle or ir is None else min(rgb.time, ir.time)
