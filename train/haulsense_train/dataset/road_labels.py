"""Reads road labels from a label sheet, and assigns them to the samples of a log."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from haulsense.decisions import Cycle
from haulsense.errors import InputError
from haulsense_train.arrays import Array
from haulsense_train.dataset.storage import LABELS
from haulsense_train.dataset.traces import Trace
from haulsense_train.labels import Label, describe_log_times, read_labels, validate_label_end

ROADS_BY_NAME = {road.label: road for road in LABELS}
MAX_TIME_S = 1e15  # after every sample, and within the range of int64


def read_road_labels(labels_path: Path, log_directory: Path) -> dict[Path, list[Label]]:
    """Return the labels by log path. Reject overlapping intervals with different values."""
    labels_by_path = defaultdict(list)
    for label in read_labels(labels_path, "road", list(ROADS_BY_NAME), log_directory):
        labels_by_path[label.log].append(label)
    for log_path, labels in labels_by_path.items():
        labels.sort()
        max_end_label = labels[0]
        for label in labels[1:]:
            if label.start_s < max_end_label.end_s and label.value != max_end_label.value:
                raise InputError(
                    f"{labels_path}: {log_path.name} has overlapping {max_end_label.value} and {label.value} "
                    f"labels at {label.start_s:g} s; set the end of one row to the start of the other"
                )
            max_end_label = max(max_end_label, label, key=lambda candidate: candidate.end_s)
    return dict(sorted(labels_by_path.items()))


def label_samples(trace: Trace, labels: Sequence[Label]) -> Array:
    """Return the Cycle value for each sample of `trace`, or NOT_AVAILABLE outside all `labels`."""
    sample_labels = np.full(len(trace.time_s), Cycle.NOT_AVAILABLE, np.int8)
    for label in labels:
        # A label applies to the samples whose midpoint is in its interval.
        bounds_s = [math.ceil(min(time_s, MAX_TIME_S) - 0.5) for time_s in (label.start_s, label.end_s)]
        start_index, end_index = np.searchsorted(trace.time_s, bounds_s)
        if np.isnan(trace.values[start_index:end_index, 0]).all():
            raise InputError(
                f"no speed samples in the {label.value} interval starting at {label.start_s:g} s "
                f"(label sheet line {label.line_number}); {describe_log_times(trace.end_s, trace.gaps)}"
            )
        validate_label_end(label, trace.end_s, trace.gaps)
        sample_labels[start_index:end_index] = ROADS_BY_NAME[label.value]
    return sample_labels
