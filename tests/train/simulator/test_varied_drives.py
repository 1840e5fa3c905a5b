import csv

import numpy as np
import pytest
from click.testing import CliRunner

from haulsense.decisions import Status
from haulsense_train.cli.simulate import run_command
from haulsense_train.simulator.dynamics import simulate_motion
from haulsense_train.simulator.grip_drives import generate_random_drives
from haulsense_train.simulator.manoeuvres import plan_grip_drive
from haulsense_train.simulator.varied_drives import (
    plan_bends_drive,
    plan_electric_drive,
    plan_varied_grip_drive,
    plan_varied_ordinary_drive,
)


def generate_drives(planner, drive_count, duration_s):
    return list(generate_random_drives(planner, [[5, index] for index in range(drive_count)], duration_s))


def concatenate_motion(drives, name):
    return np.concatenate([drive.motion[name] for drive in drives])


def test_bends_include_understeer_and_oversteer_and_stay_bounded():
    drives = generate_drives(plan_bends_drive, 24, 150)
    assert all(np.isfinite(values).all() for drive in drives for values in drive.motion.values())
    assert np.abs(concatenate_motion(drives, "yaw_rate_rad_s")).max() < 1.5
    slide_mask = concatenate_motion(drives, "status") >= Status.MINOR_FAULT
    slide_mask &= concatenate_motion(drives, "lateral_share") > 0.8
    assert 0.002 < slide_mask.mean() < 0.05
    is_front = np.abs(concatenate_motion(drives, "lateral_slip"))[slide_mask].argmax(axis=1) < 2
    assert 0.1 < is_front.mean() < 0.9


def test_ordinary_drives_reverse_and_turn_tightly_without_a_loss_of_grip():
    drives = generate_drives(plan_varied_ordinary_drive, 16, 120)
    assert concatenate_motion(drives, "reverse").any()
    assert np.abs(concatenate_motion(drives, "curvature")).max() > 0.11
    assert np.abs(concatenate_motion(drives, "bank")).max() > 0.06
    assert np.abs(concatenate_motion(drives, "articulation_rad")).max() > 0.5
    assert concatenate_motion(drives, "status").max() < Status.MINOR_FAULT


def test_motion_is_independent_of_the_options_of_other_drives():
    def simulate_planners(planners):
        rngs = [np.random.default_rng(6) for _ in planners]
        return simulate_motion(
            [planner(rng, 10) for planner, rng in zip(planners, rngs, strict=True)], 10, rngs
        )

    planners = [plan_varied_grip_drive, plan_grip_drive, plan_electric_drive]
    for planner, batched_motion in zip(planners, simulate_planners(planners), strict=True):
        np.testing.assert_equal(batched_motion, simulate_planners([planner])[0])


def test_handling_and_power_cover_published_trucks():
    """docs/simulator.md cites the values."""
    scripts = [plan_electric_drive(np.random.default_rng(seed), 1) for seed in range(200)]
    slopes = [script.handling.front_cornering_slope for script in scripts]
    assert np.percentile(slopes, 5) < 5.5 < 6.7 < np.percentile(slopes, 60)
    powers_kw = [
        script.truck.reference_torque_nm
        * script.electric_drive.base_speed_fraction
        * script.truck.rated_rpm
        / 9549
        for script in scripts
    ]
    assert 100 < min(powers_kw) < 185 < 490 < max(powers_kw) < 750


@pytest.mark.parametrize(
    ("drive_name", "expected_column"),
    [("bends", "lateral_share"), ("electric", "lateral_share"), ("slippery", "surface_right")],
)
def test_simulate_writes_the_lateral_share_only_for_drives_with_lateral_force(
    tmp_path, drive_name, expected_column
):
    arguments = ["--drive", drive_name, "--minutes", "0.1", "--out", str(tmp_path / "drive.log")]
    for _ in range(2):  # the second run must recognise and replace the files of the first
        assert CliRunner().invoke(run_command, arguments).exit_code == 0
    with (tmp_path / "drive.truth.csv").open() as file:
        assert next(csv.reader(file))[-1] == expected_column
