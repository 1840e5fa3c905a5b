"""Saturated, dead, stuck, missing and slow inputs, from frames to reports."""

import pytest

from haulsense import replay_log
from haulsense.decisions import WARNING_STATUSES, Cause, Mode, Status, Unavailability, Wheel
from tests.faults.drives import (
    ALL_MESSAGES,
    CRUISE,
    EBC2_MESSAGES,
    OFFSET_TOLERANCE,
    DriveResult,
    build_frames,
    compute_ramp,
)
from tests.frames import build_frame
from tests.logs.builders import save_log
from tests.replay.builders import drop_messages, is_message

FAULT_STATUSES = {Status.MINOR_FAULT, Status.SERIOUS_FAULT}
WHEEL_SOURCES = pytest.mark.parametrize("messages", [ALL_MESSAGES, EBC2_MESSAGES], ids=["HRW", "EBC2"])


def spin_rear_left_wheel(sample):
    sample.scale_wheels((1, 1, 1 + 0.6 * compute_ramp(sample.time_s, 33, 35), 1))


@WHEEL_SOURCES
def test_intact_drive_is_normal_without_a_rejection(messages):
    result = DriveResult(build_frames(50, messages=messages))
    assert result.get_statuses(0.5) == {Status.NORMAL}
    assert not any(result.rejections_by_time_s.values())


@pytest.mark.parametrize("has_vehicle_speed", [True, False])
@pytest.mark.parametrize(
    ("factor", "torque_pct", "cause", "slip"), [(0.7, 0, Cause.RETARDER, -0.3), (1.25, 60, Cause.DRIVE, 0.2)]
)
def test_saturated_ebc2_is_a_fault_in_either_direction(has_vehicle_speed, factor, torque_pct, cause, slip):
    def slide_rear_axle(sample):
        if fraction := compute_ramp(sample.time_s, 20, 30):
            sample.scale_wheels((1, 1, *[1 + (factor - 1) * fraction] * 2))
            sample.torque_pct = sample.accelerator_pct = torque_pct and torque_pct + sample.torque_pct % 2

    messages = EBC2_MESSAGES if has_vehicle_speed else EBC2_MESSAGES - {"CCVS1"}
    result = DriveResult(build_frames(45, slide_rear_axle, messages, CRUISE))
    assert result.get_statuses(20.8, 29.7) <= FAULT_STATUSES
    assert result.get_statuses(1, 20) == result.get_statuses(32) == {Status.NORMAL}
    report = result.get_reports(25)[0]
    bound_slip = 7.8125 / 87.8125 if slip > 0 else -7.8125 / 80
    assert (report.cause, report.slip) == (
        cause,
        pytest.approx(slip if has_vehicle_speed else bound_slip, abs=0.01),
    )
    assert result.learned.rear_radius_offset == pytest.approx(0, abs=OFFSET_TOLERANCE)


@WHEEL_SOURCES
@pytest.mark.parametrize(
    "factors", [(1, 1, 0, 0), (0, 0, 1, 1), (1, 1, 1, 0), (0, 1, 1, 1), (0, 0, 0, 0)], ids=str
)
@pytest.mark.parametrize("start_s", [0, 7])
def test_dead_sensors_are_an_error_until_they_recover(messages, factors, start_s):
    def disconnect_sensors(sample):
        if start_s <= sample.time_s < 17:
            sample.scale_sensors(factors)

    result = DriveResult(build_frames(28, disconnect_sensors, messages))
    assert result.get_warning_times_s() == []
    assert result.get_statuses(start_s + 0.3, 17) <= {Status.ERROR, Status.NOT_AVAILABLE}
    assert result.get_statuses(start_s + 8, 17) == {Status.ERROR}
    assert result.get_statuses(26) == {Status.NORMAL}


@WHEEL_SOURCES
def test_stuck_brake_switch_is_named_and_does_not_hide_a_spin(messages):
    def hold_brake_switch(sample):
        sample.brake_switch |= sample.time_s < 38
        spin_rear_left_wheel(sample)

    result = DriveResult(build_frames(42, hold_brake_switch, messages))
    assert (result.rejections_by_time_s[30], result.rejections_by_time_s[40]) == ([("brake_switch", 0)], [])
    assert result.get_statuses(33.8, 34.7) <= FAULT_STATUSES
    assert {(report.wheel, report.cause) for report in result.get_reports(33.8, 34.7)} == {
        (Wheel.REAR_LEFT, Cause.DRIVE)
    }
    assert result.get_statuses(0.5, 33) == {Status.NORMAL}


@pytest.mark.parametrize("torque_pct", [0, 40, 125])
def test_stuck_torque_is_named_and_treated_as_missing(torque_pct):
    def hold_torque(sample):
        if 16 <= sample.time_s < 50:
            sample.torque_pct = torque_pct

    result = DriveResult(build_frames(55, hold_torque))
    assert result.get_warning_times_s() == []
    assert Mode.LOW_GRIP not in {decision.driving.mode for decision in result.decisions}
    assert (result.rejections_by_time_s[40], result.rejections_by_time_s[53]) == (
        [("engine_torque_pct", 0)],
        [],
    )
    assert {report.friction_in_use for report in result.get_reports(35, 40)} == {None}


