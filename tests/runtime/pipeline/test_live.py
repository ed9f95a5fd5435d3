"""The whole pipeline with its threads, on stand-in cameras."""

import itertools
import sqlite3
import threading
import time
from contextlib import closing, contextmanager
from types import SimpleNamespace

import numpy as np
import pytest
from terminal_stand_ins import (
    FIRST,
    NOBODY,
    SECOND,
    Collector,
    StandInCamera,
    door_pipeline,
    frame,
    live,
    running,
    template,
    until,
)

from palm_edge.engines.errors import PalmEdgeError
from palm_edge.runtime import events
from palm_edge.runtime.pipeline import health, tracker
from palm_edge.runtime.pipeline import pipeline as pipeline_module
from palm_edge.runtime.sinks.base import Audit
from palm_edge.runtime.sources import camera_thread
from palm_edge.runtime.sources.frames import Frame
from palm_edge.runtime.sources.live import IR, RGB, FramePairer

ONE = ("match", "simulated-1")


@pytest.fixture
def rig():
    rig = SimpleNamespace(hand=NOBODY)
    rig.rgb = StandInCamera(lambda: frame(rig.hand))
    rig.ir = StandInCamera(lambda: frame(rig.hand, grey=True))
    return rig


@contextmanager
def terminal(rig, matcher, *sinks):
    seen = Collector()
    with live(rig.rgb, rig.ir) as source:
        seen.pipeline = door_pipeline(source, matcher, [seen, *sinks])
        with running(seen.pipeline) as seen.errors:
            yield seen


def present(rig, seen, hand, guidance):
    """Shows a hand until it has been given this guidance, and takes it away until its event is out."""
    before, rig.hand = len(seen.events), hand
    until(lambda: seen.guidance and guidance in seen.guidance[-1])
    time.sleep(0.1)
    rig.hand = NOBODY
    until(lambda: len(seen.events) > before)
    time.sleep(0.4)


@pytest.mark.parametrize(("rgb_fps", "ir_fps", "offset_s"), [(30, 30, 0.03), (30, 15, 0.01), (15, 60, 0.004)])
def test_frames_pair_with_their_nearest_and_only_once(rgb_fps, ir_fps, offset_s):
    arrivals = [(index / rgb_fps, RGB) for index in range(3 * rgb_fps)]
    arrivals += [(offset_s + index / ir_fps, IR) for index in range(3 * ir_fps)]
    pairing = FramePairer(0.04)
    pairs = [pair for at, camera in sorted(arrivals) if (pair := pairing.offer(camera, Frame(None, at)))]
    assert len(pairs) >= 3 * min(rgb_fps, ir_fps) - 2
    assert len({id(one) for pair in pairs for one in pair}) == 2 * len(pairs)
    assert max(abs(rgb.time - ir.time) for rgb, ir in pairs[10:]) <= 0.55 / max(rgb_fps, ir_fps)


def test_frames_further_apart_than_the_skew_do_not_pair():
    pairing = FramePairer(0.01)
    assert not any(pairing.offer(index % 2, Frame(None, index * 0.016)) for index in range(20))


def test_the_newest_pair_wins_and_a_stale_one_is_shed(rig):
    with live(rig.rgb, rig.ir) as source:
        until(lambda: source.dropped > 5)
        rig.hand, dropped = FIRST, source.dropped
        until(lambda: source.dropped > dropped + 3)
        assert next(source).rgb[0, 0, 0] == FIRST
        rig.rgb.plugged = False
        until(lambda: rig.rgb.closed)
        assert source.take(max_age_s=0) is None


def test_unlit_infrared_frames_are_left_out(rig):
    lit = itertools.cycle([1, 4])
    rig.ir.scene = lambda: frame(FIRST, grey=True) // next(lit)
    with live(rig.rgb, rig.ir) as source:
        assert all(pair.ir.mean() > 100 for pair in itertools.islice(source, 10) if pair.ir is not None)


def test_a_camera_that_will_not_open_is_an_error_and_leaves_no_thread(rig):
    threads, rig.ir.plugged = threading.active_count(), False
    with pytest.raises(PalmEdgeError, match="plug it in"):
        live(rig.rgb, rig.ir)
    assert threading.active_count() == threads and rig.rgb.closed == rig.rgb.opened


def test_a_vanished_camera_is_reported_and_recognition_resumes(rig, matcher):
    with terminal(rig, matcher) as seen:
        rig.rgb.plugged = False
        until(lambda: rig.rgb.closed)
        rig.hand = FIRST
        until(lambda: "The camera gives no picture" in seen.guidance)
        assert not seen.events
        rig.rgb.plugged = True
        until(lambda: seen.events)
    assert seen.outcomes == [ONE] and rig.rgb.closed == rig.rgb.opened == 2 and seen.closed


def test_a_dead_infrared_camera_lets_nobody_in_until_it_is_back(rig, matcher):
    with terminal(rig, matcher) as seen:
        rig.ir.plugged = False
        until(lambda: rig.ir.closed)
        present(rig, seen, FIRST, "infrared")
        rig.ir.plugged = True
        until(lambda: rig.ir.opened == 2)
        present(rig, seen, FIRST, "away")
    assert seen.outcomes == [("retry", "no_veins"), ONE]


def test_an_infrared_camera_frozen_on_the_right_veins_lets_nobody_in(rig, matcher):
    buffers = itertools.cycle([frame(FIRST, grey=True) for _ in range(4)])
    rig.ir.scene = lambda: next(buffers)
    with terminal(rig, matcher) as seen:
        until(lambda: rig.ir.decoded > 10)
        present(rig, seen, FIRST, "infrared")
    assert seen.outcomes == [("retry", "no_veins")]


