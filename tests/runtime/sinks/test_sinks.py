import io
import json
import os
import shutil
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import cv2
import pytest
from terminal_stand_ins import FIRST, STRANGER, Collector, door_pipeline, film, nobody, shown

from palm_edge.cli.display import describe
from palm_edge.engines.errors import PalmEdgeError
from palm_edge.runtime.events import Decision, Event
from palm_edge.runtime.sinks.base import Audit, JsonLines
from palm_edge.runtime.sinks.recording import FPS, PANEL_WIDTH, Recording

VISITS = shown(FIRST, 15) + nobody() + shown(STRANGER, 15) + nobody()


def run(matcher, *sinks, **settings):
    with film(VISITS) as source:
        door_pipeline(source, matcher, sinks, **settings).run()


def test_json_lines(matcher):
    stream = io.BytesIO()
    run(matcher, JsonLines(stream), terminal="side door")
    match, refusal = map(json.loads, stream.getvalue().splitlines())
    assert (match["event"], match["name"], match["score"], match["reason"]) == (
        "match",
        "simulated-1",
        1,
        None,
    )
    assert (refusal["event"], refusal["name"], refusal["reason"]) == ("no_match", None, "unknown_palm")
    assert {"detect", "embed", "shortlist", "total"} <= set(match["stage_ms"])
    assert match["id"] != refusal["id"] and (match["terminal"], match["source"]) == ("side door", "file")
    assert datetime.fromisoformat(match["time"]).tzinfo


def test_names_and_file_names_stay_text():
    name, file = '[bold]"\u6a21\u62df"[/red]', "a\x1b[2J\n\udcff.png"
    event = Event.of(Decision("match", name, 0.9), {}, "file", file, None)
    stream = io.BytesIO()
    JsonLines(stream).emit(event)
    (line,) = stream.getvalue().splitlines()
    assert (json.loads(line)["name"], json.loads(line)["file"]) == (name, file)
    assert name in describe(event).plain and describe(event).plain.isprintable()


def test_a_closed_pipe_ends_the_run_and_closes_the_other_sinks(matcher):
    reading, writing = os.pipe()
    os.close(reading)
    other = Collector()
    with os.fdopen(writing, "wb", buffering=0) as pipe, pytest.raises(PalmEdgeError, match="Broken pipe"):
        run(matcher, JsonLines(pipe), other)
    assert other.closed


def test_output_to_a_full_disk_ends_the_run(matcher):
    with Path("/dev/full").open("wb", buffering=0) as full, pytest.raises(PalmEdgeError, match="No space"):
        run(matcher, JsonLines(full))


def test_decisions_reach_the_audit_log(matcher):
    run(matcher, Audit(matcher.gallery))
    last = [(entry.event, entry.name) for entry in matcher.gallery.audit_log(2)]
    assert last == [("match", "simulated-1"), ("no_match", None)]


def test_a_recording_is_private_annotated_and_in_real_time(matcher, tmp_path):
    path = tmp_path / "door.mp4"
    run(matcher, Recording(path, has_ir=True))
    video = cv2.VideoCapture(str(path))
    assert video.get(cv2.CAP_PROP_FRAME_COUNT) == pytest.approx(len(VISITS) / 30 * FPS, abs=1)
    picture = video.read()[1].astype(int)
    assert picture.shape[1] == 2 * PANEL_WIDTH and (picture[..., 1] - picture[..., 2] > 60).sum() > 500
    assert path.stat().st_mode & 0o077 == 0


def test_a_recording_overwrites_nothing(tmp_path):
    (path := tmp_path / "door.mp4").write_text("precious")
    with pytest.raises(PalmEdgeError, match="name a new file"):
        Recording(path, has_ir=False)
    assert path.read_text() == "precious"


def test_a_full_disk_ends_the_recording_but_not_the_run(matcher, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=0))
    seen = Collector()
    run(matcher, Recording(tmp_path / "door.avi", has_ir=True), seen)
    assert len(seen.events) == 2 and caplog.text.count("nearly full") == 1
