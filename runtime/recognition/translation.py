"""Vein translation: from the palm in the colour frame to the same palm in the infrared one."""

import math
from dataclasses import replace

from ..geometry import Box
from ..rig import RigCalibration
from .detection import VEINS_SETTLED, Finder, Hand
from .one_pass import OnePassFinder
from .windows import Pyramid

NEWEST_PAIR_WEIGHT = 0.3


class Translator:
    """By the rig's calibration, else by the disparity head of a model trained on this rig, else by search."""

    def __init__(self, finder: Finder | OnePassFinder, rig: RigCalibration | None, own_rig: bool) -> None:
        self._finder, self._rig = finder, rig
        self.uses_disparity = own_rig and not rig
        # From recent pairs: how the infrared picture is scaled and turned, and its shift per palm side.
        self._recent: tuple[complex, complex] | None = None

    def find(self, hand: Hand, rgb_shape: tuple[int, ...], ir: Pyramid) -> Hand | None:
        """Infrared hides the creases that tell a palm from a back, so any hand will do there."""
        box = hand.box
        if self._rig:
            return self._finder.confirm(ir, self._rig.to_ir(box), VEINS_SETTLED)
        if self.uses_disparity and ir.image.shape[:2] == rgb_shape[:2]:
            shifted = replace(box, x=box.x + hand.disparity[0], y=box.y + hand.disparity[1])
            return self._finder.confirm(ir, shifted, VEINS_SETTLED)
        return self._search(box, box.centre - middle(rgb_shape), ir)

    def _search(self, box: Box, from_middle: complex, ir: Pyramid) -> Hand | None:
        """Look first where recent pairs say, taking the cameras to be fixed and about parallel."""
        guess, ir_middle = None, middle(ir.image.shape)
        if self._recent:
            gain, shift = self._recent
            guess = Box.spanning(ir_middle + gain * from_middle + shift * box.size, gain * box.across)
        found = self._finder.find(ir, guess, VEINS_SETTLED)
        if found is None:
            self._recent = None
            return None
        miss = (
            abs(found.box.centre - guess.centre) + abs(found.box.across - guess.across) if guess else math.inf
        )
        weight = NEWEST_PAIR_WEIGHT if miss < found.box.size / 2 else 1
        gain, shift = self._recent or (0j, 0j)
        gain += weight * (found.box.across / box.across - gain)
        shift += weight * ((found.box.centre - ir_middle - gain * from_middle) / box.size - shift)
        self._recent = gain, shift
        return found


def middle(shape: tuple[int, ...]) -> complex:
    return complex(shape[1], shape[0]) / 2
