"""From samples to templates, and from templates to the scores of their pairs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from ...engines.errors import PalmEdgeError
from ...runtime.geometry import Image
from ...runtime.images import read_image
from ...runtime.recognition.problems import Problem
from ...runtime.recognition.reading import Reading
from ...runtime.recognition.template import Template
from ..manifest import Sample
from ..progress import progress
from ..splits import first_visit
from .intervals import Indices

if TYPE_CHECKING:
    from ...runtime.recognition.recognizer import Recognizer

MAX_PAIRS = 50_000_000
ENROLLED_SAMPLES = 4
Scores = NDArray[np.float64]


@dataclass(frozen=True)
class Conditions:
    """`pixels` shrinks ROIs to that side; with `probes_only`, those of the first visit stay whole."""

    use_ir: bool = True
    pixels: int | None = None
    probes_only: bool = False


AS_THEY_ARE = Conditions()


def load_pair(sample: Sample, use_ir: bool = True, pixels: int | None = None) -> tuple[Image, Image | None]:
    def load(image: Image) -> Image:
        if pixels and sample.kind == "roi":
            return cast(Image, cv2.resize(image, (pixels, pixels), interpolation=cv2.INTER_AREA))
        return image

    ir = load(read_image(sample.ir, grey=True)) if use_ir and sample.ir else None
    return load(read_image(sample.rgb)), ir


def read_pair(recognizer: "Recognizer", kind: str, bgr: Image, ir: Image | None) -> Reading:
    if kind == "frame":
        return recognizer.read(bgr, ir)
    template = recognizer.embed_roi(bgr, ir)
    return Reading(template, None if template else Problem.NO_PALM)


def read_samples(
    recognizer: "Recognizer", samples: Sequence[Sample], conditions: Conditions = AS_THEY_ARE
) -> list[Reading]:
    whole = first_visit(samples) if conditions.probes_only else None
    readings = []
    for sample in progress(samples, "Embedding"):
        pair = load_pair(sample, conditions.use_ir, None if sample.session == whole else conditions.pixels)
        readings.append(read_pair(recognizer, sample.kind, *pair))
    return readings


def embed_samples(
    recognizer: "Recognizer", samples: Sequence[Sample], conditions: Conditions = AS_THEY_ARE
) -> list[Template | None]:
    return [reading.template for reading in read_samples(recognizer, samples, conditions)]


@dataclass(frozen=True, eq=False)
class Pairing:
    """Which samples meet: `probes` and `references` index them, and `palms` numbers each one's palm.

    ROI sets with several visits pair the later ones with the first, as the field does. Any other set
    pairs each sample with every other. Samples with no palm take no part.
    """

    palms: Indices
    probes: Indices
    references: Indices
    across_visits: bool

    @classmethod
    def of(cls, samples: Sequence[Sample]) -> "Pairing":
        palms = np.unique([sample.palm for sample in samples], return_inverse=True)[1]
        with_palm = np.array([bool(sample.palm) for sample in samples], bool)
        early = np.array([sample.session for sample in samples]) == first_visit(samples)
        all_rois = all(sample.kind == "roi" for sample in samples if sample.palm)
        across_visits = all_rois and not early[with_palm].all()
        probes = np.flatnonzero(with_palm & ~early if across_visits else with_palm)
        references = np.flatnonzero(with_palm & early if across_visits else with_palm)
        if len(probes) * len(references) > MAX_PAIRS:
            raise PalmEdgeError(
                f"these samples make {len(probes) * len(references):,} pairs, over the limit of "
                f"{MAX_PAIRS:,}; take fewer palms"
            )
        return cls(palms, probes, references, across_visits)

    @property
    def same_palm(self) -> NDArray[np.bool_]:
        return np.equal.outer(self.palms[self.probes], self.palms[self.references])

    @property
    def counted(self) -> NDArray[np.bool_]:
        """Each pair once."""
        return np.greater.outer(self.probes, self.references) | self.across_visits


@dataclass(frozen=True, eq=False)
class PairScores:
    """`matrix` is probes by references, and minus infinity where a sample gave no template."""

    pairing: Pairing
    matrix: Scores

    @property
    def genuine(self) -> Scores:
        """Of the pairs that gave two templates, as is `impostor`."""
        return self.matrix[self.compared & self.pairing.same_palm]

    @property
    def impostor(self) -> Scores:
        return self.matrix[self.compared & ~self.pairing.same_palm]

    @property
    def compared(self) -> NDArray[np.bool_]:
        return self.pairing.counted & (self.matrix > -np.inf)


def score_pairs(
    samples: Sequence[Sample],
    templates: Sequence[Template | None],
    compare: Callable[[Template, Template], float],
) -> PairScores:
    """`compare` is `Recognizer.compare`, or any other measure of a probe and a reference."""
    pairing = Pairing.of(samples)
    matrix = np.full((len(pairing.probes), len(pairing.references)), -np.inf)
    usable = [
        (column, index, template)
        for column, index in enumerate(pairing.references.tolist())
        if (template := templates[index])
    ]
    for row, probe_index in enumerate(progress(pairing.probes.tolist(), "Comparing")):
        if probe := templates[probe_index]:
            scores = {
                column: compare(probe, other) for column, index, other in usable if index != probe_index
            }
            if not np.isfinite(list(scores.values())).all():
                raise PalmEdgeError(f"{samples[probe_index].rgb} scored no finite number; check the model")
            matrix[row, list(scores)] = list(scores.values())
    return PairScores(pairing, matrix)


def descriptor_cosine(a: Template, b: Template) -> float:
    """The shortlist's score, with no confirmation of local texture."""
    return float(a.descriptor.dot(b.descriptor))
