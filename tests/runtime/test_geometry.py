import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from palm_edge.runtime.geometry import CORNERS, VALLEYS, Box, Pose, mapped, stretch_matrix, wrap_degrees

seeded = settings(derandomize=True, deadline=None, max_examples=60)
boxes = st.builds(Box, st.floats(-50, 500), st.floats(-50, 500), st.floats(5, 300), st.floats(-180, 179))


def test_a_positive_angle_turns_the_fingers_clockwise():
    towards_fingers = Box(100, 100, 10, 90).moved(0, -1)
    assert (towards_fingers.x, towards_fingers.y) == pytest.approx((110, 100))


def test_overlap_of_known_squares():
    assert Box(0, 0, 2, 0).overlap(Box(1, 0, 2, 0)) == pytest.approx(1 / 3)
    assert Box(0, 0, 2, 0).overlap(Box(0, 0, 2, 45)) == pytest.approx(0.5**0.5, abs=1e-4)
    assert Box(0, 0, 2, 0).overlap(Box(9, 0, 2, 0)) == 0


@seeded
@given(boxes, boxes)
def test_move_to_undoes_moved(start, goal):
    assert start.moved(*start.move_to(goal)).corners() == pytest.approx(goal.corners(), abs=1e-6)


@seeded
@given(boxes, boxes, st.booleans())
def test_a_transformed_box_covers_the_transformed_corners(box, change, mirror):
    matrix = change.axes() * (-1 if mirror else 1, 1, 1)
    corners = box.corners() @ matrix[:, :2].T + matrix[:, 2]
    # In a mirror the fingers stay at the top, and left and right swap.
    assert box.transformed(matrix).corners() == pytest.approx(
        corners[[1, 0, 3, 2]] if mirror else corners, abs=1e-4
    )


@seeded
@given(st.floats(-0.5, 0.5), st.floats(-0.5, 0.5))
def test_a_stretch_keeps_areas_and_its_negative_undoes_it(along, diagonal):
    stretch = stretch_matrix(along, diagonal)
    assert np.linalg.det(stretch) == pytest.approx(1)
    assert stretch @ stretch_matrix(-along, -diagonal) == pytest.approx(np.eye(2), abs=1e-9)


def test_angles_wrap_to_the_half_turn():
    assert [wrap_degrees(angle) for angle in (190, -190, 720, 180)] == [-170, 170, 0, -180]


@seeded
@given(boxes, st.complex_numbers(max_magnitude=0.6))
def test_a_pose_comes_back_from_its_corners(box, stretch):
    pose = Pose(box, stretch)
    assert Pose.through(pose.place(CORNERS)).matrix() == pytest.approx(pose.matrix(), abs=1e-6)
    assert mapped(pose.matrix(), CORNERS) == pytest.approx(pose.place(CORNERS), abs=1e-6)


@seeded
@given(boxes)
def test_a_box_comes_back_from_its_valleys(box):
    assert Box.below(*Pose(box).place(VALLEYS)).axes() == pytest.approx(box.axes(), abs=1e-6)
