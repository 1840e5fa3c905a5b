from math import tau

import pytest

from haulsense.adhesion.radius_tracker import RadiusTracker, Residuals
from tests.attributes import build_instance

STEP_S = 1 / 16  # exact in binary, so that sums of steps have no rounding error


def update_tracker(tracker, duration_s=STEP_S, **attributes):
    for _ in range(round(duration_s / STEP_S)):
        tracker.update_residuals(STEP_S, build_instance(Residuals, **attributes))
    return tracker


@pytest.mark.parametrize(
    ("name", "attributes", "limit"),
    [
        ("axle", {}, 0.015),
        ("axle", {"expected_slip": -0.01, "model_error": 0.004, "noise_std": 0.002}, 0.035),
        ("side", {}, 0.01),
        ("side", {"expected_slip": -0.01, "model_error": 0.004, "noise_std": 0.002}, 0.026),
    ],
)
def test_residual_is_large_beyond_its_tolerance_and_noise(name, attributes, limit):
    for margin in -0.0005, 0.0005:
        tracker = update_tracker(RadiusTracker(agreed_s=60.0), **{name: limit + margin}, **attributes)
        assert getattr(tracker, name).large is (margin > 0)
        assert tracker.is_consistent() is (margin < 0)


def test_500_ms_of_agreement_verify_the_radii():
    tracker = update_tracker(RadiusTracker(), 0.5)
    assert (tracker.is_verified(), tracker.is_consistent()) == (False, False)
    assert update_tracker(tracker).is_consistent()


@pytest.mark.parametrize("name", ["axle", "side"])
def test_large_residual_does_not_verify_the_radii(name):
    assert update_tracker(RadiusTracker(), 1.0, **{name: 0.05}).agreed_s == 0


@pytest.mark.parametrize(
    ("agreed_s", "attributes", "expected_slip"),
    [
        (0, {}, 0.2),
        (60, {}, 0),
        (60, {"axle": -0.05, "drive_friction": 0.1}, 0.13),
        (60, {"side": 0.03, "low_excitation": True}, 0.07),
        (60, {"axle": -0.05, "drive_friction": -0.1}, 0),
    ],
)
def test_explicable_slip_depends_on_the_possible_error(agreed_s, attributes, expected_slip):
    tracker = update_tracker(RadiusTracker(agreed_s=agreed_s), **attributes)
    assert tracker.compute_explicable_slip() == pytest.approx(expected_slip)
    assert tracker.is_error_possible() is bool(agreed_s and expected_slip)


@pytest.mark.parametrize(
    ("axle", "offset", "drive_friction", "expected"),
    [
        (0.05, 0, None, True),
        (0.05, 0, 0.099, True),
        (0.05, 0, 0.101, False),
        (-0.05, 0, -0.101, False),
        (-0.05, 0, 0.3, True),
        (-0.05, -0.069, None, True),
        (-0.05, -0.071, None, False),
    ],
)
def test_unverified_axle_residual_may_be_a_radius_error_unless_the_force_explains_it(
    axle, offset, drive_friction, expected
):
    tracker = update_tracker(RadiusTracker(), axle=axle, offset=offset, drive_friction=drive_friction)
    assert tracker.axle_error_possible is expected


@pytest.mark.parametrize(
    ("axle", "drive_friction", "expected"),
    [
        (-0.05, 0.011, True),
        (-0.05, 0.009, False),
        (-0.05, -0.1, False),
        (0.05, -0.003, True),
        (0.05, -0.002, False),
        (0.05, 0.1, False),
        (0.05, None, False),
    ],
)
def test_verified_axle_residual_is_a_radius_error_only_against_the_force(axle, drive_friction, expected):
    tracker = update_tracker(RadiusTracker(agreed_s=60.0), axle=axle, drive_friction=drive_friction)
    assert tracker.axle_error_possible is expected


@pytest.mark.parametrize(
    ("axle", "agreed_s", "duration_s", "expected"),
    [(0.041, 19.9, 1, True), (0.039, 19.9, 1, False), (0.041, 20.1, 14.9, False), (0.041, 20.1, 15.1, True)],
)
def test_return_towards_nominal_corrects_a_provisional_offset_or_needs_15_s(
    axle, agreed_s, duration_s, expected
):
    tracker = update_tracker(RadiusTracker(agreed_s=agreed_s), duration_s, axle=axle, offset=-0.08)
    assert tracker.axle_error_possible is expected


@pytest.mark.parametrize(
    ("fields", "attributes", "expected"),
    [
        ({"agreed_s": 0.0}, {"side": 0.05, "side_offset": 0.069}, True),
        ({"agreed_s": 0.0}, {"side": 0.05, "side_offset": 0.071}, False),
        ({}, {"side": 0.03}, False),
        ({}, {"side": 0.049, "low_excitation": True}, True),
        ({}, {"side": 0.051, "low_excitation": True}, False),
        ({"side_correction": 0.03}, {"side": 0.021, "low_excitation": True}, False),
        ({}, {"side": 0.061, "side_offset": -0.12, "low_excitation": True}, True),
        ({}, {"side": 0.059, "side_offset": -0.12, "low_excitation": True}, False),
        ({"side_correction": 0.04}, {"side": -0.021}, True),
        ({"side_correction": 0.04}, {"side": -0.019}, False),
    ],
    ids=str,
)
def test_side_residual_may_be_a_pressure_loss_of_up_to_5_percent(fields, attributes, expected):
    assert (
        update_tracker(RadiusTracker(**{"agreed_s": 60.0} | fields), **attributes).side_error_possible
        is expected
    )