def test_a_colour_camera_frozen_on_the_right_palm_lets_nobody_in_and_is_reopened(rig, matcher, monkeypatch):
    monkeypatch.setattr(camera_thread, "FROZEN_S", 0.1)
    rig.hand, frozen = FIRST, frame(FIRST)
    rig.rgb.scene = lambda: frozen
    with terminal(rig, matcher) as seen:
        until(lambda: rig.rgb.opened > 2)
    assert ONE not in seen.outcomes


def test_a_black_scene_is_not_taken_for_a_frozen_camera(rig, monkeypatch):
    monkeypatch.setattr(camera_thread, "FROZEN_S", 0.02)
    rig.ir.scene = lambda: np.zeros((48, 64), np.uint8)
    with live(rig.rgb, rig.ir):
        until(lambda: rig.ir.decoded > 20)
    assert rig.ir.opened == 1


def test_a_camera_may_change_size(rig, matcher):
    with terminal(rig, matcher) as seen:
        present(rig, seen, FIRST, "away")
        rig.rgb.scene = lambda: frame(rig.hand, size=(90, 70))
        present(rig, seen, SECOND, "away")
    assert seen.outcomes == [ONE, ("match", "simulated-2")]


def test_swapped_cameras_stop_the_terminal(rig, matcher):
    rig.hand = FIRST
    rig.ir.scene = lambda: (frame(FIRST) * (0.6, 0.8, 1)).round().astype(np.uint8)
    with terminal(rig, matcher) as seen:
        until(lambda: seen.errors)
    assert "swapped" in str(seen.errors[0]) and not seen.events


def test_an_engine_error_costs_one_presentation(rig, matcher):
    with terminal(rig, matcher) as seen:
        matcher.recognizer.broken, rig.hand = True, FIRST
        until(lambda: seen.events)
        matcher.recognizer.broken = False
        until(lambda: "away" in seen.guidance[-1])
        rig.hand = NOBODY
        time.sleep(0.6)
        present(rig, seen, FIRST, "away")
    assert seen.outcomes == [("retry", "error"), ONE] and not seen.errors


def test_a_lasting_engine_error_ends_the_run(rig, matcher, monkeypatch):
    monkeypatch.setattr(health, "FAILING_S", 0.1)
    matcher.recognizer.broken, rig.hand = True, FIRST
    with terminal(rig, matcher) as seen:
        until(lambda: seen.errors)
    assert "NaN" in str(seen.errors[0]) and seen.outcomes == [("retry", "error")]


def test_enrolments_and_removals_reach_a_running_terminal(rig, matcher):
    with terminal(rig, matcher) as seen:
        matcher.gallery.remove("simulated-1")
        matcher.gallery.add("simulated-5", [template(5, veins=5)])
        present(rig, seen, FIRST, "away")
        present(rig, seen, 5, "away")
    assert seen.outcomes == [("no_match", "unknown_palm"), ("match", "simulated-5")]


def test_a_gallery_damaged_under_a_running_terminal_lets_nobody_in(rig, matcher, tmp_path):
    with terminal(rig, matcher) as seen:
        with closing(sqlite3.connect(tmp_path / "data" / "gallery.db")) as database, database:
            for (table,) in database.execute(
                "select name from sqlite_master where type = 'table'"
            ).fetchall():
                database.execute(f"delete from {table}")
        present(rig, seen, FIRST, "away")
    assert seen.outcomes == [("retry", "error")]


def test_slow_inference_sheds_frames_and_counts_missed_budgets(rig, matcher):
    matcher.recognizer.delay_s, rig.hand = 0.06, FIRST
    with terminal(rig, matcher) as seen:
        until(lambda: seen.events)
    latency = seen.pipeline.latency
    assert seen.outcomes == [ONE] and latency.dropped > latency.frames == latency.missed
    assert list(latency.percentiles()) == ["wait", "detect", "embed", "shortlist", "rescore", "total"]


def test_a_match_that_comes_too_late_is_no_match(rig, matcher, monkeypatch):
    monkeypatch.setattr(pipeline_module, "STALE_S", 0.01)
    matcher.recognizer.delay_s, rig.hand = 0.02, FIRST
    with terminal(rig, matcher) as seen:
        until(lambda: seen.events)
    assert seen.outcomes == [("retry", "too_late")] and seen.events[0].name is None


def test_an_empty_scene_is_read_less_often_and_a_hand_wakes_it(rig, matcher, monkeypatch):
    monkeypatch.setattr(tracker, "IDLE_AFTER_S", 0.2)
    with terminal(rig, matcher) as seen:
        until(lambda: rig.rgb.grabbed - rig.rgb.decoded > 40 and rig.ir.grabbed - rig.ir.decoded > 40)
        assert matcher.recognizer.reads <= rig.rgb.decoded
        present(rig, seen, FIRST, "away")
    assert seen.outcomes == [ONE]


def test_a_stuck_sink_holds_up_neither_recognition_nor_other_sinks(rig, matcher):
    stuck, release = Collector(), threading.Event()
    stuck.show = lambda view: release.wait(30)
    with terminal(rig, matcher, stuck) as seen:
        until(lambda: seen.guidance)
        present(rig, seen, FIRST, "away")
        time.sleep(0.7)
        release.set()
    assert seen.outcomes == [ONE]
    assert not stuck.events and seen.pipeline.latency.undelivered == 1


def test_a_slow_disk_keeps_no_match_out_of_the_audit_log(rig, matcher, monkeypatch):
    monkeypatch.setattr(events, "STALE_S", -1)
    with terminal(rig, matcher, Audit(matcher.gallery)) as seen:
        rig.hand = FIRST
        until(lambda: seen.guidance and "away" in seen.guidance[-1])
    assert not seen.events and matcher.gallery.audit_log(1)[0].event == "match"
