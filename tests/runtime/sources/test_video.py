"""Videos as ffmpeg writes them: whole, trimmed, cut short and damaged."""

import pytest
from camera_servers import ffmpeg, needs_ffmpeg

from palm_edge.engines.errors import PalmEdgeError
from palm_edge.runtime.sources.video import read_video

pytestmark = needs_ffmpeg
SECONDS, FPS = 6, 15
PICTURES = f"-f lavfi -i testsrc2=s=160x120:r={FPS}:d={SECONDS}"
H264 = "-c:v libx264 -preset ultrafast -pix_fmt yuv420p"


def times(path):
    return [frame.time for frame in read_video(path)]


def test_an_mp4_that_was_trimmed_without_encoding_is_read(tmp_path):
    ffmpeg(PICTURES, H264, "-g 300", whole := tmp_path / "whole.mp4")
    ffmpeg("-ss 4 -i", whole, "-c copy", trimmed := tmp_path / "trimmed.mp4")
    assert len(times(trimmed)) == (SECONDS - 4) * FPS


@pytest.mark.parametrize("suffix", ["mkv", "mp4", "ts"])
def test_a_video_whose_sound_lasts_longer_is_read(tmp_path, suffix):
    ffmpeg(PICTURES, "-f lavfi -i anullsrc=r=8000:d=20", H264, "-c:a aac", path := tmp_path / f"a.{suffix}")
    assert len(times(path)) == SECONDS * FPS


def test_a_variable_frame_rate_is_no_damage(tmp_path, caplog):
    ffmpeg(PICTURES, "-vf select=not(between(t\\,2\\,3)) -vsync vfr", H264, path := tmp_path / "a.mkv")
    assert times(path)[-1] > SECONDS - 1 and "no frames from 1.9 to 3.1 s" in caplog.text


@pytest.mark.parametrize("suffix", ["mkv", "mp4", "ts"])
@pytest.mark.parametrize("filler", [b"\0", b"\xa5"])
def test_a_damaged_middle_is_reported_after_the_rest_is_read(tmp_path, suffix, filler):
    ffmpeg(PICTURES, H264, f"-g {FPS}", path := tmp_path / f"a.{suffix}")
    data, seen = path.read_bytes(), []
    third = len(data) // 3
    path.write_bytes(data[:third] + filler * third + data[2 * third :])
    with pytest.raises(PalmEdgeError, match="damaged"):
        seen.extend(frame.time for frame in read_video(path))
    assert seen[-1] > SECONDS - 1


@pytest.mark.parametrize(("suffix", "flags"), [("mkv", ""), ("mp4", "-movflags faststart")])
def test_a_missing_end_is_reported(tmp_path, suffix, flags):
    ffmpeg(PICTURES, H264, flags, path := tmp_path / f"a.{suffix}")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(PalmEdgeError, match="cut short"):
        times(path)
