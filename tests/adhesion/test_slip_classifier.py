import pytest

from haulsense.adhesion.slip_classifier import SlipClassifier, has_significant_slip
from haulsense.decisions import Status
from tests.adhesion.builders import build_inputs, build_observation

NORMAL, SYMPTOM, MINOR_FAULT, SERIOUS_FAULT, *_ = Status


def classify_steps(steps_s=(0.6,), classifier=None, **attributes):
    classifier, observation = (
        classifier or SlipClassifier(),
        build_observation(**{"speed_kmh": 50} | attributes),
    )
    return [classifier.classify_slip(step_s, observation) for step_s in steps_s]


@pytest.mark.parametrize(
    ("threshold", "below", "above"),
    [(0.12, NORMAL, SYMPTOM), (0.2, SYMPTOM, MINOR_FAULT), (0.35, MINOR_FAULT, SERIOUS_FAULT)],
)
@pytest.mark.parametrize(
    ("sign", "attributes", "allowance"),
    [
        (1, {}, 0),
        (-1, {}, 0),
        (1, {"braked": True}, 0),
        (-1, {"braked": True}, 0.15),
        (1, {"curvature": -0.1}, 0.07),
    ],
    ids=str,
)
def test_status_rises_at_each_slip_threshold(threshold, below, above, sign, attributes, allowance):
    for margin, expected in (-0.001, below), (0.001, above):
        slips = (0, 0, sign * (threshold + allowance + margin), 0)
        assert classify_steps(slips=slips, accel_ms2=1.0, **attributes) == [expected]


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"max_slip": 0.15, "speed_kmh": 11.9}, NORMAL),
        ({"max_slip": 0.15, "speed_kmh": 12.1}, SYMPTOM),
        ({"max_slip": 0.359, "speed_kmh": 0}, NORMAL),
        ({"max_slip": 0.361, "speed_kmh": 0}, SERIOUS_FAULT),
        ({"max_slip": 0.5, "stationary": True}, NORMAL),
    ],
    ids=str,
)
def test_slip_speed_must_exceed_1_8_kmh(attributes, expected):
    assert classify_steps(**attributes) == [expected]


@pytest.mark.parametrize(("slip", "expected"), [(0.039, NORMAL), (0.041, MINOR_FAULT), (0.36, SERIOUS_FAULT)])
def test_saturated_slip_above_4_percent_is_at_least_a_minor_fault(slip, expected):
    assert classify_steps(max_slip=slip, inputs=build_inputs(saturated=True), speed_kmh=20) == [expected]


@pytest.mark.parametrize(
    ("slip", "confirmation_s", "expected"), [(0.15, 0.5, SYMPTOM), (0.3, 0.25, MINOR_FAULT)]
)
def test_status_requires_its_confirmation_time_without_interruption(slip, confirmation_s, expected):
    classifier = SlipClassifier()
    assert classify_steps([confirmation_s - 0.01], classifier, max_slip=slip) == [NORMAL]
    assert classify_steps([0.1], classifier) == [NORMAL]
    assert classify_steps([confirmation_s - 0.01, 0.02], classifier, max_slip=slip) == [NORMAL, expected]


@pytest.mark.parametrize(
    ("speed_kmh", "accel_ms2", "threshold"), [(50, 0, 0.04), (50, -2, 0.1), (50, 1, 0.07), (10, 0, 0.09)]
)
def test_significant_slip_exceeds_that_of_the_acceleration_and_0_9_kmh(speed_kmh, accel_ms2, threshold):
    for margin in -0.001, 0.001:
        observation = build_observation(max_slip=threshold + margin, speed_kmh=speed_kmh, accel_ms2=accel_ms2)
        assert has_significant_slip(observation) is (margin > 0)


@pytest.mark.parametrize(
    ("attributes", "threshold"),
    [
        ({}, 0.05 + 2 * 0.015),
        ({"accel_ms2": -0.25}, 0.05 + 2 * (0.015 + 0.0075)),
        ({"torque_available": True}, 0.05),
        ({"torque_available": True, "drive_force_n": -20_000}, 0.05 + 2 * 0.02),
        ({"torque_available": True, "drive_force_n": 40_000}, 0.12),
        ({"torque_available": True, "braked": True}, 0.12),
    ],
    ids=str,
)
def test_symptom_threshold_is_5_percent_plus_twice_the_dry_slip(attributes, threshold):
    assert classify_steps(max_slip=threshold - 0.001, **attributes) == [NORMAL]
    assert classify_steps(max_slip=threshold + 0.001, **attributes) == [SYMPTOM]


@pytest.mark.parametrize(("speed_kmh", "expected"), [(19.9, NORMAL), (20.1, SERIOUS_FAULT)])
def test_brake_slip_is_ignored_at_a_speed_that_is_possible_in_reverse(speed_kmh, expected):
    assert classify_steps(min_slip=-0.8, braked=True, speed_kmh=speed_kmh) == [expected]
