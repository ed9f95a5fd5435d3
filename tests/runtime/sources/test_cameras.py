"""Stand-ins answer for the V4L2 driver and for OpenCV's capture: no real camera is involved."""

import errno
import os
import re
import struct
import time
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from terminal_stand_ins import frame, until
from typer.testing import CliRunner

from palm_edge.cli.commands.cameras import app
from palm_edge.engines.errors import PalmEdgeError
from palm_edge.runtime.sources import Controls, open_pairs, v4l2

CAPTURE, METADATA = 0x04200001, 0x04A00000


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """A colour and an infrared USB camera, each with a metadata node."""
    machine = SimpleNamespace(nodes={}, videos=[], lag_s=0)

    def plug(index, name, socket, formats):
        for offset, able in enumerate((CAPTURE, METADATA)):
            (node := tmp_path / f"video{index + offset}").touch()
            for stale in (link for link in tmp_path.glob("v4l/*/*") if link.resolve() == node):
                stale.unlink()
            machine.nodes[node] = name, socket, able, formats
            for kind, label in (("by-id", name), ("by-path", socket)):
                link = tmp_path / "v4l" / kind / f"{label}-video-index{offset}"
                link.parent.mkdir(parents=True, exist_ok=True)
                link.unlink(missing_ok=True)
                link.symlink_to(node)

    def ioctl(handle, request, buffer):
        name, socket, able, formats = machine.nodes[Path(f"/proc/self/fd/{handle}").readlink()]
        assert len(buffer) == request >> 16 & 0x3FFF
        if request & 0xFF == 0:
            both = CAPTURE | METADATA | 1 << 31
            return struct.pack(
                "16s32s32s6I", b"uvcvideo", name.encode(), socket.encode(), 0, both, able, 0, 0, 0
            )
        index, kind = struct.unpack_from("II", buffer)
        if kind != 1 or index >= len(formats):
            raise OSError(errno.EINVAL, "Invalid argument")
        return buffer[:44] + formats[index].ljust(4).encode() + buffer[48:]

    class Video:
        def __init__(self, node, backend, settings):
            self.node, self.values, self.alive = Path(node), {}, True
            self.values[cv2.CAP_PROP_FOURCC] = cv2.VideoWriter.fourcc(*"YUYV")
            machine.videos.append(self)

        def set(self, control, value):
            self.values[control] = min(value, 100) if control == cv2.CAP_PROP_GAIN else value
            return True

        def get(self, control):
            if control == cv2.CAP_PROP_POS_MSEC:
                return 1000 * (time.monotonic() - machine.lag_s)
            return float(self.values[control])

        def grab(self):
            time.sleep(0.01)
            return self.alive

        def retrieve(self):
            size = self.values[cv2.CAP_PROP_FRAME_HEIGHT], self.values[cv2.CAP_PROP_FRAME_WIDTH]
            if self.values.get(cv2.CAP_PROP_CONVERT_RGB, 1):
                return True, frame(1, size=size)
            deep = frame(1, size=size, grey=True).astype("<u2") << 2
            deep[20, 20] = 65535  # A stuck pixel.
            return True, deep.view(np.uint8).reshape(1, -1)

        def release(self):
            self.alive = False

    monkeypatch.setattr(v4l2, "DEV", tmp_path)
    monkeypatch.setattr(v4l2, "fcntl", SimpleNamespace(ioctl=ioctl))
    monkeypatch.setattr(cv2, "VideoCapture", Video)
    plug(0, "Webcam", "usb-1", ["YUYV", "MJPG"])
    plug(2, "Mono", "usb-2", ["Y16"])
    machine.plug = plug
    return machine


ADVICE = r"--camera \S+by-id/Webcam-video-index0 --ir \S+by-id/Mono-video-index0"
SMALL = Controls(size=(64, 48))


def test_the_list_has_capture_nodes_only(machine):
    lines = CliRunner().invoke(app).output.splitlines()
    assert len(lines) == 5 and "video0  Webcam  (colour; YUYV MJPG)" in lines[0]
    assert "video2  Mono  (looks infrared; Y16)" in lines[2] and "by-id/Mono-video-index0" in lines[3]


def test_a_jetsons_bare_sensors_are_named_for_argus(machine):
    machine.plug(0, "vi-output, imx219 9-0010", "platform:tegra-capture-vi:1", ["RG10"])
    machine.plug(2, "vi-output, imx219 10-0010", "platform:tegra-capture-vi:2", ["RG10"])
    assert CliRunner().invoke(app).output.endswith("Use --camera csi:0 --ir csi:1\n")
    with pytest.raises(PalmEdgeError, match="name it csi:1"):
        open_pairs("2")


