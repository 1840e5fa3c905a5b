"""Clusters warnings by position and time, in linear time.

In time order, a warning joins the nearest cluster whose centre is within `RADIUS_M` and whose last warning
is at most `MAX_GAP_S` old. Unlike single linkage, this does not chain a whole snowy road into one spot.
"""

import math
from array import array
from itertools import product

import numpy as np
from numpy.typing import NDArray

from haulsense.fleet.warning_table import UNDATED_S, Rows

RADIUS_M = 300.0  # a position can be 5 s old, which is 120 m at 85 km/h, and trucks react at different points
MAX_GAP_S = 6 * 3600.0  # ice forms and thaws within a night
EARTH_RADIUS_M = 6_371_000.0
CELL_M = 2 * RADIUS_M  # the sphere around a warning then intersects at most 8 cells
AXIS_CELL_COUNT = 1 << 16
CHUNK_ROW_COUNT = 8192
NO_CLUSTER = -1
STRIDES = np.array([AXIS_CELL_COUNT**2, AXIS_CELL_COUNT, 1])
NEIGHBOUR_OFFSETS = [int(STRIDES @ corner) for corner in product((0, 1), repeat=3)]


def compute_points_m(rows: Rows) -> NDArray[np.float64]:
    """Return Earth-centred coordinates, which have no discontinuity at a pole or at 180 degrees."""
    latitudes, longitudes = np.radians(rows["latitude"]), np.radians(rows["longitude"])
    radii = np.cos(latitudes)
    points = np.column_stack([radii * np.cos(longitudes), radii * np.sin(longitudes), np.sin(latitudes)])
    points *= EARTH_RADIUS_M
    return points


def assign_clusters(rows: Rows) -> NDArray[np.int64]:
    """Return the cluster index of each of `rows`, which are in time order."""
    grid, labels = _ClusterGrid(), array("q")
    for start_index in range(0, len(rows), CHUNK_ROW_COUNT):
        chunk = rows[start_index : start_index + CHUNK_ROW_COUNT]
        points_m = compute_points_m(chunk)
        times_s = np.where(chunk["time_s"] == UNDATED_S, -2 * MAX_GAP_S, chunk["time_s"])
        corner_cells = np.floor((points_m - RADIUS_M) / CELL_M).astype(np.int64) @ STRIDES
        labels.extend(
            map(grid.add_point, points_m.tolist(), times_s.tolist(), corner_cells.tolist(), strict=True)
        )
    return np.frombuffer(labels, np.int64)


class _ClusterGrid:
    """Clusters in columns, with a linked list for each cell. A million objects would use too much memory."""

    def __init__(self) -> None:
        self._centres_m, self._last_times_s = array("d"), array("d")
        self._sizes, self._next_clusters = array("q"), array("q")
        self._first_cluster_by_cell: dict[int, int] = {}

    def add_point(self, point_m: list[float], time_s: float, corner_cell: int) -> int:
        nearest, min_distance_m = NO_CLUSTER, RADIUS_M
        for offset in NEIGHBOUR_OFFSETS:
            cell, previous = corner_cell + offset, NO_CLUSTER
            cluster = self._first_cluster_by_cell.get(cell, NO_CLUSTER)
            while cluster != NO_CLUSTER:
                if time_s - self._last_times_s[cluster] > MAX_GAP_S:
                    self._unlink_cluster(cluster, cell, previous)
                else:
                    distance_m, previous = math.dist(point_m, self._get_centre_m(cluster)), cluster
                    if distance_m <= min_distance_m:
                        nearest, min_distance_m, link = cluster, distance_m, cell
                cluster = self._next_clusters[cluster]
        if nearest == NO_CLUSTER:
            return self._create_cluster(point_m, time_s)
        self._extend_cluster(nearest, link, point_m, time_s)
        return nearest

    def _get_centre_m(self, cluster: int) -> array[float]:
        return self._centres_m[3 * cluster : 3 * cluster + 3]

    def _create_cluster(self, point_m: list[float], time_s: float) -> int:
        cluster = len(self._sizes)
        self._centres_m.extend(point_m)
        self._last_times_s.append(time_s)
        self._sizes.append(1)
        self._next_clusters.append(NO_CLUSTER)
        self._link_cluster(cluster, _compute_cell(point_m))
        return cluster

    def _extend_cluster(self, cluster: int, cell: int, point_m: list[float], time_s: float) -> None:
        size = self._sizes[cluster] = self._sizes[cluster] + 1
        self._last_times_s[cluster] = time_s
        centre_m = [
            old + (new - old) / size for old, new in zip(self._get_centre_m(cluster), point_m, strict=True)
        ]
        self._centres_m[3 * cluster : 3 * cluster + 3] = array("d", centre_m)
        if (new_cell := _compute_cell(centre_m)) != cell:
            previous, current = NO_CLUSTER, self._first_cluster_by_cell[cell]
            while current != cluster:
                previous, current = current, self._next_clusters[current]
            self._unlink_cluster(cluster, cell, previous)
            self._link_cluster(cluster, new_cell)

    def _link_cluster(self, cluster: int, cell: int) -> None:
        self._next_clusters[cluster] = self._first_cluster_by_cell.get(cell, NO_CLUSTER)
        self._first_cluster_by_cell[cell] = cluster

    def _unlink_cluster(self, cluster: int, cell: int, previous: int) -> None:
        if previous == NO_CLUSTER:
            self._first_cluster_by_cell[cell] = self._next_clusters[cluster]
        else:
            self._next_clusters[previous] = self._next_clusters[cluster]


def _compute_cell(point_m: list[float]) -> int:
    x_m, y_m, z_m = point_m
    return int((x_m // CELL_M * AXIS_CELL_COUNT + y_m // CELL_M) * AXIS_CELL_COUNT + z_m // CELL_M)
