import pytest

from haulsense.plausibility.motion import Motion
from tests.plausibility.builders import build_motion


def test_wheel_speeds_give_speed_yaw_rate_spread_and_vehicle_excess():
    motion = Motion()
    motion.update_speed((49, 51, 52, 60), 66.1)
    assert (motion.speed_kmh, motion.has_wheel_speeds, motion.accel_ms2.value) == (50, True, 0)
    assert motion.yaw_rate_rad_s.value == pytest.approx(2 / 3.6 / 2.05 * 0.1 / 0.4)
    assert (motion.spread_kmh.value, motion.modulation_kmh) == pytest.approx((1, 10))
    assert (motion.vehicle_excess_kmh.value, motion.vehicle_rise_kmh) == pytest.approx((0.1, 10))


def test_vehicle_speed_replaces_missing_wheel_speeds():
    motion = build_motion(modulation_kmh=3.0)
    motion.update_speed(None, 51.0)
    assert (motion.speed_kmh, motion.has_wheel_speeds, motion.modulation_kmh) == (51, False, 0)


@pytest.mark.parametrize(
    ("accel_ms2", "expected_ms2"), [(8.9, 8.9 / 5), (-8.9, -8.9 / 5), (9.1, 0), (-9.1, 0)]
)
def test_acceleration_is_filtered_and_ignores_impossible_steps(accel_ms2, expected_ms2):
    motion = build_motion()
    motion.update_speed((50 + 0.36 * accel_ms2,) * 4, None)
    assert motion.accel_ms2.value == pytest.approx(expected_ms2)


@pytest.mark.parametrize(("vehicle_kmh", "expected_ms2"), [(51.0, 0.5), (None, 0)])
def test_change_of_source_keeps_the_acceleration_and_no_source_clears_it(vehicle_kmh, expected_ms2):
    motion = build_motion(accel_ms2=0.5)
    motion.update_speed(None, vehicle_kmh)
    assert motion.accel_ms2.value == expected_ms2


def test_changes_of_either_front_relative_speed_are_counted():
    motion, counts = Motion(), []
    for speeds_kmh in (0, 0), (0.5, -0.5), (0.5, -0.5), (0.5, 0.25), (None, 1), (1, None):
        motion.update_front_relative_speeds(*speeds_kmh)
        counts.append(motion.front_relative_change_count)
    assert (counts, motion.front_relative_sum_kmh) == ([0, 1, 1, 2, 2, 2], 0.75)