def test_a_realsense_gives_its_colour_and_infrared_nodes_and_not_its_depth(machine):
    for index, formats in ((0, ["Z16"]), (2, ["GREY", "UYVY", "GREY", "Y8I", "Y12I"]), (4, ["YUYV"])):
        machine.plug(index, "RealSense Depth Ca", f"usb-9.{index}", formats)
    assert re.search(r"--camera \S+usb-9.4\S+ --ir \S+usb-9.2\S+$", CliRunner().invoke(app).output)
    with pytest.raises(PalmEdgeError, match="depth node"):
        open_pairs("0")


def test_a_frame_is_as_old_as_the_driver_says(machine):
    with open_pairs("0", controls=SMALL) as pairs:
        machine.lag_s = 7
        assert any(pair.delay_s > 6 for pair in islice(pairs, 20))


def test_twins_are_told_apart_by_their_socket(machine):
    machine.plug(4, "Webcam", "usb-3", ["MJPG"])
    paths = [v4l2.stable_path(camera).name for camera in v4l2.list_cameras()]
    assert paths == ["usb-1-video-index0", "Mono-video-index0", "usb-3-video-index0"]


@pytest.mark.parametrize(
    ("camera", "ir", "message"),
    [
        ("0", "1", f"metadata node of Webcam.*{ADVICE}"),
        ("2", "0", f"swapped.*{ADVICE}"),
        ("7", None, f"does not exist.*{ADVICE}"),
        ("0", "00", "does not exist"),
        ("0", "0", "same camera"),
    ],
)
def test_a_wrong_index_is_told_what_to_type(machine, camera, ir, message):
    with pytest.raises(PalmEdgeError, match=message):
        open_pairs(camera, ir)


def test_mjpeg_is_asked_for_and_sixteen_bits_become_eight(machine, caplog):
    with caplog.at_level("INFO"), open_pairs("0", "2", controls=SMALL, ir_controls=SMALL) as pairs:
        pair = next(pair for pair in pairs if pair.ir is not None)
    assert pair.rgb.shape == (48, 64, 3) and pair.ir.shape == (48, 64) and pair.ir[9, 9] == 120
    assert "64x48 MJPG at 30 fps" in caplog.text and "may be another one after a reboot" in caplog.text
    assert not any(video.alive for video in machine.videos)


def test_what_a_camera_does_not_take_is_reported(machine, caplog):
    machine.plug(0, "Webcam", "usb-1", ["YUYV"])
    open_pairs("0", controls=Controls(size=(64, 48), gain=200)).close()
    assert "gives YUYV, not MJPEG" in caplog.text and "did not take gain 200" in caplog.text


def test_a_replugged_camera_is_found_under_its_new_index_and_set_up_again(machine):
    with open_pairs("0", controls=Controls(size=(64, 48), exposure=150, gain=8, focus=40)):
        machine.plug(6, "Webcam", "usb-1", ["MJPG"])
        machine.plug(0, "Another", "usb-4", ["MJPG"])
        machine.videos[0].alive = False
        until(lambda: len(machine.videos) == 2 and cv2.CAP_PROP_FOCUS in machine.videos[1].values)
    first, second = machine.videos
    assert second.node.name == "video6" and second.values == first.values
    assert second.values[cv2.CAP_PROP_EXPOSURE] == 150 and second.values[cv2.CAP_PROP_AUTO_EXPOSURE] == 1


def test_a_csi_camera_becomes_an_argus_pipeline(monkeypatch):
    asked = []
    monkeypatch.setattr(cv2.videoio_registry, "hasBackend", lambda backend: True)
    closed = SimpleNamespace(isOpened=lambda: False, release=lambda: None)
    monkeypatch.setattr(cv2, "VideoCapture", lambda *arguments: asked.append(arguments) or closed)
    with pytest.raises(PalmEdgeError, match="will not open"):
        open_pairs("csi:1", controls=Controls(exposure=50))
    ((pipeline, backend, _),) = asked
    assert pipeline.startswith('nvarguscamerasrc sensor-id=1 exposuretimerange="5000000 5000000" ! ')
    assert "appsink drop=true" in pipeline and backend == cv2.CAP_GSTREAMER


def test_an_opencv_without_gstreamer_is_named(monkeypatch):
    monkeypatch.setattr(cv2.videoio_registry, "hasBackend", lambda backend: False)
    with pytest.raises(PalmEdgeError, match="no GStreamer"):
        open_pairs("videotestsrc ! videoconvert")


def test_the_real_kernel_refuses_what_is_no_camera():
    with pytest.raises(PalmEdgeError, match="not a camera"):
        open_pairs(os.devnull)
