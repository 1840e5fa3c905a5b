"""Distance-weighted scores of predicted cycles against the drives' labels."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from haulsense.cycle.hysteresis import CYCLE_CLASSES
from haulsense.decisions import Cycle
from haulsense.inference.models import Models
from haulsense_train.arrays import Array
from haulsense_train.cycle.drives import Drive
from haulsense_train.cycle.playback import record_engine_outputs
from haulsense_train.simulator.route.roads import ROAD_TYPES

SETTLING_DISTANCE_M = 500.0  # not scored after a label change, where the class is not yet observable
NOT_AVAILABLE_COLUMN = len(CYCLE_CLASSES)


@dataclass(frozen=True)
class Score:
    confusion_km: Array  # rows: true classes; columns: predicted classes, then NOT_AVAILABLE_COLUMN
    label_change_count: int
    prediction_change_count: int  # among the three road classes

    @property
    def recall_pct(self) -> dict[str, float]:
        """Recall of each class with a non-zero scored distance."""
        return {
            cycle.label: round(100 * float(row[cycle] / row.sum()), 1)
            for cycle, row in zip(CYCLE_CLASSES, self.confusion_km, strict=True)
            if row.sum()
        }

    @property
    def balanced_pct(self) -> float | None:
        """Mean recall of the road classes. MIXED and NOT_AVAILABLE predictions count as errors."""
        recalls_pct = [
            recall_pct for label, recall_pct in self.recall_pct.items() if label != Cycle.MIXED.label
        ]
        return round(sum(recalls_pct) / len(recalls_pct), 1) if recalls_pct else None

    @property
    def changes_per_road_change(self) -> float | None:
        if not self.label_change_count:
            return None
        return round(self.prediction_change_count / self.label_change_count, 2)


def score_drives(models: Models, drives: Iterable[Drive]) -> Score:
    return score_predictions((drive, record_engine_outputs(models, drive).cycle) for drive in drives)


def score_predictions(drive_predictions: Iterable[tuple[Drive, Array]]) -> Score:
    """Score pairs of a drive and its predicted cycle for each second."""
    confusion_km = np.zeros((len(CYCLE_CLASSES), NOT_AVAILABLE_COLUMN + 1))
    label_change_count = prediction_change_count = 0
    for drive, predictions in drive_predictions:
        is_scored = np.isin(drive.road, CYCLE_CLASSES) & (
            compute_segment_offsets_m(drive) > SETTLING_DISTANCE_M
        )
        row_indices = drive.road[is_scored].astype(int)
        column_indices = np.minimum(predictions[is_scored], NOT_AVAILABLE_COLUMN).astype(int)
        np.add.at(confusion_km, (row_indices, column_indices), drive.sample_distances_m[is_scored] / 1000)
        has_road_label = np.isin(drive.road, ROAD_TYPES)
        label_change_count += _count_changes(drive.road[has_road_label])
        prediction_change_count += _count_changes(
            predictions[has_road_label & np.isin(predictions, ROAD_TYPES)]
        )
    return Score(confusion_km, label_change_count, prediction_change_count)


def compute_segment_offsets_m(drive: Drive) -> Array:
    """Return the distance since the last label change, for each sample of `drive`."""
    odometer_m = np.cumsum(drive.sample_distances_m)
    is_segment_start = np.diff(drive.road, prepend=-1) != 0
    segment_start_m = np.maximum.accumulate(
        np.where(is_segment_start, odometer_m - drive.sample_distances_m, 0)
    )
    return np.asarray(odometer_m - segment_start_m)


def _count_changes(values: Array) -> int:
    return int(np.count_nonzero(np.diff(values)))
