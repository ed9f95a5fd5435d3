from dataclasses import replace

import pytest
from terminal_stand_ins import (
    FIRST,
    NOBODY,
    SECOND,
    STRANGER,
    Collector,
    door_pipeline,
    film,
    frame,
    nobody,
    shown,
)

from palm_edge.runtime.door.door import ATTEMPTS
from palm_edge.runtime.door.throttle import FORGET_S, FREE_FAILURES, MAX_WAIT_S, Throttle
from palm_edge.runtime.matcher.verdict import TOO_FAR, Verdict
from palm_edge.runtime.recognition.problems import Problem
from palm_edge.runtime.sources import Pair
from palm_edge.runtime.sources.pair import Recorded

ONE, TWO, REFUSED = ("match", "simulated-1"), ("match", "simulated-2"), ("no_match", "unknown_palm")


def watch(matcher, frames, has_ir=True):
    seen = Collector()
    with film(frames, has_ir) as source:
        door_pipeline(source, matcher, [seen]).run()
    return seen


@pytest.fixture
def attempts(matcher, monkeypatch):
    calls, identify = [], matcher.identify

    def spy(template, attempts):
        calls.append((template.print_code[1], attempts))
        return identify(template, attempts)

    monkeypatch.setattr(matcher, "identify", spy)
    return calls


def test_each_presentation_gets_one_decision(matcher):
    frames = shown(FIRST, 90) + nobody() + shown(STRANGER, 90) + nobody() + shown(FIRST) + nobody()
    assert watch(matcher, frames).outcomes == [ONE, REFUSED, ONE]


def test_a_lost_frame_or_two_do_not_start_a_new_presentation(matcher):
    frames = shown(FIRST) + nobody(3) + shown(FIRST) + shown(STRANGER, 1) + shown(FIRST)
    assert watch(matcher, frames).outcomes == [ONE]


def test_a_false_hand_in_the_room_does_not_hold_a_presentation_open(matcher):
    frames = shown(FIRST) + shown(STRANGER, 30, problem=Problem.BACK_OF_HAND) + shown(FIRST)
    assert watch(matcher, frames).outcomes == [ONE, ONE]


def test_a_smear_on_the_way_in_or_out_is_no_presentation(matcher):
    assert watch(matcher, shown(7, 1) + shown(FIRST) + shown(8, 2) + nobody()).outcomes == [ONE]


def test_a_palm_is_followed_but_the_frame_is_searched_again_now_and_then(matcher, monkeypatch):
    read, searched = matcher.recognizer.read, []

    def spy(bgr, ir, follow, follow_ir=None):
        searched.append(follow is None)
        return read(bgr, ir)

    monkeypatch.setattr(matcher.recognizer, "read", spy)
    watch(matcher, shown(FIRST, 60))
    assert searched[0] and sum(searched) == 4


def test_the_best_frame_is_the_one_tried(matcher, attempts):
    watch(matcher, [shown(FIRST, 1, quality=quality)[0] for quality in (20, 90, 40)])
    assert attempts == [(90, ATTEMPTS)]


def test_a_stranger_who_stays_gets_no_more_attempts_than_the_matcher_was_told(matcher, attempts):
    watch(matcher, shown(STRANGER, 300))
    assert [told for _, told in attempts] == [ATTEMPTS] * ATTEMPTS


def test_a_hand_that_takes_anothers_place_inherits_no_frames(matcher):
    frames = shown(FIRST, 2, quality=99) + shown(STRANGER, 30)
    assert watch(matcher, frames).outcomes == [REFUSED]


def test_a_hand_that_takes_anothers_place_gets_its_own_decision(matcher):
    assert watch(matcher, shown(FIRST) + shown(STRANGER, 30) + shown(SECOND)).outcomes == [ONE, REFUSED, TWO]


def test_a_hand_that_has_left_is_not_matched(matcher):
    assert watch(matcher, shown(FIRST, 2) + nobody()).outcomes == [("retry", "too_brief")]


def test_guidance_lasts_and_the_retry_names_the_main_trouble(matcher):
    frames = shown(FIRST, 9, problem=Problem.CUT_OFF) + shown(FIRST, 5, problem=Problem.TOO_FAR) + nobody()
    seen = watch(matcher, frames)
    assert seen.outcomes == [("retry", "too_far")]
    assert seen.guidance == [Problem.CUT_OFF.advice, Problem.TOO_FAR.advice, Problem.NO_PALM.advice]


