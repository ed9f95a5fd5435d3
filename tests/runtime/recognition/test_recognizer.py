"""The bundled models on simulated hands."""

import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest

from palm_edge.runtime import Box, PalmEdgeError, Recognizer
from palm_edge.runtime.recognition.problems import Problem
from palm_edge.runtime.recognition.windows import to_grey, upright
from palm_edge.runtime.simulated import SimulatedHand, SimulatedRig

RIG = SimulatedRig()
USUAL = Box(500, 400, 240, 10)


def shoot(person=1, box=USUAL, seed=0, left=False, rig=RIG):
    return rig.shoot(SimulatedHand(person, left), box, seed)


@pytest.fixture(scope="module")
def recognizer():
    with Recognizer(backend="cpu") as recognizer:
        yield recognizer


@pytest.fixture(scope="module")
def enrolled(recognizer):
    pair = shoot(box=Box(520, 380, 280, -15), seed=9)
    return recognizer.embed(pair.rgb, pair.ir)


def passes(recognizer, probe, enrolled, rate=1e-5):
    return recognizer.compare(probe, enrolled) >= recognizer.threshold(probe, enrolled, rate)


@pytest.mark.parametrize("angle", range(-170, 180, 50))
def test_a_palm_is_found_and_matched_at_any_angle(recognizer, enrolled, angle):
    pair = shoot(box=replace(USUAL, angle=angle), seed=abs(angle))
    reading = recognizer.read(pair.rgb, pair.ir)
    assert reading.box.overlap(pair.box) > 0.8
    assert reading.ir_box.overlap(pair.ir_box) > 0.8
    assert abs(reading.box.move_to(pair.box)[3]) < 10
    assert passes(recognizer, reading.template, enrolled)


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(
            lambda frame: cv2.resize(frame, None, fx=0.3, fy=0.3, interpolation=cv2.INTER_AREA), id="small"
        ),
        pytest.param(lambda frame: cv2.resize(frame, (3840, 2880)), id="4k"),
        pytest.param(
            lambda frame: cv2.resize(frame, (800, 768), interpolation=cv2.INTER_AREA), id="squeezed"
        ),
        pytest.param(
            lambda frame: cv2.copyMakeBorder(frame, 0, 0, 400, 300, cv2.BORDER_REPLICATE), id="wide"
        ),
        pytest.param(np.rot90, id="tall"),
        pytest.param(lambda frame: frame // 2, id="dim"),
        pytest.param(to_grey, id="grey"),
    ],
)
def test_a_changed_frame_still_matches(recognizer, enrolled, change):
    assert passes(recognizer, recognizer.embed(change(shoot().rgb)), enrolled)


@pytest.mark.parametrize(("person", "left"), [(1, True), (2, False), (3, False), (4, True)])
def test_other_palms_do_not_match(recognizer, enrolled, person, left):
    pair = shoot(person, left=left)
    assert not passes(recognizer, recognizer.embed(pair.rgb, pair.ir), enrolled)
    assert not passes(recognizer, recognizer.embed(pair.rgb), enrolled)


def test_print_and_veins_must_both_agree_at_every_rate(recognizer, enrolled):
    own, other = shoot(), shoot(2)
    for rgb, ir in ((own.rgb, other.ir), (other.rgb, own.ir)):
        assert not passes(recognizer, recognizer.embed(rgb, ir), enrolled, rate=1e-3)


def test_the_colour_picture_is_no_infrared(recognizer, enrolled):
    rgb = shoot().rgb
    assert recognizer.read(rgb, to_grey(rgb)).problem is Problem.IR_IS_COPY
    assert recognizer.read(rgb, np.zeros_like(to_grey(rgb))).problem is Problem.NO_VEINS
    from_another_moment = recognizer.embed(rgb, to_grey(shoot(box=USUAL.moved(0.2, 0, 0.1, 20), seed=5).rgb))
    assert from_another_moment is None or not passes(recognizer, from_another_moment, enrolled)


@pytest.mark.parametrize("seed", range(6))
def test_a_copy_is_noticed_when_another_camera_has_taken_it(recognizer, seed):
    rng = np.random.default_rng(seed)
    pair = shoot(seed=seed)
    recognizer.read(pair.rgb, pair.ir)
    change = cv2.getRotationMatrix2D((512, 384), rng.uniform(-8, 8), rng.uniform(0.8, 1.1))
    copy = cv2.warpAffine(to_grey(pair.rgb), change, (1024, 768))
    assert recognizer.read(pair.rgb, copy).problem is Problem.IR_IS_COPY
    crop = upright(pair.rgb, pair.box, 128)
    assert recognizer.embed_roi(crop, 255 - to_grey(crop)) is None


def test_a_calibration_undoes_a_mirrored_and_turned_camera(enrolled):
    rig = SimulatedRig(ir_size=(480, 640), ir_mirrored=True, ir_quarter_turns=1)
    pair = shoot(rig=rig)
    with Recognizer(backend="cpu", rig=rig.calibration) as recognizer:
        assert passes(recognizer, recognizer.embed(pair.rgb, pair.ir), enrolled)


