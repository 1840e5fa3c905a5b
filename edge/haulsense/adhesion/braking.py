"""Detects whether a brake or a retarder acts on the wheels."""

from dataclasses import dataclass
from math import inf
from typing import Final

from haulsense.adhesion.inputs import FastInputs

RELEASE_S: Final = 0.3  # air brakes take this long to release
AUTONOMOUS_DECEL_MS2: Final = 2.0  # cruise control and emergency braking do not set the brake switch
COASTING_DECEL_MS2: Final = 0.6  # rolling resistance and a grade of 5 %
DECEL_PER_FRICTION: Final = 4.0  # m/s^2; the driven axle carries about 40 % of the weight
RETARDER_FRICTION: Final = -0.05  # beyond the engine's own drag in a high gear
SPIN_UP_S: Final = 1.5  # a locked wheel needs this long to spin up on ice


@dataclass(slots=True)
class BrakingDetector:
    version: int = 1
    braked: bool = False
    switch_verified: bool = False  # the brake switch has been on, and has missed no deceleration since
    released_s: float = inf  # time since the brake was last applied
    retarded_at_s: float = -inf  # when a brake or a retarder last acted

    def update_state(
        self,
        now_s: float,
        step_s: float,
        inputs: FastInputs,
        accel_ms2: float,
        sliding: bool,
        drive_friction: float,
    ) -> None:
        applied = inputs.brake_pressed or inputs.abs_active or accel_ms2 < -AUTONOMOUS_DECEL_MS2
        if inputs.brake_pressed or accel_ms2 < -COASTING_DECEL_MS2 + DECEL_PER_FRICTION * min(
            drive_friction, 0.0
        ):
            self.switch_verified = inputs.brake_pressed or (
                self.switch_verified and self.released_s < SPIN_UP_S
            )
        self.released_s = 0.0 if applied else self.released_s + step_s
        self.braked = self.released_s < RELEASE_S or sliding
        # A dead sensor looks like an endless slide, so a slide alone explains nothing for long.
        if self.released_s < (SPIN_UP_S if sliding else RELEASE_S) or drive_friction < RETARDER_FRICTION:
            self.retarded_at_s = now_s

    def is_released(self) -> bool:
        """Return True if a locked wheel would have spun up by now."""
        return self.switch_verified and self.released_s > SPIN_UP_S

    def can_explain_slow_wheel(self, now_s: float) -> bool:
        return now_s - self.retarded_at_s < SPIN_UP_S
