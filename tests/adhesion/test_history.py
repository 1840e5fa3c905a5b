from math import asinh, log

import pytest

from haulsense.adhesion.history import FeatureHistory, GripHistory
from haulsense.filters import FirstOrderFilter
from tests.adhesion.builders import build_inputs, build_observation
from tests.attributes import replace_attributes

# The fraction of a step input after three updates of 0.1 s, with time constants of 0.25 s and 1 s.
SHORT_RESPONSE, LONG_RESPONSE = 1 - (0.25 / 0.35) ** 3, 1 - (1 / 1.1) ** 3
DRIVING = build_observation(
    (0.004, -0.002, 0.03, 0.01),
    speed_kmh=49,
    accel_ms2=0.6,
    inertial_excess_kmh=0.98,
    in_gear=True,
    drive_force_n=15_000,
    drive_friction=0.15,
    dry_compliance_per_n=1e-6,
    recent_compliance_per_n=3e-6,
    compliance_load_n=1e5,
)


def build_history(*observations):
    history = FeatureHistory()
    for observation in observations:
        history.update_filters(0.1, observation)
    return history


@pytest.mark.parametrize(
    ("name", "expected"),
    {
        "driven_slip_short": 0.02 * SHORT_RESPONSE,
        "driven_slip_long": 0.02 * LONG_RESPONSE,
        "driven_slip_variation": 0.02 * 0.1 / 1.1**3,
        "expected_slip_short": 0.015 * SHORT_RESPONSE,
        "expected_slip_long": 0.015 * LONG_RESPONSE,
        "driven_difference_short": 0.02 * SHORT_RESPONSE,
        "driven_difference_long": 0.02 * LONG_RESPONSE,
        "undriven_difference_short": 0.006 * SHORT_RESPONSE,
        "log_compliance_ratio_slow": log(3) * (1 - (1 - 0.1 / 8) ** 3),
        "inertial_slip_short": 0.02 * SHORT_RESPONSE,
        "drive_friction_short": 0.15 * SHORT_RESPONSE,
        "accel_long_ms2": 0.6 * LONG_RESPONSE,
        "in_gear_long": LONG_RESPONSE,
    }.items(),
)
def test_filter_has_the_closed_form_step_response(name, expected):
    assert getattr(build_history(DRIVING, DRIVING, DRIVING), name).value == pytest.approx(expected)


def test_unfiltered_values_come_from_the_latest_observation():
    history = build_history(DRIVING, DRIVING)
    assert (history.speed_kmh, history.driven_slip, history.expected_slip) == pytest.approx((49, 0.02, 0.015))
    assert (history.log_compliance_ratio, history.inertial_slip) == pytest.approx((log(3), 0.02))
    assert history.inertial_slip_change == pytest.approx(0.02 * 0.25 / 0.35)


def test_speed_is_at_least_5_kmh():
    assert build_history(build_observation(speed_kmh=4.9)).speed_kmh == 5


def test_disengaged_gear_resets_its_filter():
    assert build_history(DRIVING, replace_attributes(DRIVING, in_gear=False)).in_gear_long.value == 0


def test_slip_extremes_keep_the_previous_decision():
    history = build_history(build_observation((0, -0.07, 0.02, 0)), DRIVING)
    assert (history.max_slip_compressed, history.min_slip_compressed) == pytest.approx(
        (asinh(3), asinh(-0.2))
    )
    previous_extremes = history.previous_max_slip_compressed, history.previous_min_slip_compressed
    assert previous_extremes == pytest.approx((asinh(2), asinh(-7)))
    assert (history.slip_magnitude, history.previous_peak_slip, history.peak_slip) == pytest.approx(
        (0.03, 0.06, 0.06)
    )


def test_initial_history_has_no_previous_slip_or_loss():
    history = build_history(DRIVING)
    assert history.previous_max_slip_compressed == history.previous_min_slip_compressed == 0
    assert history.previous_peak_slip == history.grip.loss_recency == history.grip.loss_friction == 0


@pytest.mark.parametrize(("brake_friction", "expected"), [(0.05, 0.1), (0.2, 0.2)])
def test_friction_is_the_larger_of_drive_and_brake(brake_friction, expected):
    history = build_history(build_observation(drive_friction=-0.35, brake_friction=brake_friction))
    assert (history.friction, history.grip.sustained_friction.value) == pytest.approx(
        (expected, expected / 3.5)
    )


@pytest.mark.parametrize(("margin", "expected"), [(-0.0001, 0), (0.0001, 1)])
def test_loss_threshold_sums_offset_geometry_noise_and_dry_slip(margin, expected):
    grip, observation = GripHistory(), replace_attributes(DRIVING, noise_kmh=0.2, geometry_slip_std=0.004)
    threshold = 0.035 + 3 * 0.004 + (0.2 + 0.4) / 50 + 2.5 * 0.2 / 10
    grip.update_state(0.2, observation, threshold + margin, 0.2)
    assert grip.loss_recency == expected


@pytest.mark.parametrize("name", ["abs_active", "asr_active"])
def test_controller_intervention_is_a_loss(name):
    grip = GripHistory(sustained_friction=FirstOrderFilter(0.5))
    grip.update_state(
        0.2, replace_attributes(DRIVING, inputs=build_inputs(**{name: True}), braked=True), 0, 0.2
    )
    assert grip == GripHistory(loss_recency=1, loss_friction=0.2, loss_braked=True, slipping_s=0.2)


@pytest.mark.parametrize(
    ("step_s", "friction", "expected"), [(0.16, 0.021, 1), (0.14, 0.021, 0), (0.16, 0.019, 0)]
)
def test_loss_requires_150_ms_and_a_minimum_friction(step_s, friction, expected):
    grip = GripHistory()
    grip.update_state(step_s, DRIVING, 0.5, friction)
    assert grip.loss_recency == expected


@pytest.mark.parametrize(
    ("recency", "friction", "expected"), [(0.97, 0.1, 0.2), (0.97, 0.3, 0.3), (0.96, 0.1, 0.1)]
)
def test_loss_friction_is_the_maximum_within_one_loss(recency, friction, expected):
    grip = GripHistory(loss_recency=recency, loss_friction=0.2)
    grip.update_state(0.2, DRIVING, 0.5, friction)
    assert grip.loss_friction == expected


def test_loss_recency_and_sustained_friction_decay_without_slip():
    grip = GripHistory(loss_recency=0.5, slipping_s=0.1, sustained_friction=FirstOrderFilter(0.4))
    grip.update_state(0.3, DRIVING, 0, 0.1)
    assert (grip.loss_recency, grip.slipping_s) == pytest.approx((0.5 * (1 - 0.3 / 30), 0))
    assert grip.sustained_friction.value == pytest.approx(0.4 * (1 - 0.3 / 40))


@pytest.mark.parametrize("slipping_s", [0.0, 0.2])
def test_reset_replaces_measured_slip_with_the_expected_slip(slipping_s):
    history = build_history(DRIVING, DRIVING)
    history.grip = grip = GripHistory(loss_recency=1.0, slipping_s=slipping_s)
    history.reset_slip_filters()
    assert history.driven_slip == history.driven_slip_short.value == history.expected_slip_short.value != 0
    assert history.driven_slip_long == history.expected_slip_long
    assert history.driven_difference_short.value == history.driven_difference_long.value == 0
    assert history.peak_slip == history.max_slip_compressed == history.min_slip_compressed == 0
    assert history.grip == (GripHistory() if slipping_s else grip)
