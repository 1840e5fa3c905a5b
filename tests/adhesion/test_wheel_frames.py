"""Wheel speed source selection and sensor fault detection, from frames to reports."""

import math

import pytest

from haulsense.config import Config, VehicleConfig
from haulsense.decisions import Status, Wheel
from tests.frames import build_ebc2_frame, build_frame, build_hrw_frame, build_stub_engine, collect_decisions


def build_frames(
    build_wheel_frame, compute_speeds, duration_s, period_s=0.02, build_extra_frames=lambda time_s: ()
):
    times_s = [index * period_s for index in range(round(duration_s / period_s))]
    return [
        frame
        for time_s in times_s
        for frame in (*build_extra_frames(time_s), build_wheel_frame(time_s, *compute_speeds(time_s)))
    ]


def compute_sinusoidal_speeds(time_s):
    return [50 + 6 * math.sin(time_s / 2)] * 4


def override_wheel_speed(wheel, start_s, end_s, speed_kmh):
    def compute_speeds(time_s):
        speeds_kmh = compute_sinusoidal_speeds(time_s)
        if start_s <= time_s < end_s:
            speeds_kmh[wheel] = speed_kmh
        return speeds_kmh

    return compute_speeds


def collect_reports(frames, config=None):
    return {
        round(decision.time_s, 1): decision.adhesion
        for decision in collect_decisions(build_stub_engine(config=config), frames)
    }


def test_status_is_not_available_without_wheel_speeds():
    reports = collect_reports([build_frame(index / 10, "CCVS1", vehicle_speed_kmh=50) for index in range(30)])
    assert {report.status for report in reports.values()} == {Status.NOT_AVAILABLE}


@pytest.mark.parametrize(("hrw_period_s", "expected_kmh"), [(0.02, 60), (1.0, 50)])
def test_hrw_is_selected_only_at_a_short_period(hrw_period_s, expected_kmh):
    frames = build_frames(build_hrw_frame, lambda time_s: [60] * 4, 3, hrw_period_s) + build_frames(
        build_ebc2_frame, lambda time_s: [50] * 4, 3, 0.1
    )
    assert {
        report.wheel_speeds_kmh[0]
        for time_s, report in collect_reports(sorted(frames)).items()
        if time_s > 0.5
    } == {expected_kmh}


def test_vehicle_speed_extends_a_saturated_ebc2_speed():
    frames = build_frames(
        build_ebc2_frame,
        lambda time_s: (20, 20, 50, 20),
        1,
        0.1,
        lambda time_s: [build_frame(time_s, "CCVS1", vehicle_speed_kmh=35)],
    )
    assert collect_reports(frames)[0.8].wheel_speeds_kmh[2] == pytest.approx(50, abs=0.1)


@pytest.mark.parametrize(
    ("build_wheel_frame", "period_s"), [(build_hrw_frame, 0.02), (build_ebc2_frame, 0.1)]
)
@pytest.mark.parametrize("wheel", range(4))
def test_dead_sensor_is_reported_as_an_error_without_slip(build_wheel_frame, period_s, wheel):
    reports = collect_reports(
        build_frames(build_wheel_frame, override_wheel_speed(wheel, 3, 8, 0), 14, period_s)
    )
    assert (reports[4.0].status, reports[4.0].wheel) == (Status.ERROR, wheel)
    assert max(abs(report.slip or 0) for report in reports.values()) < 0.01
    assert reports[13.5].status is Status.NORMAL


@pytest.mark.parametrize(
    ("build_wheel_frame", "period_s"), [(build_hrw_frame, 0.02), (build_ebc2_frame, 0.1)]
)
@pytest.mark.parametrize("wheel", [1, 2])
def test_stuck_sensor_is_reported_as_an_error(build_wheel_frame, period_s, wheel):
    reports = collect_reports(
        build_frames(
            build_wheel_frame,
            override_wheel_speed(wheel, 3, 99, compute_sinusoidal_speeds(3)[0]),
            12,
            period_s,
        )
    )
    assert {(report.status, report.wheel) for time_s, report in reports.items() if time_s > 7} == {
        (Status.ERROR, wheel)
    }
    assert max(abs(report.slip or 0) for report in reports.values()) < 0.025


def test_stuck_message_is_reported_as_an_error():
    frames = build_frames(
        build_hrw_frame,
        lambda time_s: [50] * 4,
        4,
        build_extra_frames=lambda time_s: [build_frame(time_s, "CCVS1", vehicle_speed_kmh=50 + 2 * time_s)],
    )
    assert collect_reports(frames)[3.0].status is Status.ERROR


