import cv2
import numpy as np
import pytest

from palm_edge.runtime.geometry import Box
from palm_edge.runtime.recognition.windows import to_grey
from palm_edge.runtime.simulated import SimulatedHand, SimulatedRig
from palm_edge.training.registration import Shot
from palm_edge.training.silhouette import box_from_outline, hand_mask
from palm_edge.training.valleys import DROP_PER_SIDE, SIDE_PER_VALLEY_GAP, box_from_valleys


def drawn_hand(box, background):
    """A slab with four fingers whose outer valleys lie where `box` says, and rough landmarks."""
    gap, top = 1 / SIDE_PER_VALLEY_GAP, -DROP_PER_SIDE
    picture, landmarks = np.full((600, 600, 3), background, np.uint8), np.zeros((21, 2))

    def slab(left, upper, right, lower):
        corners = np.array([[left, upper, 1], [right, upper, 1], [right, lower, 1], [left, lower, 1]])
        cv2.fillConvexPoly(picture, (corners @ box.axes().T).round().astype(np.int32), (120, 140, 200))

    slab(-gap, top, gap, 0.7)
    for finger, x in enumerate(np.array([-0.75, -0.25, 0.25, 0.75]) * gap):
        slab(x - 0.15, top - 1, x + 0.15, top)
        landmarks[5 + 4 * finger : 9 + 4 * finger] = [
            box.axes() @ (x + 0.03, top + 0.15 - 0.35 * n, 1) for n in range(4)
        ]
    return picture, landmarks


@pytest.mark.parametrize(("angle", "background"), [(0, 255), (130, 255), (-75, 10)])
def test_valleys_correct_a_rough_box(angle, background):
    box = Box(300, 300, 150, angle)
    picture, landmarks = drawn_hand(box, background)
    assert box_from_valleys(picture, landmarks, box.moved(0.1, -0.08, 0.1, 9)).overlap(box) > 0.93
    assert abs(box.move_to(box_from_outline(hand_mask(picture)))[3]) < 15


def test_registration_finds_the_same_skin_and_no_other():
    rig, first, second = SimulatedRig(), Box(500, 400, 220, 10), Box(450, 380, 260, -40)
    reference = Shot(to_grey(rig.shoot(SimulatedHand(1), first, 1).rgb), first)
    same, other = (to_grey(rig.shoot(SimulatedHand(person), second, 2).rgb) for person in (1, 2))
    rough = second.moved(0.08, -0.06, 0.1, 7)
    assert Shot(same, rough).locate(reference).overlap(second) > 0.92
    assert Shot(other, rough).locate(reference) is None
