from math import sin

import pytest

from haulsense.adhesion.mass import MassEstimator
from haulsense.filters import FirstOrderFilter


def estimate_mass(mass_kg, grade_ms2=0.0, usable=True):
    """Apply a sinusoidal force for 60 s. The acceleration is filtered as by the reference speed estimator."""
    estimator, accel_filter = MassEstimator(), FirstOrderFilter()
    for index in range(600):
        accel_ms2 = 0.8 * sin(index / 15)
        filtered_ms2 = accel_filter.update_implicit(accel_ms2, 0.1, 0.25)
        estimator.update_moving(0.1, mass_kg * (accel_ms2 + grade_ms2), filtered_ms2, usable)
    return estimator


def apply_band_passed_sample(force_n, accel_ms2):
    """Update a settled estimator whose low-pass filters have reached `force_n` and `accel_ms2`."""
    estimator = MassEstimator(usable_s=5.0)
    estimator.delayed_force_n.value = estimator.fast_force_n.value = force_n
    estimator.fast_accel_ms2.value = accel_ms2
    estimator.update_moving(0.1, force_n, accel_ms2, True)
    return estimator


@pytest.mark.parametrize("grade_ms2", [0.0, 0.4])
@pytest.mark.parametrize(
    ("mass_kg", "expected_kg"), [(3_000, 5_000), (12_000, 12_000), (40_000, 40_000), (90_000, 70_000)]
)
def test_mass_converges_to_force_over_acceleration_within_bounds(mass_kg, expected_kg, grade_ms2):
    estimator = estimate_mass(mass_kg, grade_ms2)
    assert estimator.mass_kg == pytest.approx(expected_kg, rel=0.015)
    assert estimator.is_confident()


def test_unusable_input_keeps_the_prior():
    estimator = estimate_mass(40_000, usable=False)
    assert (estimator.mass_kg, estimator.confidence, estimator.usable_s) == (20_000, 0, 0)


def test_regression_step_equals_weighted_least_squares():
    estimator = apply_band_passed_sample(9_000, 0.3)
    prior_n2s = 3e6 * (1 - 0.1 / 200)
    information_n2s = prior_n2s + 9_000**2 * 0.1
    expected_kg = information_n2s / (prior_n2s / 20_000 + 9_000 * 0.3 * 0.1)
    assert estimator.mass_kg == pytest.approx(expected_kg)
    excitation_m2s3 = information_n2s / expected_kg**2
    assert estimator.confidence == pytest.approx(excitation_m2s3 / (excitation_m2s3 + 0.12))
    assert (estimator.slow_force_n.value, estimator.slow_accel_ms2.value) == pytest.approx(
        (9_000 / 30, 0.3 / 30)
    )


@pytest.mark.parametrize(("force_n", "expected"), [(790, False), (810, True), (-810, True)])
def test_regression_requires_minimum_excitation(force_n, expected):
    assert (apply_band_passed_sample(force_n, 0).confidence > 0) is expected


def test_high_pass_output_is_zero_for_the_first_second():
    estimator = MassEstimator()
    estimator.update_moving(0.95, 10_000, 0.5, True)
    gain = 0.95 / (0.95 + 0.5)
    assert estimator.slow_force_n.value == pytest.approx(10_000 * 0.95 / (0.95 + 0.25) * gain)
    assert (estimator.slow_accel_ms2.value, estimator.confidence) == pytest.approx((0.5 * gain, 0))
    estimator.update_moving(0.1, 20_000, 1.0, True)
    assert estimator.confidence > 0


def test_driven_load_is_2_t_plus_27_percent_of_the_mass():
    assert MassEstimator(mass_kg=40_000).driven_load_n == pytest.approx(12_800 * 9.81)


def test_bus_mass_is_not_overwritten_by_the_regression():
    estimator = MassEstimator()
    estimator.set_bus_mass(31_000)
    estimator.update_moving(20, 10_000, 1.0, True)
    assert (estimator.mass_kg, estimator.confidence) == (31_000, 1)
    assert estimator.is_load_change_possible()


@pytest.mark.parametrize(
    ("confidence", "duration_s", "expected"), [(0.61, 14.9, True), (0.61, 15.1, False), (0.59, 15.1, True)]
)
def test_load_change_is_possible_until_15_s_of_confident_driving(confidence, duration_s, expected):
    estimator = MassEstimator(confidence=confidence)
    estimator.update_moving(duration_s, 0, 0, False)
    assert estimator.is_load_change_possible() is expected


def test_stop_of_20_s_restarts_the_estimation_from_the_last_mass():
    estimator = estimate_mass(40_000)
    mass_kg = estimator.mass_kg
    estimator.update_standstill(19.9)
    assert estimator.is_confident()
    estimator.update_standstill(0.2)
    assert estimator == MassEstimator(mass_kg=mass_kg, force_accel_nms=3e6 / mass_kg, stopped_s=19.9 + 0.2)


def test_movement_restarts_the_stop_timer():
    estimator = MassEstimator(stopped_s=19.0)
    estimator.update_moving(0.1, 0, 0, False)
    assert estimator.stopped_s == 0


def test_initial_stop_timer_is_zero():
    assert not MassEstimator().update_standstill(19.9)


@pytest.mark.parametrize(
    ("mass_kg", "confidence", "from_bus", "is_learned"),
    [
        (20_000, 0.59, False, False),
        (20_000, 0.61, False, True),
        (5_000, 0.9, False, False),
        (5_001, 0.9, False, True),
        (69_920, 0.9, False, True),
        (69_940, 0.9, False, False),
        (3_000, 1.0, True, True),
    ],
)
def test_mass_is_learned_only_if_confident_and_not_at_a_bound(mass_kg, confidence, from_bus, is_learned):
    estimator = MassEstimator(mass_kg=mass_kg, confidence=confidence, from_bus=from_bus)
    assert estimator.learned_mass_kg == (mass_kg if is_learned else None)


def test_bus_mass_is_limited_to_70_t():
    estimator = MassEstimator()
    estimator.set_bus_mass(200_000)
    assert estimator.mass_kg == 70_000
