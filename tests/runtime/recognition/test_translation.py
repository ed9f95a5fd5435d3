import cmath

import numpy as np
import pytest

from palm_edge.runtime.geometry import Box
from palm_edge.runtime.recognition.detection import Hand
from palm_edge.runtime.recognition.translation import Translator
from palm_edge.runtime.recognition.windows import Pyramid


class KnowingFinder:
    """Finds the box that it is told, and keeps each guess."""

    def find(self, frame, near, settled):
        self.guess = near
        return self.truth and Hand(self.truth)


@pytest.mark.parametrize("gain", [1, 0.6, cmath.rect(0.5, np.pi / 2)])
def test_earlier_pairs_say_where_to_look_at_any_distance(gain):
    finder, ir, rng = KnowingFinder(), Pyramid(np.zeros((480, 640), np.uint8)), np.random.default_rng(0)
    translator = Translator(finder, None, own_rig=False)
    for pair in range(4):
        box = Box(*rng.uniform((300, 200, 100, -180), (700, 500, 400, 180)))
        centre = 320 + 240j + gain * (box.centre - (512 + 384j) + 0.3 * box.size)
        finder.truth = Box.spanning(centre, gain * box.across)
        translator.find(Hand(box), (768, 1024, 3), ir)
        assert finder.guess.overlap(finder.truth) > 0.999 if pair else finder.guess is None
    finder.truth = None
    assert translator.find(Hand(box), (768, 1024, 3), ir) is None
    translator.find(Hand(box), (768, 1024, 3), ir)
    assert finder.guess is None
