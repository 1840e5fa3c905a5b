from dataclasses import replace

import pytest

from haulsense.adhesion.reference import ReferenceSpeedEstimator
from haulsense.filters import FirstOrderFilter

ACCEL_GAIN = 0.1 / (0.1 + 0.25)  # of the acceleration filter. In one step of 0.1 s, 1 m/s^2 is 0.36 km/h.


def build_estimator(speed_kmh=50.0, accel_ms2=0.0, bias_ms2=None, **fields):
    estimator = ReferenceSpeedEstimator(
        speed_kmh=speed_kmh,
        previous_wheel_kmh=speed_kmh,
        accel_ms2=FirstOrderFilter(accel_ms2),
        bias_ms2=FirstOrderFilter(bias_ms2 or 0.0),
        has_bias=bias_ms2 is not None,
    )
    return replace(estimator, **fields)


def build_sliding_estimator(speed_kmh=50.0, **fields):
    return build_estimator(speed_kmh, **{"sliding": True, "slide_decel_ms2": 2.0} | fields)


@pytest.mark.parametrize("braked", [False, True])
def test_first_update_adopts_the_wheel_speed_without_acceleration(braked):
    estimator = ReferenceSpeedEstimator()
    if braked:
        estimator.update_braked(0.1, 50, 50, None, False)
    else:
        estimator.update_unbraked(0.1, 50, None, True)
    assert estimator == build_estimator(locked_bound_kmh=50)


def test_unbraked_acceleration_is_the_filtered_derivative():
    estimator = build_estimator(0.0, inertial_excess_kmh=2.0)
    for count in range(1, 4):
        estimator.update_unbraked(0.1, 1.8 * count, None, False)
    assert estimator.accel_ms2.value == pytest.approx(5 * (1 - (1 - ACCEL_GAIN) ** 3))
    assert (estimator.speed_kmh, estimator.inertial_excess_kmh) == pytest.approx((5.4, 0))


@pytest.mark.parametrize(
    ("accelerometer_ms2", "bias_ms2", "limit_ms2"),
    [(None, None, 3.0), (1.0, 0.4, 1.5), (1.0, -0.4, 1.9), (-1.0, 0.0, 0.5)],
)
def test_all_wheel_drive_limits_the_acceleration(accelerometer_ms2, bias_ms2, limit_ms2):
    estimator = build_estimator(bias_ms2=bias_ms2)
    estimator.update_unbraked(0.1, 70, accelerometer_ms2, True)
    assert estimator.speed_kmh == pytest.approx(50 + 0.36 * limit_ms2)


@pytest.mark.parametrize(("bias_ms2", "expected_ms2"), [(None, 0.8), (0.0, 0.8 * 0.1 / 1.6)])
def test_accelerometer_bias_is_initialised_then_filtered(bias_ms2, expected_ms2):
    estimator = build_estimator(bias_ms2=bias_ms2)
    estimator.update_unbraked(0.1, 50.36, 1.8, False)
    assert (estimator.bias_ms2.value, estimator.has_bias) == (pytest.approx(expected_ms2), True)


@pytest.mark.parametrize(("speed_kmh", "accel_ms2"), [(49.28, -2), (52, 1)])
def test_stable_braking_tracks_the_fastest_wheel(speed_kmh, accel_ms2):
    estimator = build_estimator(inertial_excess_kmh=2.0)
    estimator.update_braked(0.1, speed_kmh, speed_kmh - 1, -5.0, False)  # no bias, so no accelerometer
    assert (estimator.speed_kmh, estimator.previous_wheel_kmh) == (speed_kmh, speed_kmh)
    assert (estimator.accel_ms2.value, estimator.inertial_excess_kmh) == pytest.approx(
        (accel_ms2 * ACCEL_GAIN, 0)
    )


@pytest.mark.parametrize(
    ("spread_kmh", "abs_active", "expected"), [(3.7, False, False), (3.9, False, True), (0, True, True)]
)
def test_slide_starts_on_abs_or_a_wheel_speed_spread(spread_kmh, abs_active, expected):
    estimator = build_estimator()
    estimator.update_braked(0.1, 50, 50 - spread_kmh, None, abs_active)
    assert estimator.sliding is expected


