"""Stand-ins for a recogniser and for cameras, so that the terminal's own logic is tested alone.

A stand-in frame states in its top rows which hand it shows, how well, and what is wrong with it.
"""

import itertools
import threading
import time
from contextlib import contextmanager
from functools import cache
from types import SimpleNamespace

import numpy as np

from palm_edge.engines.errors import PalmEdgeError
from palm_edge.runtime.door import Door
from palm_edge.runtime.geometry import Box
from palm_edge.runtime.pair_reader import PairReader
from palm_edge.runtime.pipeline import Pipeline
from palm_edge.runtime.recognition.problems import Problem
from palm_edge.runtime.recognition.reading import Reading
from palm_edge.runtime.recognition.template import Template
from palm_edge.runtime.sinks import Sink
from palm_edge.runtime.sources import Pair
from palm_edge.runtime.sources.camera_thread import CameraThread
from palm_edge.runtime.sources.live import Live
from palm_edge.runtime.sources.pair import Recorded

NOBODY, FIRST, SECOND, STRANGER = 0, 1, 2, 9
NAMES = {FIRST: "simulated-1", SECOND: "simulated-2"}
PROBLEMS = [None, *Problem]
_exposures = itertools.count()


def frame(hand, quality=50, problem=None, angle=0, grey=False, size=(48, 64)):
    """Like a sensor's, no two are the same."""
    image = np.full(size, 120, np.uint8)
    image[0, :4] = hand, quality, PROBLEMS.index(problem), angle
    image[1, :8] = list(next(_exposures).to_bytes(8, "little"))
    return image if grey else np.dstack([image] * 3)


@cache
def _descriptor(hand):
    values = np.random.default_rng(hand).normal(size=512).astype(np.float32)
    return values / np.linalg.norm(values)


def template(hand, veins=None, quality=50):
    return Template("stand-in", _descriptor(hand), bytes([hand, quality]), bytes([veins]) if veins else b"")


class StandInRecognizer:
    model_id = backend = precision = "stand-in"
    files = SimpleNamespace(require_trained=lambda: None)
    companions = SimpleNamespace(follow=lambda gallery: None)

    def __init__(self, delay_s=0.0):
        self.delay_s, self.broken, self.reads = delay_s, False, 0

    def read(self, bgr, ir=None, follow=None, follow_ir=None):
        self.reads += 1
        if self.delay_s:
            time.sleep(self.delay_s)
        if self.broken:
            raise PalmEdgeError("the engine gave NaN")
        hand, quality, problem, angle = bgr[0, :4, 0].tolist()
        if hand == NOBODY:
            return Reading(problem=Problem.NO_PALM, stage_ms={"detect": 1.0})
        box = Box(32, 24, 20, angle)
        if problem or (ir is not None and ir[0, 0] == NOBODY):
            return Reading(problem=PROBLEMS[problem] or Problem.NO_VEINS, box=box, stage_ms={"detect": 1.0})
        made = template(hand, None if ir is None else int(ir[0, 0]), quality)
        return Reading(made, box=box, quality=quality / 100, stage_ms={"detect": 1.0, "embed": 2.0})

    def compare(self, a, b):
        veins_agree = not (a.has_veins and b.has_veins) or a.vein_code == b.vein_code
        return float(a.print_code[0] == b.print_code[0] and veins_agree)

    def threshold(self, a, b, false_match_rate=1e-5):
        return 0.5


def shown(hand, frames=10, veins="same", **details):
    """Frames of one hand. `veins` is the hand that the infrared frames show, or None for no such frames."""
    veins = hand if veins == "same" else veins
    return [
        (frame(hand, **details), None if veins is None else frame(veins, grey=True)) for _ in range(frames)
    ]


def nobody(frames=15):
    return shown(NOBODY, frames)


def film(frames, has_ir=True):
    return Recorded((Pair(rgb, ir, index / 30) for index, (rgb, ir) in enumerate(frames)), "file", has_ir)


class Collector(Sink):
    wants_views = True

    def __init__(self):
        self.events, self.guidance, self.closed = [], [], False

    def emit(self, event):
        self.events.append(event)

    def show(self, view):
        if view.guidance not in self.guidance[-1:]:
            self.guidance.append(view.guidance)

    def close(self):
        self.closed = True

    @property
    def outcomes(self):
        return [(event.event, event.name or event.reason) for event in self.events]


def door_pipeline(source, matcher, sinks, **settings):
    reader = PairReader(matcher.recognizer, source.has_ir, matcher.allow_print_only)
    return Pipeline(source, reader, Door(matcher.recognizer, matcher), sinks, **settings)


class StandInCamera:
    """Gives `scene()` at a steady rate. It is its own capture, and counts what is asked of it."""

    timestamp = received = None

    def __init__(self, scene, fps=100, phase_s=0.0):
        self.scene, self.period_s, self.phase_s = scene, 1 / fps if fps else 0, phase_s
        self.plugged = True
        self.opened = self.closed = self.grabbed = self.decoded = 0

    def connect(self):
        if not self.plugged:
            raise PalmEdgeError("the camera does not exist; plug it in")
        self.opened += 1
        return self

    def grab(self):
        time.sleep(self.period_s and self.period_s - (time.monotonic() - self.phase_s) % self.period_s)
        self.grabbed += 1
        return self.plugged

    def decode(self):
        self.decoded += 1
        return self.scene()

    def close(self):
        self.closed += 1


def live(rgb, ir=None, skew_s=0.04):
    return Live(
        CameraThread("colour", rgb.connect),
        ir and CameraThread("infrared", ir.connect, infrared=True),
        skew_s,
    )


@contextmanager
def running(pipeline):
    """Runs it in a thread, and gives the list that its exception, if any, ends up in."""
    errors = []

    def run():
        try:
            pipeline.run()
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        yield errors
    finally:
        pipeline.stop()
        thread.join(20)
    assert not thread.is_alive()


def until(condition, timeout_s=20):
    deadline = time.monotonic() + timeout_s
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
