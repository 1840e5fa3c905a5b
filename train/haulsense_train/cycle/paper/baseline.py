"""Applies the paper's classifier to complete drives, without ground-truth segment boundaries."""

import numpy as np

from haulsense_train.arrays import Array
from haulsense_train.cycle.drives import Drive
from haulsense_train.cycle.paper.classifiers import Classifier
from haulsense_train.cycle.paper.segments import SEGMENT_LENGTH_M, PrefixSums

STRIDE_M = 100.0


def predict_online(classifier: Classifier, drive: Drive) -> Array:
    """Classify causally: every `STRIDE_M`, on a trailing window of up to `SEGMENT_LENGTH_M`."""
    sums = PrefixSums(drive)
    stride_indices = sums.odometer_m[1:] // STRIDE_M
    ends_s = np.flatnonzero(np.diff(stride_indices, prepend=-1)) + 1
    starts_s = np.searchsorted(sums.odometer_m, sums.odometer_m[ends_s] - SEGMENT_LENGTH_M)
    predictions = classifier(sums.compute_features(starts_s, ends_s))
    return np.repeat(predictions, np.diff([*ends_s, len(stride_indices) + 1]))


def predict_offline(classifier: Classifier, drive: Drive) -> Array:
    """Classify non-causally, as the paper does: one prediction for each complete 3 km segment."""
    sums = PrefixSums(drive)
    boundaries_s = sums.find_boundaries_s(0, len(drive.road))
    predictions = classifier(sums.compute_features(boundaries_s[:-1], boundaries_s[1:]))
    return np.repeat(predictions, np.diff(boundaries_s))
