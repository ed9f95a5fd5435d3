"""Frames in, templates out."""

from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np

from ...engines.errors import PalmEdgeError
from ...engines.parity import load_probes, probes_path
from ..geometry import Box, Image
from ..latency import Stopwatch
from ..model.files import ModelFiles
from ..model.thresholds import DEFAULT_FALSE_MATCH_RATE, LOOSEST_RATE
from ..rig import RigCalibration
from . import scoring
from .companions import Companions, ModelInTransition
from .embedding import ALL_SEEN
from .format1 import Format1Reader
from .graphs import Graphs
from .line_codes import agreement, pack
from .reader import Reader
from .reading import Reading
from .template import Template
from .windows import Pyramid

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
        self.reader: Reader | Format1Reader
        with ExitStack() as opened:
            graphs = opened.enter_context(closing(Graphs(self.files, precision, backend)))
            self.engines = graphs.engines
            if self.files.has_refiner:
                bundled = ModelFiles.find("bpfnet")
                finding = opened.enter_context(closing(Graphs(bundled, precision, backend)))
                self.reader = Format1Reader(self.files, graphs, Reader(bundled, finding, rig))
            else:
                self.reader = Reader(self.files, graphs, rig)
            if self.files.checksums is None:
                self._require_distinct_probes()
            self._open = opened.pop_all()
        self.backend, self.precision = self.engines["embedder"].backend, self.engines["embedder"].precision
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
        hand = self.reader.finder.find(Pyramid(checked(bgr)))
        return hand.outline if hand and not hand.problem else None

    def embed(self, bgr: Image, ir: Image | None = None) -> Template | None:
        """From whole frames. `read` also says why there is none."""
        return self.read(bgr, ir).template

    def embed_roi(self, bgr: Image, ir: Image | None = None) -> Template | None:
        """From palm crops of any size, fingers up."""
        reading = self.reader.read_crops(checked(bgr), None if ir is None else checked(ir)).reading
        return self.companions.extend(reading, lambda other: Reading(other.embed_roi(bgr, ir))).template

    def read(
        self, bgr: Image, ir: Image | None = None, follow: Box | None = None, follow_ir: Box | None = None
    ) -> Reading:
        """`follow` and `follow_ir` are the palm's boxes in a video's previous pair, which saves searching."""
        checked(bgr)
        if ir is not None:
            checked(ir)
            if self.rig:
                self.rig.check_sizes(bgr.shape, ir.shape)
        clock = Stopwatch()
        frames = Pyramid(bgr), None if ir is None else Pyramid(ir)
        own = self.reader.read(*frames, follow, follow_ir, clock).reading
        reading = self.companions.extend(own, lambda other: other.read(bgr, ir, own.box, own.ir_box))
        if reading is not own:
            clock.lap("embed")
        return replace(reading, stage_ms=clock.laps)

    def compare(self, a: Template, b: Template) -> float:
        """Higher is more alike. When both have veins, print and veins must each agree."""
        self._require_own(a, b)
        return scoring.compare(a, b, self.files.spec.score, self.files.thresholds)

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

    def _require_distinct_probes(self) -> None:
        """For a folder with no checksums. Its probes are different palms, and damage makes those match."""
        tail = self.files.thresholds.get("print")
        for name, graph in self.files.graphs.items():
            if tail and name in ("embedder", "small") and probes_path(graph).exists():
                outputs = (self.engines[name].run(probe) for probe in load_probes(graph))
                codes = [pack(output["print_code"][0], ALL_SEEN) for output in outputs]
                scores = [agreement(*pair, self.files.spec.score) for pair in combinations(codes, 2)]
                if min(scores) >= tail.score_at(DEFAULT_FALSE_MATCH_RATE):
                    raise PalmEdgeError(f"{graph} cannot tell palms apart; copy or export the model again")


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
