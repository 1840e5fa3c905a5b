"""Converts driver timestamps to the monotonic clock, preserving the intervals between frames.

Drivers use the wall clock, which can step, or an adapter's clock. A frame's arrival time lies between that
of the previous frame and the current time, so the clock offset that maps it into this range is selected.
"""

import logging
import time
from collections.abc import Callable

from haulsense.j1939.frames import Frame

TIMESTAMP_TOLERANCE_S = 0.02  # maximum delay from the driver's timestamp to the frame's enqueueing
MIN_CLOCK_STEP_S = 0.002

log = logging.getLogger(__name__)


class Timebase:
    def __init__(
        self, clock: Callable[[], float] = time.monotonic, wall_clock: Callable[[], float] = time.time
    ) -> None:
        self.clock = clock
        self.wall_offset_s = self._previous_offset_s = self._adapter_offset_s = clock() - wall_clock()
        self._wall_clock = wall_clock

    def convert_timestamps(self, frames: list[Frame], min_time_s: float, now_s: float) -> list[Frame]:
        """Return `frames`, given in arrival order, with monotonic times from `min_time_s` to `now_s`."""
        converted_frames = []
        for timestamp_s, can_id, data in frames:
            time_s = timestamp_s + self.wall_offset_s
            min_time_s = (
                time_s
                if min_time_s <= time_s <= now_s
                else self._resync_timestamp(timestamp_s, min_time_s, now_s)
            )
            # Round to 1 microsecond, the resolution of a log file.
            converted_frames.append((round(min_time_s * 1e6) / 1e6, can_id, data))
        return converted_frames

    def _resync_timestamp(self, timestamp_s: float, min_time_s: float, now_s: float) -> float:
        self.sync_wall_clock()
        for offset_s in (self.wall_offset_s, self._previous_offset_s, self._adapter_offset_s):
            if min_time_s - TIMESTAMP_TOLERANCE_S <= timestamp_s + offset_s <= now_s + MIN_CLOCK_STEP_S:
                return min(max(timestamp_s + offset_s, min_time_s), now_s)
        self._adapter_offset_s = now_s - timestamp_s
        return now_s

    def sync_wall_clock(self) -> None:
        before_s, wall_time_s, after_s = self.clock(), self._wall_clock(), self.clock()
        step_s = self.wall_offset_s - (after_s - wall_time_s)
        # Ignore the sample if the thread was preempted between the clock reads.
        if abs(step_s) > MIN_CLOCK_STEP_S > 2 * (after_s - before_s):
            self._previous_offset_s, self.wall_offset_s = self.wall_offset_s, after_s - wall_time_s
            log.info("the wall clock stepped by %+.3f s", step_s)
