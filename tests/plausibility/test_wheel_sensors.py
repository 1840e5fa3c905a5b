import pytest

from haulsense.filters import FirstOrderFilter
from haulsense.plausibility.wheel_sensors import WheelSample, WheelSensorCheck
from tests.attributes import build_instance

ALL_WHEELS = 15
STEP_S = 1 / 16  # exact in binary, so that sums of steps have no rounding error


def check_speeds(check, speeds_kmh, step_s=STEP_S, **attributes):
    check.check_speeds(step_s, build_instance(WheelSample, speeds_kmh=tuple(speeds_kmh), **attributes))
    return check


def check_samples(samples_kmh, vehicle_kmh=None, retarded=False, step_s=STEP_S, **fields):
    check = WheelSensorCheck(**fields)
    for speeds_kmh in samples_kmh:
        check_speeds(check, speeds_kmh, step_s, vehicle_kmh=vehicle_kmh, retarded=retarded)
    return check


def build_ramp(stuck_wheels, step_count, drift_kmh):
    """Return `step_count` + 1 samples in which every wheel but `stuck_wheels` gains `drift_kmh` in total."""
    return [
        [50 + (wheel not in stuck_wheels) * drift_kmh * index / step_count for wheel in range(4)]
        for index in range(step_count + 1)
    ]


def build_alternating_samples(speeds_kmh, count):
    return [[speed_kmh + 0.1 * (index % 2) for speed_kmh in speeds_kmh] for index in range(count)]


@pytest.mark.parametrize(
    ("speeds_kmh", "vehicle_kmh", "expected_wheel"),
    [
        ((50, 50, 43.1, 51), None, None),
        ((50, 50, 42.9, 51), None, 2),
        ((6.1, 0.4, 6.1, 6.1), None, 1),
        ((6.1, 0.6, 6.1, 6.1), None, None),
        ((3.9, 0, 20, 20), None, None),
        ((4.1, 0, 20, 20), None, 1),
        ((6.1, 6.1, 0, 0.4), None, 2),
        ((6.1, 6.1, 0, 0.6), None, None),
        ((3.9, 10, 0, 0), None, None),
        ((4.1, 10, 0, 0), None, 2),
        ((0, 0, 20, 20), None, None),
        ((0, 0, 0, 0.4), 12.1, ALL_WHEELS),
        ((0, 0, 0, 0.6), 12.1, None),
        ((0, 0, 0, 0), 11.9, None),
        ((0, 0, 0, 0), None, None),
    ],
    ids=str,
)
def test_unexplained_slow_wheel_is_faulty(speeds_kmh, vehicle_kmh, expected_wheel):
    assert check_samples([speeds_kmh], vehicle_kmh, step_s=0.7).faulty_wheel == expected_wheel


@pytest.mark.parametrize(("step_s", "expected_wheel"), [(0.29, None), (0.31, 3)])
def test_slow_wheel_is_suspect_immediately_and_faulty_after_600_ms(step_s, expected_wheel):
    check = check_samples([(50, 50, 50, 0), (51, 51, 51, 0)], step_s=step_s)
    assert (check.suspect, check.faulty_wheel) == (True, expected_wheel)


def test_valid_sample_clears_the_suspicion():
    check = check_samples([(50, 50, 50, 0), (51, 51, 51, 51)])
    assert (check.suspect, check.deficit_s) == (False, 0)


@pytest.mark.parametrize("speeds_kmh", [(50, 50, 0, 50), (50, 50, 0, 0), (0, 0, 0, 0)])
def test_braking_explains_slow_wheels(speeds_kmh):
    assert not check_samples([speeds_kmh], 50, retarded=True).suspect


def test_braking_does_not_explain_an_earlier_deficit():
    assert check_samples([(50, 50, 0, 50)], retarded=True, deficit_s=0.1).suspect


@pytest.mark.parametrize(
    ("previous_kmh", "speeds_kmh", "retarded", "expected"),
    [
        (40.1, (0, 48, 50, 52), True, True),
        (39.9, (0, 48, 50, 52), True, False),
        (50, (0.6, 48, 50, 52), True, False),
        (45, (0, 0, 50, 52), True, False),
        (50, (0, 0, 50, 52), True, True),
        (50, (0, 44, 50, 52), True, False),
        (45, (0, 0, 50, 52), False, True),
    ],
)
def test_collapse_to_zero_within_one_step_is_suspect(previous_kmh, speeds_kmh, retarded, expected):
    check = check_samples(
        [speeds_kmh], retarded=retarded, previous_kmh=(previous_kmh, 49, 51, 53), front_has_moved=True
    )
    assert check.suspect is expected


