"""The warnings that have a position, in compact columns."""

import math
from array import array
from typing import Any

import numpy as np
from numpy.typing import NDArray

from haulsense.decisions import WARNING_STATUSES
from haulsense.fleet.reader import FleetRecord

UNDATED_S = -math.inf
SEVERITY_BY_STATUS = {status.label: float(status) for status in WARNING_STATUSES}
ROW_TYPE = np.dtype(
    [
        (name, float)
        for name in ("time_s", "truck_index", "latitude", "longitude", "severity", "peak_friction")
    ]
)

type Rows = NDArray[Any]  # of `ROW_TYPE`


class WarningTable:
    def __init__(self) -> None:
        self._values = array("d")

    def add_warning(self, warning: FleetRecord, time_s: float, truck_index: int) -> int:
        """Return the index for `set_time`."""
        assert warning.latitude is not None
        assert warning.longitude is not None
        index, severity = len(self._values), SEVERITY_BY_STATUS.get(warning.status, 1.0)
        friction = math.nan if warning.peak_friction is None else warning.peak_friction
        self._values.extend((time_s, truck_index, warning.latitude, warning.longitude, severity, friction))
        return index

    def set_time(self, index: int, time_s: float) -> None:
        self._values[index] = time_s

    def sort_rows(self) -> Rows:
        """Return the rows in an order that is independent of the input's, undated ones first."""
        rows = np.frombuffer(self._values, ROW_TYPE)
        return rows[np.lexsort((rows["longitude"], rows["latitude"], rows["time_s"]))]
