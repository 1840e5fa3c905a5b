"""Spools the continuous signals for the report's charts to a file, so that memory use stays constant."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from typing import IO

import numpy as np
from numpy.typing import NDArray

from haulsense.decisions import Decision

COLUMNS = ("time_s", "speed_kmh", "slip", "friction_in_use", "peak_friction")
MAX_ROWS_PER_CHART = 200

type Rows = NDArray[np.float64]  # NaN means "not available"


class SampleSpool:
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._row_count = file, 0

    def add_decisions(self, decisions: Sequence[Decision], times_s: Sequence[float]) -> None:
        rows = [
            (time_s, driving.speed_kmh, report.slip, report.friction_in_use, report.peak_friction)
            for (_, report, driving), time_s in zip(decisions, times_s, strict=True)
        ]
        self._file.write(np.array(rows, np.float64).tobytes())
        self._row_count += len(rows)

    def read_rows(self, start_s: float, end_s: float) -> Rows:
        """Return at most `MAX_ROWS_PER_CHART` evenly spaced rows. Call after the last `add_decisions`."""
        start, stop = (
            bisect_left(range(self._row_count), time_s, key=lambda index: self._read_row(index)[0])
            for time_s in (start_s, end_s)
        )
        step = max(math.ceil((stop - start) / MAX_ROWS_PER_CHART), 1)
        return np.array([self._read_row(index) for index in range(start, stop, step)]).reshape(
            -1, len(COLUMNS)
        )

    def _read_row(self, index: int) -> Rows:
        row_bytes = len(COLUMNS) * np.float64().nbytes
        self._file.seek(index * row_bytes)
        return np.frombuffer(self._file.read(row_bytes), np.float64)
