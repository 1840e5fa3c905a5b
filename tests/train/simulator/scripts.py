"""A reference truck with known parameters, and a runner for named scripts."""

from dataclasses import replace

import numpy as np

from haulsense_train.simulator.chassis import Loading
from haulsense_train.simulator.dynamics import simulate_motion
from haulsense_train.simulator.script import RATE_HZ, DriveScript
from haulsense_train.simulator.tyres import compute_magic_formula_curve

WHEELBASE_M = 4.0
PEAK_FRICTIONS = (0.85, 0.6, 0.4, 0.25, 0.1)
RIGID_LOADING = Loading(15_000, 0.4, 0.6)
TRAILER_LOADING = Loading(36_000, 0.18, 0.3)


def build_script(start_kmh, segments, chassis_changes=None, **changes):
    """Build a 4x2 truck on a level, straight road, whose driver does not react to slip."""
    script = DriveScript.create_with_random_truck(np.random.default_rng(1), RIGID_LOADING.mass_kg)
    chassis_defaults = {
        "layout": "4x2",
        "wheelbase_m": WHEELBASE_M,
        "roll_transfer": 1.0,
        "brake_imbalance": 0,
    }
    chassis_defaults |= {"abs_slip_threshold": 0.2, "asr_slip_threshold": 2.0}
    defaults = {
        "chassis": replace(script.chassis, **chassis_defaults | (chassis_changes or {})),
        "tyre_curves": np.array([compute_magic_formula_curve(peak, 10, 1.6, 0) for peak in PEAK_FRICTIONS]),
        "loading": RIGID_LOADING,
        "grade_std": 0.0,
        "friction_std": 0.0,
        "cornering_fraction": 0.0,
        "reaction_time_s": 100.0,
    }
    return replace(script, start_kmh=start_kmh, segments=segments, **defaults | changes)


def simulate_scripts(scripts_by_name, duration_s):
    rngs = [np.random.default_rng(2) for _ in scripts_by_name]
    return dict(
        zip(scripts_by_name, simulate_motion(list(scripts_by_name.values()), duration_s, rngs), strict=True)
    )


def select_interval(motion, start_s, end_s):
    return {
        name: values[round(start_s * RATE_HZ) : round(end_s * RATE_HZ)] for name, values in motion.items()
    }
