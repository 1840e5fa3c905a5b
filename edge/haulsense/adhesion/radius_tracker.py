"""Detects a change of rolling radius that is too sudden for the slow estimators, and tells it from slip.

The causes are a changed tyre, snow chains, a loss of pressure and wrong saved state. Slip has the sign of
the force and varies with it, whereas a radius error is constant.
"""

from dataclasses import dataclass, field
from math import pi
from typing import Final

from haulsense.adhesion.residual import ResidualDetector
from haulsense.adhesion.stiffness import MAX_OFFSET
from haulsense.units import FRONT_TRACK_M, KMH_PER_MS, clamp_value

UNVERIFIED_FRICTION: Final = 0.1  # above it, an unknown stiffness explains as much slip as an offset
AXLE_TOLERANCE: Final = 0.015  # slip; the radius changes this much with load and speed
SIDE_TOLERANCE: Final = 0.01  # slip; load transfer on a cambered road
STEADY_S: Final = 1.0  # of a constant residual, before it is accepted as a radius error
VERIFICATION_S: Final = 0.5  # of agreement; a wrong offset never agrees
PROVISIONAL_S: Final = 20.0  # of agreement; until then, an offset may have been learned from a slide
RELEARNING_S: Final = 15.0  # no slide is constant for this long
MAX_PRESSURE_LOSS: Final = 0.05  # fraction of the radius; a flat tyre of a twin pair
TYPICAL_OFFSET: Final = 0.045  # fraction of the radius; wear and load give no more
ORDINARY_SLIP: Final = 0.08  # hard acceleration on a dry road
HOLD_FRACTION: Final = 0.2  # of a slide's duration; a brief one has no lasting end
MIN_SIGNED_FRICTION: Final = 0.01  # below this, the sign of the force is within its error
MIN_HEADING_KMH: Final = 25.0  # slower driving includes circles in a yard
FULL_TURN_RAD: Final = 2 * pi  # a motorway loop turns through three quarters of this


class Residuals:
    """One decision's input. A residual is the slip that the offsets and a dry road do not explain."""

    axle: float = 0.0  # of the driven axle against the undriven one
    side: float = 0.0  # of rear right against rear left, beyond the front axle's difference
    noise_std: float = 0.0  # of one wheel
    model_error: float = 0.0  # from a bend
    expected_slip: float = 0.0
    drive_friction: float | None = None
    low_excitation: bool = False
    # The offsets in use, in the terms of `axle` and `side`.
    offset: float = 0.0
    side_offset: float = 0.0


