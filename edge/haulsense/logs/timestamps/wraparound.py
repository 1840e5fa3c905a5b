"""Unwraps timestamps from a counter that overflows, or from a clock that omits its high-order fields."""

from collections.abc import Iterable, Iterator

import numpy as np

from haulsense.logs.blocks import MAX_STEP_BACK_US, FrameBlock, Timestamps, TimestampStats

MIN_PERIOD_US = 500_000  # a smaller backward step cannot be distinguished from reordering
_CLOCK_PERIODS_S = (1, 10, 60, 100, 1000, 3600, 10_000, 43_200, 86_400, 604_800)
_COUNTER_BITS, _TICKS_US = (15, 16, 20, 24, 31, 32), (0.001, 0.1, 1, 10, 100, 1000)
PERIODS_US = np.unique(
    [period_s * 1_000_000 for period_s in _CLOCK_PERIODS_S]
    + [round(2**bits * tick_us) for bits in _COUNTER_BITS for tick_us in _TICKS_US]
)
MAX_INTERVAL_US = 2_000_000  # longer intervals between frames are pauses


class Unwrapper:
    """Adds the wraparound period at each wraparound. The state continues across the parts of a drive."""

    def __init__(self) -> None:
        self._period_us = self._offset_us = self._max_interval_us = 0
        self._last_us: int | None = None
        self._min_us = np.iinfo(np.int64).max

    def unwrap_blocks(self, blocks: Iterable[FrameBlock], stats: TimestampStats) -> Iterator[FrameBlock]:
        for block in blocks:
            times_us = block.time_us
            steps_us = np.diff(times_us, prepend=times_us[0] if self._last_us is None else self._last_us)
            self._last_us = int(times_us[-1])
            start = 0 if self._period_us else self._detect_period(times_us, steps_us)
            if period_us := self._period_us:
                reorder_us = min(MAX_STEP_BACK_US, period_us // 10)
                is_wraparound = (-period_us - reorder_us < steps_us) & (steps_us < -reorder_us)
                # A reordered frame from before the wraparound.
                is_late_frame = (period_us - reorder_us < steps_us) & (steps_us < period_us)
                increments = is_wraparound.astype(np.int64) - is_late_frame
                increments[:start] = 0
                offsets_us = self._offset_us + period_us * np.cumsum(increments)
                self._offset_us = int(offsets_us[-1])
                stats.wraparound_period_us = period_us
                block = block._replace(time_us=times_us + offsets_us)
            yield block

    def _detect_period(self, times_us: Timestamps, steps_us: Timestamps) -> int:
        """Set the period from the first step that is a wraparound, and return the index of that step.

        Adding the period must leave an ordinary interval, and no earlier timestamp may be below the
        counter's range. Any other backward step is a clock step.
        """
        self._max_interval_us = int(steps_us[steps_us <= MAX_INTERVAL_US].max(initial=self._max_interval_us))
        previous_min_us, self._min_us = self._min_us, min(self._min_us, int(times_us.min()))
        indices = np.flatnonzero(steps_us < -MIN_PERIOD_US)
        if not len(indices):
            return 0
        min_times_us = np.minimum(np.minimum.accumulate(times_us)[indices], previous_min_us)
        tolerance_us = 2 * self._max_interval_us
        period_indices = np.minimum(np.searchsorted(PERIODS_US, -steps_us[indices]), len(PERIODS_US) - 1)
        periods_us = PERIODS_US[period_indices]
        intervals_us = steps_us[indices] + periods_us
        matches = np.flatnonzero(
            (intervals_us >= 0)
            & (intervals_us <= np.minimum(tolerance_us, periods_us // 3))
            & (times_us[indices] <= min_times_us + tolerance_us)
        )
        if not len(matches):
            return 0
        self._period_us = int(periods_us[matches[0]])
        return int(indices[matches[0]])
