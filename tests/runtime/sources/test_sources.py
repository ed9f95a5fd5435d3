import re
import subprocess
import sys

import cv2
import numpy as np
import pytest
from terminal_stand_ins import frame

from palm_edge.engines.errors import PalmEdgeError
from palm_edge.runtime.sources import open_pairs
from palm_edge.runtime.sources.addresses import without_secrets
from palm_edge.runtime.sources.frames import Frame
from palm_edge.runtime.sources.video import pair_by_time


def save(path, image):
    path.parent.mkdir(exist_ok=True)
    cv2.imwrite(str(path), image)
    return str(path)


def read(camera, ir=None):
    with open_pairs(str(camera), ir and str(ir)) as pairs:
        return list(pairs)


def hands(pairs):
    return [(pair.rgb[0, 0, 0], None if pair.ir is None else pair.ir[0, 0]) for pair in pairs]


def video(path, frames, fps=30):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), fps, (64, 48))
    for index in range(frames):
        writer.write(np.random.default_rng(index).integers(0, 255, (48, 64, 1), np.uint8).repeat(3, 2))
    writer.release()
    return path


def test_two_folders_pair_in_name_order(tmp_path):
    for number in (1, 2, 10):
        save(tmp_path / "rgb" / f"{number}.png", frame(number))
        save(tmp_path / "ir" / f"ir-{number:03}.PNG", frame(number, grey=True))
    (tmp_path / "ir" / ".DS_Store").touch()
    assert hands(read(tmp_path / "rgb", tmp_path / "ir")) == [(1, 1), (2, 2), (10, 10)]
    (tmp_path / "rgb" / "2.png").unlink()
    with pytest.raises(PalmEdgeError, match="same number"):
        read(tmp_path / "rgb", tmp_path / "ir")


def test_one_folder_pairs_by_suffix(tmp_path):
    save(tmp_path / "a.png", frame(1))
    save(tmp_path / "a_ir.png", frame(2))
    assert hands(read(tmp_path, tmp_path)) == [(1, 2)] and hands(read(tmp_path)) == [(1, None)]
    save(tmp_path / "b.png", frame(3))
    with pytest.raises(PalmEdgeError, match="b_ir"):
        read(tmp_path, tmp_path)


def test_a_bad_file_is_reported_after_the_good_ones(tmp_path):
    (tmp_path / "1.jpg").touch()
    save(tmp_path / "2.png", frame(2))
    with open_pairs(str(tmp_path)) as pairs:
        assert next(pairs).file.name == "2.png"
        with pytest.raises(PalmEdgeError, match=r"1\.jpg is empty"):
            next(pairs)


def test_swapped_stills_are_noticed_but_a_purple_infrared_one_is_fine(tmp_path):
    grey = save(tmp_path / "grey.png", frame(1))
    skin, purple = (
        save(tmp_path / f"{tint}.png", (frame(1) * tint).astype(np.uint8))
        for tint in ((0.6, 0.8, 1), (1, 0.7, 1))
    )
    with pytest.raises(PalmEdgeError, match="swapped"):
        read(grey, skin)
    assert read(skin, grey)[0].ir.ndim == read(grey, purple)[0].ir.ndim == 2


def test_videos_are_read_whole_and_pair_by_time(tmp_path):
    colour = video(tmp_path / "12:30 \u624b.AVI", 30)
    assert [pair.time for pair in read(colour)] == pytest.approx(np.arange(30) / 30)
    pairs = read(colour, video(tmp_path / "ir.avi", 15, fps=15))
    assert len(pairs) == 15 and all(pair.ir.shape == (48, 64) for pair in pairs)


def test_an_infrared_video_that_blinks_freezes_and_ends():
    colour = (Frame(frame(1), index / 30) for index in range(12))
    blinking = [frame(1, grey=True) // (1 + 3 * (index % 2)) for index in range(5)]
    infrared = (Frame(image, index / 30) for index, image in enumerate(blinking + blinking[-1:] * 3))
    pairs = list(pair_by_time(colour, infrared, 0.04))
    assert all(pair.ir.mean() > 100 for pair in pairs if pair.ir is not None)
    assert [pair.ir is not None for pair in pairs] == [True] * 3 + [False] * 6


@pytest.mark.parametrize("share", [0, 0.01, 0.5])
def test_a_truncated_video_is_one_error_and_no_noise(tmp_path, share):
    whole = video(tmp_path / "whole.avi", 60).read_bytes()
    (path := tmp_path / "cut.avi").write_bytes(whole[: int(share * len(whole))])
    # FFmpeg takes its log level once, so this needs a process that has not written a video.
    program = f"from palm_edge.runtime.sources import open_pairs; list(open_pairs({str(path)!r}))"
    quiet = "import sys; sys.excepthook = lambda _, error, __: print(repr(error))"
    done = subprocess.run([sys.executable, "-c", f"{quiet}; {program}"], capture_output=True, text=True)
    assert re.fullmatch(r"PalmEdgeError\(.*cut short.*\)\n", done.stdout) and not done.stderr


def test_sources_that_make_no_sense_are_named(tmp_path):
    (text := tmp_path / "notes.txt").write_text("words\n" * 999)
    (empty := tmp_path / "empty").mkdir()
    for camera, ir, message in (
        (text, None, "not an image"),
        (empty, None, "no images"),
        (tmp_path / "gone.mp4", None, "does not exist"),
        (text, "0", "same sort"),
        ("simulated:x", None, "simulated:1,2"),
    ):
        with pytest.raises(PalmEdgeError, match=message):
            read(camera, ir)


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("rtsp://admin:hunter2@door.example:554/live", "rtsp://door.example:554"),
        ("rtsp://admin:hun@ter/2#@door.example/live", "rtsp://door.example"),
        ("http://door.example/video?user=admin&pwd=hunter2", "http://door.example"),
        ("http://door.example/video?pwd=hun@ter2", "http://..."),
        ("rtsp://door.example/user=admin_password=hunter2_channel=1", "rtsp://door.example"),
        ("rtsp:/admin:hunter2@door.example", "door.example"),
        ("rtspsrc location=rtsp://door.example user-pw=hunter2 ! decodebin", "rtspsrc ! ..."),
        ("photos/me@home.jpg", "photos/me@home.jpg"),
    ],
)
def test_passwords_are_never_shown(source, shown):
    assert without_secrets(source) == shown


def test_either_camera_can_be_flipped(tmp_path):
    rgb, ir = save(tmp_path / "a.png", frame(1)), save(tmp_path / "b.png", frame(2, grey=True))
    for flips, expected in (({"mirror": True}, (120, 2)), ({"ir_mirror": True}, (1, 120))):
        with open_pairs(rgb, ir, **flips) as pairs:
            assert hands(pairs) == [expected] and pairs.stills