def test_a_flicker_of_the_detector_is_no_event(matcher):
    assert watch(matcher, nobody() + shown(FIRST, 1, problem=Problem.BLURRED) + nobody()).outcomes == []


@pytest.mark.parametrize(
    ("veins", "has_ir", "outcome"),
    [
        (NOBODY, True, ("retry", "no_veins")),
        (None, True, ("retry", "no_veins")),
        (None, False, ("no_match", "veins_required")),
        (STRANGER, True, REFUSED),
    ],
    ids=["covered", "dead", "left off", "wrong veins"],
)
def test_the_right_print_is_not_enough(matcher, veins, has_ir, outcome):
    assert watch(matcher, shown(FIRST, 30, veins=veins), has_ir).outcomes == [outcome]


@pytest.mark.parametrize(("veins", "outcome"), [(NOBODY, ONE), (None, ONE), (STRANGER, REFUSED)])
def test_the_operator_may_allow_missing_veins_but_not_wrong_ones(matcher, veins, outcome):
    matcher.allow_print_only = True
    assert watch(matcher, shown(FIRST, 30, veins=veins)).outcomes == [outcome]


def test_wrong_veins_cannot_be_hidden_for_the_next_attempt(matcher):
    matcher.allow_print_only = True
    frames = shown(FIRST, 3, veins=STRANGER) + shown(FIRST, 30, veins=NOBODY)
    assert watch(matcher, frames).outcomes == [REFUSED]


def test_frames_of_another_size_do_not_add_up(matcher):
    frames = shown(FIRST, 2) + shown(FIRST, 2, size=(60, 80))
    assert watch(matcher, frames).outcomes == [("retry", "camera_lost"), ("retry", "too_brief")]


def test_repeated_failures_make_the_next_hand_wait(matcher):
    failures = (shown(STRANGER, 4) + nobody()) * (FREE_FAILURES + 1)
    seen = watch(matcher, failures + shown(FIRST) + nobody() + shown(FIRST, 60))
    assert seen.outcomes == [REFUSED] * (FREE_FAILURES + 1) + [("retry", "throttled"), ONE]


def test_the_wait_grows_to_a_limit_and_is_cleared():
    throttle = Throttle()
    waits = []
    for _ in range(2000):
        throttle.note(matched=False, time=0)
        waits.append(next(second for second in range(99) if not throttle.holds(second)))
    assert waits[FREE_FAILURES - 1 :][:6] == [0, 2, 4, 8, 16, MAX_WAIT_S] and waits[-1] == MAX_WAIT_S
    throttle.note(matched=False, time=FORGET_S + 1)
    assert not throttle.holds(FORGET_S + 1)


def test_each_still_is_a_presentation_and_none_is_throttled(matcher, tmp_path):
    hands = [STRANGER] * 8 + [FIRST, FIRST, NOBODY]
    pairs = (Pair(frame(hand), frame(hand, grey=True), 0, tmp_path / "a.png") for hand in hands)
    seen = Collector()
    with Recorded(pairs, "file", True) as source:
        door_pipeline(source, matcher, [seen]).run()
    assert seen.outcomes == [REFUSED] * 8 + [ONE, ONE, ("retry", "no_palm")]


@pytest.fixture
def far_when_poor(matcher, monkeypatch):
    """Frames of quality 1 show a palm that is too small to decide on."""
    read = matcher.recognizer.read

    def with_small_palms(bgr, ir, follow, follow_ir=None):
        reading = read(bgr, ir)
        if reading.quality != 0.01:
            return reading
        return replace(reading, template=replace(reading.template, is_small=True))

    identify = matcher.identify
    monkeypatch.setattr(matcher.recognizer, "read", with_small_palms)
    monkeypatch.setattr(
        matcher,
        "identify",
        lambda t, attempts: Verdict(None, 0, TOO_FAR) if t.is_small else identify(t, attempts),
    )


def test_a_far_palm_leaves_attempts_for_when_it_comes_closer(matcher, far_when_poor, attempts):
    assert watch(matcher, shown(FIRST, 90, quality=1) + shown(FIRST) + nobody()).outcomes == [ONE]
    assert attempts == [(1, ATTEMPTS), (50, ATTEMPTS)]


def test_standing_back_does_not_dodge_the_throttle(matcher, far_when_poor):
    outcomes = watch(matcher, (shown(STRANGER, quality=1) + nobody()) * (FREE_FAILURES + 3)).outcomes
    assert outcomes[0] == ("retry", "too_far")
    assert ("retry", "throttled") in outcomes