@pytest.mark.parametrize(
    ("drive_friction", "axle", "expected"), [(0.1, -0.01, True), (-0.1, 0.01, True), (-0.1, -0.01, False)]
)
def test_side_residual_at_a_constant_force_is_a_pressure_loss_unless_a_retarder_slows_the_wheel(
    drive_friction, axle, expected
):
    tracker = update_tracker(RadiusTracker(), 5.0, drive_friction=drive_friction)
    assert (
        update_tracker(tracker, side=0.04, axle=axle, drive_friction=drive_friction).side_error_possible
        is expected
    )


def test_axle_error_is_corrected_after_2_s():
    tracker = update_tracker(RadiusTracker(agreed_s=60.0), 2 - STEP_S, axle=-0.05, drive_friction=0.1)
    assert tracker.consume_axle_correction() == 0
    update_tracker(tracker, axle=-0.05, drive_friction=0.1)
    assert [tracker.consume_axle_correction() for _ in range(2)] == pytest.approx([-0.05, 0])
    assert not tracker.is_verified()
    assert update_tracker(tracker).is_verified()


def test_side_error_is_corrected_after_1_s():
    tracker = update_tracker(
        RadiusTracker(side_correction=0.01, side_agreed_s=5.0), 1 - STEP_S, side=0.03, axle=0.02
    )
    assert tracker.consume_side_correction() == 0
    update_tracker(tracker, side=0.03, axle=0.02)
    assert [tracker.consume_side_correction() for _ in range(2)] == pytest.approx([0.03, 0])
    assert (tracker.side_correction, tracker.side_agreed_s, tracker.axle.large) == (
        pytest.approx(0.04),
        0,
        False,
    )


@pytest.mark.parametrize("name", ["axle", "side"])
def test_varying_residual_is_not_corrected(name):
    tracker = RadiusTracker()
    for residual in [0.03, 0.1] * 4:
        update_tracker(tracker, 0.5, **{name: residual})
        assert tracker.consume_axle_correction() == tracker.consume_side_correction() == 0


def test_residual_that_cannot_be_an_error_restarts_the_timers():
    tracker = update_tracker(
        RadiusTracker(agreed_s=60.0, axle_error_s=5.0, side_error_s=5.0), axle=0.1, side=0.1
    )
    assert tracker.axle_error_s == tracker.side_error_s == 0


@pytest.mark.parametrize(
    ("duration_s", "low_excitation", "expected"),
    [(19.9, False, False), (20.1, False, True), (STEP_S, True, True)],
)
def test_side_correction_is_confirmed_by_low_excitation_or_20_s(duration_s, low_excitation, expected):
    tracker = RadiusTracker(agreed_s=60.0, side_correction=0.03)
    assert update_tracker(tracker, duration_s, low_excitation=low_excitation).is_consistent() is expected


def test_pause_discards_a_pending_correction():
    tracker = update_tracker(RadiusTracker(), 3.0, axle=0.05, side=0.05)
    tracker.pause_tracking()
    assert (tracker.is_error_possible(), tracker.axle.large, tracker.side.large) == (False, False, False)
    assert tracker.axle_error_s == tracker.side_error_s == 0


@pytest.mark.parametrize("difference", [0.02, -0.02])
def test_front_difference_that_implies_a_full_circle_is_a_bias(difference):
    tracker, circle_s = RadiusTracker(), tau * 2.05 / 0.02 / 10  # at 10 m/s
    biases = [
        tracker.consume_curvature_bias(fraction * circle_s, 36, difference) for fraction in (0.99, 0.02)
    ]
    assert biases == pytest.approx([0, difference])
    assert tracker == RadiusTracker()


def test_opposite_curve_restarts_the_heading():
    tracker = RadiusTracker(heading_rad=6.0, heading_distance_m=500.0)
    tracker.consume_curvature_bias(1.0, 36, -0.0205)
    assert (tracker.heading_rad, tracker.heading_distance_m) == pytest.approx((-0.1, 10))


@pytest.mark.parametrize(("speed_kmh", "expected"), [(24.9, 0), (25.1, 0.02)])
def test_circles_below_25_kmh_are_no_bias(speed_kmh, expected):
    assert RadiusTracker().consume_curvature_bias(200, speed_kmh, 0.02) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("axle", "offset", "drive_friction", "delay_s"),
    [
        (0.044, 0, None, 2),
        (0.046, 0, None, 15),
        (0.046, 0, 0.011, 15),
        (0.046, 0, 0.009, 2),
        (-0.046, 0, 0.011, 2),
        (0.139, -0.07, None, 2),
        (0.141, -0.07, None, 15),
    ],
)
def test_unusual_offset_that_may_be_a_slide_is_corrected_only_after_15_s(
    axle, offset, drive_friction, delay_s
):
    attributes = {"axle": axle, "offset": offset, "drive_friction": drive_friction}
    tracker = update_tracker(RadiusTracker(), delay_s - STEP_S, **attributes)
    assert tracker.consume_axle_correction() == 0
    assert update_tracker(tracker, **attributes).consume_axle_correction() == pytest.approx(axle)
