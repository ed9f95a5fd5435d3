"""Finding the palm: a search of the shrunken frame, then closer looks at what it found."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ..geometry import CORNERS, Affine, Box, Floats, Image, Pose, wrap_degrees
from ..model.spec import Layout, Spec
from .problems import Problem
from .windows import Pyramid, Window, letterbox

# Runs the named graph.
Run = Callable[[str, Mapping[str, NDArray[Any]]], dict[str, Floats]]

MAX_LOOKS, MAX_CANDIDATES = 3, 3
# What is wrong with each of the aligner's kinds of hand.
KINDS = (None, Problem.BACK_OF_HAND, Problem.COVERED, Problem.HAND_CLOSED)
# A palm this much smaller than another hand belongs to someone behind the person at the camera.
BYSTANDER_SHARE = 0.4


@dataclass(frozen=True)
class Hand:
    """`pose` places the crop. `outline` is the box as people mark it, and its score the chance of a palm.

    `disparity` is the shift to the infrared picture, in palm sides. `features` are embedder inputs that
    the detector has already made, in a model that shares them.
    """

    pose: Pose
    outline: Box
    problem: Problem | None = None
    landmarks: NDArray[np.complex128] | None = None
    disparity: complex = 0j
    features: dict[str, Floats] = field(default_factory=dict)


def candidates(found: dict[str, Floats], to_frame: Affine) -> Iterator[tuple[Box, complex]]:
    """The detector's boxes, each with its disparity."""
    rows = (found[name].reshape(found["score"].size, -1).tolist() for name in ("box", "score", "disparity"))
    for (x, y, size, sin, cos), (score,), disparity in zip(*rows, strict=True):
        yield (
            Box(x, y, size, math.degrees(math.atan2(sin, cos)), score).transformed(to_frame),
            complex(*disparity),
        )


def aligner_inputs(frame: Pyramid, pose: Pose, layout: Layout) -> dict[str, NDArray[Any]]:
    window = Window.around(
        frame, pose, layout.aligner_context, layout.aligner_window, cv2.BORDER_CONSTANT, layout.max_spacing
    )
    return dict(zip(("window", "box"), window.inputs(pose.box), strict=True))


def is_same_place(first: Box, second: Box) -> bool:
    small, large = sorted((first.size, second.size))
    is_aligned = abs(wrap_degrees(first.angle - second.angle)) < 40
    return is_aligned and abs(first.centre - second.centre) < 0.4 * large and small > 0.7 * large


class Finder:
    def __init__(self, run: Run, spec: Spec) -> None:
        self._run, self._spec = run, spec

    def find(self, frame: Pyramid, near: Box | None = None, any_kind: bool = False) -> Hand | None:
        """The palm being presented, or else the nearest hand. No search is made if it is still `near`."""
        gates, hand = self._spec.gates, near and self.confirm(frame, near, any_kind)
        if hand and (hand.outline.score > gates.sure_hand_score or any_kind):
            return hand
        nearest: Hand | None = None
        for box, disparity in self.search(frame):
            if nearest and box.size < BYSTANDER_SHARE * nearest.pose.box.size:
                continue
            hand = self.confirm(frame, box, any_kind)
            if not (hand or nearest) and box.score > gates.clear_search_score:
                # The search takes a shadow's edge for the hand's, and then gives only its upper part.
                hand = self.confirm(frame, box.moved(0, 0.2, 0.35), any_kind)
            # A hand's own wrist can pass for a palm, so beside a hand there must be no doubt.
            if hand and not hand.problem and (not nearest or hand.outline.score > gates.sure_hand_score):
                return replace(hand, disparity=disparity)
            nearest = nearest or hand
        return nearest

    def search(self, frame: Pyramid) -> list[tuple[Box, complex]]:
        """Rough boxes, the one most likely to be presented first: that is the nearest clear hand."""
        small, to_frame = letterbox(frame, self._spec.layout)
        found: list[tuple[Box, complex]] = []
        for box, disparity in candidates(self._run("detector", {"frame": small[None, None]}), to_frame):
            is_new = not any(is_same_place(box, other) for other, _ in found)
            if box.score >= self._spec.gates.min_search_score and is_new:
                found.append((box, disparity))
        return sorted(found, key=lambda entry: -(min(entry[0].score, 0.5) ** 2) * entry[0].size)[
            :MAX_CANDIDATES
        ]

    def confirm(self, frame: Pyramid, box: Box, any_kind: bool = False) -> Hand | None:
        """Correct the pose until it settles. None if no hand is there.

        Infrared hides the creases that tell a palm from a back, so any hand will do there.
        """
        gates, pose = self._spec.gates, Pose(box)
        # The aligner can talk itself into a hand, so where it is unsure the search must not be.
        is_clear = box.score > gates.clear_search_score
        for _ in range(MAX_LOOKS):
            seen = self._run("aligner", aligner_inputs(frame, pose, self._spec.layout))
            *kinds, nothing = seen["kind"][0].tolist()
            if nothing > (gates.sure_nothing_score if is_clear else 0.5):
                return None
            within = seen["points"][0].astype(np.float64).view(np.complex128)[:, 0]
            points = pose.place(within)
            pose = Pose.through(points[:4])
            if sum(map(abs, (within[:4] - CORNERS).tolist())) / 4 < (
                gates.veins_settled if any_kind else gates.settled
            ):
                break
        if 1 - nothing < gates.min_hand_score * (1 if is_clear else 2):
            return None
        outline = replace(Box.below(*points[4:6].tolist()), score=kinds[0])
        outline = outline.moved(0, self._spec.outline.down, self._spec.outline.log_scale)
        return Hand(pose, outline, None if any_kind else KINDS[kinds.index(max(kinds))], points[6:])

    def crop_features(self, crop: Image) -> dict[str, Floats]:
        return {}