@dataclass(slots=True)
class RadiusTracker:
    version: int = 1
    axle: ResidualDetector = field(default_factory=ResidualDetector)
    side: ResidualDetector = field(default_factory=ResidualDetector)
    agreed_s: float = 0.0  # since a tyre could last have been changed
    slide_hold_s: float = 0.0  # for how much longer the axle's slip may be the end of a slide
    axle_error_possible: bool = False
    side_error_possible: bool = False
    # For how long each of those has been true.
    axle_error_s: float = 0.0
    side_error_s: float = 0.0
    may_be_slide: bool = False  # nothing yet distinguishes that axle error from a constant slide
    side_correction: float = 0.0  # the sum of those that low-excitation driving has not confirmed
    side_agreed_s: float = 0.0  # since the last of them
    heading_rad: float = 0.0  # turned in one direction, according to the front wheels
    heading_distance_m: float = 0.0

    def is_verified(self) -> bool:
        return self.agreed_s > VERIFICATION_S

    def compute_explicable_slip(self) -> float:
        """Return the largest slip that a radius error can explain now."""
        if not self.is_verified():
            return MAX_OFFSET + ORDINARY_SLIP
        axle = abs(self.axle.recent.value) + ORDINARY_SLIP if self.axle_error_possible else 0.0
        return max(axle, MAX_PRESSURE_LOSS + ORDINARY_SLIP / 4 if self.side_error_possible else 0.0)

    def is_error_possible(self) -> bool:
        return self.axle_error_possible or self.side_error_possible

    def is_consistent(self) -> bool:
        return self.is_verified() and not (self.axle.large or self.side.large or self.side_correction)

    def pause_tracking(self) -> None:
        """Handle braking, a low speed or a tight corner, where the residuals are not observable."""
        self.axle.restart_filter()
        self.side.restart_filter()
        self.axle_error_possible = self.side_error_possible = False
        self.axle_error_s = self.side_error_s = 0.0

    def update_residuals(self, step_s: float, residuals: Residuals) -> None:
        std, error = residuals.noise_std, residuals.model_error
        friction, axle_tolerance = (
            residuals.drive_friction or 0.0,
            AXLE_TOLERANCE + abs(residuals.expected_slip),
        )
        self.axle.add_sample(step_s, residuals.axle, std, axle_tolerance + error, friction)
        self.side.add_sample(step_s, residuals.side, 2 * std, SIDE_TOLERANCE + error, friction)
        sliding = self.axle.large and self.is_verified() and residuals.low_excitation
        hold_change_s = step_s * HOLD_FRACTION if sliding else -step_s
        self.slide_hold_s = clamp_value(self.slide_hold_s + hold_change_s, 0.0, STEADY_S)
        if not (self.axle.large or self.side.large):
            self.agreed_s += step_s
            self.side_agreed_s += step_s
            if residuals.low_excitation or self.side_agreed_s > PROVISIONAL_S:
                self.side_correction = 0.0
        self.axle_error_possible = self.axle.large and self._can_be_axle_error(residuals)
        self.may_be_slide = self.axle_error_possible and self._can_be_slide(residuals)
        self.side_error_possible = self.side.large and self._can_be_side_error(residuals)
        self.axle_error_s = self.axle_error_s + step_s if self.axle_error_possible else 0.0
        self.side_error_s = self.side_error_s + step_s if self.side_error_possible else 0.0

    def consume_axle_correction(self) -> float:
        """Return the amount to add to the axle offset, or 0."""
        if min(self.axle_error_s, self.axle.level_s) < (RELEARNING_S if self.may_be_slide else 2 * STEADY_S):
            return 0.0
        self.axle.restart_filter()
        self.agreed_s = min(self.agreed_s, VERIFICATION_S)
        return self.axle.level.value

    def consume_side_correction(self) -> float:
        """Return the amount by which one wheel has changed against the other side, or 0."""
        if min(self.side_error_s, self.side.level_s) < STEADY_S:
            return 0.0
        self.side_correction, self.side_agreed_s = self.side_correction + self.side.level.value, 0.0
        self.side.restart_filter()
        self.axle.restart_filter()
        return self.side.level.value

    def consume_curvature_bias(self, step_s: float, speed_kmh: float, front_difference: float) -> float:
        """Return the mean of `front_difference` once it implies more than a full circle at speed, else 0."""
        if speed_kmh < MIN_HEADING_KMH:
            return 0.0
        if front_difference * self.heading_rad < 0:
            self.heading_rad = self.heading_distance_m = 0.0
        distance_m = speed_kmh / KMH_PER_MS * step_s
        self.heading_rad += front_difference * distance_m / FRONT_TRACK_M
        self.heading_distance_m += distance_m
        if abs(self.heading_rad) < FULL_TURN_RAD:
            return 0.0
        bias = self.heading_rad * FRONT_TRACK_M / self.heading_distance_m
        self.heading_rad = self.heading_distance_m = 0.0
        return bias

    def _can_be_axle_error(self, residuals: Residuals) -> bool:
        residual, friction = self.axle.recent.value, residuals.drive_friction
        new_offset = abs(residuals.offset + residual)
        if new_offset > MAX_OFFSET:
            return False
        if not self.is_verified():
            return friction is None or abs(friction) < UNVERIFIED_FRICTION or residual * friction < 0
        if friction is not None and residual * (friction - MIN_SIGNED_FRICTION) < 0:
            return friction > MIN_SIGNED_FRICTION or friction < -MIN_SIGNED_FRICTION / 4
        towards_nominal = new_offset < abs(residuals.offset) / 2
        return towards_nominal and (self.agreed_s < PROVISIONAL_S or self.axle.level_s > RELEARNING_S)

    def _can_be_slide(self, residuals: Residuals) -> bool:
        residual, friction = self.axle.recent.value, residuals.drive_friction
        new_offset = abs(residuals.offset + residual)
        against_force = friction is not None and residual * (friction - MIN_SIGNED_FRICTION) < 0
        return new_offset > max(TYPICAL_OFFSET, abs(residuals.offset)) and not against_force

    def _can_be_side_error(self, residuals: Residuals) -> bool:
        residual, friction = self.side.recent.value, residuals.drive_friction
        new_offset = abs(residuals.side_offset + residual)
        if not self.is_verified():
            return new_offset < MAX_OFFSET
        if abs(self.side_correction + residual) < abs(self.side_correction) / 2:
            return True  # the last correction was slip
        towards_nominal = new_offset < abs(residuals.side_offset) / 2
        if abs(self.side_correction + residual) > MAX_PRESSURE_LOSS and not towards_nominal:
            return False
        # A tyre that loses pressure turns faster, so one that a retarder slows is slipping.
        retarded = friction is not None and friction < 0 and self.axle.recent.value < 0
        return residuals.low_excitation or (self.side.force_independent and not retarded)
