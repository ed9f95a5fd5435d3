import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from palm_edge.calib.mask_overlap import ir_box_by_overlap
from palm_edge.calib.rig.fit import fit_rig
from palm_edge.engines.errors import PalmEdgeError
from palm_edge.runtime.geometry import Box
from palm_edge.runtime.simulated import SimulatedHand, SimulatedRig

RIG = SimulatedRig()


def poses(count=40, seed=0):
    rng = np.random.default_rng(seed)
    return [RIG.pose(rng) for _ in range(count)]


def sightings(rig, boxes):
    """As a detector would report them: each box a little off."""
    rng = np.random.default_rng(1)
    pairs = ((box, rig.calibration.to_ir(box)) for box in boxes)
    return [tuple(box.moved(*rng.normal(0, (0.01, 0.01, 0.02, 1.5))) for box in pair) for pair in pairs]


def fit(rig, seen):
    return fit_rig(seen, rig.calibration.rgb_size, rig.calibration.ir_size)


@settings(derandomize=True, max_examples=12, deadline=None)
@given(
    ir_size=st.sampled_from([None, (640, 480), (1280, 720)]),
    ir_zoom=st.floats(0.6, 1.4),
    ir_mirrored=st.booleans(),
    ir_quarter_turns=st.integers(0, 3),
    disparity=st.tuples(st.floats(-0.4, 0.4), st.floats(-0.4, 0.4)),
)
def test_any_rig_is_recovered_despite_wrong_detections(**cameras):
    rig = SimulatedRig(**cameras)
    seen = sightings(rig, poses())
    seen[:8] = [(box, ir_box.moved(0.7, -0.4, 0, 60)) for box, ir_box in seen[:8]]
    result = fit(rig, seen)
    assert result.calibration.mirrored == rig.ir_mirrored
    assert 29 <= result.kept <= 32
    assert 0.01 < result.calibration.residual < 0.04
    for box in poses(10, seed=2):
        assert result.calibration.to_ir(box).overlap(rig.calibration.to_ir(box)) > 0.95


@pytest.mark.parametrize(
    ("boxes", "message"),
    [
        ([], "only 0"),
        (poses(8), "only 8"),
        ([Box(box.x, box.y, 280, 0) for box in poses()], "one distance"),
        ([Box(box.x, 400, box.size, 0) for box in poses()], "one line"),
        ([Box(box.x, 1.5 * box.size, box.size, 0) for box in poses()], "one line"),
    ],
)
def test_too_little_motion_is_refused(boxes, message):
    with pytest.raises(PalmEdgeError, match=message):
        fit(RIG, sightings(RIG, boxes))


def test_unrelated_views_are_refused():
    with pytest.raises(PalmEdgeError, match="disagree"):
        fit(RIG, list(zip(poses(), poses(seed=5), strict=True)))


@pytest.mark.parametrize("disparity", [(0.3, 0.05), (-0.2, -0.25)])
def test_mask_overlap_finds_the_disparity(disparity):
    pair = SimulatedRig(640, 480, disparity=disparity).shoot(SimulatedHand(1), Box(320, 280, 130, 15))
    evenly_lit = np.dstack([pair.mask // 2] * 3), np.uint8(200) * (pair.ir > 40)
    # Shaded rims and fingers drop out of the paper's masks, which costs it precision.
    for frames, tolerance in ((evenly_lit, 0.02), ((pair.rgb, pair.ir), 0.08)):
        found = ir_box_by_overlap(*frames, pair.box)
        assert pair.ir_box.move_to(found) == pytest.approx((0, 0, 0, 0), abs=tolerance)


def test_mask_overlap_gives_no_box_where_it_does_not_apply():
    rig = SimulatedRig(320, 240)
    pair = rig.shoot(SimulatedHand(1), Box(160, 140, 70, 0))
    for ir in (rig.shoot(None, None).ir, np.zeros_like(pair.ir), pair.ir[::2, ::2]):
        assert ir_box_by_overlap(pair.rgb, ir, pair.box) is None
    assert ir_box_by_overlap(pair.rgb, pair.ir, Box(900, 900, 70, 0)) is None
