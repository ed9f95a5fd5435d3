"""Finding the palm: a search of the shrunken frame, then a closer look at what it found."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ..geometry import Box, Floats, Image, stretched
from .windows import Pyramid, Window, letterbox

# Runs the named graph.
Run = Callable[[str, Mapping[str, NDArray[Any]]], dict[str, Floats]]

REFINER_WINDOW, REFINER_CONTEXT = 128, 2.9
MIN_SEARCH_SCORE, CLEAR_SEARCH_SCORE = 0.3, 0.5
MIN_HAND_SCORE = 0.8
SURE = 0.9
MAX_LOOKS = 3
# A correction this small, in box units, is not worth another look.
# Veins are broader than creases, so they need less care.
SETTLED, VEINS_SETTLED = 0.05, 0.12
# On hands that are new to it the refiner stops short, at about two thirds of the way.
GAIN = 1.4
# The box convention: these two were fitted to annotated boxes, and move only the box that is reported.
TILT_SHARE, EXTRA_LOG_SCALE = 0.6, -0.015
# From the line between the outer finger valleys to the box's centre.
DROP_PER_SIDE = 0.63


@dataclass(frozen=True)
class Hand:
    """`box.score` is the chance that this is a palm. `disparity` is in the frame's pixels.

    `features` are embedder inputs that the detector has already made, in a model that shares them.
    """

    box: Box
    disparity: tuple[float, float] = (0, 0)
    is_back: bool = False
    stretch: complex = 0j
    features: dict[str, Floats] = field(default_factory=dict)

    @property
    def outline(self) -> Box:
        """The box as people mark it: hung from the finger bases. A tilt moves those against the middle."""
        if not self.stretch:
            return self.box
        box = self.box
        across, up = (
            axis + TILT_SHARE * (stretched(axis, self.stretch) - axis)
            for axis in (box.across, -1j * box.across)
        )
        hung = Box.spanning(box.centre + DROP_PER_SIDE * up, across, box.score)
        return hung.moved(0, DROP_PER_SIDE, EXTRA_LOG_SCALE)


def decode(found: dict[str, Floats], to_frame: NDArray[np.float64]) -> Hand:
    x, y, size, sin, cos = found["box"][0].tolist()
    box = Box(x, y, size, math.degrees(math.atan2(sin, cos)), found["score"].item())
    right, down = (to_frame[:, :2] @ found["disparity"][0]).tolist()
    return Hand(box.transformed(to_frame), (right, down))


def refiner_window(frame: Pyramid, box: Box) -> Window:
    return Window.around(frame, box, REFINER_CONTEXT, REFINER_WINDOW, cv2.BORDER_CONSTANT)


class Finder:
    def __init__(self, run: Run) -> None:
        self._run = run

    def find(self, frame: Pyramid, near: Box | None = None, settled: float = SETTLED) -> Hand | None:
        """The whole frame is searched unless a palm is still `near` where it was."""
        if near and (hand := self.confirm(frame, near, settled)) and hand.box.score > SURE:
            return hand
        rough = self.search(frame)
        hand = rough and self.confirm(frame, rough.box, settled)
        # The refiner can talk itself into a hand, so where it is unsure of a palm the detector must not be.
        if not (rough and hand) or (hand.box.score < SURE and rough.box.score < CLEAR_SEARCH_SCORE):
            return None
        return replace(hand, disparity=rough.disparity)

    def search(self, frame: Pyramid) -> Hand | None:
        small, to_frame = letterbox(frame)
        found = self._run("detector", {"frame": small[None, None]})
        return decode(found, to_frame) if found["score"].item() >= MIN_SEARCH_SCORE else None

    def confirm(self, frame: Pyramid, box: Box, settled: float = SETTLED) -> Hand | None:
        """Correct the box until it settles. None if no hand is there."""
        window = refiner_window(frame, box)
        for _ in range(MAX_LOOKS):
            pixels, within = window.inputs(box)
            seen = self._run("refiner", {"window": pixels, "box": within})
            correction = seen["correction"][0].tolist()
            right, down, zoom, turn = (GAIN * part for part in correction)
            palm, back, nothing = seen["kind"][0].tolist()
            box = box.moved(right, down, zoom, math.degrees(turn))
            if nothing > SURE or math.hypot(*correction) < settled:
                break
        if palm + back < MIN_HAND_SCORE:
            return None
        # From the box's axes to the frame's. A stretch is the same after half a turn.
        stretch = complex(*seen["stretch"][0].tolist()) * (box.across / box.size) ** 2
        return Hand(replace(box, score=palm), is_back=back > palm, stretch=stretch)

    def crop_features(self, crop: Image) -> dict[str, Floats]:
        return {}
