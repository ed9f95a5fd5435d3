import inspect

import pytest

from palm_edge.cli.commands.enroll import enroll
from palm_edge.cli.commands.run import run
from palm_edge.engines.errors import PalmEdgeError
from palm_edge.runtime.settings import KEYS, read_settings


def settings(tmp_path, content):
    (path := tmp_path / "door.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_settings(path)


def test_every_flag_has_a_key():
    flags = {name for command in (run, enroll) for name in inspect.signature(command).parameters}
    # A file must not be able to leave --fire-sinks on.
    assert flags - {"context", "config", "name", "folder", "fire_sinks"} == set(KEYS)


def test_a_file_from_windows_with_paths_beside_it(tmp_path):
    (tmp_path / "clip.mp4").touch()
    lines = ['\ufeffcamera = "clip.mp4"', "ir = 2", 'key-file = "key"', 'group = "staff"', 'model = "bpfnet"']
    assert settings(tmp_path, "\r\n".join([*lines, 'gallery = "postgresql://db.example/doors"'])) == {
        "camera": str(tmp_path / "clip.mp4"),
        "ir": "2",
        "key_file": str(tmp_path / "key"),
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
