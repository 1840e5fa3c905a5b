"""Detects wheel spin on the second rear axle, which may be driven (6x4), trailing (6x2) or lifted.

Only a driven wheel can turn faster than the wheel ahead of it, so the three need no configuration.
"""

from dataclasses import dataclass
from math import inf
from typing import Final

from haulsense.units import WheelValues

RETRY_S: Final = 2.0  # between reads of an axle that is not on the bus
SPIN_KMH: Final = 1.0  # above sensor noise
SPIN_FRACTION: Final = 0.08  # of the speed; more than tyre wear and cornering explain
MIN_DRIVE_FRICTION: Final = 0.02  # no wheel spins below this, even on ice


@dataclass(slots=True)
class SecondAxleDetector:
    version: int = 1
    absent_s: float = -inf  # the time of the last read that gave no speeds
    spinning: tuple[bool, bool] = (False, False)  # left, right

    def is_read_needed(self, now_s: float, drive_friction: float) -> bool:
        return drive_friction >= MIN_DRIVE_FRICTION and not 0 <= now_s - self.absent_s < RETRY_S

    def clear_spin(self) -> None:
        self.spinning = (False, False)

    def merge_speeds(
        self, now_s: float, speeds_kmh: WheelValues, excess_kmh: tuple[float, float] | None
    ) -> WheelValues | None:
        """Return `speeds_kmh` with each spinning second-axle wheel in place of the one ahead, else None.

        `excess_kmh` is the second axle's left and right speed minus the first rear axle's.
        """
        if excess_kmh is None:
            self.absent_s = now_s
            return None
        front_left, front_right, rear_left, rear_right = speeds_kmh
        left_spins = excess_kmh[0] > SPIN_KMH + SPIN_FRACTION * rear_left
        right_spins = excess_kmh[1] > SPIN_KMH + SPIN_FRACTION * rear_right
        self.spinning = (left_spins, right_spins)
        if not (left_spins or right_spins):
            return None
        return (
            front_left,
            front_right,
            rear_left + excess_kmh[0] if left_spins else rear_left,
            rear_right + excess_kmh[1] if right_spins else rear_right,
        )
