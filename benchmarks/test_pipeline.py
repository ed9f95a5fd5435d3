"""The terminal on one core, fed simulated hands by two stand-in cameras. A missed target fails its test."""

import gc
import itertools
import os
import time
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import pytest
from terminal_stand_ins import (
    NAMES,
    STRANGER,
    StandInCamera,
    StandInRecognizer,
    door_pipeline,
    frame,
    live,
    running,
    template,
    until,
)

from palm_edge.runtime import Recognizer
from palm_edge.runtime.gallery import Gallery
from palm_edge.runtime.matcher import Matcher
from palm_edge.runtime.simulated import SimulatedHand, SimulatedRig
from palm_edge.runtime.simulated.cameras import EMPTY_FRAMES, MOVING_FRAMES
from palm_edge.runtime.sinks import Sink
from palm_edge.runtime.sinks.base import Audit, JsonLines

FPS, BUDGET_MS, SECONDS = 30, 33, 30
RIG = SimulatedRig()

pytestmark = pytest.mark.usefixtures("private_home")


@pytest.fixture(scope="module")
def shots():
    """Each hand hovers for over a second, as a person does until something happens."""
    visits = (list(RIG.visit(SimulatedHand(hand), seed=hand)) for hand in NAMES)
    edge = EMPTY_FRAMES + MOVING_FRAMES
    return [shot for visit in visits for shot in visit[:edge] + 4 * visit[edge:-edge] + visit[-edge:]]


@pytest.fixture
def matcher():
    rng = np.random.default_rng(0)
    with Recognizer() as recognizer, Gallery(create=True) as gallery:
        matcher = Matcher(recognizer, gallery)
        for hand, name in NAMES.items():
            poses = [RIG.shoot(SimulatedHand(hand), RIG.pose(rng), seed) for seed in range(3)]
            matcher.enroll(name, [recognizer.embed(shot.rgb, shot.ir) for shot in poses])
        yield matcher


def cameras(shots, fps=FPS, offset_s=0.008, mjpeg=False):
    """Both play the same loop by the clock. With `mjpeg`, each frame is decoded as a USB camera's is."""

    def camera(images, phase_s):
        packed = [cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, 80))[1] for image in images]

        def scene():
            index = int((time.monotonic() - phase_s) * fps) % len(images)
            return cv2.imdecode(packed[index], cv2.IMREAD_COLOR) if mjpeg else images[index].copy()

        return StandInCamera(scene, fps, phase_s)

    return camera([shot.rgb for shot in shots], 0), camera([shot.ir for shot in shots], offset_s)


class FrameTimer(Sink):
    """Times pairs that show a palm, from the camera's tick before the older frame's stamp to a sink."""

    wants_views = True

    def __init__(self, offset_s=0.008):
        self.ms, self.matches, self._phases = [], 0, (0, offset_s)

    def emit(self, event):
        self.matches += event.event == "match"

    def show(self, view):
        if view.pair and view.reading.template:
            woke_late = min((view.pair.time - phase) % (1 / FPS) for phase in self._phases)
            self.ms.append(1000 * (time.monotonic() - view.pair.time + woke_late))


@contextmanager
def terminal(matcher, rig, *sinks):
    with live(*rig) as source, Path(os.devnull).open("wb", buffering=0) as nowhere:
        sinks = [*sinks, JsonLines(nowhere), Audit(matcher.gallery)]
        pipeline = door_pipeline(source, matcher, sinks, budget_ms=BUDGET_MS)
        gc.freeze()  # As `palm-edge run` does after its imports.
        with running(pipeline) as errors:
            yield pipeline.latency
    assert not errors


def report_all(report, **figures):
    for label, value in figures.items():
        report(label, value)


def watch(benchmark, seconds):
    benchmark.pedantic(time.sleep, (seconds,), rounds=1)


