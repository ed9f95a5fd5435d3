from pathlib import Path

import pytest
from terminal_stand_ins import (
    FIRST,
    NOBODY,
    SECOND,
    STRANGER,
    Collector,
    StandInCamera,
    StandInRecognizer,
    film,
    frame,
    live,
    nobody,
    shown,
)

from palm_edge.engines.errors import PalmEdgeError
from palm_edge.runtime.enrolment.guided import MOVES, Enrolment, NoUsablePalmError, gather
from palm_edge.runtime.enrolment.photos import palms_in
from palm_edge.runtime.recognition.problems import Problem
from palm_edge.runtime.sources import Pair


def gathered(frames, sinks=(), **settings):
    """Per palm, each sample's hand and quality."""
    with film(frames) as source:
        palms = gather(Enrolment(StandInRecognizer(), **settings), source, sinks)
    return [[tuple(sample.print_code) for sample in palm] for palm in palms]


def poses(hand, *angles):
    return [pair for angle in angles for pair in shown(hand, 6, angle=angle, quality=angle)]


def test_samples_differ_in_pose_and_the_person_is_guided():
    seen = Collector()
    assert gathered(poses(FIRST, 10, 11, 20, 12, 30, 40), [seen], samples=3) == [[(1, 10), (1, 20), (1, 30)]]
    assert f"Sample 2 of 3: {MOVES[0]}" in seen.guidance


def test_a_sample_is_the_best_of_its_frames():
    frames = [shown(FIRST, 1, quality=quality)[0] for quality in (20, 90, 40)]
    assert gathered(frames, samples=1) == [[(FIRST, 90)]]


def test_waiting_stands_in_for_a_new_pose_only_after_a_first_move():
    assert len(gathered(shown(FIRST, 100), samples=4)[0]) == 1
    assert len(gathered(poses(FIRST, 20) + shown(FIRST, 100), samples=4)[0]) == 4


def test_a_bystanders_hand_does_not_get_among_the_samples():
    frames = shown(STRANGER, 2, quality=99) + poses(FIRST, 10) + poses(STRANGER, 20, 30) + poses(FIRST, 40)
    assert gathered(frames, samples=2) == [[(FIRST, 10), (FIRST, 40)]]


def test_both_hands_are_two_palms():
    seen = Collector()
    palms = gathered(poses(FIRST, 10, 20, 30) + nobody() + poses(SECOND, 10, 20), [seen], samples=2, hands=2)
    assert palms == [[(FIRST, 10), (FIRST, 20)], [(SECOND, 10), (SECOND, 20)]]
    assert "Hand 2, sample 1 of 2: Now show your other hand" in seen.guidance


@pytest.mark.parametrize("veins", [NOBODY, None])
def test_a_failing_infrared_camera_never_gives_a_print_only_enrolment(veins):
    with pytest.raises(NoUsablePalmError, match="infrared"):
        gathered(nobody() + shown(FIRST, 5, veins=veins))


@pytest.mark.parametrize("plugged", [True, False])
def test_a_live_enrolment_gives_up(plugged):
    camera = StandInCamera(lambda: frame(FIRST))
    with live(camera) as source, pytest.raises(NoUsablePalmError):
        camera.plugged = plugged
        gather(Enrolment(StandInRecognizer(), timeout_s=0.2), source, [])


def from_photos(*frames, samples=2, hands=1):
    pairs = [Pair(image, None, 0, Path(f"{index}.png")) for index, image in enumerate(frames)]
    palms = palms_in(StandInRecognizer(), pairs, samples, hands)
    return [[tuple(sample.print_code) for sample in palm] for palm in palms]


def test_the_best_photos_are_kept_and_strays_are_named(caplog):
    photos = frame(1, 10), frame(STRANGER, 99), frame(1, 30), frame(1, problem=Problem.BLURRED), frame(1, 20)
    assert from_photos(*photos) == [[(1, 30), (1, 20)]]
    assert "left out 1.png" in caplog.text and "left out 3.png (blurred" in caplog.text


def test_photos_of_two_palms_are_ambiguous_unless_both_hands_are_asked_for():
    with pytest.raises(PalmEdgeError, match="--both-hands"):
        from_photos(frame(1), frame(2))
    assert from_photos(frame(1), frame(2), hands=2) == [[(1, 50)], [(2, 50)]]


def test_a_stranger_s_photo_gets_no_better_chance_among_many(monkeypatch):
    """It is as alike as one stranger's in 2,000, and meets ten photos."""
    compare = StandInRecognizer.compare
    monkeypatch.setattr(StandInRecognizer, "compare", lambda *both: max(compare(*both), 1 - 5e-4))
    monkeypatch.setattr(StandInRecognizer, "threshold", lambda self, a, b, rate: 1 - rate)
    assert from_photos(*[frame(1)] * 10, frame(STRANGER, 99)) == [[(1, 50), (1, 50)]]


def test_photos_without_a_palm_enrol_nothing():
    with pytest.raises(NoUsablePalmError, match=r"0\.png"):
        from_photos(frame(NOBODY))


def test_the_samples_that_are_kept_match_one_another(monkeypatch):
    """The two best photos are alike only through the worst."""
    monkeypatch.setattr(
        StandInRecognizer, "compare", lambda _, a, b: abs(a.print_code[0] - b.print_code[0]) < 2
    )
    assert from_photos(frame(1, 90), frame(2, 10), frame(3, 80)) == [[(1, 90), (2, 10)]]
