"""Learning under slides, tyre changes and wrong saved state, from frames to reports."""

import msgspec
import pytest

from haulsense.adhesion.learned import LearnedTruck
from haulsense.decisions import Status
from tests.adhesion.builders import compute_ackermann_speeds
from tests.faults.drives import (
    ALL_MESSAGES,
    CRUISE,
    EBC2_MESSAGES,
    MASS_KG,
    OFFSET_TOLERANCE,
    ORDINARY,
    STIFFNESS_KN,
    WHEELBASE_M,
    DriveResult,
    build_frames,
    compute_ramp,
)

TRUE_VALUES = LearnedTruck(MASS_KG, WHEELBASE_M, 0.0, 0.0, 0.0, STIFFNESS_KN)


def get_offsets(learned):
    return learned.rear_radius_offset, learned.front_right_offset, learned.rear_right_offset


def test_intact_drive_learns_the_true_values():
    learned = DriveResult(build_frames(100)).learned
    assert get_offsets(learned) == pytest.approx((0, 0, 0), abs=OFFSET_TOLERANCE)
    assert (learned.mass_kg, learned.tyre_stiffness_kn) == pytest.approx((MASS_KG, STIFFNESS_KN), rel=0.15)


def test_mass_and_stiffness_are_not_learned_without_the_reference_torque():
    learned = DriveResult(build_frames(100, messages=ALL_MESSAGES - {"EC1"})).learned
    assert (learned.mass_kg, learned.tyre_stiffness_kn) == (None, None)
    assert get_offsets(learned) == pytest.approx((0, 0, 0), abs=OFFSET_TOLERANCE)


def test_values_are_not_learned_before_their_confirmation():
    assert DriveResult(build_frames(9, profile=CRUISE)).learned == LearnedTruck()


@pytest.mark.parametrize("profile", [ORDINARY, CRUISE], ids=["ordinary", "cruise"])
@pytest.mark.parametrize(
    "wrong_values",
    [
        {"rear_radius_offset": -0.09},
        {"rear_radius_offset": 0.09},
        {"rear_radius_offset": 0.03},
        {"rear_right_offset": 0.06},
        {"front_right_offset": -0.04},
    ],
    ids=str,
)
def test_wrong_saved_offset_is_relearned_within_30_s_and_then_confirmed(profile, wrong_values):
    frames, saved = build_frames(55, profile=profile), msgspec.structs.replace(TRUE_VALUES, **wrong_values)
    result = DriveResult([frame for frame in frames if frame[0] < 30], saved)
    assert result.get_warning_times_s() == []
    assert result.get_statuses(20) == {Status.NORMAL}
    observer = result.engine.adhesion.state.observer
    assert (observer.stiffness.offset, *observer.geometry.side_offsets) == pytest.approx(
        (0, 0, 0), abs=OFFSET_TOLERANCE
    )
    result.engine.feed(frame for frame in frames if frame[0] >= 30)
    assert get_offsets(result.engine.learned) == pytest.approx((0, 0, 0), abs=OFFSET_TOLERANCE)


@pytest.mark.parametrize("factor", [0.35, 3])
def test_wrong_saved_stiffness_is_relearned_within_30_s_without_a_fault(factor):
    result = DriveResult(
        build_frames(30), msgspec.structs.replace(TRUE_VALUES, tyre_stiffness_kn=factor * STIFFNESS_KN)
    )
    assert result.get_warning_times_s() == []
    compliance_per_n = result.engine.adhesion.state.observer.stiffness.dry_compliance_per_n
    assert 1e-3 / compliance_per_n == pytest.approx(STIFFNESS_KN, rel=0.3)


@pytest.mark.parametrize("wheelbase_m", [2.6, 7.9])
def test_wrong_saved_wheelbase_is_relearned_within_30_s_without_a_warning(wheelbase_m):
    def enter_corner(sample):
        radius_m = 15 / max(compute_ramp(sample.time_s, 5, 15, 2), 1e-9)
        sample.scale_wheels(compute_ackermann_speeds(1, radius_m, WHEELBASE_M))

    frames = build_frames(30, enter_corner, profile=((0, 16), (30, 16)))
    result = DriveResult(frames, msgspec.structs.replace(TRUE_VALUES, wheelbase_m=wheelbase_m))
    assert result.get_warning_times_s() == []
    assert result.learned.wheelbase_m == pytest.approx(WHEELBASE_M, abs=0.5)


@pytest.mark.parametrize("loss_s", [0.1, 20], ids=["sudden", "gradual"])
@pytest.mark.parametrize("wheel", range(4))
def test_tyre_that_loses_pressure_is_tracked_without_a_warning(wheel, loss_s):
    def deflate_tyre(sample):
        sample.scale_wheels(
            [1 + 0.03 * compute_ramp(sample.time_s, 31, 999, loss_s) * (index == wheel) for index in range(4)]
        )

    result = DriveResult(build_frames(100, deflate_tyre))
    assert result.get_warning_times_s() == []
    reports = result.get_reports(97)  # at a constant speed, where the true slip is 0.0025
    assert max(abs(report.slip) for report in reports) < 0.015


@pytest.mark.parametrize("messages", [ALL_MESSAGES, EBC2_MESSAGES], ids=["HRW", "EBC2"])
@pytest.mark.parametrize(("factor", "torque_pct"), [(0.93, 0), (0.7, 0), (1.11, 30), (1.3, 60)])
def test_nothing_is_learned_from_a_long_slide(messages, factor, torque_pct):
    def slide_rear_axle(sample):
        if fraction := compute_ramp(sample.time_s, 25, 50):
            sample.scale_wheels((1, 1, *[1 + (factor - 1) * fraction] * 2))
            sample.torque_pct = sample.accelerator_pct = torque_pct and torque_pct + sample.torque_pct % 2

    frames = build_frames(60, slide_rear_axle, messages, CRUISE)
    during, after = DriveResult(frame for frame in frames if frame[0] < 49), DriveResult(frames)
    assert Status.NORMAL not in during.get_statuses(26.5)
    assert after.get_statuses(52) == {Status.NORMAL}
    for result in during, after:  # the slide's first and last 2 % of slip look like ordinary driving
        assert get_offsets(result.learned) == pytest.approx((0, 0, 0), abs=0.006)
