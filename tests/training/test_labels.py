import cv2
import numpy as np
import pytest

from palm_edge.runtime.geometry import CORNERS, VALLEYS, Box, Pose, mapped
from palm_edge.runtime.recognition.windows import to_grey
from palm_edge.runtime.simulated import SimulatedHand, SimulatedRig
from palm_edge.training.labels.landmarks import PALM_JOINTS, USUAL_PLACES, pose_of
from palm_edge.training.labels.registration import Shot
from palm_edge.training.labels.silhouette import box_from_outline, hand_mask
from palm_edge.training.labels.valleys import box_from_valleys


def drawn_hand(box, background):
    """A slab with four fingers whose outer valleys lie where `box` says, and rough landmarks."""
    gap, top = 2 * VALLEYS[1].real, VALLEYS[1].imag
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
    assert Pose.through(mapped(Shot(same, rough).locate(reference), CORNERS)).box.overlap(second) > 0.95
    assert Shot(other, rough).locate(reference) is None


@pytest.mark.parametrize("thumb_side", [1, -1])
def test_landmarks_give_either_hand_its_pose(thumb_side):
    pose, landmarks = Pose(Box(300, 200, 90, 115), 0.2 - 0.1j), np.zeros(21, complex)
    landmarks[PALM_JOINTS] = pose.place(thumb_side * USUAL_PLACES.real + 1j * USUAL_PLACES.imag)
    assert pose_of(landmarks).matrix() == pytest.approx(pose.matrix())
