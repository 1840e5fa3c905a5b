import pytest

from haulsense.adhesion.braking import BrakingDetector
from tests.adhesion.builders import build_inputs


def update_detector(detector, step_s=0.1, accel_ms2=0.0, sliding=False, drive_friction=0.0, **inputs):
    detector.update_state(10.0, step_s, build_inputs(**inputs), accel_ms2, sliding, drive_friction)
    return detector


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, False),
        ({"brake_pressed": True}, True),
        ({"abs_active": True}, True),
        ({"sliding": True}, True),
        ({"accel_ms2": -1.9}, False),
        ({"accel_ms2": -2.1}, True),
        ({"drive_friction": -0.2}, False),
    ],
    ids=str,
)
def test_braking_is_detected_from_each_indicator(arguments, expected):
    assert update_detector(BrakingDetector(), **arguments).braked is expected


def test_braking_ends_300_ms_after_release():
    detector = update_detector(BrakingDetector(), brake_pressed=True)
    assert update_detector(detector, step_s=0.29).braked
    assert not update_detector(detector, step_s=0.02).braked


@pytest.mark.parametrize("arguments", [{"brake_pressed": True}, {"drive_friction": -0.051}], ids=str)
def test_brake_or_retarder_explains_a_slow_wheel_for_1500_ms(arguments):
    detector = update_detector(BrakingDetector(), **arguments)
    assert detector.can_explain_slow_wheel(11.49)
    assert not detector.can_explain_slow_wheel(11.51)


def test_engine_drag_does_not_explain_a_slow_wheel():
    assert not update_detector(BrakingDetector(), drive_friction=-0.049).can_explain_slow_wheel(10.0)


@pytest.mark.parametrize(
    ("released_s", "sliding", "expected"),
    [(0.29, False, True), (0.31, False, False), (1.49, True, True), (1.51, True, False)],
)
def test_slide_explains_a_slow_wheel_only_shortly_after_braking(released_s, sliding, expected):
    detector = update_detector(BrakingDetector(released_s=0.0), released_s, sliding=sliding)
    assert detector.can_explain_slow_wheel(10.0) is expected


@pytest.mark.parametrize(
    ("released_s", "accel_ms2", "drive_friction", "expected"),
    [
        (1.51, -0.59, 0, True),
        (1.51, -0.61, 0, False),
        (1.49, -0.61, 0, True),
        (1.51, -0.99, -0.1, True),
        (1.51, -1.01, -0.1, False),
        (1.51, -0.59, 0.1, True),
    ],
)
def test_switch_that_misses_a_deceleration_is_no_longer_verified(
    released_s, accel_ms2, drive_friction, expected
):
    detector = BrakingDetector(switch_verified=True, released_s=released_s)
    assert (
        update_detector(detector, accel_ms2=accel_ms2, drive_friction=drive_friction).switch_verified
        is expected
    )


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [({"brake_pressed": True}, True), ({"abs_active": True}, False), ({"accel_ms2": -3.0}, False)],
    ids=str,
)
def test_brake_is_released_1500_ms_after_a_verified_switch_is_off(arguments, expected):
    detector = update_detector(BrakingDetector(), **arguments)
    assert not update_detector(detector, step_s=1.49).is_released()
    assert update_detector(detector, step_s=0.02).is_released() is expected
