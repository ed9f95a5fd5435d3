"""Model-labelled boxes for frames that have none."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..runtime.geometry import CORNERS
from ..runtime.images import read_image
from ..runtime.recognition.recognizer import Recognizer
from ..runtime.recognition.windows import Pyramid
from .manifest import Sample
from .mask_overlap import ir_box_by_overlap
from .progress import progress

log = logging.getLogger(__name__)


def lacks_a_box(sample: Sample) -> bool:
    if sample.shows == "glove":
        return sample.box is None
    return bool(
        sample.palm and sample.kind == "frame" and (not sample.box or (sample.ir and not sample.ir_box))
    )


def with_boxes(samples: Sequence[Sample], detector: str | Path, by_overlap: bool = False) -> list[Sample]:
    """The infrared box comes from the detector too or, `by_overlap`, from the two hands' masks."""
    if not any(map(lacks_a_box, samples)):
        return list(samples)
    with Recognizer(detector, backend="cpu") as recognizer:
        labelled = [
            found_in(recognizer, sample, by_overlap) if lacks_a_box(sample) else sample
            for sample in progress(samples, "Finding palms")
        ]
    if missed := [sample.rgb for sample in labelled if lacks_a_box(sample)]:
        log.warning("No palm found in %d frames or their infrared, such as %s", len(missed), missed[0])
    return labelled


def found_in(recognizer: Recognizer, sample: Sample, by_overlap: bool) -> Sample:
    bgr, finder = read_image(sample.rgb), recognizer.reader.finder
    # Whatever else it is taken for, the nearest hand in a picture of a glove is that glove.
    hand = None if sample.box else finder.find(Pyramid(bgr), any_kind=sample.shows == "glove")
    if hand and not hand.problem:
        sample = replace(sample, box=hand.outline, corners=tuple(hand.pose.place(CORNERS).tolist()))
    box, ir_box = sample.box, sample.ir_box
    if box and sample.ir and not ir_box:
        ir = read_image(sample.ir, grey=True)
        ir_box = ir_box_by_overlap(bgr, ir, box) if by_overlap else recognizer.detect(ir)
    return replace(sample, ir_box=ir_box)
