import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from palm_edge.calib.accuracy.error_rates import ErrorCurve
from palm_edge.calib.accuracy.intervals import resampled_curves, share

SCORES = st.lists(st.integers(0, 12), min_size=1, max_size=30).map(np.array)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(SCORES, SCORES, st.sampled_from([0, 0.1, 0.25, 1]))
def test_rates_equal_those_of_trying_every_threshold(genuine, impostor, rate):
    errors = [((impostor >= cut).mean(), (genuine < cut).mean()) for cut in np.arange(-1, 14, 0.5)]
    curve = ErrorCurve.of(genuine, impostor)
    assert curve.eer == pytest.approx(min(map(max, errors)))
    assert curve.tar_at(rate) == pytest.approx(1 - min(fnmr for fmr, fnmr in errors if fmr <= rate))


def test_errors_of_one_palm_give_a_wider_interval_than_scattered_ones():
    palms = np.repeat(np.arange(20), 20)
    bunched, scattered = share(palms == 0, palms), share(np.arange(400) % 20 == 0, palms)
    assert bunched.value == scattered.value == 0.05
    assert bunched.high - bunched.low > 2.5 * (scattered.high - scattered.low) > 0.1


def test_no_error_seen_is_not_reported_as_none_possible():
    estimate = share(np.zeros(100, bool), np.arange(100))
    assert (estimate.value, estimate.low, estimate.high) == pytest.approx((0, 0, 0.037), abs=1e-3)


def test_resampled_curves_scatter_with_the_one_bad_palm():
    first, second = np.indices((10, 10)).reshape(2, -1)
    scores = np.where(first == second, np.where(first == 0, -1.0, 1), 0)
    eers = [curve.eer for curve in resampled_curves(scores, first, second)]
    assert np.mean(eers) == pytest.approx(0.1, abs=0.015)
    assert np.mean(np.equal(eers, 0)) == pytest.approx(0.9**10, abs=0.07)
