"""Photos of simulated hands, rendered once."""

from functools import cache

import cv2
import numpy as np

from palm_edge.runtime import SimulatedHand, SimulatedRig

RIG = SimulatedRig(640, 480)
ONE, TWO = "simulated-1", "simulated-2"
PROBE = 99


@cache
def shot(hand, seed=PROBE):
    """Hand 0 is nobody."""
    pose = RIG.pose(np.random.default_rng(seed))
    return RIG.shoot(SimulatedHand(hand) if hand else None, pose if hand else None, seed)


def samples(hand):
    return [shot(hand, 10 * hand + seed) for seed in range(3)]


def jpeg(image):
    return cv2.imencode(".jpg", image)[1].tobytes()


def write_the_docs_photos(folder):
    for name, each in zip(("1", "2", "3", "probe"), (*samples(1), shot(1)), strict=True):
        (folder / f"{name}.jpg").write_bytes(jpeg(each.rgb))
