"""`Palms` with the real model, and with a mock recogniser where only its own logic matters."""

import io
import json
import re
import runpy
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from importlib.metadata import version
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import pytest
from photo_support import ONE, TWO, jpeg, samples, shot, write_the_docs_photos
from terminal_stand_ins import FIRST, SECOND, STRANGER, nobody, shown, until
from typer.testing import CliRunner

from palm_edge import runtime
from palm_edge.cli.main import app
from palm_edge.runtime import PalmEdgeError, Palms, Problem
from palm_edge.runtime.terminal import parts

ROOT = Path(__file__).parents[3]


@pytest.fixture
def palms(tmp_path):
    with Palms(tmp_path / "staff.db") as palms:
        palms.enroll(ONE, [each.rgb for each in samples(1)])
        yield palms


@pytest.fixture
def mocked(matcher, monkeypatch):
    """Both people are enrolled with infrared."""
    monkeypatch.setattr(parts, "open_recognizer", lambda *_: nullcontext(matcher.recognizer))
    with Palms(matcher.gallery) as palms:
        yield palms


def outcomes(results):
    return [result.name or result.reason for result in results]


def test_the_docs_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_the_docs_photos(tmp_path)
    video = cv2.VideoWriter("visit.mp4", cv2.VideoWriter.fourcc(*"mp4v"), 30, (640, 480))
    for _ in range(5):
        video.write(shot(1).rgb)
    video.release()
    exec("".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs/library.md").read_text(), re.DOTALL)), {})
    assert capsys.readouterr().out == f"{ONE}\n" * 2

    Path("probes").mkdir()
    for name, hand in enumerate((1, 0, 1)):
        Path(f"probes/{name}.jpg").write_bytes(jpeg(shot(hand).rgb))
    monkeypatch.setattr(sys, "argv", ["time_clock.py", "staff.db", "probes"])
    runpy.run_path(ROOT / "examples/time_clock.py")
    printed = capsys.readouterr().out.splitlines()
    assert printed == [f"{ONE} clocked in", Problem.NO_PALM.advice, f"{ONE} clocked out"]


def test_results_explain_themselves(palms):
    frame = shot(1).rgb
    match, stranger, empty = (palms.identify(shot(hand).rgb) for hand in (1, 3, 0))
    assert match and match.name == ONE and match.score >= match.threshold and match.advice is None
    assert match.box.overlap(shot(1).box) > 0.5
    assert not stranger and stranger.reason == "unknown_palm" and stranger.advice and stranger.box
    assert stranger.score < stranger.threshold
    assert not empty and (empty.event, empty.reason, empty.score) == ("retry", "no_palm", None)
    assert json.loads(json.dumps(match.to_dict()))["admitted"] is True
    for result in (match, empty):
        drawn = result.draw(frame)
        assert drawn.shape == frame.shape and (drawn != frame).any()
        assert (drawn[:400] != frame[:400]).any() == bool(result.box)
    assert palms.verify(ONE, frame) and not palms.verify(ONE, shot(3).rgb)
    assert palms.verify("nobody", frame).reason == "not_enrolled"
    palms.gallery.set_details(ONE, suspended=True)
    refused = palms.identify(frame)
    assert not refused and not refused.name and refused.refused_id == match.person_id
    assert "suspended" in refused.advice
    palms.remove(ONE)
    assert not palms.people() and not palms.identify(frame)


def test_every_form_of_image_and_every_thread_gets_the_same_answer(palms, tmp_path):
    frame = shot(1).rgb
    picture = PIL.Image.fromarray(frame[..., ::-1])
    picture.save(path := tmp_path / "probe.png", compress_level=1)
    data, bgra = path.read_bytes(), cv2.cvtColor(frame, cv2.COLOR_BGR2BGRA)
    forms = [frame, path, str(path), data, io.BytesIO(data), picture, bgra, np.asfortranarray(frame)]
    alone = {hand: palms.identify(shot(hand).rgb) for hand in (1, 3)}
    with ThreadPoolExecutor(8) as threads:
        results = list(threads.map(palms.identify, [each for form in forms for each in (form, shot(3).rgb)]))
    expected = [(alone[hand].name, alone[hand].score) for hand in (1, 3)] * len(forms)
    assert [(result.name, result.score) for result in results] == expected and alone[1]


def test_enrolment_keeps_the_commands_rules(palms):
    pairs, left_out = [(each.rgb, each.ir) for each in samples(2)], []
    for name, photos, ir, words in (
        (ONE, pairs, None, "enrolled already"),
        (TWO, shot(1).rgb, None, "already enrolled as"),
        (TWO, [], None, "no photo"),
        (TWO, [shot(0).rgb], None, "no usable palm in photo 1"),
        (TWO, [shot(2).rgb, b"junk"], None, "photo 2 is empty or not an image"),
        (TWO, [pairs[0], shot(2).rgb], None, "no infrared partner"),
        (TWO, [shot(2).rgb] * 2, [shot(2).ir], "differ in number"),
        (TWO, None, None, "expected images"),
    ):
        with pytest.raises(PalmEdgeError, match=words):
            palms.enroll(name, photos, ir)
    assert [person.name for person in palms.people()] == [ONE]
    person = palms.enroll(
        TWO, [*pairs, (shot(0).rgb, shot(0).ir)], groups=["lab"], on_left_out=left_out.append
    )
    assert person.has_veins and person.groups == ("lab",) and "photo 4" in left_out[0]
    assert palms.identify(shot(2).rgb, ir=shot(2).ir).evidence == "print_and_veins"
    assert palms.identify(shot(2).rgb).reason == "veins_required"


def test_a_path_is_never_taken_for_a_camera(palms, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := Path("987")).mkdir()
    (folder / "1.jpg").write_bytes(jpeg(shot(2).rgb))
    assert palms.enroll(TWO, folder).samples == 1 and outcomes(palms.watch(folder)) == [TWO]


def test_watch_gives_one_result_per_presentation(mocked):
    frames = [*shown(FIRST, 40), *nobody(), *shown(STRANGER, 30), *nobody(), *shown(SECOND), *nobody()]
    frames += shown(FIRST, 1)
    results = list(mocked.watch(iter(frames)))
    assert outcomes(results) == [ONE, "unknown_palm", TWO, "too_brief"]
    assert [bool(result.box) for result in results] == [True, True, True, False] and results[0].threshold
    colour, infrared = zip(*shown(FIRST), strict=True)
    assert outcomes(mocked.watch(np.stack(colour), ir=infrared)) == [ONE]
    assert outcomes(mocked.watch(colour)) == ["veins_required"]
    assert outcomes(mocked.watch([*nobody(1), *shown(FIRST, veins=None)])) == ["no_veins"]


def test_watch_reads_no_further_than_it_must(mocked):
    frames = iter(shown(FIRST, 10))
    assert next(mocked.watch(frames)) and len(list(frames)) == 7


def test_decisions_reach_the_audit_log(mocked):
    def logged():
        return [(each.event, each.name, each.source) for each in mocked.gallery.audit_log() if each.source]

    mocked.identify(*shown(FIRST, 1)[0])
    until(lambda: logged() == [("match", ONE, "program")])
    list(mocked.watch(shown(SECOND)))
    mocked.close()
    assert logged()[1:] == [("match", TWO, "program")]
    with pytest.raises(PalmEdgeError, match="closed"):
        mocked.identify(*shown(FIRST, 1)[0])


def test_mistakes_are_named(mocked, tmp_path):
    for call, words in (
        (lambda: Palms(relay="0:1"), "no setting 'relay'"),
        (lambda: Palms(tmp_path / "none.db", create=False), "no gallery"),
        (lambda: Palms(group=[]), "group is empty"),
        (lambda: mocked.identify(None), "is NoneType"),
        (lambda: mocked.identify(shot(1).rgb, source="live"), "never `live`"),
        (lambda: mocked.verify(None, shot(1).rgb), "name"),
        (lambda: list(mocked.watch([], fps=0)), "fps"),
    ):
        with pytest.raises(PalmEdgeError, match=words):
            call()


def test_the_version_and_every_public_name():
    assert CliRunner().invoke(app, ["--version"]).stdout == f"palm-edge {version('palm-edge')}\n"
    assert all(getattr(runtime, name).__name__ == name for name in runtime.__all__)
    pages = "".join(page.read_text() for page in ROOT.glob("docs/*.md"))
    imported = re.findall(r"from palm_edge\.runtime\S* import (.*)", pages)
    assert {name.strip() for line in imported for name in line.split(",")} <= set(runtime.__all__)