@pytest.mark.parametrize(("margin_kmh", "expected"), [(0.02, False), (-0.02, True)])
@pytest.mark.parametrize(
    ("accel_ms2", "accelerometer_ms2", "limit_ms2"), [(-1, None, 4.5), (-7, None, 8.5), (-1, -1.5, 5.5)]
)
def test_slide_starts_on_implausible_deceleration(
    accel_ms2, accelerometer_ms2, limit_ms2, margin_kmh, expected
):
    estimator = build_estimator(accel_ms2=accel_ms2, bias_ms2=0.5)
    speed_kmh = 50 - 0.36 * limit_ms2 - 0.8 + margin_kmh
    estimator.update_braked(0.1, speed_kmh, speed_kmh, accelerometer_ms2, False)
    assert estimator.sliding is expected


@pytest.mark.parametrize(("accel_ms2", "decel_ms2"), [(0, 0.75), (-3, 3.05), (-9, 8.5)])
def test_slide_starts_from_the_previous_speed_and_bounded_deceleration(accel_ms2, decel_ms2):
    estimator = build_estimator(accel_ms2=accel_ms2, anchor_age_s=9.0, wheel_accelerating=True)
    estimator.update_braked(0.1, 0, 0, None, False)
    assert estimator.speed_kmh == pytest.approx(50 - 0.36 * decel_ms2)
    assert (estimator.anchor_kmh, estimator.anchor_age_s) == (50, 0.1)


def test_locked_wheels_are_extrapolated_with_constant_jerk():
    estimator = build_estimator(accel_ms2=-3)
    for _ in range(10):
        estimator.update_braked(0.1, 0, 0, None, False)
    assert estimator.speed_kmh == pytest.approx(50 - 3.6 * (3 * 1.0 + 0.5 * 1.0 * 1.1 / 2))


@pytest.mark.parametrize(("accelerometer_ms2", "decel_ms2"), [(-3.5, 4), (0.5, 0.2)])
def test_slide_integrates_the_accelerometer_without_its_bias(accelerometer_ms2, decel_ms2):
    estimator = build_sliding_estimator(bias_ms2=0.5, wheel_accelerating=True, anchor_age_s=1.0)
    estimator.update_braked(0.1, 10, 10, accelerometer_ms2, True)
    assert estimator.speed_kmh == pytest.approx(50 - 0.36 * decel_ms2)


@pytest.mark.parametrize(
    ("anchor_kmh", "anchor_age_s", "measured_ms2"),
    [(55.2, 0.5, 4), (55.2, 0.31, 2 / 0.31), (48, 1, 0.7), (99, 1, 8.5)],
)
def test_wheel_speed_peak_corrects_speed_and_deceleration_by_half(anchor_kmh, anchor_age_s, measured_ms2):
    estimator = build_sliding_estimator(
        previous_wheel_kmh=48, wheel_accelerating=True, anchor_kmh=anchor_kmh, anchor_age_s=anchor_age_s - 0.1
    )
    estimator.update_braked(0.1, 47.9, 40, None, True)
    expected_kmh = (50 - 0.36 * 2.05 + 48) / 2
    assert estimator.slide_decel_ms2 == pytest.approx((2.05 + measured_ms2) / 2)
    assert (estimator.speed_kmh, estimator.anchor_kmh) == pytest.approx((expected_kmh, expected_kmh))
    assert (estimator.anchor_age_s, estimator.wheel_accelerating) == (0, False)


@pytest.mark.parametrize(("anchor_age_s", "wheel_kmh"), [(0.29, 47.9), (1.0, 48.1)])
def test_early_peak_or_accelerating_wheel_does_not_correct_the_speed(anchor_age_s, wheel_kmh):
    estimator = build_sliding_estimator(
        previous_wheel_kmh=48, wheel_accelerating=True, anchor_age_s=anchor_age_s - 0.1
    )
    estimator.update_braked(0.1, wheel_kmh, 40, None, True)
    assert estimator.speed_kmh == pytest.approx(50 - 0.36 * 2.05)
    assert estimator.wheel_accelerating is (wheel_kmh > 48)


def test_wheel_faster_than_the_extrapolation_becomes_the_anchor():
    estimator = build_sliding_estimator(anchor_kmh=55, anchor_age_s=1.0)
    estimator.update_braked(0.1, 51, 40, None, True)
    assert (estimator.speed_kmh, estimator.anchor_kmh) == (51, 51)


