import inspect

import pytest

from palm_edge.cli.commands.enroll import enroll
from palm_edge.cli.commands.run import run
from palm_edge.engines.errors import PalmEdgeError
from palm_edge.runtime import Settings
from palm_edge.runtime.settings_file import KEYS, read_settings


def settings(tmp_path, content):
    (path := tmp_path / "door.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_settings(path)


def test_every_key_is_a_flag():
    flags = {name for command in (run, enroll) for name in inspect.signature(command).parameters}
    assert flags >= KEYS


def test_python_gets_the_same_checks_and_may_override_the_file(tmp_path):
    (path := tmp_path / "door.toml").write_text('camera = 0\ngroup = "staff"\nrelay-ms = 500')
    assert Settings.load(path, relay_ms=200) == Settings(camera="0", group=["staff"], relay_ms=200)
    for wrong in ({"group": []}, {"allow_print_only": "no"}, {"relay_ms": None}):
        with pytest.raises(PalmEdgeError, match=next(iter(wrong)).replace("_", "-")):
            Settings(**wrong)


def test_a_file_from_windows_with_paths_beside_it(tmp_path):
    (tmp_path / "clip.mp4").touch()
    lines = ['\ufeffcamera = "clip.mp4"', "ir = 2", 'key-file = "key"', 'group = "staff"', 'model = "bpfnet"']
    assert settings(tmp_path, "\r\n".join([*lines, 'gallery = "postgresql://db.example/doors"'])) == {
        "camera": str(tmp_path / "clip.mp4"),
        "ir": "2",
        "key_file": tmp_path / "key",
        "group": ["staff"],
        "model": "bpfnet",
        "gallery": "postgresql://db.example/doors",
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("budget = 30", "did you mean budget-ms"),
        ("[run]\ncamera = 0", "unknown setting 'run'"),
        ('allow-print-only = "no"', "true or false"),
        ("exposure = true", "whole number"),
        ("group = [1]", "list of names"),
        ("group = []", "group is empty"),
        ('gallery = ""', "gallery is empty"),
        ("fire-sinks = true", "unknown setting"),
        ("fps = 0", "fps must be from 1 to 240"),
        ("budget-ms = nan", "budget-ms must be from"),
        ('size = "large"', "1280x720"),
        (r'gallery = "data\new.db"', "line break.*single quotes"),
        (r'key-file = "C:\Users\door.key"', "not valid TOML.*single quotes"),
        ("skew-ms = 1\nskew_ms = 2", "twice"),
        ("camera = rtsp://admin:hunter2@door.example", "line 1"),
        ("camera = 0".encode("utf-16"), "not UTF-8"),
        ("group = " + "[" * 5000, "not valid TOML"),
        ("#" * 70000, "over 64 kB"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_mistake_is_named(tmp_path, content, message):
    with pytest.raises(PalmEdgeError, match=message) as caught:
        settings(tmp_path, content)
    assert "hunter2" not in str(caught.value)
