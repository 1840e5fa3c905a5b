"""Drive presets for the `simulate` and `demo` subcommands."""

from dataclasses import replace

import numpy as np

from haulsense_train.simulator.grip_drives import Planner
from haulsense_train.simulator.manoeuvres import plan_grip_drive, plan_ordinary_drive
from haulsense_train.simulator.script import DriveScript, ScriptSegment
from haulsense_train.simulator.tyres import Surface
from haulsense_train.simulator.varied_drives import (
    plan_bends_drive,
    plan_electric_drive,
    plan_varied_grip_drive,
    plan_varied_ordinary_drive,
)

SNOW_SEGMENT = ScriptSegment(
    0, 0, left_surface=Surface.SNOW, right_surface=Surface.SNOW, drive_friction=0.08, brake_friction=0.06
)


def _create_base_script(rng: np.random.Generator, start_kmh: float, air_temperature_c: float) -> DriveScript:
    script = DriveScript.create_with_random_truck(rng, mass_kg=rng.uniform(14_000, 18_000))
    script.start_kmh, script.air_temperature_c = start_kmh, air_temperature_c
    script.grade_std, script.cornering_fraction = 0.005, 0.15
    return script


def plan_dry_drive(rng: np.random.Generator, duration_s: float) -> DriveScript:
    script = _create_base_script(rng, start_kmh=40, air_temperature_c=15)
    script.segments = [ScriptSegment(10, 55), ScriptSegment(6, 40), ScriptSegment(duration_s, 50)]
    return script


def plan_ice_patch_drive(rng: np.random.Generator, duration_s: float) -> DriveScript:
    """Plan a drive that accelerates on ice at 15 s and releases the accelerator at 18 s."""
    script = _create_base_script(rng, start_kmh=25, air_temperature_c=-4)
    ice_segment = ScriptSegment(
        3,
        90,
        drive_friction=0.4,
        accel_ms2=3,
        ramp_s=0.3,
        left_surface=Surface.ICE,
        right_surface=Surface.ICE,
    )
    script.segments = [
        ScriptSegment(7, 36),
        ScriptSegment(8, 28, brake_friction=0.05),
        ice_segment,
        ScriptSegment(duration_s, 30, drive_friction=0.05, brake_friction=0, ramp_s=0.1),
    ]
    return script


def plan_tour_drive(rng: np.random.Generator, duration_s: float) -> DriveScript:
    """Plan a drive on urban, rural and motorway segments, then on a rural segment with snow."""
    script = _create_base_script(rng, start_kmh=0, air_temperature_c=-3)
    for _ in range(6):
        script.segments += [
            ScriptSegment(rng.uniform(24, 36), rng.uniform(28, 46), drive_friction=0.22),
            ScriptSegment(rng.uniform(16, 24), 0),
        ]
    script.segments += [ScriptSegment(32, speed_kmh) for speed_kmh in (58, 68, 50, 70, 45, 64, 55)]
    script.segments += [
        ScriptSegment(200, 86),
        ScriptSegment(25, 50),
        replace(SNOW_SEGMENT, duration_s=12, speed_kmh=35),
    ]
    for _ in range(2):
        script.segments += [
            replace(SNOW_SEGMENT, duration_s=7, speed_kmh=90, drive_friction=0.42, accel_ms2=3, ramp_s=6),
            replace(SNOW_SEGMENT, duration_s=18, speed_kmh=52, ramp_s=0.2),
            replace(SNOW_SEGMENT, duration_s=4.5, brake_friction=0.34, ramp_s=4, ramp_from_zero=True),
            replace(SNOW_SEGMENT, duration_s=16, speed_kmh=25, ramp_s=0.2),
        ]
    return script


# Maps a preset name to (planner, default duration in seconds).
DRIVE_PRESETS: dict[str, tuple[Planner, float]] = {
    "tour": (plan_tour_drive, 880.0),
    "dry": (plan_dry_drive, 25.0),
    "ice-patch": (plan_ice_patch_drive, 25.0),
    "ordinary": (plan_ordinary_drive, 420.0),
    "slippery": (plan_grip_drive, 420.0),
    "varied-ordinary": (plan_varied_ordinary_drive, 420.0),
    "varied-slippery": (plan_varied_grip_drive, 420.0),
    "bends": (plan_bends_drive, 420.0),
    "electric": (plan_electric_drive, 420.0),
}
