"""Which hand is taken, with the bundled model and simulated hands."""

import cv2
import numpy as np
import pytest

from palm_edge.runtime import Box, Recognizer
from palm_edge.runtime.geometry import Pose
from palm_edge.runtime.model.spec import Spec
from palm_edge.runtime.recognition.detection import Finder, Hand
from palm_edge.runtime.recognition.problems import Problem
from palm_edge.runtime.recognition.windows import Pyramid
from palm_edge.runtime.simulated import SimulatedHand, SimulatedRig


@pytest.fixture(scope="module")
def recognizer():
    with Recognizer(backend="cpu") as recognizer:
        yield recognizer


@pytest.mark.parametrize("room", range(4))
def test_a_far_palm_is_found_in_a_large_frame(recognizer, room):
    box = Box(400 + 350 * room, 300 + 150 * room, 60, 20 * room - 30)
    frame = SimulatedRig(1920, 1080, room=room).shoot(SimulatedHand(room), box, room).rgb
    assert recognizer.detect(frame).overlap(box) > 0.7


@pytest.mark.parametrize("near_side", [0, 1])
def test_the_nearer_of_two_palms_is_taken(recognizer, near_side):
    rig, boxes = SimulatedRig(640, 720), [Box(320, 420, 90, -10), Box(320, 420, 90, -10)]
    boxes[near_side] = Box(320, 420, 200, 10)
    frame = cv2.hconcat([rig.shoot(SimulatedHand(n), box, n).rgb for n, box in enumerate(boxes)])
    assert recognizer.detect(frame).overlap(Box(320 + 640 * near_side, 420, 200, 10)) > 0.75


class Scripted(Finder):
    """The search gives these hands, in this order."""

    def __init__(self, *hands):
        super().__init__(None, Spec())
        self.hands = {Box(300 * n, 0, size, 0): problem for n, (size, problem) in enumerate(hands)}

    def search(self, frame):
        return [(box, 0j) for box in self.hands]

    def confirm(self, frame, box, any_kind=False):
        return Hand(Pose(box), box, self.hands[box])


@pytest.mark.parametrize(("palm_size", "problem"), [(150, None), (70, None), (30, Problem.BACK_OF_HAND)])
def test_the_back_of_a_hand_hides_only_a_palm_far_behind_it(palm_size, problem):
    finder = Scripted((100, Problem.BACK_OF_HAND), (palm_size, None))
    assert finder.find(Pyramid(np.zeros((9, 9), np.uint8))).problem is problem