@pytest.mark.parametrize("wheel", range(4))
@pytest.mark.parametrize(
    ("step_count", "drift_kmh", "suspect", "faulty"),
    [
        (8, 3, False, False),
        (9, 0.79, False, False),
        (9, 0.81, True, False),
        (17, 3, True, False),
        (18, 1.9, True, False),
        (18, -2.1, True, True),
    ],
)
def test_stuck_wheel_is_detected_by_duration_and_drift(wheel, step_count, drift_kmh, suspect, faulty):
    check = check_samples(build_ramp({wheel}, step_count, drift_kmh))
    assert (check.suspect, check.faulty_wheel) == (suspect, wheel if faulty else None)


@pytest.mark.parametrize(
    ("stuck_wheels", "expected_wheel"), [({2, 3}, 2), ({0, 1}, None), ({0, 2}, None), ({1, 3}, None)]
)
def test_two_constant_wheels_are_faulty_only_on_the_rear_axle(stuck_wheels, expected_wheel):
    assert check_samples(build_ramp(stuck_wheels, 20, 3)).faulty_wheel == expected_wheel


@pytest.mark.parametrize(("ripple_kmh", "expected_wheel"), [(0.0625, 1), (0.08, None)])
def test_stuck_wheel_may_vary_by_the_ebc2_resolution(ripple_kmh, expected_wheel):
    samples_kmh = build_ramp({1}, 20, 3)
    for speeds_kmh in samples_kmh[1::2]:
        speeds_kmh[1] += ripple_kmh
    assert check_samples(samples_kmh).faulty_wheel == expected_wheel


@pytest.mark.parametrize(
    ("wheel_kmh", "vehicle_speeds_kmh", "expected"),
    [
        (6.1, [10, 10.7], (False, None)),
        (6.1, [10, 10.9], (True, None)),
        (6.1, [10, 11.9], (True, None)),
        (6.1, [10, 12.1], (True, ALL_WHEELS)),
        (6.1, [10, 7.9], (False, None)),
        (5.9, [10, 12.1], (False, None)),
        (6.1, [10, None, 12.1], (False, None)),
    ],
)
def test_constant_message_is_detected_by_vehicle_speed_drift(wheel_kmh, vehicle_speeds_kmh, expected):
    check = WheelSensorCheck(previous_kmh=(wheel_kmh,) * 4)
    for vehicle_kmh in vehicle_speeds_kmh:
        check_speeds(check, (wheel_kmh,) * 4, 0.1, vehicle_kmh=vehicle_kmh)
    assert (check.suspect, check.faulty_wheel) == expected


def test_changed_message_clears_the_vehicle_speed_baseline():
    assert check_samples([(50, 50, 50, 50)], 50, stuck_vehicle_kmh=40).stuck_vehicle_kmh is None


@pytest.mark.parametrize("wheel", [1, ALL_WHEELS])
@pytest.mark.parametrize(
    ("speeds_kmh", "count", "recovered"),
    [
        ((50, 47.1, 49, 49), 49, True),
        ((50, 47.1, 49, 49), 47, False),
        ((49, 46.9, 49, 50), 60, False),
        ((6.1, 6.1, 6.1, 6.1), 49, True),
        ((5.8, 6.1, 6.1, 6.1), 60, False),
    ],
)
def test_fault_clears_after_3_s_of_agreement_within_6_percent(wheel, speeds_kmh, count, recovered):
    check = check_samples(build_alternating_samples(speeds_kmh, count), faulty_wheel=wheel)
    assert check.faulty_wheel == (None if recovered else wheel)


@pytest.mark.parametrize("wheel", [1, ALL_WHEELS])
@pytest.mark.parametrize("faulty_stuck", [True, False])
def test_constant_reading_clears_a_fault_unless_that_was_a_stuck_reading(wheel, faulty_stuck):
    samples_kmh = build_ramp({1}, 60, 0.5 if wheel == 1 else 0)
    check = check_samples(samples_kmh, faulty_wheel=wheel, faulty_stuck=faulty_stuck)
    assert check.faulty_wheel == (wheel if faulty_stuck else None)


def test_only_a_stuck_reading_is_recorded_as_stuck():
    assert check_samples(build_ramp({1}, 20, 3)).faulty_stuck
    assert not check_samples([(50, 50, 50, 0)], step_s=0.7).faulty_stuck


def test_disagreement_restarts_the_recovery():
    assert check_samples([(50, 45, 50, 50)], faulty_wheel=1, agreement_s=2.9).agreement_s == 0


def test_second_fault_does_not_replace_the_first():
    assert check_samples([(50, 50, 50, 0)], step_s=0.7, faulty_wheel=1).faulty_wheel == 1


def test_recovery_pauses_while_the_faulty_wheel_is_constant():
    check = check_samples(build_ramp({1}, 4, 0.5), faulty_wheel=1, faulty_stuck=True)
    assert check.agreement_s == STEP_S  # only the first sample differs from its predecessor


