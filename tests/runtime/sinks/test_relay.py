"""The real gpiod settings on a stand-in line, and the watchdog on a socket of the test's own."""

import socket
import threading
from contextlib import nullcontext, suppress
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from types import SimpleNamespace

import gpiod
import pytest
from door_scene import door
from output_support import event
from terminal_stand_ins import FIRST, STRANGER, until

from palm_edge.engines.errors import PalmEdgeError
from palm_edge.runtime.pipeline import health
from palm_edge.runtime.sinks import gpio, pinmux, relay, watchdog
from palm_edge.runtime.sinks.relay import Relay

LONG_MS = 30_000


@pytest.mark.parametrize(("active_low", "pulse"), [(False, [0, 1, 0]), (True, [1, 0, 1])])
def test_only_a_match_gives_a_pulse(matcher, line, active_low, pulse):
    with door(matcher, Relay("gpiochip2:17", 50, active_low)) as scene:
        scene.present(STRANGER)
        assert line.levels == pulse[:1]
        scene.present(FIRST)
        until(lambda: line.levels == pulse)
    assert line.levels == pulse and line.place == ("/dev/gpiochip2", 17) and not line.held


def test_it_is_off_at_exit(matcher, line):
    with door(matcher, Relay("0:PAC.06", LONG_MS)) as scene:
        scene.present(FIRST)
        until(lambda: line.levels == [0, 1])
    assert line.levels == [0, 1, 0] and line.place == ("/dev/gpiochip0", "PAC.06") and not line.held


@pytest.mark.parametrize("fault", ["engine", "crash"])
def test_it_is_off_on_an_error(matcher, line, fault):
    with door(matcher, Relay("0:1", LONG_MS)) as scene:
        scene.present(FIRST)
        until(lambda: line.levels == [0, 1])
        if fault == "engine":
            matcher.recognizer.broken = True
        else:
            matcher.recognizer.read = None
        until(lambda: line.levels == [0, 1, 0], 4)
    assert bool(scene.errors) == (fault == "crash")


def test_a_line_that_fails_ends_the_run_and_is_tried_once_more(matcher, line):
    with door(matcher, sink := Relay("0:1", LONG_MS)) as scene:
        scene.present(FIRST)
        until(lambda: line.levels == [0, 1])
        line.broken, sink.next_tick = True, 0
        scene.present(STRANGER)
        until(lambda: scene.errors)
    assert "cannot be driven" in str(scene.errors[0]) and line.levels == [0, 1, 0]


def test_a_pulse_that_does_not_end_counts_as_a_hang(line, monkeypatch):
    monkeypatch.setattr(relay, "STUCK_S", 0)
    (sink := Relay("0:1", 1)).emit(event())
    until(lambda: sink.is_stuck)
    sink.tick()
    assert not sink.is_stuck


def test_mistakes_are_named_by_the_real_library(tmp_path):
    (no_chip := tmp_path / "chip").touch()
    for line, words in (
        (f"{tmp_path}/gone:1", "No such file"),
        (f"{no_chip}:1", "gpioinfo"),
        ("17", "write"),
    ):
        with pytest.raises(PalmEdgeError, match=words):
            Relay(line)
    with pytest.raises(PalmEdgeError, match="1 to 30000 ms"):
        Relay(f"{no_chip}:1", 0)


def test_the_watchdog_falls_silent_while_the_loop_hangs(matcher, tmp_path, monkeypatch):
    monkeypatch.setattr(watchdog, "BEAT_S", 0.02)
    monkeypatch.setattr(health, "HUNG_S", 0.3)
    read, unhung = matcher.recognizer.read, threading.Event()

    def watched(scene):
        scene.pipeline.sinks.append(watchdog.Watchdog(scene.pipeline, str(tmp_path / "notify")))

    def is_silent():
        with suppress(TimeoutError):
            return not manager.recv(99)
        return True

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(tmp_path / "notify"))
        with door(matcher, prepare=watched) as scene:
            assert [manager.recv(99), manager.recv(99)] == [b"READY=1\nWATCHDOG=1", b"WATCHDOG=1"]
            matcher.recognizer.read = lambda *frames: unhung.wait() and read(*frames)
            manager.settimeout(0.5)
            until(is_silent)
            assert "stopped responding" in scene.pipeline.faults()[0]
            unhung.set()
            until(lambda: not is_silent())
            manager.close()


@pytest.mark.parametrize(("allowed", "levels"), [(False, [0]), (True, [0, 1])])
def test_a_match_on_the_print_alone_gives_a_pulse_only_if_allowed(line, allowed, levels):
    (sink := Relay("0:1", allow_print_only=allowed)).emit(replace(event(), evidence="print"))
    assert line.levels == levels and sink.undelivered == (not allowed)


@pytest.mark.parametrize("seconds", [-2, 2])
def test_a_match_from_before_a_pause_or_a_clock_change_gives_no_pulse(line, seconds):
    dated = (datetime.now(timezone.utc) + timedelta(seconds=seconds)).isoformat()
    Relay("0:1").emit(replace(event(), time=dated))
    assert line.levels == [0]


@pytest.mark.parametrize("tristate", [0, 1, None])
def test_on_a_jetson_a_pin_that_cannot_move_is_refused(line, tmp_path, monkeypatch, tristate):
    chip = SimpleNamespace(get_line_info=lambda line: SimpleNamespace(name="PAC.06"))
    monkeypatch.setattr(gpiod, "Chip", lambda path: nullcontext(chip))
    monkeypatch.setattr(gpio, "JETSON_RELEASE", tmp_path)
    monkeypatch.setattr(pinmux, "PIN_CONTROLLERS", tmp_path)
    if tristate is not None:  # Only root can read it.
        pads = (("soc_gpio58_pac5", 1 - tristate), ("soc_gpio59_pac6", tristate))
        table = "".join(f"161 ({pad}): \n\tpull=2\n\ttristate={state}\n" for pad, state in pads)
        (tmp_path / "2430000.pinmux").mkdir()
        (tmp_path / "2430000.pinmux" / "pinconf-groups").write_text(table)
    if tristate:
        with pytest.raises(PalmEdgeError, match="pinmux"):
            Relay("0:144")
    else:
        assert bool(Relay("0:144").doubt) == (tristate is None)
