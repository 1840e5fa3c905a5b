"""Electronic stability control: yaw control and rollover control, vectorised over a batch of trucks."""

import numpy as np

from haulsense_train.arrays import Array
from haulsense_train.simulator.batch import CONTROL_INTERVAL_S, FLAG_HOLD_S, IS_FRONT, SIDE_SIGN
from haulsense_train.simulator.truck import GRAVITY_MS2

MIN_SPEED_MS = 4.5
RELATIVE_YAW_THRESHOLD = 0.15  # of the reference yaw rate; tolerates tandem scrub in tight turns
YAW_BRAKE_GAIN_S = 4.0  # brake friction per rad/s of yaw rate error above the threshold
MIN_YAW_BRAKE_FRICTION = 0.02  # a smaller demand only reduces the engine torque
MAX_YAW_BRAKE_FRICTION = 0.45
ROLLOVER_BRAKE_FRICTION = 0.15
ROLLOVER_BRAKE_RATIO = 1.1  # lateral acceleration divided by the threshold for engine control
# The order of the rows of `StabilityControl.flags`.
FLAG_NAMES = ("rollover_engine_active", "rollover_brake_active", "yaw_engine_active", "yaw_brake_active")


class StabilityControl:
    def __init__(self, handling: dict[str, Array]) -> None:
        self._yaw_threshold_rad_s = handling["yaw_control_threshold_rad_s"]
        self._rollover_threshold_ms2 = handling["rollover_control_threshold_g"] * GRAVITY_MS2
        truck_count = len(self._yaw_threshold_rad_s)
        self._time_since_active_s = np.full((len(FLAG_NAMES), truck_count), 10.0)
        self.flags = np.zeros((len(FLAG_NAMES), truck_count), bool)
        self.torque_scale = np.ones(truck_count)
        self.brake_friction = np.zeros((4, truck_count))

    def update_state(
        self, speed_ms: Array, yaw_rate_rad_s: Array, reference_rad_s: Array, lateral_accel_ms2: Array
    ) -> None:
        """Advance by `CONTROL_INTERVAL_S`. `reference_rad_s` is the yaw rate with linear tyres."""
        is_enabled = speed_ms > MIN_SPEED_MS
        error_rad_s = yaw_rate_rad_s - reference_rad_s
        threshold_rad_s = self._yaw_threshold_rad_s + RELATIVE_YAW_THRESHOLD * np.abs(reference_rad_s)
        excess_rad_s = np.maximum(np.abs(error_rad_s) - threshold_rad_s, 0) * is_enabled
        yaw_friction = np.minimum(YAW_BRAKE_GAIN_S * excess_rad_s, MAX_YAW_BRAKE_FRICTION)
        rollover_ratio = np.abs(lateral_accel_ms2) / self._rollover_threshold_ms2 * is_enabled
        is_active = np.array(
            [
                rollover_ratio > 1,
                rollover_ratio > ROLLOVER_BRAKE_RATIO,
                yaw_friction > 0,
                yaw_friction > MIN_YAW_BRAKE_FRICTION,
            ]
        )
        self._time_since_active_s = (self._time_since_active_s + CONTROL_INTERVAL_S) * ~is_active
        self.flags = self._time_since_active_s < FLAG_HOLD_S
        self.torque_scale = 1.0 - self.flags.any(axis=0)
        # Oversteer brakes the outer front wheel, and understeer the inner rear wheel.
        is_oversteering = error_rad_s * yaw_rate_rad_s > 0
        wheel_mask = (SIDE_SIGN * error_rad_s > 0) & (is_oversteering == IS_FRONT) & is_active[3]
        self.brake_friction = wheel_mask * yaw_friction + ROLLOVER_BRAKE_FRICTION * self.flags[1]
