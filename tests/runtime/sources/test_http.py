"""Against real HTTP servers on loopback."""

import threading
import time
from http.server import BaseHTTPRequestHandler
from itertools import islice

import numpy as np
import pytest
from camera_servers import ffmpeg, file_server, http_camera, http_server, needs_ffmpeg
from terminal_stand_ins import until

from palm_edge.engines.errors import PalmEdgeError
from palm_edge.runtime.sources import open_pairs
from palm_edge.runtime.sources.frames import FrameClock


def noise():
    return np.random.default_rng().integers(0, 255, (48, 64, 3), np.uint8)


def clip(path, flags=""):
    ffmpeg("-f lavfi -i testsrc2=s=160x120:r=15:d=2", flags, path)
    return path


@needs_ffmpeg
@pytest.mark.parametrize("name", ["recording.mp4", "recording.mkv", "recording.ts", "recording.mjpeg"])
def test_a_recording_is_a_file_and_is_read_once(tmp_path, name):
    clip(tmp_path / name, "-movflags faststart" * name.endswith("mp4"))
    with file_server(tmp_path) as url, open_pairs(f"{url}/{name}") as source:
        assert source.origin == "file" and len(list(islice(source, 99))) == 30


@needs_ffmpeg
def test_a_recording_that_is_served_with_no_length_is_refused(tmp_path):
    data = clip(tmp_path / "recording.mkv").read_bytes()

    class Endless(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + data)

    with http_server(Endless) as url, pytest.raises(PalmEdgeError, match="plays a recording"):
        open_pairs(url).close()


@pytest.mark.parametrize("path", ["/stream", "/snapshot.cgi?size=1"])
def test_a_camera_with_a_password_is_live_and_stays_awake_while_idle(path):
    with http_camera(noise, fps=30, login="door:p@ss") as url:
        with open_pairs(url.replace("//", "//door:p%40ss@") + path) as source:
            source.set_idle(True)
            deadline, pairs = time.monotonic() + 10, []
            while len(pairs) < 8 and time.monotonic() < deadline:
                pairs += filter(None, [source.take()])
        assert source.origin == "live" and [pair.rgb.shape for pair in pairs] == [(48, 64, 3)] * 8
        with pytest.raises(PalmEdgeError, match="will not open") as refused:
            open_pairs(url.replace("//", "//door:hunter2@") + path)
    assert "hunter2" not in str(refused.value)


def delays(arrivals):
    clock = FrameClock()
    return [round(clock.delay_s(*arrival), 1) for arrival in arrivals]


def test_with_timestamps_a_backlog_is_as_old_as_they_say():
    stamps = [(100, 5), (100.1, 5.1), (107, 5.2), (107, 10), (107, 12)]
    assert delays((now, stamp, None) for now, stamp in stamps) == [0, 0, 6.8, 2, 0]


def test_a_slow_camera_clock_is_no_delay():
    assert set(delays((index / 30, 1 + 0.99 * index / 30, None) for index in range(30_000))) == {0}


def test_without_timestamps_every_frame_after_a_pause_may_be_from_its_start():
    assert delays((now, None, None) for now in (100, 100.1, 107.1, 107.2)) == [0, 0, 7, 7.1]


def test_a_reader_that_falls_behind_bit_by_bit_is_noticed():
    assert delays((100 + index / 2, None, 100) for index in range(4)) == [0, 0.5, 1, 1.5]


def test_a_stream_that_stalls_is_reopened(caplog):
    stalled = threading.Event()

    def scene():
        if stalled.is_set():
            stalled.clear()
            time.sleep(30)
        return noise()

    with http_camera(scene, fps=30) as url, open_pairs(f"{url}/stream"):
        stalled.set()
        until(lambda: "is back" in caplog.text, 9)
