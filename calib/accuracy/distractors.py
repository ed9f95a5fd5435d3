"""Palms that only fill a gallery, so that identification is measured at a real site's size."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count, product
from typing import TYPE_CHECKING

import numpy as np

from ...engines.errors import PalmEdgeError
from ...runtime.geometry import Box, Image
from ...runtime.recognition.template import Template
from ...runtime.simulated import SimulatedHand, SimulatedRig
from ..manifest import Sample
from ..progress import progress
from .scoring import load_pair, read_pair

if TYPE_CHECKING:
    from ...runtime.recognition.recognizer import Recognizer

FIRST_SIMULATED_PERSON = 10**9  # beyond those of any simulated data set
ROI_SIDE = 160
MAX_FAILURES_IN_A_ROW = 200


def distractor_templates(
    recognizer: "Recognizer", samples: Sequence[Sample], wanted: int, use_ir: bool
) -> tuple[list[Template], Counter[str]]:
    """One template each, and how many are real, mirrored or turned, and simulated."""
    candidates = _candidates(samples, use_ir)
    templates, origins = [], Counter[str]()
    for _ in progress(range(wanted), "Adding distractors"):
        for _, (origin, kind, bgr, ir) in zip(range(MAX_FAILURES_IN_A_ROW), candidates, strict=False):
            if template := read_pair(recognizer, kind, bgr, ir).template:
                templates.append(template)
                origins[origin] += 1
                break
        else:
            raise PalmEdgeError("the model finds no palm in the distractors; give others, or ask for fewer")
    return templates, origins


def _candidates(samples: Sequence[Sample], use_ir: bool) -> Iterator[tuple[str, str, Image, Image | None]]:
    one_each = {sample.palm: sample for sample in reversed(samples) if sample.palm}
    for (turns, mirrored), (_, sample) in product(product(range(4), (False, True)), sorted(one_each.items())):
        # The detector sets a turned frame upright again, which would enrol one palm twice.
        if not turns or sample.kind == "roi":
            bgr, ir = load_pair(sample, use_ir)
            origin = "mirrored_or_turned" if turns or mirrored else "real"
            other_ir = None if ir is None else _altered(ir, mirrored, turns)
            yield origin, sample.kind, _altered(bgr, mirrored, turns), other_ir
    close_up = SimulatedRig(ROI_SIDE, ROI_SIDE, disparity=(0, 0))
    for person in count(FIRST_SIMULATED_PERSON):
        hand = SimulatedHand(person, left=person % 2 == 1)
        pair = close_up.shoot(hand, Box(ROI_SIDE / 2, ROI_SIDE / 2, ROI_SIDE, 0), person)
        yield "simulated", "roi", pair.rgb, pair.ir if use_ir else None


def _altered(image: Image, mirrored: bool, turns: int) -> Image:
    return np.ascontiguousarray(np.rot90(image[:, ::-1] if mirrored else image, turns))
