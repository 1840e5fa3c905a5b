"""The paper's experiments: both classifiers on raw labels, and on labels reassigned by the MLP."""

import time
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from haulsense.decisions import Cycle
from haulsense.progress import ProgressFactory, ignore_progress
from haulsense_train.arrays import Array
from haulsense_train.cycle.paper.classifiers import Classifier, fit_naive_bayes, train_mlp_epochs
from haulsense_train.cycle.paper.segments import (
    FEATURE_NAMES,
    Segments,
    concatenate_segments,
    validate_class_counts,
)
from haulsense_train.results import BoxPlotStatistics, EvaluationResults, Table
from haulsense_train.simulator.route.roads import ROAD_TYPES

CLASSES = (*ROAD_TYPES, Cycle.MIXED)
# Thresholds on the fraction of epochs in which a segment's prediction equals its label.
KEEP_LABEL_THRESHOLD, REPLACE_LABEL_THRESHOLD = 0.5, 0.1
TRAINING_FRACTION = 0.7
MIN_SEGMENTS_PER_CLASS = 4  # so that the training and test sets both contain each road class
MLP_RUN_COUNT = 5


def reassign_labels(labels: Array, predictions: Array) -> Array:
    """Return the cleaned `labels`. `predictions` has one row per epoch of a run overfitted to all data."""
    agreement = (predictions == labels).mean(axis=0)
    modal_classes = np.argmax([(predictions == road).sum(axis=0) for road in ROAD_TYPES], axis=0)
    conditions = [agreement > KEEP_LABEL_THRESHOLD, agreement < REPLACE_LABEL_THRESHOLD]
    return np.asarray(np.select(conditions, [labels, modal_classes], Cycle.MIXED))


def split_by_class(segments: Segments, rng: np.random.Generator) -> tuple[Segments, Segments]:
    """Apply the paper's stratified 7:3 split. Segments of one drive can be in both sets."""
    is_training = np.zeros(len(segments.labels), bool)
    for road in np.unique(segments.labels):
        indices = rng.permutation(np.flatnonzero(segments.labels == road))
        is_training[indices[: max(int(TRAINING_FRACTION * len(indices)), 1)]] = True
    return _filter_segments(segments, is_training), _filter_segments(segments, ~is_training)


