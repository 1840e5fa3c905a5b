from math import sqrt

import pytest

from haulsense.adhesion.geometry import GeometryEstimator
from haulsense.filters import FirstOrderFilter
from tests.adhesion.builders import compute_ackermann_speeds

SETTLED_STEP_S = 1e9  # long enough for the curvature filter to reach its input


def build_estimator(curvature, **fields):
    return GeometryEstimator(curvature=FirstOrderFilter(curvature), **fields)


def estimate_curvature(speeds_kmh, step_s=SETTLED_STEP_S, braked=False, yaw_rate_rad_s=None, **fields):
    estimator = GeometryEstimator(**fields)
    estimator.update_curvature(step_s, speeds_kmh, braked, yaw_rate_rad_s)
    return estimator.curvature.value


@pytest.mark.parametrize("radius_m", [12, -12, 30, 200])
def test_curvature_of_an_ackermann_turn_is_track_over_radius(radius_m):
    assert estimate_curvature(compute_ackermann_speeds(15, radius_m)) == pytest.approx(
        2.05 / radius_m, rel=2e-3
    )


@pytest.mark.parametrize(("radius_m", "wheelbase_m"), [(12, 4.0), (-20, 6.0), (200, 3.0)])
def test_factors_convert_an_ackermann_turn_to_the_rear_axle_speed(radius_m, wheelbase_m):
    estimator = build_estimator(2.05 / radius_m)
    estimator.restore_wheelbase(wheelbase_m)
    speeds_kmh = compute_ackermann_speeds(15, radius_m, wheelbase_m)
    assert estimator.compute_factors() == pytest.approx([15 / speed_kmh for speed_kmh in speeds_kmh])


def test_side_offsets_are_removed_from_curvature_and_speeds():
    estimator, speeds_kmh = GeometryEstimator(), (49.5, 50.5, 50.25, 49.75)
    estimator.restore_side_offsets(0.02, -0.01)
    estimator.update_curvature(0.1, speeds_kmh, False, None)
    assert (estimator.curvature.value, estimator.rear_difference) == pytest.approx((0, 0))
    assert estimator.compute_factors() == pytest.approx(
        [50 / speed_kmh for speed_kmh in speeds_kmh], rel=2e-4
    )


@pytest.mark.parametrize(
    ("braked", "yaw_rate_rad_s", "tau_s", "radius_m"),
    [(False, None, 0.08, 200), (False, -0.1, 0.08, 200), (True, None, 1.0, 200), (True, -0.1, 0.08, -100)],
)
def test_curvature_source_and_time_constant_depend_on_braking(braked, yaw_rate_rad_s, tau_s, radius_m):
    curvature = estimate_curvature(compute_ackermann_speeds(36, 200), tau_s, braked, yaw_rate_rad_s)
    assert curvature == pytest.approx(2.05 / radius_m / 2, rel=1e-3)


@pytest.mark.parametrize(
    ("speeds_kmh", "expected"),
    [((0, 7.9, 4, 4), 0), ((0, 8.1, 4, 4), 0.33), ((0, 72, 36, 36), 0.33 / 4), ((72, 0, 36, 36), -0.33 / 4)],
)
def test_curvature_is_limited_by_speed_steering_lock_and_rollover(speeds_kmh, expected):
    assert estimate_curvature(speeds_kmh) == pytest.approx(expected)


def test_unsolvable_steering_equation_uses_the_minimum_discriminant():
    assert estimate_curvature((9, 11, 10, 10), aspect=10.0) == pytest.approx(2 * 0.2 / (1 + sqrt(0.1)))


def test_slip_std_propagates_the_aspect_std():
    assert build_estimator(-0.2).slip_std == pytest.approx(2.5 * 0.2**2 / 2)


@pytest.mark.parametrize(("aspect_std", "expected_m"), [(1.26, None), (1.24, pytest.approx(3 * 2.05))])
def test_wheelbase_is_known_below_half_of_the_prior_std(aspect_std, expected_m):
    assert GeometryEstimator(aspect=9.0, aspect_variance=aspect_std**2).wheelbase_m == expected_m


@pytest.mark.parametrize(("learned_s", "expected"), [(4.9, None), (5.1, (0.01, 0.02))])
def test_side_offsets_are_known_after_5_s(learned_s, expected):
    estimator = GeometryEstimator(
        front_side_offset=0.01, rear_side_offset=0.02, side_offset_learned_s=learned_s
    )
    assert estimator.side_offsets == expected


@pytest.mark.parametrize(("wheelbase_m", "expected_m"), [(5.5, 5.5), (2.0, 2.5), (9.0, 8.0)])
def test_restored_wheelbase_is_bounded_and_keeps_the_prior_variance(wheelbase_m, expected_m):
    estimator = GeometryEstimator()
    estimator.restore_wheelbase(wheelbase_m)
    assert (estimator.aspect, estimator.aspect_variance) == pytest.approx(((expected_m / 2.05) ** 2, 2.5**2))
    assert estimator.wheelbase_m is None


