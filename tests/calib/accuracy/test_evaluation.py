import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
from pixel_recognizer import PixelRecognizer
from platformdirs import user_state_path

from palm_edge.calib.accuracy.distractors import distractor_templates
from palm_edge.calib.accuracy.evaluation import OpenSet, evaluate
from palm_edge.calib.accuracy.scoring import Conditions, Pairing, embed_samples, score_pairs
from palm_edge.calib.manifest import Sample
from palm_edge.engines.errors import PalmEdgeError

RECOGNIZER = PixelRecognizer()
BLANK = None


@pytest.fixture
def rois(tmp_path):
    """Each palm as the patterns that its first and second visits show."""

    def write(**palms):
        samples = []
        for palm, visits in palms.items():
            for session, patterns in zip("12", visits, strict=False):
                for shot, pattern in enumerate(patterns):
                    path = tmp_path / f"{palm}{session}{shot}.png"
                    pixels = np.random.default_rng(pattern).integers(
                        0, 1 if pattern is BLANK else 256, (32, 32)
                    )
                    cv2.imwrite(str(path), pixels.astype(np.uint8))
                    samples.append(Sample(palm, session, "roi", path))
        return samples

    return write


def test_known_errors_are_counted(rois):
    samples = rois(a=([1, 1], [1, 1]), b=([2, 2], [2, BLANK]), c=([3, 3], [3, 1]))
    report = evaluate(RECOGNIZER, samples).to_json()
    assert (report["genuine"], report["impostor"], report["no_template"]) == (12, 24, 1)
    assert (report["false_accepts"], report["false_accept_rate"]) == (2, 10)
    assert report["accepted"] == report["rank1"] == pytest.approx(100 * 2 / 3)
    assert report["pair_eer"] == report["enrol4_eer"] == 20
    assert report["problems"] == {"no_palm": 1}
    assert all(low <= report[key] <= high for key, (low, high) in report["intervals"].items())
    assert "pair_tar@1e-3" not in report


def test_one_visit_pairs_each_sample_with_every_other_once(rois):
    report = evaluate(RECOGNIZER, rois(a=([1, 1, 1],), b=([2, 2],), c=([3],))).to_json()
    assert (report["genuine"], report["impostor"], report["pair_eer"]) == (4, 11, 0)
    assert (report["rank1"], report["trials"]["rank1"]) == (100, 5)


def test_only_four_samples_enrol(rois):
    samples = rois(a=([BLANK] * 4 + [1], [1]), b=([2], [2]))
    assert evaluate(RECOGNIZER, samples).to_json()["rank1"] == 50


@pytest.mark.parametrize("visits", [([1],), ([1], [1]), ([BLANK], [BLANK])])
def test_one_palm_has_no_error_rate(rois, visits):
    assert "pair_eer" not in evaluate(RECOGNIZER, rois(a=visits)).figures


def test_pictures_with_no_palm_are_counted_apart(rois):
    empty = [replace(sample, palm="") for sample in rois(x=([BLANK, BLANK, BLANK, 9],))]
    report = evaluate(RECOGNIZER, empty + rois(a=([1], [1]), b=([2], [2]))).to_json()
    assert (report["frames"], report["false_palms"], report["impostor"]) == (4, 1, 2)


def test_probes_only_shrinks_the_second_visit(rois):
    samples = rois(a=([1], [1]))
    whole = embed_samples(RECOGNIZER, samples)[0]
    first, second = embed_samples(RECOGNIZER, samples, Conditions(pixels=8, probes_only=True))
    assert RECOGNIZER.compare(whole, first) > 0.999 > 0.5 > RECOGNIZER.compare(whole, second)


def test_a_score_that_is_no_number_stops_the_run(rois):
    samples = rois(a=([1], [1]))
    with pytest.raises(PalmEdgeError, match="finite"):
        score_pairs(samples, embed_samples(RECOGNIZER, samples), lambda a, b: math.nan)


def test_too_many_pairs_are_refused_at_once(rois):
    with pytest.raises(PalmEdgeError, match="fewer palms"):
        Pairing.of(rois(a=([1],)) * 8000)


def test_open_set_identification_through_a_real_gallery(rois):
    samples = rois(a=([1], [1, 1]), b=([2], [1, BLANK]), c=([3], [3, 2]), d=([4], [4, 4]))
    report = evaluate(RECOGNIZER, samples, open_set=OpenSet(9, rois(x=([7, 7],))), pairs=False).to_json()
    assert (report["named"], report["misnamed"], report["strangers_named"]) == (50, 25, 25)
    assert report["shortlisted"] == pytest.approx(100 * 2 / 3)
    origins = [report[f"distractors_{origin}"] for origin in ("real", "mirrored_or_turned", "simulated")]
    assert (origins, report["gallery_palms"]) == ([1, 7, 1], 11)
    assert not list(user_state_path("palm-edge").rglob("*.json"))


def test_distractors_are_all_different_palms(rois):
    templates, _ = distractor_templates(RECOGNIZER, rois(x=([7],)), 10, use_ir=False)
    descriptors = np.array([template.descriptor for template in templates])
    assert np.triu(descriptors @ descriptors.T, 1).max() < 0.4


def test_a_tested_palm_is_no_distractor(rois):
    samples = rois(a=([1], [1]), b=([2], [2]))
    with pytest.raises(PalmEdgeError, match="both the distractors and the test data"):
        evaluate(RECOGNIZER, samples, open_set=OpenSet(1, samples[:1]))


def test_a_model_with_no_threshold_yet_still_gets_its_error_rates(rois, caplog):
    class Uncalibrated(PixelRecognizer):
        def threshold(self, a, b):
            raise PalmEdgeError("no threshold")

    report = evaluate(Uncalibrated(), rois(a=([1], [1]), b=([2], [2]))).to_json()
    assert (report["pair_eer"], report["genuine"], "accepted" in report) == (0, 2, False)
    assert "no threshold" in caplog.text


def test_a_set_with_no_palm_at_all_counts_false_palms(rois):
    samples = [replace(sample, palm="") for sample in rois(a=([1, BLANK],))]
    report = evaluate(RECOGNIZER, samples).to_json()
    assert (report["frames"], report["false_palms"]) == (2, 1)
