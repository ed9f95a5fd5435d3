"""Frames in, templates out."""

import math
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...engines.errors import PalmEdgeError
from ...engines.load import load_engine
from ..geometry import Box, Floats, Image
from ..latency import Stopwatch
from ..model.files import ModelFiles
from ..model.thresholds import DEFAULT_FALSE_MATCH_RATE, LOOSEST_RATE
from ..rig import RigCalibration
from . import line_codes, quality, scoring
from .companions import Companions, ModelInTransition
from .detection import Finder, Hand
from .embedding import View, crop_view, embedder_inputs, palm_view
from .one_pass import OnePassFinder
from .problems import Problem
from .reading import Reading
from .template import Template
from .translation import Translator
from .windows import Pyramid

# In pixels across the palm. The two networks' error curves cross at BPFNET_MIN_SIZE.
LPCANET_MIN_SIZE, BPFNET_MIN_SIZE, FULL_SIZE = 12, 14, 32
MAX_SIDE = 32_000  # OpenCV warps no more.


class Recognizer:
    """Finds palms, makes templates and compares them. Use it from one thread at a time."""

    def __init__(
        self,
        model: str | Path = "bpfnet",
        precision: str | None = None,
        backend: str | None = None,
        rig: RigCalibration | None = None,
    ) -> None:
        self.files, self.rig = ModelFiles.find(model), rig
        self.model_id = self.files.model_id
        graphs = self.files.graphs
        if missing := {"detector", "embedder", *([] if self.files.frame else ["refiner"])} - graphs.keys():
            raise PalmEdgeError(f"{self.files.folder} lacks {min(missing)}.onnx; export the model again")
        self.engines = {}
        with ExitStack() as opened:
            for name, graph in graphs.items():
                self.engines[name] = load_engine(graph, precision=precision, backend=backend)
                opened.callback(self.engines[name].close)
            self._open = opened.pop_all()
        self.backend, self.precision = self.engines["embedder"].backend, self.engines["embedder"].precision
        self.finder = OnePassFinder(self._run, self.files.frame) if self.files.frame else Finder(self._run)
        self._translator = Translator(self.finder, rig, self.files.own_rig)
        has_lpcanet = "small" in graphs or self.files.name.startswith("lpcanet")
        self.min_size = LPCANET_MIN_SIZE if has_lpcanet else BPFNET_MIN_SIZE
        self.companions = Companions(self.model_id, lambda other: Recognizer(other, precision, backend, rig))
        if isinstance(model, ModelInTransition):
            self.companions.follow(model.source)

    def close(self) -> None:
        self.companions.close()
        self._open.close()

    def __enter__(self) -> "Recognizer":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def detect(self, bgr: Image) -> Box | None:
        """The palm in a colour, grey or infrared frame. The back of a hand is no palm."""
        hand = self.finder.find(Pyramid(checked(bgr)))
        return hand.outline if hand and not hand.is_back else None

    def embed(self, bgr: Image, ir: Image | None = None) -> Template | None:
        """From whole frames. `read` also says why there is none."""
        return self.read(bgr, ir).template

    def embed_roi(self, bgr: Image, ir: Image | None = None) -> Template | None:
        """From palm crops of any size, fingers up."""
        veins = None if ir is None else crop_view(checked(ir))
        reading = self._describe(crop_view(checked(bgr)), veins, self.finder.crop_features(bgr))
        return self.companions.extend(reading, lambda other: Reading(other.embed_roi(bgr, ir))).template

    def read(self, bgr: Image, ir: Image | None = None, follow: Box | None = None) -> Reading:
        """`follow` is the palm's box in a video's previous frame, which saves searching for it."""
        checked(bgr)
        if ir is not None:
            checked(ir)
            if self.rig:
                self.rig.check_sizes(bgr.shape, ir.shape)
        clock = Stopwatch()
        frame = Pyramid(bgr)
        # The disparity head is part of the search, so a model that relies on it searches every frame.
        hand = self.finder.find(frame, None if self._translator.uses_disparity else follow)
        clock.lap("detect")
        if hand is None:
            return Reading(problem=Problem.NO_PALM, stage_ms=clock.laps)
        lines = palm_view(frame, hand.box, hand.stretch)
        problem = Problem.BACK_OF_HAND if hand.is_back else quality.placement_problem(lines, bgr.shape)
        clock.lap("crop")
        ir_box = veins = None
        if ir is not None and not problem:
            ir_box, veins = self._translate(hand, bgr, ir) or (None, None)
            problem = None if veins else Problem.NO_VEINS
            clock.lap("translate")
        if problem:
            return Reading(None, problem, hand.outline, stage_ms=clock.laps)
        reading = self._describe(lines, veins, hand.features)
        reading = replace(reading, box=hand.outline, ir_box=ir_box)
        reading = self.companions.extend(reading, lambda other: other.read(bgr, ir, hand.outline))
        clock.lap("embed")
        return replace(reading, stage_ms=clock.laps)

    def compare(self, a: Template, b: Template) -> float:
        """Higher is more alike. When both have veins, print and veins must each agree."""
        self._require_own(a, b)
        return scoring.compare(a, b, self.files.thresholds)

    def threshold(
        self, a: Template, b: Template, false_match_rate: float = DEFAULT_FALSE_MATCH_RATE
    ) -> float:
        """The lowest score that counts as a match between templates of these kinds."""
        self._require_own(a, b)
        if not 0 < false_match_rate <= LOOSEST_RATE:
            raise PalmEdgeError(
                f"give a false-match rate above 0 and up to {LOOSEST_RATE}, not {false_match_rate}"
            )
        self.files.require_trained()
        kinds = scoring.kinds_of(a, b)
        if missing := [kind for kind in kinds if kind not in self.files.thresholds]:
            raise PalmEdgeError(
                f"the model in {self.files.folder} has no threshold for {missing[0]}; "
                "fit one with `palm-edge calibrate threshold`"
            )
        if a.has_veins and b.has_veins:
            # A looser one would let in the scores that are held back for veins that disagree.
            false_match_rate = min(false_match_rate, DEFAULT_FALSE_MATCH_RATE)
        return self.files.thresholds[kinds[-1]].score_at(false_match_rate)

    def _require_own(self, a: Template, b: Template) -> None:
        if not (a and b):
            raise PalmEdgeError("a template is None, as `embed` gives for no usable palm; check for that")
        if not self.model_id == a.model_id == b.model_id:
            raise PalmEdgeError(
                f"templates of models {a.model_id} and {b.model_id} cannot be compared by model "
                f"{self.model_id}; use the model that made them, or enrol again"
            )

    def _run(self, graph: str, inputs: Mapping[str, NDArray[Any]]) -> dict[str, Floats]:
        outputs = self.engines[graph].run(inputs)
        if not math.isfinite(sum(np.vdot(output, output) for output in outputs.values())):
            raise PalmEdgeError(f"the {graph} gave no finite number; run `palm-edge doctor`")
        return outputs

    def _translate(self, hand: Hand, bgr: Image, ir: Image) -> tuple[Box, View] | None:
        frame = Pyramid(ir)
        found = self._translator.find(hand, bgr.shape, frame)
        if found is None:
            return None
        view = palm_view(frame, found.box, found.stretch)
        if quality.placement_problem(view, ir.shape):
            return None
        return found.outline, view.mirrored() if self.rig and self.rig.mirrored else view

    def _describe(self, lines: View, veins: View | None, features: dict[str, Floats]) -> Reading:
        size = min(lines.size, (veins or lines).size)
        if size < self.min_size:
            return Reading(problem=Problem.TOO_FAR)
        look, is_small = quality.Look.at(lines), size < FULL_SIZE
        if problem := look.exposure_problem or look.detail_problem(is_small):
            return Reading(problem=problem)
        if veins:
            in_ir = quality.Look.at(veins)
            if in_ir.exposure_problem:
                return Reading(problem=Problem.NO_VEINS)
            if in_ir.is_copy_of(look):
                return Reading(problem=Problem.IR_IS_COPY)
        graph = "small" if size < BPFNET_MIN_SIZE and "small" in self.engines else "embedder"
        found = self._run(graph, embedder_inputs(lines, veins, features))
        # The paper's recipe does not teach a code to be empty where there is no skin.
        if not self.files.frame:
            if quality.is_featureless(found["print_code"]):
                return Reading(problem=Problem.TOO_FAR if is_small else Problem.BLURRED)
            if veins and quality.is_featureless(found["vein_code"]):
                return Reading(problem=Problem.NO_VEINS)
        print_code = line_codes.pack(found["print_code"][0], lines.seen)
        vein_code = line_codes.pack(found["vein_code"][0], veins.seen) if veins else b""
        template = Template(self.model_id, found["descriptor"][0].copy(), print_code, vein_code, is_small)
        return Reading(template, quality=look.grade(lines))


def checked(image: Image) -> Image:
    is_array = isinstance(image, np.ndarray)
    if not (
        is_array
        and image.dtype == np.uint8
        and image.size
        and image.shape[2:] in ((), (3,))
        and image.ndim > 1
    ):
        got = f"{image.dtype} of shape {image.shape}" if is_array else type(image).__name__
        raise PalmEdgeError(f"an image must be a uint8 array, grey or BGR, as OpenCV reads it; got {got}")
    if max(image.shape) > MAX_SIDE:
        raise PalmEdgeError(f"an image may be {MAX_SIDE:,} pixels long at most; crop or shrink it")
    return image