def test_restored_side_offsets_have_the_weight_of_30_s():
    estimator = GeometryEstimator(front_side_offset=0.05, rear_side_offset=-0.04)
    estimator.restore_side_offsets(0.01, 0.02)
    assert (*estimator.side_offsets, estimator.side_offset_learned_s) == pytest.approx((0.01, 0.02, 30))


def test_side_residual_is_the_rear_difference_beyond_that_of_the_curve():
    estimator = GeometryEstimator(front_difference=0.02, rear_difference=0.03)
    assert estimator.side_residual == pytest.approx(0.03 - 0.92 * 0.02)


def test_side_offsets_are_running_means_with_a_zero_prior():
    estimator = GeometryEstimator()
    for _ in range(50):
        estimator.update_curvature(0.1, (49.75, 50.25, 50.5, 49.5), False, None)
        estimator.update_calibration(0.1, 50, 0, 0, None)
    # 5 s of samples, against priors of 5 s (front) and 0.5 s (rear relative to front).
    assert estimator.front_side_offset == pytest.approx(0.01 * 5 / 10)
    relative_offset = estimator.rear_side_offset - 0.92 * estimator.front_side_offset
    assert relative_offset == pytest.approx((-0.02 - 0.92 * 0.01) * 5 / 5.5)


def test_yaw_rate_separates_a_bend_from_a_side_offset():
    estimator = GeometryEstimator(front_difference=2.05 / 200 + 0.003, side_offset_learned_s=240)
    estimator.update_calibration(0.1, 72, 0, 0, yaw_rate_rad_s=20 / 200)
    assert estimator.front_side_offset == pytest.approx(0.003 * 0.1 / 245)


@pytest.mark.parametrize(
    ("curvature", "speed_kmh", "expected_s"), [(-0.0149, 15.1, 0.1), (-0.0151, 15.1, 0), (0, 14.9, 0)]
)
def test_side_offsets_are_updated_only_on_a_straight_above_15_kmh(curvature, speed_kmh, expected_s):
    estimator = build_estimator(curvature)
    estimator.update_calibration(0.1, speed_kmh, 0, 0, None)
    assert estimator.side_offset_learned_s == expected_s


def test_aspect_update_equals_the_precision_weighted_mean():
    estimator = build_estimator(0.2, aspect=4.0)
    estimator.update_calibration(0.1, 15, -0.04, 0, None)
    # The sensitivity is 0.2^2 / 2, so the measurement is 4 + 0.04 / 0.02 with a std of 0.03 / 0.02.
    variance = 1 / (1 / 2.5**2 + 1 / 1.5**2)
    assert estimator.aspect_variance == pytest.approx(variance)
    assert estimator.aspect == pytest.approx(variance * (4 / 2.5**2 + 6 / 1.5**2))


@pytest.mark.parametrize(
    ("curvature", "noise", "residual_slip", "expected"),
    [
        (0.059, 0, 0.01, False),
        (-0.061, 0, 0.01, True),
        (0.109, 0.01, 0.01, False),
        (0.111, 0.01, 0.01, True),
        (0.2, 0, -0.159, True),
        (0.2, 0, -0.161, False),
    ],
)
def test_aspect_is_updated_only_by_inliers_in_a_corner(curvature, noise, residual_slip, expected):
    estimator = build_estimator(curvature, aspect=4.0)
    estimator.update_calibration(0.1, 15, residual_slip, noise, None)
    assert (estimator.aspect != 4) is expected


@pytest.mark.parametrize(("residual_slip", "expected_m"), [(0.05, 2.5), (-0.05, 8.0)])
def test_wheelbase_and_its_variance_are_bounded(residual_slip, expected_m):
    estimator = build_estimator(0.3)
    for _ in range(500):
        estimator.update_calibration(0.1, 15, residual_slip, 0, None)
    assert (sqrt(estimator.aspect) * 2.05, estimator.aspect_variance) == pytest.approx((expected_m, 0.02))


@pytest.mark.parametrize(
    ("wheelbase_m", "is_known"), [(2.52, False), (2.53, True), (7.91, True), (7.93, False)]
)
def test_wheelbase_within_1_percent_of_a_bound_is_not_known(wheelbase_m, is_known):
    estimator = GeometryEstimator(aspect=(wheelbase_m / 2.05) ** 2, aspect_variance=0.1)
    assert estimator.wheelbase_m == (pytest.approx(wheelbase_m) if is_known else None)


@pytest.mark.parametrize(
    ("speed_kmh", "curvature", "rear_difference_kmh", "expected_sign"),
    [(19.9, 0.031, -1, -1), (20.1, 0.031, -1, 1), (10, 0.029, -1, 1), (10, 0.031, 1, 1)],
)
def test_yaw_rate_that_both_axles_oppose_under_braking_is_from_reversing(
    speed_kmh, curvature, rear_difference_kmh, expected_sign
):
    estimator = GeometryEstimator()
    speeds_kmh = speed_kmh + 0.5, speed_kmh - 0.5, speed_kmh, speed_kmh + rear_difference_kmh
    estimator.update_curvature(0.08, speeds_kmh, True, curvature * speed_kmh / 3.6 / 2.05)
    assert estimator.curvature.value == pytest.approx(expected_sign * curvature / 2)
