import numpy as np
import pytest

from palm_edge.calib.thresholds import fit_tail
from palm_edge.runtime.model.thresholds import Tail, envelope, strictest

RATES = (1e-3, 1e-5, 1e-8, 1e-10)


def test_a_fit_keeps_its_rate_on_scores_that_it_has_not_seen():
    rng = np.random.default_rng(0)
    tail, unseen = fit_tail(rng.normal(0.2, 0.05, 20_000)), rng.normal(0.2, 0.05, 2_000_000)
    assert 1e-5 < (unseen >= tail.score_at(1e-4)).mean() <= 1e-4


def test_a_skewed_tail_is_covered_as_far_as_it_was_measured():
    scores = np.random.default_rng(0).gumbel(0.2, 0.03, 100_000)
    assert all((scores >= fit_tail(scores).score_at(rate)).mean() <= rate for rate in (1e-3, 1e-4))


def test_the_envelope_is_as_strict_as_the_worst_camera_at_every_rate():
    cameras = [Tail(0.3, 0.02), Tail(0.1, 0.07)]
    assert all(
        envelope(cameras).score_at(rate) >= camera.score_at(rate) - 1e-12
        for rate in RATES
        for camera in cameras
    )


def test_a_site_fit_never_loosens_the_thresholds_in_force():
    earlier = {"print": Tail(0.3, 0.05), "print+veins": Tail(0.2, 0.05)}
    result = strictest([("print", Tail(0.1, 0.02)), *earlier.items()])
    for kind, tail in earlier.items():
        assert result[kind].score_at(1e-5) == pytest.approx(tail.score_at(1e-5))


@pytest.mark.parametrize(("mean", "deviation"), [(np.nan, 0.1), (0.2, 0), (0.2, -1), (-np.inf, 1)])
def test_a_tail_that_would_let_anyone_in_is_refused(mean, deviation):
    with pytest.raises(ValueError, match="must rise"):
        Tail(mean, deviation)
