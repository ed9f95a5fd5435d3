"""Simulated cameras that run until stopped, and show whichever hand the page asks for."""

import math
import time
from collections.abc import Sequence

from ...engines.errors import PalmEdgeError
from ..geometry import Box
from ..simulated import SimulatedHand, SimulatedRig
from ..sources import Pair, Source

FPS = 15
CHANGEOVER_FRAMES = 8  # Long enough for the door to see one hand go before the next comes.


class SimulatedSource(Source):
    """The hand sways, so that an enrolment finds its poses. Time goes by frames, however slow the machine."""

    origin = "simulated"

    def __init__(self, hands: Sequence[int], has_ir: bool) -> None:
        self.has_ir = has_ir
        self.hands = list(dict.fromkeys(hands))
        self._rig = SimulatedRig(640, 480)
        self._empty = self._rig.shoot(None, None)
        self._frame, self._due = 0, 0.0
        self.present(hands[0])

    def present(self, number: int | None) -> None:
        """Any thread may call it."""
        if number is not None and number not in self.hands:
            raise PalmEdgeError(f"there is no simulated hand {number}; choose one of {self.hands}")
        self.showing = number
        self._visit = None if number is None else SimulatedHand(number), self._frame + CHANGEOVER_FRAMES

    def take(self, max_age_s: float = math.inf) -> Pair:
        time.sleep(max(self._due - time.monotonic(), 0))
        self._due = time.monotonic() + 1 / FPS
        self._frame += 1
        (hand, arrival), now = self._visit, self._frame / FPS
        shot = self._empty
        if hand and self._frame > arrival:
            x, y, size = 305 + 30 * math.sin(1.1 * now), 290 + 12 * math.sin(1.7 * now), 165
            box = Box(x, y, size * (1 + 0.08 * math.sin(1.4 * now)), 14 * math.sin(0.9 * now))
            shot = self._rig.shoot(hand, box, self._frame)
        return Pair(shot.rgb, shot.ir if self.has_ir else None, now)

    def close(self) -> None:
        pass
