"""ABS and ASR controllers, vectorised over a batch of trucks."""

import numpy as np

from haulsense_train.arrays import Array
from haulsense_train.simulator.batch import STEP_S

ABS_MIN_SPEED_MS = 1.5
ASR_BRAKE_MAX_SPEED_MS = 11.0
MAX_FRONT_PRESSURE_RATIO = 1.8  # between the two front wheels; keeps the truck steerable on split friction
OPPOSITE_WHEELS = np.array([1, 0, 3, 2])


class SlipControl:
    def __init__(self, chassis: dict[str, Array], limits_yaw_moment: bool) -> None:
        self._parameters, self._limits_yaw_moment = chassis, limits_yaw_moment
        truck_count = len(chassis["layout"])
        self.abs_scale, self.asr_scale = np.ones((4, truck_count)), np.ones(truck_count)
        self.asr_brake_friction = np.zeros((4, truck_count))
        self.time_since_abs_s, self.time_since_asr_s = np.full((2, truck_count), 10.0)

    def update_state(self, slip: Array, speed_ms: Array) -> None:
        parameters = self._parameters
        locking = (slip < -parameters["abs_slip_threshold"]) & (speed_ms > ABS_MIN_SPEED_MS)
        abs_rate_per_s = np.where(
            locking,
            -parameters["abs_release_per_s"] * self.abs_scale,
            parameters["abs_reapply_per_s"] * (self.abs_scale + 0.15),
        )
        self.abs_scale = np.minimum(self.abs_scale + abs_rate_per_s * STEP_S, 1)
        if self._limits_yaw_moment:
            self.abs_scale[:2] = np.minimum(
                self.abs_scale[:2], MAX_FRONT_PRESSURE_RATIO * self.abs_scale[1::-1]
            )
        self.time_since_abs_s = (self.time_since_abs_s + STEP_S) * ~locking.any(axis=0)
        spinning = slip > parameters["asr_slip_threshold"]
        asr_active = spinning.any(axis=0)
        asr_rate_per_s = np.where(asr_active, -parameters["asr_reduction_per_s"] * self.asr_scale, 0.6)
        self.asr_scale = np.minimum(self.asr_scale + asr_rate_per_s * STEP_S, 1)
        self.time_since_asr_s = (self.time_since_asr_s + STEP_S) * ~asr_active
        can_brake = parameters["asr_uses_brakes"] & (speed_ms < ASR_BRAKE_MAX_SPEED_MS)
        brake_rate_per_s = np.where(spinning & ~spinning[OPPOSITE_WHEELS] & can_brake, 0.6, -1.0)
        self.asr_brake_friction = np.maximum(self.asr_brake_friction + brake_rate_per_s * STEP_S, 0)