@pytest.mark.parametrize(
    ("box", "change", "problem"),
    [
        (None, None, Problem.NO_PALM),
        (USUAL, lambda frame: cv2.resize(frame, (44, 33), interpolation=cv2.INTER_AREA), Problem.TOO_FAR),
        (Box(600, 384, 620, -90), None, Problem.TOO_CLOSE),
        (Box(500, 762, 260, 0), None, Problem.CUT_OFF),
        (USUAL, lambda frame: cv2.GaussianBlur(frame, (0, 0), 9), Problem.BLURRED),
        (USUAL, lambda frame: frame // 24, Problem.TOO_DARK),
        (USUAL, lambda frame: cv2.convertScaleAbs(frame, alpha=2.6), Problem.TOO_BRIGHT),
    ],
)
def test_a_poor_view_says_what_is_wrong(recognizer, box, change, problem):
    frame = shoot(box=box).rgb if box else RIG.shoot(None, None).rgb
    reading = recognizer.read(change(frame) if change else frame)
    assert (reading.template, reading.problem) == (None, problem)


@pytest.mark.parametrize("model", ["bpfnet", "lpcanet"])
@pytest.mark.parametrize("side", [1, 14, 24, 128])
def test_a_featureless_crop_is_no_template(model, side):
    rng, ramp = np.random.default_rng(0), np.linspace(60, 200, side) * np.ones((side, 1))
    crops = [np.full((side, side), level) for level in (0, 128, 255)] + [
        ramp,
        ramp + rng.normal(0, 1, ramp.shape),
    ]
    with Recognizer(model, backend="cpu") as recognizer:
        assert [recognizer.embed_roi(crop.astype(np.uint8)) for crop in crops] == [None] * len(crops)


def far_away(pair, pixels):
    crops = (
        upright(frame, box, round(box.size)) for frame, box in ((pair.rgb, pair.box), (pair.ir, pair.ir_box))
    )
    return [cv2.resize(crop, (pixels, pixels), interpolation=cv2.INTER_AREA) for crop in crops]


def test_a_small_palm_matches_its_full_enrolment_under_the_same_rules(recognizer, enrolled):
    own, other = far_away(shoot(), 20), far_away(shoot(2), 20)
    probe = recognizer.embed_roi(*own)
    assert probe.is_small
    assert passes(recognizer, probe, enrolled)
    for forged in (other, (own[0], other[1])):
        assert not passes(recognizer, recognizer.embed_roi(*forged), enrolled)
    with pytest.raises(PalmEdgeError, match="come closer"):
        probe.to_bytes()


def test_following_recovers_when_the_hand_has_jumped(recognizer):
    pair = shoot()
    assert recognizer.read(pair.rgb, follow=Box(100, 100, 90, 140)).box.overlap(pair.box) > 0.8


def test_the_score_does_not_depend_on_the_order(recognizer, enrolled):
    probe = recognizer.embed(shoot().rgb)
    assert recognizer.compare(probe, enrolled) == recognizer.compare(enrolled, probe)


@pytest.mark.parametrize(
    "image", [None, "a.jpg", np.zeros((9, 9)), np.zeros((9, 9, 4), "u1"), np.zeros((0, 9), "u1")]
)
def test_what_is_no_image_is_named(recognizer, image):
    with pytest.raises(PalmEdgeError, match="must be a uint8 array"):
        recognizer.embed(image)


@pytest.mark.parametrize("shape", [(1, 1), (1, 3000, 3), (3000, 2), (7, 5, 3)])
def test_odd_frames_have_no_palm(recognizer, shape):
    assert recognizer.embed(np.random.default_rng(0).integers(0, 256, shape, np.uint8)) is None


def test_templates_of_another_model_are_not_compared(recognizer, enrolled):
    with pytest.raises(PalmEdgeError, match="cannot be compared"):
        recognizer.compare(enrolled, replace(enrolled, model_id="another"))


def test_the_runtime_imports_no_pytorch():
    program = (
        "import sys; from palm_edge.runtime import Recognizer; Recognizer(); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_a_still_depends_on_nothing_before_it(recognizer):
    first, other = shoot(), shoot(2, Box(300, 300, 150, 100), rig=SimulatedRig(disparity=(-0.4, 0.2)))
    templates = [recognizer.embed(pair.rgb, pair.ir).to_bytes() for pair in (first, other, first)]
    assert templates[0] == templates[2]


def test_a_second_colour_picture_gives_no_template(recognizer):
    for seed in range(4):
        later = shoot(box=USUAL.moved(0.2, 0.1, 0.05 * seed, 9 * seed), seed=seed + 1).rgb
        assert recognizer.read(shoot().rgb, to_grey(later)).problem is Problem.IR_IS_COPY


def test_lines_lost_to_dim_light_are_not_called_blur(recognizer):
    problems = {recognizer.read(shoot().rgb // divisor).problem for divisor in (6, 9, 12, 16, 20, 24)}
    assert problems - {None} == {Problem.TOO_DARK}