def test_stuck_timers_are_zero_until_a_reading_repeats():
    assert check_samples([(50, 50, 50, 50)]).stuck_s == check_samples([]).stuck_s == [0, 0, 0, 0]


@pytest.mark.parametrize(("speed_kmh", "expected_wheel"), [(199, None), (201, 3)])
def test_speed_above_200_kmh_is_a_fault_immediately(speed_kmh, expected_wheel):
    assert check_samples([(50, 50, 50, speed_kmh)]).faulty_wheel == expected_wheel


@pytest.mark.parametrize(
    ("front_kmh", "step_s", "attributes", "expected"),
    [
        ((50, 61.9), 0.7, {}, (False, None)),
        ((50, 62.1), 0.59, {}, (True, None)),
        ((50, 62.1), 0.61, {}, (True, 1)),
        ((62.1, 50), 0.61, {}, (True, 0)),
        ((50, 62.1), 0.61, {"rear_driven": False}, (False, None)),
        ((30, 50), 1.9, {"retarded": True}, (False, None)),
        ((30, 50), 2.1, {"retarded": True}, (True, None)),
        ((30, 50), 3.9, {"retarded": True}, (True, None)),
        ((30, 50), 4.1, {"retarded": True}, (True, 0)),
        ((50, 114), 0.61, {"retarded": True}, (False, None)),
        ((50, 116), 0.61, {"retarded": True}, (True, 1)),
    ],
    ids=str,
)
def test_front_wheels_that_differ_by_12_kmh_are_faulty_unless_braking_explains_it(
    front_kmh, step_s, attributes, expected
):
    check = check_speeds(WheelSensorCheck(), (*front_kmh, 50, 50), step_s, **attributes)
    assert (check.suspect, check.faulty_wheel) == expected


@pytest.mark.parametrize(
    ("rear_kmh", "front_has_moved", "step_s", "attributes", "expected"),
    [
        (2.9, False, 1.0, {}, (False, None)),
        (3.1, False, 1.0, {}, (True, None)),
        (13.9, False, 1.0, {}, (True, None)),
        (14.1, False, 1.0, {}, (False, None)),
        (10, True, 2.4, {}, (False, None)),
        (10, True, 2.6, {}, (True, None)),
        (10, True, 7.4, {}, (True, None)),
        (10, True, 7.6, {}, (True, 0)),
        (10, True, 7.6, {"retarded": True}, (True, None)),
        (10, False, 7.6, {"asr_active": True}, (False, None)),
    ],
    ids=str,
)
def test_zero_front_speeds_are_dead_sensors_unless_the_rear_wheels_spin(
    rear_kmh, front_has_moved, step_s, attributes, expected
):
    check = check_speeds(
        WheelSensorCheck(has_stood=True, front_has_moved=front_has_moved),
        (0, 0, rear_kmh, rear_kmh),
        step_s,
        **attributes,
    )
    assert (check.suspect, check.faulty_wheel) == expected


@pytest.mark.parametrize(("slowest_kmh", "expected"), [(2.9, False), (3.1, True)])
def test_front_sensors_have_worked_once_both_exceed_3_kmh(slowest_kmh, expected):
    assert check_samples([(slowest_kmh, 4, 4, 4), (0, 0, 0, 0)]).front_has_moved is expected


@pytest.mark.parametrize(
    ("speed_kmh", "retarded", "expected"), [(2.9, False, False), (3.1, False, True), (3.1, True, False)]
)
def test_zero_speed_on_a_creeping_truck_is_only_suspect(speed_kmh, retarded, expected):
    check = check_samples([(speed_kmh, speed_kmh, 0, speed_kmh)], retarded=retarded, step_s=5.0)
    assert (check.suspect, check.faulty_wheel) == (expected, None)


@pytest.mark.parametrize(
    ("speeds_kmh", "vehicle_kmh", "expected_wheel"),
    [
        ((50, 50, 30, 50), 42.1, None),
        ((50, 50, 30, 50), 42.3, 2),
        ((50, 50, 0, 50), 25, 2),
        ((42, 50, 50, 50), 50, 0),
    ],
)
def test_vehicle_speed_confirms_a_rear_wheel_that_engine_drag_slows(speeds_kmh, vehicle_kmh, expected_wheel):
    assert check_samples([speeds_kmh], vehicle_kmh, step_s=0.7).faulty_wheel == expected_wheel