def run_protocol(
    training_segments: Segments,
    held_out_segments: Segments,
    source_name: str,
    seed: int,
    epoch_count: int,
    progress: ProgressFactory = ignore_progress,
) -> EvaluationResults:
    """Run all experiments. The segment sets are from disjoint drives; the paper's experiments pool them."""
    raw_segments = concatenate_segments([training_segments, held_out_segments])
    validate_class_counts(raw_segments, MIN_SEGMENTS_PER_CLASS)
    rng, confusion_tables = np.random.default_rng(seed), []
    summary_rows: list[list[str | float | None]] = []
    with progress("The paper's protocol", MLP_RUN_COUNT * epoch_count, "epoch") as advance_progress:

        def train_with_progress(rows: Array, labels: Array) -> Iterator[Classifier]:
            for classifier in train_mlp_epochs(rows, labels, seed, epoch_count):
                advance_progress(1)
                yield classifier

        fit_functions: dict[str, Callable[[Array, Array], Classifier]] = {
            "Naive Bayes": fit_naive_bayes,
            "MLP": lambda rows, labels: list(train_with_progress(rows, labels))[-1],
        }
        epoch_predictions = np.array(
            [classifier(raw_segments.rows) for classifier in train_with_progress(*raw_segments)]
        )
        clean_segments = Segments(raw_segments.rows, reassign_labels(raw_segments.labels, epoch_predictions))
        experiments = {
            "raw 3-class, drives held out": (training_segments, held_out_segments),
            "raw 3-class": split_by_class(raw_segments, rng),
            "clean 4-class": split_by_class(clean_segments, rng),
            "clean 3-class": split_by_class(
                _filter_segments(clean_segments, clean_segments.labels != Cycle.MIXED), rng
            ),
        }
        for experiment_name, (training_set, test_set) in experiments.items():
            for method_name, fit_classifier in fit_functions.items():
                if not (len(training_set.labels) and len(test_set.labels)):
                    summary_rows.append([experiment_name, method_name, *[None] * (len(CLASSES) + 2)])
                    continue
                classes = CLASSES if "4" in experiment_name else ROAD_TYPES
                predictions, cpu_time_us = _measure_inference(fit_classifier(*training_set), test_set.rows)
                recalls_pct = _compute_recalls_pct(test_set.labels, predictions)
                summary_rows.append([experiment_name, method_name, *recalls_pct, cpu_time_us])
                title = f"{experiment_name}: {method_name}"
                confusion_tables.append(_build_confusion_table(title, test_set.labels, predictions, classes))
    class_names = [road.label for road in CLASSES]
    tables = [
        Table(
            f"The cycle paper's protocol on {len(raw_segments.labels):,} segments ({source_name}), % right",
            ["data", "method", *class_names, "average", "CPU µs per sample"],
            summary_rows,
            "Judge by the first two rows. The others split segments, not drives, and the clean ones are "
            "scored on labels that the MLP itself rewrote.",
        ),
        Table(
            "Segments before and after relabelling",
            ["labels", *class_names],
            [
                [name, *np.bincount(segments.labels, minlength=len(CLASSES)).tolist()]
                for name, segments in (("raw", raw_segments), ("clean", clean_segments))
            ],
        ),
    ]
    boxes = [
        *_compute_box_statistics("raw labels", raw_segments),
        *_compute_box_statistics("clean labels", clean_segments),
    ]
    return EvaluationResults(tables, confusion_tables, boxes)


def _build_confusion_table(title: str, labels: Array, predictions: Array, classes: Sequence[Cycle]) -> Table:
    rows: list[list[str | float | None]] = [
        [
            road.label,
            *(
                _compute_percentage(predictions[labels == road] == predicted_class)
                for predicted_class in classes
            ),
        ]
        for road in classes
    ]
    return Table(title, ["label", *(road.label for road in classes)], rows)


def _measure_inference(classifier: Classifier, rows: Array) -> tuple[Array, float]:
    """Return the predictions for `rows`, and the CPU time per row in microseconds."""
    classifier(rows[:1])  # warm-up: traces the graph
    start_s = time.process_time()
    predictions = classifier(rows)
    return predictions, round(1e6 * (time.process_time() - start_s) / len(rows), 1)


def _compute_recalls_pct(labels: Array, predictions: Array) -> list[float | None]:
    """Return the recall of each class, followed by the macro average."""
    recalls = [_compute_percentage(predictions[labels == road] == road) for road in CLASSES]
    return [*recalls, round(float(np.mean([recall for recall in recalls if recall is not None])), 1)]


def _compute_percentage(mask: Array) -> float | None:
    return round(100 * float(mask.mean()), 1) if len(mask) else None


def _filter_segments(segments: Segments, mask: Array) -> Segments:
    return Segments(segments.rows[mask], segments.labels[mask])


def _compute_box_statistics(label_set_name: str, segments: Segments) -> Iterator[BoxPlotStatistics]:
    for feature_name, column in zip(FEATURE_NAMES, segments.rows.T, strict=True):
        for road in CLASSES:
            if len(values := column[(segments.labels == road) & ~np.isnan(column)]):
                q1, median, q3 = np.percentile(values, (25, 50, 75))
                max_whisker_length = 1.5 * (q3 - q1)
                inliers = values[(values >= q1 - max_whisker_length) & (values <= q3 + max_whisker_length)]
                summary = np.round([inliers.min(), q1, median, q3, inliers.max()], 4).tolist()
                yield BoxPlotStatistics(
                    label_set_name, feature_name, road.label, tuple(summary), len(values) - len(inliers)
                )
