"""The time intervals that the files of a drive cover, to detect files that overlap."""

import numpy as np

from haulsense.logs.blocks import MAX_STEP_BACK_US, Mask, Timestamps

MAX_INTERVAL_US = 5_000_000  # a longer interval between frames is a pause or a clock step, and is not covered


class Coverage:
    def __init__(self) -> None:
        self._intervals_us: list[list[int]] = []  # start and end
        self._last_us: int | None = None
        self._starts_us = self._max_ends_us = np.zeros(0, np.int64)

    def start_file(self) -> None:
        """Make `find_covered` use the intervals added so far."""
        # The first interval is a sentinel that precedes every timestamp.
        intervals_us = np.array([[np.iinfo(np.int64).min] * 2, *sorted(self._intervals_us)])
        self._starts_us, self._max_ends_us = intervals_us[:, 0], np.maximum.accumulate(intervals_us[:, 1])

    def find_covered(self, times_us: Timestamps) -> Mask:
        return times_us <= self._max_ends_us[np.searchsorted(self._starts_us, times_us, "right") - 1]

    def add_timestamps(self, times_us: Timestamps) -> None:
        steps_us = np.diff(times_us, prepend=times_us[0] if self._last_us is None else self._last_us)
        is_start = (steps_us > MAX_INTERVAL_US) | (steps_us < -MAX_STEP_BACK_US)
        continues_interval = self._last_us is not None and not is_start[0]
        is_start[0] = True
        indices = np.flatnonzero(is_start)
        intervals_us = np.column_stack(
            [np.minimum.reduceat(times_us, indices), np.maximum.reduceat(times_us, indices)]
        ).tolist()
        if continues_interval:
            self._intervals_us[-1][1] = max(self._intervals_us[-1][1], intervals_us.pop(0)[1])
        self._intervals_us += intervals_us
        self._last_us = int(times_us[-1])
