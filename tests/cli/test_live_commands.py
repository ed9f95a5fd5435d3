"""`run`, `doctor` and `cameras --check` as real processes, fed by real servers on loopback."""

import fcntl
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from camera_servers import PROGRAM, http_camera, started
from output_support import Broker, free_port, needs_mosquitto, webhook_receiver
from terminal_stand_ins import until

from palm_edge.runtime.simulated import SimulatedHand, SimulatedRig

RIG, NAME = SimulatedRig(640, 480), "simulated-1"
DEBIAN = Path("/usr/lib/python3/dist-packages")
DEBIAN_OPENCV = list(DEBIAN.glob(f"cv2.{sys.implementation.cache_tag}-*.so"))
needs_debian = pytest.mark.skipif(
    not (DEBIAN_OPENCV and (DEBIAN / "gi").exists()),
    reason="needs Debian's OpenCV and GStreamer for this Python, which .ci/packages installs",
)


def palm_edge(*arguments, **settings):
    return subprocess.run([PROGRAM, *map(str, arguments)], capture_output=True, text=True, **settings)


@pytest.fixture(scope="module")
def enrolled(tmp_path_factory):
    """One person with no veins, and pictures of their hand and of the empty scene."""
    root = tmp_path_factory.mktemp("door")
    pose = RIG.pose(np.random.default_rng(0))
    hand, empty = RIG.shoot(SimulatedHand(1), pose), RIG.shoot(None, None)
    cv2.imwrite(str(root / "hand.png"), hand.rgb)
    cv2.imwrite(str(root / "veins.png"), hand.ir)
    (root / "door.toml").write_text('gallery = "gallery.db"\nkey-file = "key"\nprecision = "fp32"\n')
    home = {f"XDG_{kind}_HOME": str(root / kind) for kind in ("STATE", "CONFIG")}
    done = palm_edge(
        "enroll", NAME, "--camera", "hand.png", "--config", "door.toml", cwd=root, env=os.environ | home
    )
    assert done.returncode == 0, done.stderr
    return SimpleNamespace(root=root, hand=hand.rgb, empty=empty.rgb)


@pytest.fixture
def door(enrolled, tmp_path, monkeypatch):
    """A camera at `url` that shows the hand while `in_view` is set."""
    monkeypatch.chdir(shutil.copytree(enrolled.root, tmp_path / "door"))
    monkeypatch.setenv("PALM_EDGE_CONFIG", "door.toml")
    door = SimpleNamespace(in_view=False)

    def scene():
        image = (enrolled.hand if door.in_view else enrolled.empty).copy()
        image[:16] = np.random.default_rng().integers(0, 255, (16, 1, 1))  # Or it would count as frozen.
        return image

    with http_camera(scene, fps=10) as door.url:
        yield door


def events():
    return [json.loads(line) for line in Path("events").read_text().splitlines()]


def outcomes():
    return [event["name"] or event["reason"] for event in events()]


@contextmanager
def terminal(*arguments, program=(PROGRAM,), env=None):
    with (
        Path("events").open("w") as out,
        Path("log").open("w") as log,
        started(*program, "run", *arguments, stdout=out, stderr=log, env=env) as process,
    ):
        until(lambda: "ready" in Path("log").read_text() or process.poll() is not None, 120)
        assert process.poll() is None, Path("log").read_text()
        yield process
        process.terminate()
        assert process.wait(30) == 0, Path("log").read_text()


def present_until(door, condition):
    """On a busy machine a match can come too late, and then the hand must come again."""
    for _ in range(10):
        door.in_view, deadline = True, time.monotonic() + 4
        until(lambda deadline=deadline: condition() or time.monotonic() > deadline)
        door.in_view = False
        if condition():
            return
        time.sleep(1)
    pytest.fail("it never happened")


def test_a_hand_shown_to_a_stopped_terminal_opens_nothing_later(door):
    with (
        webhook_receiver() as receiver,
        terminal("--camera", f"{door.url}/stream", "--webhook", receiver.url) as process,
    ):
        process.send_signal(signal.SIGSTOP)
        door.in_view = True
        time.sleep(3)
        process.send_signal(signal.SIGCONT)
        until(events)
        door.in_view = False
        assert outcomes() == ["too_late"]
        until(lambda: "is back" in Path("log").read_text())
        assert not [post for post in receiver.posts if json.loads(post.body)["event"] == "match"]
        time.sleep(1)
        present_until(door, lambda: NAME in outcomes())
    assert [event["evidence"] for event in events() if event["name"]] == ["print"]


def test_a_snapshot_camera_sees_a_hand_after_an_empty_spell(door):
    with terminal("--camera", f"{door.url}/snapshot.jpg"):
        time.sleep(3)
        present_until(door, lambda: NAME in outcomes())


def test_a_full_pipe_for_both_outputs_stops_neither_the_door_nor_its_end(door):
    reading, writing = os.pipe()
    os.write(writing, bytes(fcntl.fcntl(writing, fcntl.F_GETPIPE_SZ)))
    with webhook_receiver() as receiver:
        command = PROGRAM, "run", "--camera", f"{door.url}/stream", "--webhook", receiver.url
        with started(*command, stdout=writing, stderr=writing) as process:
            present_until(door, lambda: any(NAME.encode() in post.body for post in receiver.posts))
            process.terminate()
            assert process.wait(30) == 0
    os.close(reading)
    os.close(writing)


