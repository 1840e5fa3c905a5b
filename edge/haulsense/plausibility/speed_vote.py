"""Finds the speed signals and senders that the other speeds on the bus contradict."""

from typing import Final

from haulsense.plausibility.source import SourceState

CONFIRMATION_S: Final = 0.95  # longer than the delay between two messages' filters
TOLERANCE_KMH: Final = 5.0  # sensors drop out at different speeds near standstill
TOLERANCE_FRACTION: Final = 0.08  # of the speed; tyre wear and tachograph calibration
MAX_SPEED_KMH: Final = 200.0  # beyond any truck, even with spinning wheels


class SpeedReading:
    """One sender's speed, as the interval from `low_kmh` to `high_kmh` that its wheels span."""

    def __init__(self, source: SourceState, low_kmh: float, high_kmh: float, from_wheels: bool) -> None:
        self.source, self.low_kmh, self.high_kmh, self.from_wheels = source, low_kmh, high_kmh, from_wheels

    def compute_rank(self) -> int:
        """A changing value is more credible than a constant one, and that more than a rejected one."""
        source = self.source
        if source.value > MAX_SPEED_KMH:
            return 0
        return 2 if source.value and source.is_live() else 0 if source.rejected else 1

    def agrees_with(self, other: SpeedReading) -> bool:
        gap_kmh = max(self.low_kmh - other.high_kmh, other.low_kmh - self.high_kmh)
        return gap_kmh < TOLERANCE_KMH + TOLERANCE_FRACTION * min(self.high_kmh, other.high_kmh)


def is_outvoted(reading: SpeedReading, readings: list[SpeedReading]) -> bool:
    """Return True if a reading that disagrees with `reading` has more support."""
    if reading.source.value > MAX_SPEED_KMH:
        return True
    for other in readings:
        if not reading.agrees_with(other) and _compute_support(other, readings) > _compute_support(
            reading, readings
        ):
            return True
    return False


def _compute_support(reading: SpeedReading, readings: list[SpeedReading]) -> tuple[int, int, bool]:
    """Return the rank, the number of agreeing readings, and whether it is other than a default of zero."""
    agreeing = [other for other in readings if reading.agrees_with(other)]
    wheel_count = sum(other.from_wheels for other in agreeing)  # HRW and EBC2 share sensors, so count once
    return reading.compute_rank(), len(agreeing) - wheel_count + min(wheel_count, 1), reading.source.value > 0
