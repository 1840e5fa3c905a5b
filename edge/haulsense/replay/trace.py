"""The time series for the report: every decision of a short drive, downsampled for a long one."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from haulsense.decisions import Decision, Status
from haulsense.messages import ADHESION_PERIOD_S
from haulsense.units import WHEELS

COLUMNS = (
    "time_s",
    "status",
    "slip",
    "friction_in_use",
    "peak_friction",
    "speed_kmh",
    "cycle",
    "mode",
    *(f"{wheel}_kmh" for wheel in WHEELS),
)
TIME_COLUMN, STATUS_COLUMN, SLIP_COLUMN = range(3)

MAX_ROWS = 20_000  # per region: near warnings, and elsewhere
NEAR_WARNING_S = 3.0

type Rows = NDArray[np.float64]  # NaN means "not available"

_NO_WHEELS = (None,) * len(WHEELS)


class Trace:
    def __init__(self) -> None:
        self.step_s = [0.0, 0.0]  # bucket width [far from, near] warnings; 0 keeps all rows
        self._batches = [np.zeros((0, len(COLUMNS)))]
        self._row_count, self._compaction_threshold = 0, 2 * MAX_ROWS

    def add_decisions(self, decisions: Sequence[Decision], times_s: Sequence[float]) -> None:
        rows = [
            (
                *(time_s, report.status, report.slip, report.friction_in_use, report.peak_friction),
                *(driving.speed_kmh, driving.cycle, driving.mode),
                *(report.wheel_speeds_kmh or _NO_WHEELS)[: len(WHEELS)],
            )
            for (_, report, driving), time_s in zip(decisions, times_s, strict=True)
        ]
        if rows:
            self._batches.append(np.array(rows, np.float64))
            self._row_count += len(rows)
        if self._row_count > self._compaction_threshold:
            self.compact_rows()

    def compact_rows(self) -> Rows:
        rows = np.concatenate(self._batches)
        times_s, status = rows[:, TIME_COLUMN], rows[:, STATUS_COLUMN]
        severity = np.where(status <= Status.SERIOUS_FAULT, status, 0)
        warning_times_s = np.append(times_s[severity > 0], np.inf)
        is_near_warning = (
            warning_times_s[np.searchsorted(warning_times_s, times_s - NEAR_WARNING_S)]
            <= times_s + NEAR_WARNING_S
        )
        priority = 2 * severity + np.nan_to_num(np.abs(rows[:, SLIP_COLUMN]))
        # Keep the last NEAR_WARNING_S of rows, because a warning may follow.
        keep_mask = times_s > times_s.max(initial=0) - NEAR_WARNING_S
        is_transition = np.diff(status, prepend=-1) != 0  # keeping transitions preserves warning durations
        if is_transition.sum() <= MAX_ROWS:
            keep_mask |= is_transition
        for region in (0, 1):
            indices = np.flatnonzero((is_near_warning == region) & ~keep_mask)
            keep_mask[indices[self._downsample(region, times_s[indices], priority[indices])]] = True
        self._batches, self._row_count = [rows[keep_mask]], int(keep_mask.sum())
        self._compaction_threshold = self._row_count + MAX_ROWS
        return self._batches[0]

    def _downsample(self, region: int, times_s: Rows, priority: Rows) -> NDArray[np.intp]:
        """Return the index of the highest-`priority` row per bucket, widening buckets to fit `MAX_ROWS`."""
        if not self.step_s[region] and len(times_s) <= MAX_ROWS:
            return np.arange(len(times_s))
        self.step_s[region] = self.step_s[region] or 2 * ADHESION_PERIOD_S
        while len(np.unique(buckets := times_s // self.step_s[region])) > MAX_ROWS:
            self.step_s[region] *= 2
        order = np.lexsort((-priority, buckets))
        return order[np.unique(buckets[order], return_index=True)[1]]