@WHEEL_SOURCES
def test_status_rests_on_slip_alone_without_torque(messages):
    profile = ((0, 0), (3, 0), (15, 40), (20, 40), (28, 20), (40, 45))
    result = DriveResult(build_frames(40, spin_rear_left_wheel, messages - {"EEC1", "EC1"}, profile))
    assert result.get_statuses(0.5, 33) == result.get_statuses(37) == {Status.NORMAL}
    assert result.get_statuses(33.8, 34.7) <= FAULT_STATUSES


@pytest.mark.parametrize("messages", [ALL_MESSAGES, {"CCVS1"}], ids=["with wheel speeds", "alone"])
def test_speed_fails_over_from_a_sender_at_zero_and_back_after_its_recovery(messages):
    def add_second_sender(sample):
        speed_kmh = sample.vehicle_kmh * (sample.time_s >= 10)
        sample.extra_frames = [build_frame(0, "CCVS1", 0x31, vehicle_speed_kmh=speed_kmh)]

    frames = build_frames(20, add_second_sender, messages)
    result = DriveResult(
        frame for frame in frames if frame[0] < 15 or not is_message(frame, "CCVS1") or frame[1] & 0xFF
    )
    assert (result.rejections_by_time_s[9], result.rejections_by_time_s[13]) == (
        [("vehicle_speed_kmh", 0x31)],
        [],
    )
    assert min(decision.driving.speed_kmh for decision in result.decisions if decision.time_s > 1.5) > 44
    assert result.engine.decoder.signals["vehicle_speed_kmh"].source_address == 0x31
    assert result.get_warning_times_s() == []


@pytest.mark.parametrize(
    ("address", "location_values", "retarder_n"),
    [(15, {"retarder_location": 5}, 0), (200, {}, 0), (16, {}, 1000 * 6.2), (15, {}, 1000 * 12)],
    ids=["trailer by location", "trailer by address", "driveline", "engine"],
)
def test_retarder_force_depends_on_where_it_acts(address, location_values, retarder_n):
    def apply_retarder(sample):
        sample.torque_pct, sample.accelerator_pct = 7, 0
        sample.extra_frames = [
            build_frame(0, "RC", address, retarder_reference_nm=2000, **location_values),
            build_frame(0, "ERC1", address, retarder_torque_pct=-50),
            build_frame(0, "CVW", combination_mass_kg=40_000),
        ]

    reports = DriveResult(build_frames(5, apply_retarder, profile=CRUISE)).get_reports(3)
    mean_friction = sum(report.friction_in_use for report in reports) / len(reports)
    assert mean_friction == pytest.approx(retarder_n / (12_800 * 9.81), abs=0.003)


@WHEEL_SOURCES
@pytest.mark.parametrize("has_brake_switch", [True, False])
def test_slide_on_four_locked_wheels_is_never_normal(messages, has_brake_switch):
    def lock_wheels(sample):
        sample.scale_wheels([1 - compute_ramp(sample.time_s, 10, 99)] * 4)
        sample.brake_switch &= has_brake_switch

    # On ice, the truck decelerates at 0.9 m/s^2, and is at 20 km/h after 27.5 s.
    result = DriveResult(build_frames(40, lock_wheels, messages, ((0, 80), (9, 80), (33.7, 0))))
    assert Status.NORMAL not in result.get_statuses(10.7, 27.5)
    if has_brake_switch:  # otherwise the lock looks like a dead message
        assert result.get_statuses(10.7, 12) <= WARNING_STATUSES
    assert result.get_statuses(39) == {Status.NORMAL}


@pytest.mark.parametrize("message", ["HRW", "EBC2"])
@pytest.mark.parametrize("stride", [4, 10])
def test_slow_wheel_speeds_are_not_available_with_that_reason(message, stride):
    frames = build_frames(10, messages={message, "CCVS1", "EEC1"})
    result = DriveResult(
        frame for frame in frames if not is_message(frame, message) or round(frame[0] * 10) % stride == 0
    )
    assert {(report.status, report.reason) for report in result.get_reports(2)} == {
        (Status.NOT_AVAILABLE, Unavailability.TOO_SLOW)
    }


def test_wheel_speeds_that_stop_are_not_available_with_that_reason():
    result = DriveResult(drop_messages(build_frames(10), ["HRW", "EBC2"], 5))
    assert {(report.status, report.reason) for report in result.get_reports(5.4)} == {
        (Status.NOT_AVAILABLE, Unavailability.NO_WHEEL_SPEEDS)
    }


@pytest.mark.parametrize(("speed_kmh", "is_available"), [(0, False), (4, False), (20, True)])
def test_slip_and_friction_are_not_available_when_parked_or_at_walking_pace(speed_kmh, is_available):
    def raise_idle_torque(sample):
        sample.torque_pct += 8

    reports = DriveResult(
        build_frames(5, raise_idle_torque, profile=((0, speed_kmh), (5, speed_kmh)))
    ).get_reports(2)
    assert {
        (report.status, report.slip is not None, report.friction_in_use is not None) for report in reports
    } == {(Status.NORMAL, is_available, is_available)}


def test_spin_is_found_with_timestamps_cut_to_the_second(tmp_path):
    frames = [
        (1_700_000_000 + time_s // 1, *rest) for time_s, *rest in build_frames(40, spin_rear_left_wheel)
    ]
    summary = replay_log(save_log(tmp_path, "log", frames)).summary
    warning = summary.warnings[0]
    assert (warning.status, warning.wheel, warning.start_s) == (
        "serious fault",
        "rear left",
        pytest.approx(33.3, abs=0.5),
    )
    assert any("timestamps" in note for note in summary.notes)
