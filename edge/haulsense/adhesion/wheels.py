"""Selects between HRW and EBC2, and averages the wheel speeds between decisions."""

from dataclasses import dataclass
from math import inf
from typing import Final

from haulsense.decisions import Unavailability
from haulsense.units import EBC2_LIMIT_KMH, ZEROS, WheelValues

MAX_HRW_PERIOD_S: Final = 0.15  # some trucks send HRW once a second, and EBC2 is then the better source
MAX_SOURCE_PERIOD_S: Final = 2.5  # a longer gap is an outage, not a slow message
# A sample this far from the previous mean triggers a decision before the next periodic message.
JUMP_KMH: Final = 1.5  # above sensor noise
JUMP_FRACTION: Final = 0.07  # of the speed; about the end of a tyre's linear range


@dataclass(slots=True)
class WheelSpeedSampler:
    version: int = 1
    latest_kmh: WheelValues = ZEROS
    latest_s: float = -inf
    interval_s: float = inf  # between the last two samples
    saturation: int = 0  # of the latest sample; see `find_saturation`
    sample_count: int = 0
    sum_kmh: WheelValues = ZEROS
    mean_kmh: WheelValues = ZEROS
    jump_threshold_kmh: float = inf
    hrw_received_s: float = -inf
    hrw_selected_s: float = -inf

    def register_hrw_frame(self, now_s: float) -> bool:
        """Return True if HRW arrives often enough to be the source of the wheel speeds."""
        previous_s, self.hrw_received_s = self.hrw_received_s, now_s
        if now_s - previous_s > MAX_HRW_PERIOD_S:
            return False
        self.hrw_selected_s = now_s
        return True

    def is_hrw_selected(self, now_s: float) -> bool:
        return now_s - self.hrw_selected_s <= MAX_HRW_PERIOD_S

    def find_timeout_reason(self, now_s: float) -> Unavailability:
        """Distinguish wheel speeds that arrive too slowly from none."""
        slow_hrw = (
            now_s - self.hrw_received_s < MAX_SOURCE_PERIOD_S and self.hrw_received_s > self.hrw_selected_s
        )
        slow_samples = now_s - self.latest_s < MAX_SOURCE_PERIOD_S and self.interval_s > MAX_HRW_PERIOD_S
        return Unavailability.TOO_SLOW if slow_hrw or slow_samples else Unavailability.NO_WHEEL_SPEEDS

    def add_sample(self, now_s: float, speeds_kmh: WheelValues, saturation: int = 0) -> bool:
        """Return True if a rear wheel jumped from the previous mean, or a front wheel dropped from it."""
        self.interval_s, self.latest_s = now_s - self.latest_s, now_s
        self.latest_kmh, self.saturation = speeds_kmh, saturation
        front_left, front_right, rear_left, rear_right = speeds_kmh
        sums, means, threshold_kmh = self.sum_kmh, self.mean_kmh, self.jump_threshold_kmh
        self.sum_kmh = (
            sums[0] + front_left,
            sums[1] + front_right,
            sums[2] + rear_left,
            sums[3] + rear_right,
        )
        self.sample_count += 1
        return (
            means[0] - front_left >= threshold_kmh
            or means[1] - front_right >= threshold_kmh
            or abs(rear_left - means[2]) >= threshold_kmh
            or abs(rear_right - means[3]) >= threshold_kmh
        )

    def consume_mean(self) -> WheelValues:
        """Return the mean of the samples since the previous call."""
        sums, count = self.sum_kmh, self.sample_count
        self.mean_kmh = (sums[0] / count, sums[1] / count, sums[2] / count, sums[3] / count)
        self.sum_kmh, self.sample_count = ZEROS, 0
        self.jump_threshold_kmh = JUMP_KMH + JUMP_FRACTION * abs(sums[0]) / count
        return self.mean_kmh


def find_saturation(left_kmh: float, right_kmh: float) -> int:
    """Return +1 or -1 if one of EBC2's relative rear speeds is at its upper or lower limit, else 0."""
    if max(left_kmh, right_kmh) > EBC2_LIMIT_KMH:
        return 1
    return -1 if min(left_kmh, right_kmh) < -EBC2_LIMIT_KMH else 0


def extend_saturated_speeds(
    left_kmh: float, right_kmh: float, axle_kmh: float, vehicle_kmh: float | None
) -> tuple[float, float]:
    """Recover EBC2's saturated relative rear speeds from `vehicle_kmh`, the mean of the driven wheels."""
    sign = find_saturation(left_kmh, right_kmh)
    if vehicle_kmh is None or not sign:
        return left_kmh, right_kmh
    clipped_kmh = sign * max(sign * (2 * (vehicle_kmh - axle_kmh) - left_kmh - right_kmh), 0.0)
    left_share = float(sign * left_kmh > EBC2_LIMIT_KMH)
    if left_share and sign * right_kmh > EBC2_LIMIT_KMH:
        left_share = 0.5
    return (
        max(left_kmh + left_share * clipped_kmh, -axle_kmh),
        max(right_kmh + (1 - left_share) * clipped_kmh, -axle_kmh),
    )
