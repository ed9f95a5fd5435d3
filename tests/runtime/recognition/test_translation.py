import numpy as np
import pytest

from palm_edge.runtime.geometry import Box, Pose
from palm_edge.runtime.recognition.detection import Hand
from palm_edge.runtime.recognition.translation import Translator
from palm_edge.runtime.recognition.windows import Pyramid

BOX, RGB_SHAPE = Box(612, 384, 200, 30), (768, 1024, 3)


class Guesses:
    """A finder that answers with where it was told to look."""

    def find(self, frame, near, any_kind):
        return near

    confirm = find


def guess(ir_shape, near=None, own_rig=False):
    hand = Hand(Pose(BOX), BOX, disparity=0.25j)
    return Translator(Guesses(), None, own_rig).find(
        hand, RGB_SHAPE, Pyramid(np.zeros(ir_shape, np.uint8)), near
    )


def test_a_still_is_first_sought_where_a_camera_alongside_would_see_it():
    assert guess((384, 512)).overlap(Box(306, 192, 100, 30)) == pytest.approx(1, abs=1e-3)


def test_a_video_is_sought_where_the_palm_last_was():
    assert guess((384, 512), near=Box(9, 9, 50, 0)) == Box(9, 9, 50, 0)


def test_a_model_of_this_rig_shifts_the_box_by_its_disparity():
    assert guess((768, 1024), own_rig=True).centre == pytest.approx(612 + 434j)
