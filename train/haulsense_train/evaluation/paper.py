"""Loads segments for the cycle paper's protocol and baselines."""

from collections.abc import Callable
from functools import partial

import numpy as np

from haulsense.progress import ProgressFactory, ignore_progress
from haulsense_train.arrays import Array
from haulsense_train.cycle.drives import Drive
from haulsense_train.cycle.paper.baseline import predict_offline, predict_online
from haulsense_train.cycle.paper.classifiers import EPOCH_COUNT, train_mlp_epochs
from haulsense_train.cycle.paper.protocol import run_protocol
from haulsense_train.cycle.paper.segments import (
    FEATURE_NAMES,
    Segments,
    concatenate_segments,
    extract_segments,
    validate_class_counts,
)
from haulsense_train.evaluation.data_sources import DataSources
from haulsense_train.results import EvaluationResults

QUICK_EPOCH_COUNT = 3


def run_cycle_experiments(
    sources: DataSources, progress: ProgressFactory = ignore_progress
) -> EvaluationResults:
    training_segments = _load_segments(sources, held_out=False, progress=progress)
    held_out_segments = _load_segments(sources, held_out=True, progress=progress)
    epoch_count = _get_epoch_count(sources)
    return run_protocol(
        training_segments, held_out_segments, sources.name, sources.seed, epoch_count, progress
    )


def train_baselines(
    sources: DataSources, progress: ProgressFactory = ignore_progress
) -> dict[str, Callable[[Drive], Array]]:
    training_segments = _load_segments(sources, held_out=False, progress=progress)
    validate_class_counts(training_segments, 1)
    epoch_count = _get_epoch_count(sources)
    with progress("The paper's MLP", epoch_count, "epoch") as advance_progress:
        for classifier in train_mlp_epochs(*training_segments, sources.seed, epoch_count):  # noqa: B007
            advance_progress(1)
    return {
        "paper's MLP, live": partial(predict_online, classifier),
        "paper's MLP, in hindsight": partial(predict_offline, classifier),
    }


def _get_epoch_count(sources: DataSources) -> int:
    return QUICK_EPOCH_COUNT if sources.quick else EPOCH_COUNT


def _load_segments(sources: DataSources, held_out: bool, progress: ProgressFactory) -> Segments:
    segment_sets = [Segments(np.empty((0, len(FEATURE_NAMES))), np.empty(0, int))]
    with progress("Extracting segments", None, "drive") as advance_progress:
        for drive in sources.iterate_drives(held_out):
            segment_sets.append(extract_segments(drive))
            advance_progress(1)
    return concatenate_segments(segment_sets)
