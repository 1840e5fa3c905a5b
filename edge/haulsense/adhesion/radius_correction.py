"""Connects the radius tracker to the estimators that hold the offsets."""

from typing import Final

from haulsense.adhesion.geometry import REAR_TRACK_RATIO, GeometryEstimator
from haulsense.adhesion.radius_tracker import RadiusTracker, Residuals
from haulsense.adhesion.stiffness import SlipStiffnessEstimator
from haulsense.units import FRONT_TRACK_M, KMH_PER_MS, clamp_value

SLIP_STD_PER_CURVATURE: Final = 1 / 8  # the kinematic model ignores slip angles and load transfer
ROLLOVER_MS2: Final = 4.0  # lateral; the inner wheels then carry no load


def build_residuals(
    geometry: GeometryEstimator,
    stiffness: SlipStiffnessEstimator,
    slip: float,
    force_n: float,
    speed_kmh: float,
) -> Residuals:
    """Return the part of the driven axle's `slip` that the offsets and a dry road do not explain."""
    residuals = Residuals()
    residuals.expected_slip = expected_slip = stiffness.dry_compliance_per_n * force_n
    residuals.axle, residuals.side = slip - expected_slip, geometry.side_residual
    residuals.offset = stiffness.offset
    residuals.side_offset = geometry.rear_side_offset - REAR_TRACK_RATIO * geometry.front_side_offset
    curvature, speed_ms = abs(geometry.curvature.value), speed_kmh / KMH_PER_MS
    load_transfer = min(speed_ms * speed_ms * curvature / FRONT_TRACK_M / ROLLOVER_MS2, 1.0)
    residuals.model_error = curvature * SLIP_STD_PER_CURVATURE + 2 * load_transfer * abs(expected_slip)
    return residuals


def correct_radii(
    radius: RadiusTracker, geometry: GeometryEstimator, stiffness: SlipStiffnessEstimator, front_driven: bool
) -> bool:
    """Apply the correction that `radius` has confirmed. Return True if there was one."""
    axle_residual = radius.axle.filtered.value
    reverts_correction = radius.side_correction * radius.side.level.value < 0
    if side_shift := radius.consume_side_correction():
        # One wheel changes its axle's mean by half as much. A front wheel also looks like a corner.
        front_faster = (axle_residual < 0) != front_driven
        if front_faster and not reverts_correction and geometry.front_difference / side_shift < -0.5:
            geometry.shift_side_offsets(-side_shift / REAR_TRACK_RATIO, 0.0)
        else:
            geometry.shift_side_offsets(0.0, side_shift)
        axle_shift = clamp_value(axle_residual, -abs(side_shift) / 2, abs(side_shift) / 2)
    elif not (axle_shift := radius.consume_axle_correction()):
        return False
    stiffness.restore_offset(stiffness.offset + axle_shift)
    return True
