"""The paper's six features, over any interval of a drive."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from haulsense.cycle.gears import MIN_MOVING_SPEED_KMH, GearBand, GearClassifier
from haulsense.errors import InputError
from haulsense_train.arrays import Array
from haulsense_train.cycle.drives import SPEED_SIGNAL_NAME, Drive
from haulsense_train.simulator.route.roads import ROAD_TYPES

FEATURE_NAMES = (
    "mean speed, km/h",
    "accelerator, %",
    *(f"{band.name.lower()} gear share" for band in GearBand),
)
SEGMENT_LENGTH_M = 3000.0
MAX_STANDSTILL_S = 300  # later standstill samples are excluded, as they would dominate the segment's means


class Segments(NamedTuple):
    rows: Array  # one column per FEATURE_NAMES entry; NaN if the signal is not available
    labels: Array


class PrefixSums:
    """Prefix sums of a drive's signals, for computing the features of any interval in O(1)."""

    def __init__(self, drive: Drive) -> None:
        speed_kmh = drive.signals[SPEED_SIGNAL_NAME]
        times_s = np.arange(len(speed_kmh))
        last_motion_s = np.maximum.accumulate(np.where(speed_kmh >= MIN_MOVING_SPEED_KMH, times_s, 0))
        accelerator_pct = drive.signals.get("accelerator_pct", np.full(len(times_s), np.nan))
        bands = _compute_gear_bands(drive)[:, None]
        one_hot_bands = np.where(np.isnan(bands), np.nan, bands == list(GearBand))
        values = np.column_stack([speed_kmh, accelerator_pct, one_hot_bands])
        values[np.isnan(speed_kmh) | (times_s - last_motion_s > MAX_STANDSTILL_S)] = np.nan
        self._sums = _compute_prefix_sums(np.nan_to_num(values))
        self._counts = _compute_prefix_sums(~np.isnan(values))
        self.odometer_m = _compute_prefix_sums(
            drive.sample_distances_m
        )  # before each sample, and after the last

    def compute_features(self, starts_s: Array, ends_s: Array) -> Array:
        counts = self._counts[ends_s] - self._counts[starts_s]
        return np.asarray((self._sums[ends_s] - self._sums[starts_s]) / np.where(counts > 0, counts, np.nan))

    def find_boundaries_s(self, start_s: int, end_s: int) -> Array:
        """Return the times that divide [`start_s`, `end_s`) into equal segments of about 3 km."""
        start_m, end_m = self.odometer_m[[start_s, end_s]]
        segment_count = max(round((end_m - start_m) / SEGMENT_LENGTH_M), 1)
        boundaries_m = np.linspace(start_m, end_m, segment_count + 1)[1:-1]
        return np.array([start_s, *np.searchsorted(self.odometer_m, boundaries_m), end_s])


def extract_segments(drive: Drive) -> Segments:
    """Extract single-label segments, as the paper does. Skip intervals under `SEGMENT_LENGTH_M` / 2."""
    sums = PrefixSums(drive)
    rows, labels = [np.empty((0, len(FEATURE_NAMES)))], []
    for start_s, end_s in pairwise([0, *(np.flatnonzero(np.diff(drive.road)) + 1).tolist(), len(drive.road)]):
        length_m = sums.odometer_m[end_s] - sums.odometer_m[start_s]
        if drive.road[start_s] in ROAD_TYPES and length_m >= SEGMENT_LENGTH_M / 2:
            boundaries_s = sums.find_boundaries_s(start_s, end_s)
            rows.append(sums.compute_features(boundaries_s[:-1], boundaries_s[1:]))
            labels += [drive.road[start_s]] * (len(boundaries_s) - 1)
    return Segments(np.concatenate(rows), np.array(labels, int))


def concatenate_segments(segment_sets: list[Segments]) -> Segments:
    return Segments(*map(np.concatenate, zip(*segment_sets, strict=True)))


def validate_class_counts(segments: Segments, min_count: int) -> None:
    for road in ROAD_TYPES:
        if (segment_count := int((segments.labels == road).sum())) < min_count:
            raise InputError(
                f"the paper's method requires at least {min_count} {road.label} segments of about 3 km, "
                f"found {segment_count}; label more data, or omit --no-simulation"
            )


def _compute_prefix_sums(values: Array) -> Array:
    return np.insert(np.cumsum(values, axis=0), 0, 0, axis=0)


def _compute_gear_bands(drive: Drive) -> Array:
    nan_column = np.full(len(drive.road), np.nan)
    columns = [
        drive.signals.get(name, nan_column) for name in ("engine_speed_rpm", "current_gear", "gear_ratio")
    ]
    nullable_columns = [np.where(np.isnan(column), np.array(None), column).tolist() for column in columns]
    speeds_kmh = np.nan_to_num(drive.signals[SPEED_SIGNAL_NAME]).tolist()
    return np.array(
        list(map(GearClassifier().classify_gear, speeds_kmh, *nullable_columns, strict=True)), float
    )