@pytest.mark.parametrize(
    ("saturation", "rear_kmh", "wheel"), [(1, (57.8, 52.2), 2), (1, (52.2, 57.8), 3), (-1, (47.8, 42.2), 3)]
)
@pytest.mark.parametrize(
    ("gap_kmh", "step_s", "retarded", "suspect", "faulty"),
    [
        (2.1, 1.3, False, False, False),
        (2.3, 0.34, False, False, False),
        (2.3, 0.36, False, True, False),
        (2.3, 0.59, True, False, False),
        (2.3, 1.19, True, True, False),
        (2.3, 1.21, False, True, True),
    ],
)
def test_saturation_that_the_vehicle_speed_denies_is_a_fault(
    saturation, rear_kmh, wheel, gap_kmh, step_s, retarded, suspect, faulty
):
    vehicle_kmh = sum(rear_kmh) / 2 - saturation * gap_kmh
    check = check_speeds(
        WheelSensorCheck(),
        (50, 50, *rear_kmh),
        step_s,
        saturation=saturation,
        vehicle_kmh=vehicle_kmh,
        retarded=retarded,
    )
    assert (check.suspect, check.faulty_wheel) == (suspect, wheel if faulty else None)


@pytest.mark.parametrize(
    ("attributes", "step_s", "expected"),
    [
        ({}, 0.59, (True, None)),
        ({}, 0.61, (True, 3)),
        ({"force_sign": 0}, 0.61, (False, None)),
        ({"saturation": 1}, 0.61, (False, None)),
        ({"vehicle_kmh": 43}, 0.61, (False, None)),
    ],
    ids=str,
)
def test_lower_bound_under_traction_is_a_dead_sensor(attributes, step_s, expected):
    check = WheelSensorCheck()
    for front_kmh in 50, 50.1:
        check_speeds(
            check,
            (front_kmh, front_kmh, 44, 42.2),
            step_s,
            **{"saturation": -1, "force_sign": 1} | attributes,
        )
    assert (check.suspect, check.faulty_wheel) == expected


@pytest.mark.parametrize(
    ("vehicle_kmh", "step_s", "rear_driven", "expected"),
    [
        (57.1, 0.36, True, False),
        (57.3, 0.36, True, True),
        (44.9, 0.36, True, False),
        (44.7, 0.36, True, True),
        (70, 0.34, True, False),
        (70, 0.36, False, False),
    ],
)
def test_vehicle_speed_outside_both_axle_speeds_shows_hidden_slip(vehicle_kmh, step_s, rear_driven, expected):
    # The tolerance is 2.2 km/h plus 6 % of 50 km/h.
    check = check_speeds(
        WheelSensorCheck(), (50, 50, 52, 52), step_s, vehicle_kmh=vehicle_kmh, rear_driven=rear_driven
    )
    assert check.hides_slip is expected


@pytest.mark.parametrize(
    ("front_kmh", "rear_kmh", "ratio", "gain"),
    [
        (50, 50, 1.04, 1 / 6),
        (50, 50, 1.99, 1 / 21),
        (50, 50, 2.01, 0),
        (50, 50, 0.51, 1 / 21),
        (50, 50, 0.49, 0),
        (50, 55.9, 1.04, 1 / 6),
        (50, 56.1, 1.04, 0),
        (12.1, 12.1, 1.04, 1 / 6),
        (11.9, 11.9, 1.04, 0),
    ],
)
def test_vehicle_speed_scale_is_learned_from_rolling_wheels(front_kmh, rear_kmh, ratio, gain):
    check = check_samples([(front_kmh, front_kmh, rear_kmh, rear_kmh)], ratio * rear_kmh, step_s=1.0)
    assert check.vehicle_ratio.value == pytest.approx(1 + (ratio - 1) * gain)


def test_learned_vehicle_speed_scale_removes_the_conflict():
    assert not check_samples(
        [(50, 50, 50, 50)], 60, step_s=1.0, vehicle_ratio=FirstOrderFilter(1.2)
    ).hides_slip


@pytest.mark.parametrize(("rear_driven", "expected_wheel"), [(True, 2), (False, None)])
def test_axle_difference_is_checked_only_with_rear_drive(rear_driven, expected_wheel):
    check = check_speeds(WheelSensorCheck(), (50, 50, 40, 40), 2.1, force_sign=1, rear_driven=rear_driven)
    assert check.faulty_wheel == expected_wheel


@pytest.mark.parametrize(("ripple_kmh", "expected_wheel"), [(0.3, 0), (1.0, None)])
def test_constant_front_wheels_are_stuck_if_the_rear_ones_have_noise_but_no_spin(ripple_kmh, expected_wheel):
    samples_kmh = [(50, 50, *[50 + index / 10 + ripple_kmh * (index % 2)] * 2) for index in range(30)]
    assert check_samples(samples_kmh).faulty_wheel == expected_wheel


@pytest.mark.parametrize(("activity", "expected_wheel"), [(0.79, None), (0.81, 0)])
def test_constant_front_wheels_are_stuck_if_they_were_noisy_before(activity, expected_wheel):
    check = check_samples(
        build_ramp({0, 1}, 20, 3), previous_kmh=(50, 50, 49, 49), front_activity=FirstOrderFilter(activity)
    )
    assert check.faulty_wheel == expected_wheel
