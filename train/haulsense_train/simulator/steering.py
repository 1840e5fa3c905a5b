"""The path that the driver follows, and the steering controller that follows it."""

from collections.abc import Sequence

import numpy as np

from haulsense_train.arrays import Array
from haulsense_train.simulator.batch import (
    CONTROL_INTERVAL_S,
    clip_magnitude,
    collect_attribute,
    collect_attributes,
    compute_filter_gain,
)
from haulsense_train.simulator.script import DriveScript
from haulsense_train.simulator.truck import GRAVITY_MS2

MAX_CURVATURE_PER_M = 1 / 8
MAX_LATERAL_ACCEL_MS2 = 2.6
ORDINARY_LATERAL_UTILISATION = 0.4
STEERING_RATE_UTILISATION = 0.15  # of the front tyres, for the rate of turning in an ordinary bend
MAX_LOAD_TRANSFER = 0.85  # the driver keeps below the rollover threshold, at which this is 1
MAX_STEERING_TANGENT = 0.85  # 40 degrees at the road wheels
MIN_BEND_SPEED_MS = 6.0
MIN_FEEDBACK_SPEED_MS = 3.0
INTEGRAL_GAIN_PER_S = 0.8
INTEGRAL_DECAY = 0.99  # per update; removes the correction for a previous bend while the feedback is off
MAX_INTEGRAL_TANGENT = 0.12
COUNTERSTEER_DEAD_BAND = 0.05  # rear slip angle in radians
YAW_DAMPING_S = 0.5  # steering angle per rad/s of yaw rate error; damps the oscillation after a slide
RECOVERY_S = 2.5


def compute_ordinary_curvature(speed_ms: Array, peak_friction: Array) -> Array:
    """Return the path curvature at a steering demand of 1."""
    lateral_accel_ms2 = np.minimum(
        MAX_LATERAL_ACCEL_MS2, ORDINARY_LATERAL_UTILISATION * GRAVITY_MS2 * peak_friction
    )
    return _convert_to_curvature(lateral_accel_ms2, speed_ms)


def _convert_to_curvature(lateral_accel_ms2: Array, speed_ms: Array) -> Array:
    return np.asarray(np.minimum(lateral_accel_ms2 / (speed_ms**2 + 0.1), MAX_CURVATURE_PER_M))


class SteeringDriver:
    """Feedforward with proportional-integral feedback on curvature, and countersteering in a slide."""

    def __init__(self, scripts: Sequence[DriveScript]) -> None:
        chassis = [script.chassis for script in scripts]
        self._parameters = collect_attributes([script.driver for script in scripts])
        self._wheelbase_m = collect_attribute(chassis, "wheelbase_m")
        roll_transfer = np.maximum(collect_attribute(chassis, "roll_transfer"), 0.1)
        self._max_lateral_accel_ms2 = MAX_LOAD_TRANSFER * GRAVITY_MS2 / roll_transfer
        self._reaction_time_s = collect_attribute(scripts, "reaction_time_s")
        self._steering_gain = compute_filter_gain(self._parameters["steering_tau_s"])
        self._entry_speed_ms = np.maximum(collect_attribute(scripts, "start_kmh") / 3.6, MIN_BEND_SPEED_MS)
        self._ordinary_curvature, self._integral, self._time_since_slide_s = np.zeros((3, len(scripts)))
        self._target_tangent, self._tangent = np.zeros((2, len(scripts)))
        self.demand_scale = np.ones(len(scripts))  # of the path curvature and the brake; below 1 in a slide

    def update_target(
        self,
        inputs: dict[str, Array],
        speed_ms: Array,
        peak_friction: Array,
        curvature: Array,
        rear_slip_angle: Array,
        is_sliding: Array,
    ) -> None:
        """Advance by `CONTROL_INTERVAL_S`."""
        elapsed_s = (self._time_since_slide_s + CONTROL_INTERVAL_S) * (
            is_sliding | (self._time_since_slide_s > 0)
        )
        self._time_since_slide_s = elapsed_s * (is_sliding | (elapsed_s < self._reaction_time_s + RECOVERY_S))
        has_reacted = elapsed_s > self._reaction_time_s
        self.demand_scale = np.where(has_reacted, self._parameters["reduced_demand"], 1)

        target_curvature = self._update_path(inputs, speed_ms, peak_friction)
        error = self._wheelbase_m * (target_curvature - curvature) * (speed_ms > MIN_FEEDBACK_SPEED_MS)
        integral = INTEGRAL_DECAY * self._integral + INTEGRAL_GAIN_PER_S * CONTROL_INTERVAL_S * error
        self._integral = clip_magnitude(integral, MAX_INTEGRAL_TANGENT) * ~has_reacted
        # After the reaction time, the front wheels point in the direction of travel, which ends a drift.
        excess_slip_angle = rear_slip_angle - clip_magnitude(rear_slip_angle, COUNTERSTEER_DEAD_BAND)
        reflex_tangent = self._parameters["countersteer_gain"] * excess_slip_angle * (elapsed_s > 0)
        yaw_error_rad_s = error * speed_ms / self._wheelbase_m
        self._target_tangent = clip_magnitude(
            self._wheelbase_m * target_curvature
            + self._parameters["steering_gain"] * error
            + self._integral
            + np.where(has_reacted, rear_slip_angle + YAW_DAMPING_S * yaw_error_rad_s, reflex_tangent),
            MAX_STEERING_TANGENT,
        )

    def update_angle(self) -> Array:
        """Advance by `STEP_S`, and return the tangent of the road wheel angle, positive to the left."""
        self._tangent = self._tangent + (self._target_tangent - self._tangent) * self._steering_gain
        return np.asarray(self._tangent)

    def _update_path(self, inputs: dict[str, Array], speed_ms: Array, peak_friction: Array) -> Array:
        # Turning in accelerates the front axle laterally by speed * wheelbase * the rate of curvature.
        max_accel_ms2 = STEERING_RATE_UTILISATION * GRAVITY_MS2 * peak_friction
        max_change = CONTROL_INTERVAL_S * max_accel_ms2 / (self._wheelbase_m * np.maximum(speed_ms, 1))
        ordinary_curvature = inputs["steering_demand"] * compute_ordinary_curvature(speed_ms, peak_friction)
        self._ordinary_curvature += clip_magnitude(ordinary_curvature - self._ordinary_curvature, max_change)
        # The radius of a scripted bend depends on the entry speed, and not on later changes of speed.
        self._entry_speed_ms = np.where(
            inputs["lateral_friction"] == 0, np.maximum(speed_ms, MIN_BEND_SPEED_MS), self._entry_speed_ms
        )
        bend_curvature = inputs["lateral_friction"] * GRAVITY_MS2 / self._entry_speed_ms**2
        return clip_magnitude(
            (self._ordinary_curvature + bend_curvature) * self.demand_scale,
            _convert_to_curvature(self._max_lateral_accel_ms2, speed_ms),
        )
