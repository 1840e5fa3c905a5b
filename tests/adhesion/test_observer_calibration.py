"""How the observer applies radius corrections, and confirms learned values."""

import pytest

from haulsense.adhesion.learned import LearnedTruck
from haulsense.adhesion.observer import Observer
from tests.adhesion.builders import compute_ackermann_speeds
from tests.adhesion.observers import FRONT_DRIVEN, REAR_DRIVEN, build_observer, observe_wheels


def build_verified_observer(force_n=0.0, curvature=0.0):
    observer = build_observer(force_n, curvature)
    observer.radius.agreed_s = 60.0
    return observer


def observe_until_recalibrated(observer, speeds_kmh, **arguments):
    """Return the corrections of the axle, front side and rear side offsets."""
    observer.noise.previous_difference_kmh = speeds_kmh[1] - speeds_kmh[0]
    assert any(observe_wheels(observer, speeds_kmh, **arguments).recalibrated for _ in range(25))
    return observer.stiffness.offset, observer.geometry.front_side_offset, observer.geometry.rear_side_offset


def test_axle_correction_is_added_to_the_offset():
    observer = build_observer()
    observer.stiffness.restore_offset(-0.02)
    assert observe_until_recalibrated(observer, (50, 50, 53, 53)) == pytest.approx((0.06, 0, 0))
    observation = observe_wheels(observer, (50, 50, 53, 53))
    assert (observation.recalibrated, observation.max_slip) == (False, pytest.approx(0, abs=1e-9))


@pytest.mark.parametrize(
    ("speeds_kmh", "layout", "expected_offsets"),
    [
        ((50, 50, 50, 52), REAR_DRIVEN, (0.02, 0, 0.04)),
        ((50, 50, 52, 50), REAR_DRIVEN, (0.02, 0, -0.04)),
        ((50, 50, 51, 53), REAR_DRIVEN, (0.02, 0, 0.04)),
        ((50, 50, 46.5, 48.5), REAR_DRIVEN, (-0.02, 0, 0.04)),
        ((50, 52, 50, 50), REAR_DRIVEN, (-0.018, 2 / 51, 0)),
        ((50, 52, 50, 50), FRONT_DRIVEN, (0.018, 2 / 51, 0)),
    ],
    ids=str,
)
def test_side_correction_goes_to_the_axle_of_the_changed_wheel(speeds_kmh, layout, expected_offsets):
    observer = build_verified_observer()
    observer.geometry.side_offset_learned_s = 240.0
    offsets = observe_until_recalibrated(observer, speeds_kmh, layout=layout)
    assert offsets == pytest.approx(expected_offsets, abs=2e-3)


def test_curvature_bias_shifts_both_side_offsets():
    observer = build_verified_observer(curvature=0.02)
    observer.radius.heading_rad, observer.radius.heading_distance_m = 6.28, 6.28 * 2.05 / 0.02
    observe_wheels(observer, (49.5, 50.5, 49.54, 50.46))
    offsets = observer.geometry.front_side_offset, observer.geometry.rear_side_offset
    assert offsets == pytest.approx((0.02, 0.92 * 0.02))


@pytest.mark.parametrize(
    ("curvature", "asr_active", "expected"),
    [(0.059, False, True), (-0.061, False, False), (0.01, True, False)],
)
def test_radii_are_tracked_only_on_rolling_wheels_outside_corners(curvature, asr_active, expected):
    observer = build_verified_observer(curvature=curvature)
    observer.radius.axle.elapsed_s = 5.0
    observe_wheels(observer, compute_ackermann_speeds(15, 2.05 / curvature), asr_active=asr_active)
    assert bool(observer.radius.axle.elapsed_s) is expected


def test_standstill_pauses_the_radius_tracking():
    observer = build_verified_observer()
    observer.radius.axle_error_possible = True
    assert observe_wheels(observer, (0, 0, 0, 0)).radius_error_slip == 0


@pytest.mark.parametrize(("speed_kmh", "load_transfer"), [(36, 10**2 / 102.5 / 4), (80, 1)])
def test_side_tolerance_grows_with_curvature_and_load_transfer(speed_kmh, load_transfer):
    for margin in -0.001, 0.001:
        observer = build_verified_observer(10_000, 0.02)  # the expected slip is 0.01
        front_left, front_right, rear_left, rear_right = compute_ackermann_speeds(speed_kmh, 102.5)
        observer.noise.previous_difference_kmh = front_right - front_left
        noise_kmh = 0.1 * 29 / 30  # the prior, after one noiseless sample
        residual = 0.01 + 0.02 / 8 + 2 * load_transfer * 0.01 + 6 * noise_kmh / speed_kmh + margin
        observe_wheels(
            observer, (front_left, front_right, rear_left, rear_right + residual * speed_kmh), 10_000
        )
        assert observer.radius.side.large is (margin > 0)


