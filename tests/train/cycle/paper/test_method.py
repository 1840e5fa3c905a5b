import numpy as np
import pytest

from haulsense.decisions import Cycle
from haulsense_train.cycle.drives import SPEED_SIGNAL_NAME, Drive
from haulsense_train.cycle.paper.baseline import predict_offline, predict_online
from haulsense_train.cycle.paper.classifiers import (
    build_mlp,
    fit_naive_bayes,
    sample_epoch_indices,
    train_mlp_epochs,
)
from haulsense_train.cycle.paper.protocol import reassign_labels, split_by_class
from haulsense_train.cycle.paper.segments import Segments, extract_segments

URBAN, SUBURBAN, EXPRESSWAY, MIXED = range(4)


def build_drive(*intervals):
    """Build a drive from (duration_s, speed_kmh, accelerator_pct, gear_ratio, label) `intervals`."""
    durations_s, speed_kmh, accelerator_pct, gear_ratio, labels = zip(*intervals, strict=True)
    signals = {SPEED_SIGNAL_NAME: speed_kmh, "accelerator_pct": accelerator_pct, "gear_ratio": gear_ratio}
    sampled_signals = {
        name: np.repeat(np.array(values, float), durations_s) for name, values in signals.items()
    }
    return Drive("", sampled_signals, np.repeat(labels, durations_s))


def test_features_are_means_over_single_label_3_km_segments():
    urban_intervals = [(100, 0, 0, 9, URBAN), (200, 18, 10, 9, URBAN), (200, 36, 40, 2, URBAN)]
    other_intervals = [
        (40, 90, 0, 1, SUBURBAN),
        (500, 90, 0, 1, Cycle.NOT_AVAILABLE),
        (250, 90, 50, 1, EXPRESSWAY),
    ]
    rows, labels = extract_segments(build_drive(*urban_intervals, *other_intervals))
    assert labels.tolist() == [URBAN, EXPRESSWAY, EXPRESSWAY]
    assert rows == pytest.approx(np.array([[21.6, 20, 0.2, 0.4, 0.4, 0], *[[90, 50, 0, 0, 0, 1]] * 2]))


def test_features_cap_standstill_at_300_s_and_propagate_nan():
    drive = build_drive(
        (150, 36, None, None, URBAN), (30_000, 0, None, None, URBAN), (150, 36, None, None, URBAN)
    )
    (row,), _ = extract_segments(drive)
    assert row[0] == 18
    assert np.isnan(row[1:]).all()


def test_reassign_labels_applies_published_thresholds():
    correct_epoch_counts = [51, 50, 10, 9]
    columns = [
        [URBAN] * correct_count + [SUBURBAN] * 20 + [EXPRESSWAY] * (80 - correct_count)
        for correct_count in correct_epoch_counts
    ]
    assert reassign_labels(np.full(4, URBAN), np.array(columns).T).tolist() == [
        URBAN,
        MIXED,
        MIXED,
        EXPRESSWAY,
    ]


def test_split_by_class_reproduces_published_counts():
    labels = np.repeat([EXPRESSWAY, SUBURBAN, URBAN], [28_399, 6542, 1539])
    training_set, test_set = split_by_class(
        Segments(np.arange(len(labels)), labels), np.random.default_rng(0)
    )
    assert np.bincount(training_set.labels).tolist() == [1077, 4579, 19_879]
    assert np.bincount(test_set.labels).tolist() == [462, 1963, 8520]
    assert not set(training_set.rows) & set(test_set.rows)


def test_epoch_has_1000_samples_per_class():
    labels = np.repeat([0, 1], [5000, 30])
    assert np.bincount(labels[sample_epoch_indices(labels, np.random.default_rng(0))]).tolist() == [
        1000,
        1000,
    ]


def test_mlp_matches_published_architecture():
    layer_parameters = [getattr(layer, "units", None) or layer.rate for layer in build_mlp(6, 3).layers]
    assert layer_parameters == [32, 64, 128, 256, 512, 256, 0.2, 64, 0.2, 3]


@pytest.mark.parametrize(
    "fit_classifier",
    [fit_naive_bayes, lambda *training_data: list(train_mlp_epochs(*training_data, 0, 3))[-1]],
)
def test_classifiers_fit_separable_classes_with_missing_values(fit_classifier):
    rng = np.random.default_rng(0)
    labels = rng.choice([URBAN, EXPRESSWAY], 600)
    rows = rng.normal(30 * labels[:, None], 5, (600, 6))
    rows[::3, 1] = rows[:, 5] = np.nan
    assert (fit_classifier(rows[:400], labels[:400])(rows[400:]) == labels[400:]).mean() > 0.98


def test_online_prediction_is_delayed_and_offline_prediction_is_not():
    drive = build_drive((600, 36, 0, 1, URBAN), (240, 90, 0, 1, EXPRESSWAY))

    def classify_by_speed(rows):
        return np.where(rows[:, 0] > 60, EXPRESSWAY, URBAN)

    assert predict_offline(classify_by_speed, drive).tolist() == drive.road.tolist()
    delay_s = (predict_online(classify_by_speed, drive) != drive.road).sum()
    assert delay_s == pytest.approx(
        80, abs=5
    )  # the 3 km window mean reaches 60 km/h after 2 km of expressway
