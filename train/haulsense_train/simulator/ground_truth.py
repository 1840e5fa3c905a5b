"""Derives the adhesion status of the worst tyre from simulated motion."""

import numpy as np

from haulsense_train.arrays import Array
from haulsense_train.simulator.tyres import classify_status, find_knee_slip


def compute_ground_truth(tyre_curves: Array, motion: dict[str, Array]) -> dict[str, Array]:
    """Return status, utilisation, peak friction, and the lateral share of the worst tyre's slip."""
    surface = np.stack([motion["left"], motion["right"]] * 2, axis=1)
    peak_friction = tyre_curves.max(axis=1)[surface] * motion["friction_scale"][:, None]
    utilisation = np.abs(motion.get("combined_friction", motion["friction"])) / peak_friction
    slip, knee_slip = motion["slip"], find_knee_slip(tyre_curves)[surface]
    lateral_share: Array = np.zeros(len(slip), np.float32)
    if "lateral_slip" in motion:
        curve_slip = np.hypot(slip, motion["scaled_lateral_slip"]) + 1e-9
        slip = np.hypot(slip, motion["lateral_slip"]) + 1e-9
        # Past the knee utilisation decreases, so the worst tyre is the one furthest along its curve.
        worst_wheel = (curve_slip / knee_slip).argmax(axis=1, keepdims=True)
        lateral_share = np.take_along_axis(np.abs(motion["lateral_slip"]) / slip, worst_wheel, axis=1)[:, 0]
        knee_slip = knee_slip * slip / curve_slip  # the knee in the direction of the slip vector
    return {
        "status": classify_status(slip, utilisation, knee_slip).max(axis=1),
        "utilisation": utilisation.max(axis=1),
        "peak": peak_friction.min(axis=1),
        "lateral_share": lateral_share,
    }
