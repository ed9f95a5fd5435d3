import itertools
from dataclasses import replace

import numpy as np
import pytest

from palm_edge.calib.rig.session import ENOUGH_SIGHTINGS, calibrate_rig
from palm_edge.engines.errors import PalmEdgeError
from palm_edge.runtime.simulated import SimulatedRig
from palm_edge.runtime.sources import Pair, Source

RIG = SimulatedRig(64, 48, ir_mirrored=True)


class StandInCameras(Source):
    """Blank frames, and a detector that knows where the hand is."""

    has_ir = True

    def __init__(self, boxes, origin):
        self._boxes, self.origin = iter(boxes), origin

    def take(self, max_age_s=None):
        self._box = next(self._boxes)
        return self._box and Pair(np.zeros((48, 64, 3), np.uint8), np.zeros((48, 64), np.uint8), 0)

    def detect(self, image):
        return self._box if image.ndim == 3 else RIG.calibration.to_ir(self._box)

    def close(self):
        pass


def calibrate(boxes, origin, seconds=30):
    cameras = StandInCameras(boxes, origin)
    return calibrate_rig(cameras.detect, cameras, seconds)


def test_live_cameras_are_watched_until_there_is_enough():
    fit = calibrate(map(RIG.pose, itertools.repeat(np.random.default_rng(0))), "live")
    assert (fit.seen, fit.calibration.mirrored) == (ENOUGH_SIGHTINGS, True)
    assert fit.calibration.parallax == pytest.approx(RIG.calibration.parallax)


def test_a_resting_hand_counts_once():
    with pytest.raises(PalmEdgeError, match="only 1 of"):
        calibrate([RIG.pose(np.random.default_rng(0))] * 100, "file")


def test_silent_cameras_end_at_the_time_limit():
    with pytest.raises(PalmEdgeError, match="no pair of frames"):
        calibrate(itertools.repeat(None), "live", 0.02)


def test_a_palm_at_the_frames_edge_is_not_counted():
    rng = np.random.default_rng(0)
    with pytest.raises(PalmEdgeError, match="only 0 of"):
        calibrate([replace(RIG.pose(rng), y=46) for _ in range(30)], "file")
