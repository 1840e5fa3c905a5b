import pytest

from haulsense.adhesion.peak import PeakFrictionEstimator
from haulsense.decisions import Status

SETTINGS = {"low_grip_friction": 0.4, "low_grip_s": 100.0}


def build_loss(step_s, friction=0.18, confidence=0.8):
    return step_s, Status.MINOR_FAULT, friction, confidence


def build_normal_step(step_s, friction=None):
    return step_s, Status.NORMAL, friction, 0.0


def run_estimator(*steps):
    estimator = PeakFrictionEstimator()
    for step in steps:
        estimator.update_estimate(*step, SETTINGS)
    return estimator


def test_peak_is_the_mean_sliding_friction_over_90_percent():
    estimator = run_estimator(build_loss(0.1, 0.1), build_loss(0.1, 0.2), build_loss(0.1, 0.24))
    assert (estimator.peak_friction, estimator.confidence) == pytest.approx((0.18 / 0.9, 0.8))


def test_long_loss_is_averaged_with_a_600_ms_time_constant():
    estimator = run_estimator(build_loss(1.0, 0.18), build_loss(0.2, 0.45))
    assert estimator.peak_friction == pytest.approx((0.18 + 0.27 / 3) / 0.9)


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (build_loss(0.26), pytest.approx(0.2)),
        (build_loss(0.24), None),
        (build_loss(0.5, friction=None), None),
        (build_loss(0.5, confidence=0.0), None),
        ((0.5, Status.SYMPTOM, 0.18, 0.8), None),
    ],
)
def test_peak_requires_250_ms_of_a_fault_with_known_friction(step, expected):
    assert run_estimator(step).peak_friction == expected


@pytest.mark.parametrize(("gap_s", "expected"), [(0.99, pytest.approx(0.2)), (1.01, None)])
def test_losses_within_1_s_are_merged(gap_s, expected):
    assert run_estimator(build_loss(0.2), build_normal_step(gap_s), build_loss(0.2)).peak_friction == expected


@pytest.mark.parametrize(
    ("age_s", "expected"), [(9, (0.2, 0.64)), (44.1, (0.2, 0.016)), (45.1, (None, None))]
)
def test_confidence_decays_linearly_over_45_s(age_s, expected):
    estimator = run_estimator(build_loss(0.5), build_normal_step(age_s))
    assert (estimator.peak_friction, estimator.confidence) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([build_normal_step(0.36, 0.271)] * 2, None),
        ([build_normal_step(0.69, 0.271)], pytest.approx(0.2)),
        ([build_normal_step(0.71, 0.269)], pytest.approx(0.2)),
        ([(0.71, Status.SYMPTOM, 0.5, 0.8)], pytest.approx(0.2)),
        (
            [build_normal_step(0.6, 0.5), build_normal_step(0.1), build_normal_step(0.6, 0.5)],
            pytest.approx(0.2),
        ),
    ],
)
def test_700_ms_of_35_percent_more_friction_invalidate_the_peak(steps, expected):
    assert run_estimator(build_loss(0.5), *steps).peak_friction == expected


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ([build_loss(1.99)], False),
        ([build_loss(2.01)], True),
        ([build_loss(0.5), build_normal_step(0.99)], False),
        ([build_loss(0.5), build_normal_step(1.01)], True),
        ([build_loss(0.24), build_normal_step(1.01)], False),
        ([build_loss(0.5), build_normal_step(2), build_loss(0.24), build_normal_step(2)], False),
        ([build_loss(2.01, confidence=0.39)], False),
        ([build_loss(2.01, confidence=0.41)], True),
        ([build_loss(2.01, friction=0.359)], True),
        ([build_loss(2.01, friction=0.361)], False),
        ([build_loss(0.1, friction=0.459), build_loss(2.01)], True),
        ([build_loss(0.1, friction=0.461), build_loss(2.01)], False),
        ([build_loss(0.1, friction=0.8), build_normal_step(1.01), build_loss(2.01)], True),
    ],
)
def test_low_grip_advice_starts_after_an_ended_or_long_loss_at_low_friction(steps, expected):
    assert (run_estimator(*steps).low_grip_remaining_s == 100) is expected


def test_low_grip_advice_counts_down_from_zero_or_its_setting():
    assert run_estimator().low_grip_remaining_s == 0
    steps = build_loss(0.5), build_normal_step(1.5), build_normal_step(30)
    assert run_estimator(*steps).low_grip_remaining_s == pytest.approx(70)
