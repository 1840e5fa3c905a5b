"""A seeded subset of the fault-injection sweep, and evidence that each of its criteria can fail."""

from itertools import cycle, product

import numpy as np
import pytest

from haulsense import open_models
from haulsense.adhesion.learned import LearnedTruck
from haulsense.decisions import AdhesionReport, Decision, DrivingReport, Status
from haulsense_train.simulator.faults import FaultType
from haulsense_train.simulator.grip_drives import generate_random_drives
from haulsense_train.simulator.script import RATE_HZ
from haulsense_train.simulator.sensors import BUS_PROFILES
from tests.faults import sweep

SEED = 0
INPUTS_BY_DRIVE = {
    ("full", "slippery"): ("rear sensors", "longitudinal_accel_ms2"),
    ("hrw", "slippery"): ("front sensors", "brake_switch"),
    ("ebs", "slippery"): ("engine_torque_pct", "vehicle_speed_kmh"),
    ("basic", "slippery"): ("rear relative speeds", "both brake switches"),
    ("full", "dry"): ("all sensors", "engine_reference_nm"),
    ("hrw", "dry"): ("rear left sensor", "engine_torque_pct"),
    ("ebs", "dry"): ("abs_active", "yaw_rate_rad_s"),
    ("basic", "dry"): ("front_axle_kmh", "engine_speed_rpm"),
}
FAULTS = cycle(FaultType)
CASES_BY_DRIVE = {drive: [(name, next(FAULTS)) for name in names] for drive, names in INPUTS_BY_DRIVE.items()}


@pytest.mark.parametrize(("profile", "drive_type"), list(product(BUS_PROFILES, sweep.PLANNERS)))
def test_faulty_inputs_meet_every_criterion(profile, drive_type):
    cases = CASES_BY_DRIVE[profile, drive_type]
    results = sweep.sweep_drive(SEED, profile, drive_type, cases)
    assert [(name, fault) for name, fault, *_ in results] == cases, "a fault changed no frame"
    assert {description: failed for *_, failed, description in results if failed} == {}


def build_mask(*intervals_s):
    mask = np.zeros(60 * RATE_HZ, bool)
    for start_s, end_s in intervals_s:
        mask[round(start_s * RATE_HZ) : round(end_s * RATE_HZ)] = True
    return mask


def build_outcome(normal_s=(), warning_s=(), **learned_values):
    learned = LearnedTruck(**{"mass_kg": 20_000, "rear_radius_offset": 0.01} | learned_values)
    return sweep.Outcome(
        build_mask((0, 10)), build_mask(*normal_s), build_mask(*warning_s), learned, [LearnedTruck(), learned]
    )


@pytest.mark.parametrize(
    ("faulty", "faulty_next", "expected"),
    [
        ({"normal_s": [(5, 5.9)]}, {}, []),
        ({"normal_s": [(5, 6.1)]}, {}, ["normal in a slide"]),
        ({"normal_s": [(0, 2.9)], "warning_s": [(50, 57.9)]}, {}, []),
        ({"warning_s": [(20, 23.1)]}, {}, ["persistent false warning"]),
        ({"warning_s": [(20, 22), (22.4, 24)]}, {}, ["persistent false warning"]),
        ({"warning_s": [(20, 22), (25, 27), (30, 31.9)]}, {}, []),
        ({"warning_s": [(20, 22), (25, 27), (30, 32.1)]}, {}, ["persistent false warning"]),
        ({"rear_radius_offset": 0.024, "mass_kg": 39_000}, {}, []),
        ({"rear_radius_offset": 0.026}, {}, ["corrupt state"]),
        ({"mass_kg": 9_900}, {}, ["corrupt state"]),
        ({}, {"warning_s": [(20, 23.1)]}, ["corrupt state"]),
    ],
    ids=str,
)
def test_outcome_beyond_the_fault_free_drive_fails_its_criterion(
    monkeypatch, short_drive, faulty, faulty_next, expected
):
    clean = build_outcome(normal_s=[(0, 2)], warning_s=[(50, 55)])
    outcomes = iter([clean, build_outcome(), build_outcome(**faulty), build_outcome(**faulty_next)])
    monkeypatch.setattr(sweep, "generate_random_drives", lambda *arguments: [short_drive])
    monkeypatch.setattr(sweep, "run_drive", lambda *arguments: next(outcomes))
    ((*_, failed, _),) = sweep.sweep_drive(SEED, "basic", "slippery", [("rear sensors", FaultType.ZERO)])
    assert failed == expected


@pytest.fixture(scope="module")
def short_drive():
    """Return a drive that ends after its first slide."""
    (drive,) = generate_random_drives(sweep.plan_slides, [[SEED]], sweep.FIRST_SLIDE_S + 6, "basic")
    return drive


@pytest.mark.parametrize(("status", "is_normal"), [(Status.NORMAL, True), (Status.SYMPTOM, False)])
def test_engine_with_a_constant_status_is_detected(monkeypatch, short_drive, status, is_normal):
    def collect_constant_decisions(engine, frames):
        return [Decision(frames[0][0], AdhesionReport(status), DrivingReport())]

    monkeypatch.setattr(sweep, "collect_decisions", collect_constant_decisions)
    outcome = sweep.run_drive(open_models(), short_drive, short_drive.traffic)
    assert (sweep.find_longest_s(outcome.normal_in_slide) > sweep.MAX_NORMAL_IN_SLIDE_S) == is_normal
    assert (sweep.find_longest_s(outcome.false_warning) > sweep.MAX_FALSE_WARNING_S) != is_normal
