"""Slippery spots. They are stored in columns, and converted to objects only while they are written."""

import math
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime

import msgspec
import numpy as np
from numpy.typing import NDArray

from haulsense.decisions import Status
from haulsense.fleet.clustering import assign_clusters, compute_points_m
from haulsense.fleet.warning_table import UNDATED_S, Rows
from haulsense.records.position import DECIMAL_PLACES


class Spot(msgspec.Struct, frozen=True):
    latitude: float
    longitude: float
    truck_count: int
    trucks: list[str]
    warning_count: int
    worst_status: str
    min_peak_friction: float | None
    first_time: datetime | None
    last_time: datetime | None
    likely_sensor_fault: bool  # all of `trucks` are flagged


def convert_time(time_s: float) -> datetime | None:
    return None if time_s == UNDATED_S else datetime.fromtimestamp(round(time_s), UTC)


class SpotTable:
    """Iterates over the spots with the most trucks first, and then the latest."""

    def __init__(self, rows: Rows, truck_names: Sequence[str]) -> None:
        self.flagged_trucks: Collection[str] = ()
        self._truck_names = truck_names
        labels = assign_clusters(rows)
        self._warning_counts = np.bincount(labels)
        spot_count = len(self._warning_counts)
        x_m, y_m, z_m = (np.bincount(labels, axis_m) for axis_m in compute_points_m(rows).T)
        self._latitudes = np.degrees(np.arctan2(z_m, np.hypot(x_m, y_m)))
        self._longitudes = np.degrees(np.arctan2(y_m, x_m))

        def reduce_column(function: np.ufunc, name: str) -> NDArray[np.float64]:
            results = np.full(spot_count, np.nan)
            function.at(results, labels, rows[name])
            return results

        self._first_times_s = reduce_column(np.fmin, "time_s")
        self._last_times_s = reduce_column(np.fmax, "time_s")
        self._severities = reduce_column(np.fmax, "severity")
        self._frictions = reduce_column(np.fmin, "peak_friction")
        pairs = np.unique(labels * len(truck_names) + rows["truck_index"].astype(np.int64))
        self._pair_spots, self._pair_trucks = np.divmod(pairs, len(truck_names))
        self._truck_counts = np.bincount(self._pair_spots)
        self.confirmed_count = int((self._truck_counts > 1).sum())

    def __len__(self) -> int:
        return len(self._warning_counts)

    def __iter__(self) -> Iterator[Spot]:
        end_indices = np.cumsum(self._truck_counts)
        for index in np.lexsort((-self._last_times_s, -self._truck_counts)):
            end_index, friction = end_indices.item(index), self._frictions.item(index)
            truck_indices = self._pair_trucks[end_index - self._truck_counts.item(index) : end_index]
            trucks = sorted(self._truck_names[truck_index] for truck_index in truck_indices.tolist())
            yield Spot(
                latitude=round(self._latitudes.item(index), DECIMAL_PLACES),
                longitude=round(self._longitudes.item(index), DECIMAL_PLACES),
                truck_count=len(trucks),
                trucks=trucks,
                warning_count=self._warning_counts.item(index),
                worst_status=Status(int(self._severities.item(index))).label,
                min_peak_friction=None if math.isnan(friction) else friction,
                first_time=convert_time(self._first_times_s.item(index)),
                last_time=convert_time(self._last_times_s.item(index)),
                likely_sensor_fault=all(truck in self.flagged_trucks for truck in trucks),
            )

    def count_spots_by_truck(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Return each truck's number of spots, and of those at which no other truck warned."""
        is_unconfirmed, truck_count = self._truck_counts[self._pair_spots] == 1, len(self._truck_names)
        return (
            np.bincount(self._pair_trucks, minlength=truck_count),
            np.bincount(self._pair_trucks[is_unconfirmed], minlength=truck_count),
        )
