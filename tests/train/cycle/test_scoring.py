import numpy as np

from haulsense.decisions import Cycle
from haulsense_train.cycle.drives import SPEED_SIGNAL_NAME, Drive
from haulsense_train.cycle.scoring import score_predictions

URBAN, SUBURBAN, EXPRESSWAY, MIXED, _, NOT_AVAILABLE = Cycle


def compute_score(labels, predictions):
    """Score `predictions` against `labels`. Each element represents 500 m."""
    drive = Drive("", {SPEED_SIGNAL_NAME: np.full(50 * len(labels), 36.0)}, np.repeat(labels, 50))
    return score_predictions([(drive, np.repeat(predictions, 50))])


def test_score_excludes_first_500_m_of_each_segment():
    score = compute_score(
        [URBAN] * 3 + [EXPRESSWAY] * 3, [NOT_AVAILABLE, URBAN, URBAN, URBAN, URBAN, EXPRESSWAY]
    )
    assert score.recall_pct == {"urban": 100, "expressway": 50}
    assert (score.balanced_pct, score.changes_per_road_change) == (75, 1)


def test_mixed_and_not_available_count_as_errors_but_not_as_changes():
    score = compute_score([SUBURBAN] * 5, [SUBURBAN, MIXED, SUBURBAN, NOT_AVAILABLE, SUBURBAN])
    assert (score.balanced_pct, score.prediction_change_count, score.changes_per_road_change) == (50, 0, None)


def test_score_excludes_unlabelled_samples():
    score = compute_score([NOT_AVAILABLE] * 3, [URBAN, SUBURBAN, URBAN])
    assert (score.balanced_pct, score.prediction_change_count) == (None, 0)