@pytest.mark.parametrize(
    ("stable_s", "wheel_kmh", "wheel_ms2", "abs_active", "expected_stable_s"),
    [
        (0.24, 45, -2, False, 0.34),
        (0.26, 45, -5.4, False, 0.36),
        (0.26, 45, -5.6, False, 0),
        (0.26, 45, 1.6, False, 0),
        (0.26, 45, -2, True, 0),
        (0.26, 1.1, -2, False, 0.36),
        (0.26, 0.9, -2, False, 0),
    ],
)
def test_slide_ends_after_350_ms_of_stable_wheels(
    stable_s, wheel_kmh, wheel_ms2, abs_active, expected_stable_s
):
    previous_kmh = wheel_kmh - 0.36 * wheel_ms2
    estimator = build_sliding_estimator(accel_ms2=-2, stable_s=stable_s, previous_wheel_kmh=previous_kmh)
    estimator.update_braked(0.1, wheel_kmh, wheel_kmh, None, abs_active)
    assert (estimator.stable_s, estimator.sliding) == (
        pytest.approx(expected_stable_s),
        expected_stable_s < 0.35,
    )


@pytest.mark.parametrize(("extrapolated_kmh", "expected_kmh"), [(1.1, 1.1), (0.9, 0)])
def test_slide_ends_at_standstill(extrapolated_kmh, expected_kmh):
    estimator = build_sliding_estimator(extrapolated_kmh + 0.36 * 2.05)
    estimator.update_braked(0.1, 0, 0, None, False)
    assert (estimator.speed_kmh, estimator.sliding) == (pytest.approx(expected_kmh), expected_kmh > 0)


@pytest.mark.parametrize(
    ("speed_kmh", "expected_kmh", "accel_ms2"), [(3.1, (2 + 0.36 * 2) * (1 - 0.1 / 8), -1), (2.9, 0, -3)]
)
def test_inertial_excess_is_a_leaky_integral_above_3_kmh(speed_kmh, expected_kmh, accel_ms2):
    estimator = build_estimator(speed_kmh + 0.36 * 3, bias_ms2=0.0, inertial_excess_kmh=2.0)
    estimator.update_braked(0.1, speed_kmh, speed_kmh, -1.0, False)
    assert estimator.inertial_excess_kmh == pytest.approx(expected_kmh)
    assert estimator.accel_ms2.value == pytest.approx(accel_ms2 * ACCEL_GAIN)


@pytest.mark.parametrize(
    ("wheel_kmh", "previous_wheel_kmh", "is_rolling"),
    [(35.0, 35.0, True), (34.8, 34.8, False), (42.0, 45.0, True), (41.9, 45.0, False), (0.0, 0.0, False)],
)
def test_locked_bound_decays_as_on_ice_unless_a_wheel_rolls(wheel_kmh, previous_wheel_kmh, is_rolling):
    # The speed is extrapolated to 49.91 km/h, and 70 % of it is 34.94 km/h. 8.5 m/s^2 is 3.06 km/h a step.
    estimator = build_estimator(
        sliding=True, slide_decel_ms2=0.2, locked_bound_kmh=60.0, previous_wheel_kmh=previous_wheel_kmh
    )
    estimator.update_braked(0.1, wheel_kmh, 0, None, False)
    assert estimator.locked_bound_kmh == pytest.approx(49.91 if is_rolling else 60 - 0.7 * 0.36)


def test_locked_bound_is_the_reference_speed_with_an_accelerometer():
    estimator = build_estimator(bias_ms2=0.0, sliding=True, locked_bound_kmh=60.0)
    estimator.update_braked(0.1, 0, 0, -1.0, False)
    assert estimator.locked_bound_kmh == pytest.approx(50 - 0.36)


@pytest.mark.parametrize(("wheel_kmh", "expected_kmh"), [(0.9, 0), (1.1, 1.1)])
def test_locked_bound_decays_to_zero_at_standstill(wheel_kmh, expected_kmh):
    estimator = build_estimator(1.0, locked_bound_kmh=0.1)
    estimator.update_unbraked(0.1, wheel_kmh, None, False)
    assert estimator.locked_bound_kmh == expected_kmh
