"""Every step is 0.1 s, so the gains are 0.4 (`recent`), 0.2 (`fast_friction`) and 1/13 (`slow_friction`)."""

import pytest

from haulsense.adhesion.residual import ResidualDetector
from haulsense.filters import FirstOrderFilter

TOLERANCE = 0.02


def build_detector(filtered=0.0, recent=0.0, level=0.0, fast_friction=0.0, slow_friction=0.0, **fields):
    """Build a detector whose filter has been running for longer than its time constant."""
    return ResidualDetector(
        filtered=FirstOrderFilter(filtered),
        recent=FirstOrderFilter(recent),
        level=FirstOrderFilter(level),
        fast_friction=FirstOrderFilter(fast_friction),
        slow_friction=FirstOrderFilter(slow_friction),
        elapsed_s=10.0,
        **fields,
    )


def add_samples(detector, *residuals, std=0.0, friction=0.0):
    for residual in residuals:
        detector.add_sample(0.1, residual, std, TOLERANCE, friction)
    return detector


def test_new_detector_equals_a_restarted_one():
    detector = ResidualDetector(elapsed_s=3.0, level_s=2.0, large=True, force_independent=True)
    detector.restart_filter()
    assert detector == ResidualDetector()


def test_restarted_filter_is_a_running_mean_without_the_earlier_values():
    detector = build_detector(0.5, 0.5, fast_friction=0.5, slow_friction=0.5)
    detector.restart_filter()
    add_samples(detector, 0.004, friction=0.13)
    assert (detector.fast_friction.value, detector.slow_friction.value) == pytest.approx((0.026, 0.01))
    add_samples(detector, 0.008)
    assert (detector.filtered.value, detector.recent.value) == pytest.approx((0.006, 0.0056))


@pytest.mark.parametrize(("std", "tau_s"), [(0.003, 0.4), (0.012, 0.8), (0.03, 1.5)])
def test_time_constant_reduces_the_noise_to_0_003_within_its_bounds(std, tau_s):
    assert add_samples(build_detector(), 0.01, std=std).filtered.value == pytest.approx(0.01 * 0.1 / tau_s)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("was_large", "limit"), [(False, 0.029), (True, 0.7 * 0.029)])
def test_filtered_residual_is_large_beyond_tolerance_and_3_sigma(sign, was_large, limit):
    for margin in -0.0002, 0.0002:  # the filter of 0.8 s reduces the std from 0.012 to 0.003
        residual = sign * (limit + margin)
        detector = build_detector(residual, residual, large=was_large)
        assert add_samples(detector, residual, std=0.012).large is (margin > 0)


@pytest.mark.parametrize(("residual", "expected"), [(0.055, False), (0.057, True)])
def test_first_sample_has_the_unfiltered_noise(residual, expected):
    assert add_samples(ResidualDetector(), residual, std=0.012).large is expected


@pytest.mark.parametrize(
    ("recent", "residual", "expected"),
    [(0, 0.032, False), (0, -0.033, True), (0.05, 0.0255, False), (0.05, 0.0265, True)],
)
def test_step_is_large_before_the_filter_responds(recent, residual, expected):
    # The limit is 0.026, for the sample and for twice the recent mean.
    assert add_samples(build_detector(recent=recent), residual, std=0.002).large is expected


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("filtered", "fast_friction", "slow_friction", "expected"),
    [
        (0.039, 0.063, 0, True),
        (0.039, 0.062, 0.1, False),
        (0.041, 0, 0.068, True),
        (0.041, 0.1, 0.067, False),
    ],
)
def test_onset_without_a_30_percent_change_of_force_is_force_independent(
    sign, filtered, fast_friction, slow_friction, expected
):
    # A residual of 0.08 is a step if the filter was below 0.04. The fast friction filter then applies.
    detector = build_detector(
        filtered, fast_friction=sign * fast_friction, slow_friction=sign * slow_friction
    )
    assert add_samples(detector, 0.08, friction=sign * 0.1).force_independent is expected


def test_force_that_settles_after_the_onset_is_no_evidence():
    assert not add_samples(build_detector(), *[0.08] * 4, friction=0.1).force_independent


def test_level_is_the_mean_since_the_residual_became_large():
    detector = add_samples(build_detector(), 0.01, 0.05, 0.07, 0.09)
    assert (detector.level.value, detector.level_s) == pytest.approx((0.07, 0.3))


def test_small_residual_clears_the_level():
    detector = add_samples(build_detector(large=True, force_independent=True, level_s=2.0), 0.0)
    assert (detector.large, detector.force_independent, detector.level_s) == (False, False, 0)


@pytest.mark.parametrize(
    ("residual", "level_s", "expected_s"),
    [(0.101, 1.0, 1.1), (0.103, 1.0, 0.1), (0.057, 1.0, 0.1), (0.2, 0.39, 0.49), (0.2, 0.41, 0.1)],
)
def test_level_restarts_on_a_deviation_of_25_percent_plus_the_std(residual, level_s, expected_s):
    detector = build_detector(0.08, residual, 0.08, large=True, level_s=level_s)
    assert add_samples(detector, residual, std=0.002).level_s == pytest.approx(expected_s)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("friction", "expected"), [(0.051, False), (0.049, True), (0.199, False), (0.201, True)]
)
def test_level_that_outlasts_a_50_percent_change_of_force_is_force_independent(sign, friction, expected):
    detector = build_detector(
        0.08,
        0.08,
        0.08,
        sign * friction,
        large=True,
        level_s=1.0,
        min_friction=sign * 0.1,
        max_friction=sign * 0.1,
    )
    assert add_samples(detector, 0.08, friction=sign * friction).force_independent is expected
