import pytest

from haulsense.adhesion.wheels import WheelSpeedSampler, extend_saturated_speeds, find_saturation
from haulsense.decisions import Unavailability


@pytest.mark.parametrize(("period_s", "expected"), [(0.14, True), (0.16, False)])
def test_hrw_is_selected_up_to_a_period_of_150_ms(period_s, expected):
    sampler = WheelSpeedSampler()
    assert not sampler.register_hrw_frame(10.0)
    assert sampler.register_hrw_frame(10.0 + period_s) is expected
    assert sampler.is_hrw_selected(10.14 + period_s) is expected
    assert not sampler.is_hrw_selected(10.16 + period_s)


def test_mean_covers_only_the_samples_since_the_previous_call():
    sampler = WheelSpeedSampler()
    sampler.add_sample(1.0, (10, 20, 30, 40))
    sampler.add_sample(1.02, (12, 24, 36, 48))
    assert sampler.consume_mean() == (11, 22, 33, 44)
    assert (sampler.latest_kmh, sampler.latest_s, sampler.interval_s) == (
        (12, 24, 36, 48),
        1.02,
        pytest.approx(0.02),
    )
    sampler.add_sample(1.04, (1, 2, 3, 4))
    assert sampler.consume_mean() == (1, 2, 3, 4)


@pytest.mark.parametrize("wheel", range(4))
@pytest.mark.parametrize(
    ("change_kmh", "jumping_wheels"), [(-5.1, {0, 1, 2, 3}), (-4.9, ()), (4.9, ()), (5.1, {2, 3})]
)
def test_jump_is_a_front_drop_or_a_rear_change_beyond_the_threshold(wheel, change_kmh, jumping_wheels):
    sampler, speeds_kmh = WheelSpeedSampler(), [50, 55, 60, 65]  # threshold: 1.5 km/h + 7 % of 50 km/h
    assert not any(sampler.add_sample(time_s, tuple(speeds_kmh)) for time_s in (0.0, 0.02))
    sampler.consume_mean()
    speeds_kmh[wheel] += change_kmh
    assert sampler.add_sample(0.04, tuple(speeds_kmh)) is (wheel in jumping_wheels)


@pytest.mark.parametrize(
    ("relative_kmh", "vehicle_kmh", "expected_kmh"),
    [
        ((7.8125, 1), 35, (29, 1)),
        ((1, 7.8125), 35, (1, 29)),
        ((7.8125, 7.75), 35, (22.25, 7.75)),
        ((7.8125, 7.8125), 35, (15, 15)),
        ((7.8125, 1), 21, (7.8125, 1)),
        ((7.8125, 1), None, (7.8125, 1)),
        ((-7.8125, 1), 12, (-17, 1)),
        ((1, -7.8125), 12, (1, -17)),
        ((-7.8125, -7.8125), 5, (-15, -15)),
        ((-7.8125, 1), 19, (-7.8125, 1)),
        ((-7.8125, 1), 0, (-20, 1)),
        ((1, -7.8125), 0, (1, -20)),
        ((7.75, -7.75), 35, (7.75, -7.75)),
    ],
)
def test_saturated_speeds_are_extended_to_the_mean_vehicle_speed(relative_kmh, vehicle_kmh, expected_kmh):
    assert extend_saturated_speeds(*relative_kmh, 20, vehicle_kmh) == pytest.approx(expected_kmh)


@pytest.mark.parametrize(("relative_kmh", "expected"), [(7.75, 0), (7.8125, 1), (-7.75, 0), (-7.8125, -1)])
def test_saturation_is_the_last_raw_value_in_either_direction(relative_kmh, expected):
    assert find_saturation(relative_kmh, 0) == find_saturation(0, relative_kmh) == expected


@pytest.mark.parametrize(
    ("fields", "is_too_slow"),
    [
        ({}, False),
        ({"hrw_received_s": 7.6}, True),
        ({"hrw_received_s": 7.4}, False),
        ({"hrw_received_s": 9.0, "hrw_selected_s": 9.0}, False),
        ({"latest_s": 7.6, "interval_s": 0.16}, True),
        ({"latest_s": 7.4, "interval_s": 0.16}, False),
        ({"latest_s": 9.0, "interval_s": 0.14}, False),
    ],
    ids=str,
)
def test_timeout_reason_distinguishes_slow_from_missing_wheel_speeds(fields, is_too_slow):
    expected = Unavailability.TOO_SLOW if is_too_slow else Unavailability.NO_WHEEL_SPEEDS
    assert WheelSpeedSampler(**fields).find_timeout_reason(10.0) is expected
