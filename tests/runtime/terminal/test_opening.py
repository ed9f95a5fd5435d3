"""`open_terminal`, with a mock recogniser and a mock GPIO line."""

import os
import subprocess
import sys
import time
from contextlib import nullcontext

import pytest
from camera_servers import ffmpeg, file_server, http_camera, needs_ffmpeg
from output_support import StandInLine
from terminal_stand_ins import NOBODY, Collector, frame, until

from palm_edge.runtime import PalmEdgeError, Settings, open_terminal
from palm_edge.runtime.matcher import Matcher
from palm_edge.runtime.terminal import door_checks, opening


@pytest.fixture
def line(monkeypatch):
    return StandInLine(monkeypatch)


@pytest.fixture
def camera():
    with http_camera(lambda: frame(NOBODY)) as url:
        yield url


def test_the_relay_needs_an_infrared_camera_unless_the_print_alone_is_allowed(matcher, camera, line):
    with (
        pytest.raises(PalmEdgeError, match="--allow-print-only"),
        open_terminal(Settings(camera=camera, relay="0:1"), matcher=matcher),
    ):
        pass
    assert not line.held
    with open_terminal(Settings(camera=camera, relay="0:1", allow_print_only=True), matcher=matcher):
        assert line.held
    assert not line.held and line.levels == [0]


@needs_ffmpeg
def test_a_recording_over_http_reaches_no_sink_that_opens_a_door(matcher, tmp_path, line, caplog):
    ffmpeg("-f lavfi -i color=black:s=64x48:d=0.2", tmp_path / "recording.mkv")
    with file_server(tmp_path) as url:
        settings = Settings(camera=f"{url}/recording.mkv", relay="0:1", webhook=url)
        with open_terminal(settings, [seen := Collector()], matcher=matcher) as pipeline:
            assert not line.held and [type(sink).__name__ for sink in pipeline.sinks] == [
                "Collector",
                "Audit",
            ]
            pipeline.run()
    assert seen.closed and "left off, as the source is no camera: --relay, --webhook" in caplog.text


def test_a_group_that_nobody_is_in_gets_a_notice(matcher, caplog):
    doorman = Matcher(matcher.recognizer, matcher.gallery, groups=["stuff"])
    with open_terminal(Settings(camera="simulated:1", ir="simulated"), matcher=doorman):
        assert "nobody is in the group 'stuff'" in caplog.text


@pytest.mark.parametrize(("uptime_s", "words"), [(20, "not ready yet"), (200, "no gallery")])
def test_a_service_waits_for_its_gpu_at_boot_but_not_for_ever(monkeypatch, uptime_s, words):
    def no_driver():
        raise PalmEdgeError("the NVIDIA driver does not start")

    monkeypatch.setenv("NOTIFY_SOCKET", os.devnull)
    monkeypatch.setattr(time, "clock_gettime", lambda clock: uptime_s)
    monkeypatch.setattr(opening, "installed_backends", lambda: ["tensorrt"])
    monkeypatch.setattr(opening, "find_gpu", no_driver)
    with pytest.raises(PalmEdgeError, match=words), open_terminal(Settings(camera="simulated:1")):
        pass


@pytest.mark.parametrize("killed", [False, True])
def test_the_relay_is_turned_off_after_a_kill(tmp_path, killed):
    (tmp_path / "gpiod").mkdir()
    (tmp_path / "gpiod" / "line.py").write_text(
        "import enum; Direction = enum.Enum('Direction', 'OUTPUT'); Value = enum.Enum('Value', 'INACTIVE')"
    )
    (tmp_path / "gpiod" / "__init__.py").write_text(
        "import pathlib, unittest.mock\n"
        "def LineSettings(direction, **settings): return settings\n"
        "def request_lines(chip, consumer, config):\n"
        "    pathlib.Path('draft').write_text(repr((chip, config))); pathlib.Path('draft').rename('off')\n"
        "    return unittest.mock.Mock()\n"
    )
    program = (
        "import os; from palm_edge.runtime import Settings\n"
        "from palm_edge.runtime.terminal.outputs import relay_guard\n"
        "with relay_guard(Settings(relay='7:3', relay_active_low=True)):\n"
        f"    {killed} and os.kill(os.getpid(), 9)"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path)
    until(lambda: (tmp_path / "off").exists() == killed)
    if killed:
        assert (
            "gpiochip7', {3: {'active_low': True, 'output_value': <Value.INACTIVE"
            in (tmp_path / "off").read_text()
        )


def test_doctor_names_a_clock_that_shuts_people_out(matcher, monkeypatch):
    matcher.gallery.set_clock("UTC")
    matcher.gallery.set_details("simulated-1", valid_until="2099-01-01")
    monkeypatch.setattr(door_checks, "open_matcher", lambda settings: nullcontext(matcher))
    monkeypatch.setattr(time, "time", lambda: 1e9)
    *_, (state, detail) = door_checks.door_topics(Settings(ir="1"))["Gallery"]()
    assert state == "problem" and "clock cannot be trusted" in detail