@pytest.mark.parametrize(
    ("inputs", "accel_ms2", "expected"),
    [
        ({}, 0.24, True),
        ({}, -0.26, False),
        ({"accelerator_pct": 39.0}, 0, True),
        ({"accelerator_pct": 41.0}, 0, False),
        ({"retarder_torque_pct": {15: 0}}, 0, True),
        ({"retarder_torque_pct": {15: -1}}, 0, False),
    ],
    ids=str,
)
def test_low_excitation_without_torque_is_coasting(inputs, accel_ms2, expected):
    observer = build_verified_observer()
    observer.radius.side_correction = 0.03  # confirmed only at low excitation
    observer.reference.speed_kmh, observer.reference.accel_ms2.value = 50 - 0.36 * accel_ms2, accel_ms2
    observe_wheels(observer, engine_torque_pct=None, **inputs)
    assert observer.radius.is_consistent() is expected


@pytest.mark.parametrize(
    ("force_n", "constant_s", "agreed_s", "expected_s"),
    [
        (14_900, 0, 60, 0.1),
        (15_100, 0, 60, 0),
        (0, 0, 0, 0),
        (3_900, 2.85, 60, 0.1),
        (3_900, 2.95, 60, 0),
        (4_100, 2.95, 60, 0.1),
    ],
)
def test_confirmation_requires_a_light_load_verified_radii_and_a_live_torque(
    force_n, constant_s, agreed_s, expected_s
):
    observer, torque_pct = build_observer(force_n), 7 + force_n / 184
    observer.radius.agreed_s = agreed_s
    observer.traction.constant_torque_s, observer.traction.previous_torque_pct = constant_s, torque_pct
    observe_wheels(observer, (50, 50, *[50 * (1 + force_n * 1e-6)] * 2), engine_torque_pct=torque_pct)
    assert observer.checkpoint.consistent_s == expected_s


@pytest.mark.parametrize(("reference_nm", "expected_s"), [(2000.0, 0), (None, 0.1)])
def test_lost_torque_stops_the_confirmation_unless_the_truck_never_had_one(reference_nm, expected_s):
    observer = build_verified_observer()
    observer.traction.reference_nm = reference_nm
    observe_wheels(observer, engine_torque_pct=None)
    assert observer.checkpoint.consistent_s == expected_s


@pytest.mark.parametrize(
    ("reference_nm", "constant_s", "has_stiffness"), [(2000.0, 0, True), (None, 0, False), (2000.0, 5, False)]
)
def test_stiffness_becomes_provisional_only_with_a_calibrated_live_torque(
    reference_nm, constant_s, has_stiffness
):
    observer = build_verified_observer(9_200)
    observer.checkpoint.consistent_s, observer.traction.reference_nm = 4.95, reference_nm
    observer.traction.constant_torque_s, observer.traction.previous_torque_pct = constant_s, 57
    observe_wheels(observer, (50, 50, 50.46, 50.46), engine_torque_pct=57)
    provisional = LearnedTruck(*observer.checkpoint.provisional)
    assert provisional.rear_radius_offset == pytest.approx(0, abs=1e-5)
    assert (provisional.tyre_stiffness_kn is not None) is has_stiffness


def test_discarding_returns_the_estimators_to_the_confirmed_values():
    observer, expected = Observer(), Observer()
    for each in observer, expected:
        each.restore_learned(LearnedTruck(31_000, 5.5, 0.03, 0.01, -0.02, 900))
    assert (observer.mass.mass_kg, observer.stiffness.offset) == (31_000, 0.03)
    observer.mass.mass_kg, observer.stiffness.offset, observer.geometry.aspect = 9_000, -0.05, 9.0
    observer.radius.agreed_s = 60.0
    observer.discard_provisional(1.0)
    assert observer == expected


@pytest.mark.parametrize(
    ("saturated", "vehicle_kmh", "expected_s"), [(True, None, 0), (True, 50, 0.1), (False, None, 0.1)]
)
def test_nothing_is_learned_from_a_speed_that_is_only_a_bound(saturated, vehicle_kmh, expected_s):
    observer = build_verified_observer()
    observe_wheels(observer, saturated=saturated, vehicle_speed_kmh=vehicle_kmh)
    assert observer.checkpoint.consistent_s == expected_s


def test_side_correction_is_applied_once_on_a_new_truck():
    offsets = observe_until_recalibrated(build_verified_observer(), (50, 50, 50, 52))
    assert offsets == pytest.approx((0.02, 0, 0.04), abs=2e-3)
