"""Vein translation: from the palm in the colour frame to the same palm in the infrared one."""

from ..geometry import Box
from ..rig import RigCalibration
from .detection import Finder, Hand
from .one_pass import OnePassFinder
from .windows import Pyramid


class Translator:
    """By the rig's calibration, else by the disparity head of a model trained on this rig, else by search."""

    def __init__(self, finder: Finder | OnePassFinder, rig: RigCalibration | None, own_rig: bool) -> None:
        self._finder, self._rig = finder, rig
        self.uses_disparity = own_rig and not rig

    def find(
        self, hand: Hand, rgb_shape: tuple[int, ...], ir: Pyramid, near: Box | None = None
    ) -> Hand | None:
        """`near` is the palm's box in a video's previous infrared frame."""
        box = hand.pose.box
        if self._rig:
            return self._finder.confirm(ir, self._rig.to_ir(box), any_kind=True)
        if self.uses_disparity and ir.image.shape[:2] == rgb_shape[:2]:
            shifted = Box.spanning(box.centre + hand.disparity * box.size, box.across)
            return self._finder.confirm(ir, shifted, any_kind=True)
        return self._finder.find(ir, near or side_by_side(box, rgb_shape, ir.image.shape), any_kind=True)


def side_by_side(box: Box, rgb_shape: tuple[int, ...], ir_shape: tuple[int, ...]) -> Box:
    """Where a second camera with the same field of view, close beside the first, would see the box."""
    rgb_middle, ir_middle = (complex(shape[1], shape[0]) / 2 for shape in (rgb_shape, ir_shape))
    scale = abs(ir_middle) / abs(rgb_middle)
    return Box.spanning(ir_middle + scale * (box.centre - rgb_middle), scale * box.across)
