"""Templates of release 0.1's models, from palms that the bundled model has found and vetted.

People enrolled with such a model can only be compared with crops that its own refiner places.
"""

import math
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from ..geometry import VALLEYS, Box, Image, Pose, inverse, mapped, stretched
from ..latency import Stopwatch
from ..model.files import ModelFiles
from . import quality
from .detection import MAX_LOOKS, Hand, aligner_inputs
from .embedding import CELL_CENTRES, PalmView, crop_pose, crop_view, embedder_inputs, palm_view
from .graphs import Graphs
from .line_codes import SIDE
from .problems import Problem
from .reader import Inspection, Reader, template_of
from .reading import Reading
from .windows import Pyramid

# A refiner that ends further than this from the aligner's box has been misled by the room.
MIN_OVERLAP = 0.6
# These embedders let a mark disturb the cells around it too.
AROUND = np.ones((5, 5), np.uint8)


def untilted(hand: Hand) -> Box:
    """The box that hangs from the finger valleys once the palm's stretch is undone, as the refiner's does."""
    stretch = hand.pose.stretch
    box = Box.below(*stretched(Pose(hand.outline).place(VALLEYS), -stretch).tolist())
    return Box.spanning(stretched(box.centre, stretch), box.across)


class Format1Reader:
    def __init__(self, files: ModelFiles, graphs: Graphs, bundled: Reader) -> None:
        self.files, self.graphs, self.finder, self._bundled = files, graphs, bundled.finder, bundled
        self.layout, self.gates = files.spec.layout, files.spec.gates

    def read(
        self, frame: Pyramid, ir: Pyramid | None, follow: Box | None, follow_ir: Box | None, clock: Stopwatch
    ) -> Inspection:
        found = self._bundled.read(frame, ir, follow, follow_ir, clock)
        if not (found.reading.template and found.hand and found.skin):
            return found
        pose, veins = self._refine(frame, found.hand, self.gates.settled), None
        if ir and found.ir_hand:
            in_ir = self._refine(ir, found.ir_hand, self.gates.veins_settled)
            veins = self._bundled.as_in_colour(palm_view(ir, in_ir, self.layout))
        vetted = crop_pose(found.hand.pose, self._bundled.layout)
        cells = mapped(inverse(vetted.matrix()), pose.place(CELL_CENTRES))
        columns, rows = (
            ((part + 0.5) * SIDE).astype(int).clip(0, SIDE - 1) for part in (cells.real, cells.imag)
        )
        bare = found.skin.bare[rows * SIDE + columns]
        found = self._describe(found.reading, palm_view(frame, pose, self.layout), veins, bare)
        clock.lap("embed")
        return found

    def read_crops(self, bgr: Image, ir: Image | None) -> Inspection:
        found = self._bundled.read_crops(bgr, ir)
        if not found.reading.template or not found.skin:
            return found
        veins = None if ir is None else crop_view(ir, self.layout)
        return self._describe(found.reading, crop_view(bgr, self.layout), veins, found.skin.bare)

    def _refine(self, frame: Pyramid, hand: Hand, settled: float) -> Pose:
        start = box = untilted(hand)
        for _ in range(MAX_LOOKS):
            seen = self.graphs.run("refiner", aligner_inputs(frame, Pose(box), self.layout))
            correction = seen["correction"][0].tolist()
            right, down, zoom, turn = correction
            box = box.moved(right, down, zoom, math.degrees(turn))
            if math.hypot(*correction) < settled:
                break
        if 1 - seen["kind"][0, 2] < self.gates.min_hand_score or box.overlap(start) < MIN_OVERLAP:
            return Pose(start, hand.pose.stretch)
        # From the box's axes to the frame's. A stretch is the same after half a turn.
        return Pose(box, complex(*seen["stretch"][0].tolist()) * (box.across / box.size) ** 2)

    def _describe(
        self, vetted: Reading, lines: PalmView, veins: PalmView | None, bare: NDArray[np.bool_]
    ) -> Inspection:
        size = min(lines.size, (veins or lines).size)
        # These templates do not say whether they were enrolled through the same dirt.
        if vetted.template and vetted.template.dirt > self.gates.max_dirt:
            return Inspection(replace(vetted, template=None, problem=Problem.DIRTY_GLASS))
        if size < self.files.min_size:
            return Inspection(replace(vetted, template=None, problem=Problem.TOO_FAR))
        metrics = quality.Metrics.at(lines)
        found = self.graphs.run(self.files.embedder_for(size), embedder_inputs(lines, veins, {}))
        if quality.texture(found["print_code"]) < self.gates.min_texture:
            problem = metrics.why_unreadable(size, self.gates)
            return Inspection(replace(vetted, template=None, problem=problem))
        if veins and quality.texture(found["vein_code"]) < self.gates.min_vein_texture:
            return Inspection(replace(vetted, template=None, problem=Problem.NO_VEINS))
        contrast = float(np.abs(metrics.lines).mean()) / metrics.brightness
        clear = cv2.erode(bare.reshape(SIDE, SIDE).astype(np.uint8), AROUND).ravel() > 0
        template = template_of(self.files, found, replace(lines, seen=lines.seen & clear), veins)
        return Inspection(replace(vetted, template=replace(template, crease_contrast=contrast)))
