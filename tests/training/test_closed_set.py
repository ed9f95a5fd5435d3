from dataclasses import replace

import cv2
import pytest

from palm_edge.calib.accuracy.scoring import load_pair
from palm_edge.models.lpcanet import LpcaSizes
from palm_edge.runtime import PalmEdgeError
from palm_edge.runtime.recognition.windows import upright
from palm_edge.training.closed_set import closed_set_accuracy


def test_the_classifier_names_the_second_visit(samples, tmp_path):
    crops = [
        replace(sample, kind="roi", rgb=tmp_path / f"{n}.png", box=None) for n, sample in enumerate(samples)
    ]
    for crop, sample in zip(crops, samples, strict=True):
        cv2.imwrite(str(crop.rgb), upright(load_pair(sample)[0], sample.box, 96))
    assert closed_set_accuracy(crops, LpcaSizes(widths=(8, 8, 8, 8)), 24, 60, 0, tmp_path) == (4, 4)
    with pytest.raises(PalmEdgeError, match="two visits"):
        closed_set_accuracy(crops[::2], LpcaSizes(), 24, 1, 0, tmp_path)