@pytest.mark.parametrize(("mjpeg", "offset_ms"), [(False, 8), (False, 16), (True, 8)])
def test_capture_to_result(benchmark, report, matcher, shots, mjpeg, offset_ms):
    """Free-running cameras are 8 ms apart on average, and 16 ms at worst."""
    clock = FrameTimer(offset_ms / 1000)
    with terminal(matcher, cameras(shots, offset_s=offset_ms / 1000, mjpeg=mjpeg), clock) as latency:
        watch(benchmark, SECONDS)
    p50, p99 = np.percentile(clock.ms, (50, 99))
    report_all(
        report, p50_ms=p50, p99_ms=p99, dropped=latency.dropped, missed=latency.missed, matches=clock.matches
    )
    assert p99 < BUDGET_MS and clock.matches > SECONDS / 4


def test_inference_slowed_tenfold(benchmark, report, matcher, shots, monkeypatch):
    read, clock, work_ms = matcher.recognizer.read, FrameTimer(), []

    def slow_read(*arguments):
        started = time.monotonic()
        reading = read(*arguments)
        time.sleep(9 * (time.monotonic() - started))
        work_ms.append(1000 * (time.monotonic() - started))
        return reading

    monkeypatch.setattr(matcher.recognizer, "read", slow_read)
    with terminal(matcher, cameras(shots), clock) as latency:
        watch(benchmark, SECONDS)
    first, last = (np.median(third) for third in np.array_split(clock.ms, 3)[::2])
    report_all(
        report, first_third_ms=first, last_third_ms=last, worst_ms=max(clock.ms), dropped=latency.dropped
    )
    assert latency.dropped and clock.matches
    assert max(clock.ms) < max(work_ms) + 2 * BUDGET_MS and last < 1.5 * first


def test_empty_scene(benchmark, report, matcher):
    empty = [RIG.shoot(None, None, seed) for seed in range(37)]
    with terminal(matcher, cameras(empty, mjpeg=True)):
        time.sleep(3)
        before = time.process_time()
        watch(benchmark, 10)
        percent = (time.process_time() - before) * 10
    report_all(report, percent_of_a_core=percent)
    assert percent < 15


def resources():
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    handles = len(list(Path("/proc/self/fd").iterdir()))
    return np.array([int(status["VmRSS"].split()[0]) / 1024, int(status["Threads"]), handles])


def assert_flat_over_100000_frames(benchmark, report, matcher, rig):
    """A camera is unplugged and plugged in again every 10,000 frames."""
    readings, clock = [], FrameTimer()
    clock.wants_views = False

    def soak():
        for step, camera in zip(range(1, 11), itertools.cycle(rig)):
            camera.plugged = False
            until(lambda camera=camera: camera.closed == camera.opened)
            camera.plugged = True
            while latency.frames < 10_000 * step:
                frames = latency.frames
                time.sleep(1)
                until(lambda frames=frames: latency.frames > frames)
            # The least of several looks, as a write in progress holds a handle or two.
            readings.append(np.min([time.sleep(0.02) or resources() for _ in range(10)], axis=0))

    with terminal(matcher, rig, clock) as latency:
        benchmark.pedantic(soak, rounds=1)
    megabytes, threads, handles = readings[-1] - readings[1]
    report_all(report, grown_mb=megabytes, more_threads=threads, more_handles=handles, matches=clock.matches)
    assert megabytes < 5 and threads == handles == 0 and clock.matches > 100


def test_100000_frames_with_the_model(benchmark, report, matcher, shots):
    assert_flat_over_100000_frames(benchmark, report, matcher, cameras(shots, fps=150, offset_s=0))


def test_100000_frames_with_a_stand_in_recognizer(benchmark, report):
    hands = [*NAMES, STRANGER]

    def camera(grey):
        return StandInCamera(lambda: frame(hands[int(time.monotonic() * 10) % 3], grey=grey), fps=1500)

    with Gallery(create=True) as gallery:
        for hand, name in NAMES.items():
            gallery.add(name, [template(hand, veins=hand)])
        matcher = Matcher(StandInRecognizer(), gallery)
        assert_flat_over_100000_frames(benchmark, report, matcher, (camera(False), camera(True)))
