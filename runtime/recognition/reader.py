"""One model's way from frames to a template: find, cut, vet, embed."""

from dataclasses import dataclass, replace

from ..geometry import Box, Floats, Image, Pose
from ..latency import Stopwatch
from ..model.files import ModelFiles
from ..rig import RigCalibration
from . import line_codes, quality
from .detection import Finder, Hand
from .embedding import PalmView, cells_inside, crop_view, embedder_inputs, palm_view
from .graphs import Graphs
from .one_pass import OnePassFinder
from .problems import Problem
from .reading import Reading
from .template import Template
from .translation import Translator
from .windows import Pyramid


@dataclass(frozen=True)
class Inspection:
    """A reading with what led to it."""

    reading: Reading
    hand: Hand | None = None
    ir_hand: Hand | None = None
    skin: quality.SkinJudgement | None = None


class Reader:
    def __init__(self, files: ModelFiles, graphs: Graphs, rig: RigCalibration | None) -> None:
        self.files, self.graphs, self.rig = files, graphs, rig
        self.layout, self.gates = files.spec.layout, files.spec.gates
        self.finder = (
            OnePassFinder(graphs.run, files.frame) if files.frame else Finder(graphs.run, files.spec)
        )
        self._translator = Translator(self.finder, rig, files.own_rig)

    def read(
        self, frame: Pyramid, ir: Pyramid | None, follow: Box | None, follow_ir: Box | None, clock: Stopwatch
    ) -> Inspection:
        # The disparity head is part of the search, so a model that relies on it searches every frame.
        hand = self.finder.find(frame, None if self._translator.uses_disparity else follow)
        clock.lap("detect")
        if hand is None:
            return Inspection(Reading(problem=Problem.NO_PALM))
        lines = palm_view(frame, hand.pose, self.layout)
        problem = quality.placement_problem(lines, frame.image.shape, self.gates) or hand.problem
        # The aligner squeezes a half-seen palm into the frame. Its outline hangs from the fingers, and stays.
        if not problem or problem is hand.problem:
            seen = cells_inside(frame.image.shape, Pose(hand.outline))
            problem = Problem.CUT_OFF if seen.sum() < self.gates.min_seen * seen.size else problem
        clock.lap("crop")
        ir_hand = veins = None
        if ir and not problem:
            if ir_hand := self._translator.find(hand, frame.image.shape, ir, follow_ir):
                veins = self.as_in_colour(palm_view(ir, ir_hand.pose, self.layout))
            if not veins or quality.placement_problem(veins, ir.image.shape, self.gates):
                problem = Problem.NO_VEINS
            clock.lap("translate")
        if problem:
            return Inspection(Reading(None, problem, hand.outline))
        found = self._describe(lines, veins, hand.features, hand.outline.score)
        clock.lap("embed")
        reading = replace(found.reading, box=hand.outline, ir_box=ir_hand.outline if ir_hand else None)
        return Inspection(reading, hand, ir_hand, found.skin)

    def read_crops(self, bgr: Image, ir: Image | None) -> Inspection:
        veins = None if ir is None else crop_view(ir, self.layout)
        return self._describe(crop_view(bgr, self.layout), veins, self.finder.crop_features(bgr))

    def as_in_colour(self, veins: PalmView) -> PalmView:
        return veins.mirrored() if self.rig and self.rig.mirrored else veins

    def _describe(
        self, lines: PalmView, veins: PalmView | None, features: dict[str, Floats], palm_score: float = 1
    ) -> Inspection:
        size, gates = min(lines.size, (veins or lines).size), self.gates
        if size < self.files.min_size:
            return Inspection(Reading(problem=Problem.TOO_FAR))
        metrics, is_small = quality.Metrics.at(lines), size < self.layout.full_size
        problem = metrics.exposure_problem(gates) or (veins and self._vein_problem(veins, metrics))
        if not problem and metrics.lacks_detail(is_small, gates):
            problem = metrics.why_unreadable(size, gates)
        if problem:
            return Inspection(Reading(problem=problem))
        found = self.graphs.run(self.files.embedder_for(size), embedder_inputs(lines, veins, features))
        template, grade = template_of(self.files, found, lines, veins), metrics.grade(lines, gates)
        if self.files.frame:  # The paper's recipe judges no skin.
            return Inspection(Reading(template, quality=grade))
        skin = quality.SkinJudgement.of(found, lines.seen)
        problem = skin.print_problem(lines, metrics, palm_score, gates)
        if veins and not problem:
            if skin.vein_texture < gates.min_vein_texture:
                problem = Problem.NO_VEINS
            elif skin.infrared < gates.sure_infrared and self._shows_print(veins, template, skin.infrared):
                problem = Problem.IR_IS_COPY
        if problem:
            return Inspection(Reading(problem=problem), skin=skin)
        template = replace(template, covered=skin.covered, dirt=skin.dirt)
        in_ir = veins.seen_share * min(1, skin.vein_texture / (2 * gates.min_vein_texture)) if veins else 0
        return Inspection(Reading(template, quality=grade * (1 - skin.covered), ir_quality=in_ir), skin=skin)

    def _shows_print(self, veins: PalmView, template: Template, infrared: float) -> bool:
        """True for a second colour picture of the palm, from any moment. Infrared lacks its fine lines."""
        found = self.graphs.run(self.files.embedder_for(veins.size), embedder_inputs(veins, None, {}))
        as_print = line_codes.pack(found["print_code"][0], veins.seen)
        likeness = line_codes.agreement(as_print, template.print_code, self.files.spec.score)
        return likeness > self.gates.max_print_agreement[infrared >= self.gates.min_infrared]

    def _vein_problem(self, veins: PalmView, in_colour: quality.Metrics) -> Problem | None:
        metrics = quality.Metrics.at(veins)
        if metrics.exposure_problem(self.gates):
            return Problem.NO_VEINS
        return Problem.IR_IS_COPY if metrics.is_copy_of(in_colour, self.gates) else None


def template_of(
    files: ModelFiles, found: dict[str, Floats], lines: PalmView, veins: PalmView | None
) -> Template:
    print_code = line_codes.pack(found["print_code"][0], lines.seen)
    vein_code = line_codes.pack(found["vein_code"][0], veins.seen) if veins else b""
    is_small = min(lines.size, (veins or lines).size) < files.spec.layout.full_size
    return Template(files.model_id, found["descriptor"][0].copy(), print_code, vein_code, is_small)