def test_what_a_camera_driver_prints_stays_out_of_the_events(door):
    program = (
        "import os, cv2; real = cv2.VideoCapture\n"
        "cv2.VideoCapture = lambda *arguments: os.write(1, b'GST_ARGUS: Running\\n') and real(*arguments)\n"
        "from palm_edge.cli.main import palm_edge; palm_edge()"
    )
    with terminal("--camera", f"{door.url}/stream", program=(sys.executable, "-c", program)):
        present_until(door, events)
    assert "GST_ARGUS" in Path("log").read_text()


def test_a_door_with_infrared_refuses_someone_enrolled_without_it(door):
    photos = "run", "--camera", "hand.png", "--ir", "veins.png"
    refused, allowed = palm_edge(*photos), palm_edge(*photos, "--allow-print-only")
    assert json.loads(refused.stdout)["event"] == "no_match" and "will be refused" in refused.stderr
    assert [json.loads(allowed.stdout)[key] for key in ("name", "evidence")] == [NAME, "print"]


@pytest.fixture
def debian_opencv(tmp_path):
    """An environment in which Debian's OpenCV, which has GStreamer, takes the place of pip's."""
    (folder := tmp_path / "debian").mkdir()
    for part in (*DEBIAN_OPENCV, DEBIAN / "numpy"):
        (folder / part.name).symlink_to(part)
    return os.environ | {"PYTHONPATH": os.pathsep.join([str(folder), os.environ.get("PYTHONPATH", "")])}


@needs_debian
def test_a_gstreamer_pipeline_feeds_the_terminal(door, debian_opencv):
    pipeline = f"souphttpsrc location={door.url}/stream is-live=true ! multipartdemux ! jpegdec"
    with terminal("--camera", pipeline, env=debian_opencv):
        present_until(door, lambda: NAME in outcomes())


@needs_debian
@pytest.mark.parametrize("opencv", ["pip", "debian"])
def test_an_rtsp_server_feeds_the_terminal(door, debian_opencv, opencv):
    server = "/usr/bin/python3", Path(__file__).parents[1] / "rtsp_server.py", f"{door.url}/stream"
    with started(*server, stdout=subprocess.PIPE, text=True) as rtsp:
        url = rtsp.stdout.readline().strip()
        with terminal("--camera", url, env=debian_opencv if opencv == "debian" else None):
            present_until(door, lambda: NAME in outcomes())
    assert events()[-1]["source"] == "live"


def problems(done):
    return {line.split()[1]: line for line in done.stdout.splitlines() if line.startswith("problem")}


@needs_mosquitto
def test_doctor_checks_a_whole_door_and_sends_no_event(door, tmp_path):
    broker = Broker(tmp_path)
    with webhook_receiver() as receiver, broker.subscriber() as heard:
        sinks = "--mqtt", broker.url, "--webhook", receiver.url, "--web", "--web-address", 0
        done = palm_edge("doctor", "--camera", f"{door.url}/stream", *sinks)
    broker.close()
    assert not problems(done).keys() & {"Gallery", "Sources", "MQTT", "Webhook", "Page"}, done.stdout
    assert (
        "1 enrolled" in done.stdout and "live, 640x480" in done.stdout and done.stdout.count("accepts") == 2
    )
    assert not heard and not receiver.posts


def test_doctor_names_each_fault_of_a_door(door):
    nowhere = f"127.0.0.1:{free_port()}"
    settings = (
        f'camera = "http://{nowhere}"\ngroup = "stuff"\nrelay = "./no-chip:1"\nwebhook = "http://{nowhere}"\n'
    )
    Path("door.toml").write_text(Path("door.toml").read_text() + settings)
    found = problems(done := palm_edge("doctor"))
    cures = {"Gallery": "'stuff'", "Sources": "will not open", "Relay": "needs veins", "Webhook": "refused"}
    assert done.returncode == 1 and all(cure in found[topic] for topic, cure in cures.items()), done.stdout
    found = problems(palm_edge("doctor", "--key-file", "gone.key", "--backend", "cpu"))
    assert "gone.key" in found["Gallery"]


@pytest.mark.parametrize("spoilt", [None, "Veins", "Exposure"])
def test_a_pair_of_cameras_is_judged_by_a_hand_in_view(door, enrolled, spoilt):
    if spoilt == "Veins":
        cv2.imwrite("veins.png", np.zeros((480, 640), np.uint8))
    elif spoilt:
        cv2.imwrite("hand.png", cv2.multiply(enrolled.hand, (2.5,) * 3))
    done = palm_edge("cameras", "--check", "--camera", "hand.png", "--ir", "veins.png", "--json")
    findings = {finding["topic"]: finding for finding in json.loads(done.stdout)}
    assert list(findings) == ["Palm size", "Sharpness", "Exposure", "Skew", "Veins"]
    assert done.returncode == bool(spoilt) and (not spoilt or findings[spoilt]["cure"]), done.stdout