def test_error_indicator_is_reported_as_an_error():
    report = collect_reports(
        [(index / 50, 0x08FE6E0B, bytes.fromhex("0032003200FE0032")) for index in range(50)]
    )[0.9]
    assert (report.status, report.wheel) == (Status.ERROR, Wheel.REAR_LEFT)


def test_locked_wheel_under_braking_is_reported_as_slip():
    def compute_locking_speeds(time_s):
        speed_kmh = 50 - 5 * time_s
        return speed_kmh, speed_kmh, speed_kmh * min(max(1 - 4 * (time_s - 1), 0), 1), speed_kmh

    report = collect_reports(
        build_frames(
            build_hrw_frame,
            compute_locking_speeds,
            3,
            build_extra_frames=lambda time_s: [build_frame(time_s, "CCVS1", brake_switch=1)],
        )
    )[2.5]
    assert report.slip == pytest.approx(-1, abs=0.05)


def test_reference_speed_is_extrapolated_when_all_wheels_lock():
    def compute_sliding_speeds(time_s):
        return [(60 - 5 * time_s) * min(max(1 - 3 * (time_s - 2), 0), 1)] * 4

    reports = collect_reports(
        build_frames(
            build_hrw_frame,
            compute_sliding_speeds,
            4,
            build_extra_frames=lambda time_s: [build_frame(time_s, "CCVS1", brake_switch=1)],
        )
    )
    assert reports[1.9].slip == pytest.approx(0, abs=0.02)
    assert reports[3.5].slip == pytest.approx(-1, abs=0.02)


@pytest.mark.parametrize(("second_axle_kmh", "expected_slip"), [((0, 0), 0), ((20, 26), 6 / 26)])
def test_second_rear_axle_has_slip_when_spinning_but_not_when_lifted(second_axle_kmh, expected_slip):
    def build_engine_frames(time_s):
        return [build_frame(time_s, "EEC1", engine_torque_pct=40, engine_speed_rpm=1200)]

    frames = build_frames(
        build_ebc2_frame,
        lambda time_s: (20, 20, 20, 20, *(second_axle_kmh if time_s > 1 else (20, 20))),
        1.5,
        0.1,
        build_engine_frames,
    )
    assert collect_reports(frames)[1.3].slip == pytest.approx(expected_slip, abs=0.02)


@pytest.mark.parametrize(
    ("axles", "spinning"), [(("front",), (1, 1, 0, 0)), (("front", "rear"), (1, 1, 1, 1))]
)
def test_configured_driven_axles_have_drive_slip(axles, spinning):
    frames = build_frames(
        build_hrw_frame, lambda time_s: [20 + 30 * max(time_s - 2, 0) * spins for spins in spinning], 2.6
    )
    assert collect_reports(frames, Config(vehicle=VehicleConfig(axles)))[2.5].slip > 0.15


@pytest.mark.parametrize("working_sensors", [(1, 1, 0, 0), (0, 0, 1, 1), (0, 0, 0, 0)])
def test_multiple_dead_sensors_are_reported_as_an_error(working_sensors):
    def compute_speeds(time_s):
        return [
            speed_kmh * (working or time_s < 2)
            for speed_kmh, working in zip(compute_sinusoidal_speeds(time_s), working_sensors, strict=True)
        ]

    reports = collect_reports(
        build_frames(
            build_hrw_frame,
            compute_speeds,
            6,
            build_extra_frames=lambda time_s: [build_frame(time_s, "CCVS1", vehicle_speed_kmh=50)],
        )
    )
    assert {report.status for time_s, report in reports.items() if time_s > 3} == {Status.ERROR}


def test_stuck_rear_axle_is_reported_as_an_error():
    reports = collect_reports(
        build_frames(
            build_hrw_frame,
            lambda time_s: (
                *compute_sinusoidal_speeds(time_s)[:2],
                *compute_sinusoidal_speeds(min(time_s, 3))[2:],
            ),
            12,
        )
    )
    assert {report.status for time_s, report in reports.items() if time_s > 7} == {Status.ERROR}


def test_sustained_spin_is_a_symptom_and_does_not_change_the_radius_offset():
    def compute_speeds(time_s):
        speed_kmh = compute_sinusoidal_speeds(time_s)[0]
        return speed_kmh, speed_kmh, *[speed_kmh * (1.16 if time_s > 30 else 1)] * 2

    engine = build_stub_engine()
    decisions = collect_decisions(engine, build_frames(build_hrw_frame, compute_speeds, 70))
    assert {decision.adhesion.status for decision in decisions if decision.time_s > 31.5} == {Status.SYMPTOM}
    assert engine.adhesion.state.observer.stiffness.offset == pytest.approx(0, abs=0.005)
    assert engine.learned.rear_radius_offset in (None, pytest.approx(0, abs=0.005))
