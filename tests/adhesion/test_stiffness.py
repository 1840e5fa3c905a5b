"""Variances are compared in slip per meganewton, above the absolute tolerance of `pytest.approx`."""

from dataclasses import replace

import numpy as np
import pytest

from haulsense.adhesion.stiffness import SlipStiffnessEstimator


def build_estimator(**fields):
    """Build an estimator with a slope of 10 at an axle load of 100 kN."""
    estimator = SlipStiffnessEstimator(
        recent_compliance_per_n=1e-6, dry_compliance_per_n=1e-6, compliance_variance=0.25e-12, load_n=1e5
    )
    return replace(estimator, **fields)


def test_prior_is_a_slope_of_11_with_100_percent_std():
    default, reset = SlipStiffnessEstimator(), build_estimator()
    reset.reset_prior(50_000)
    for estimator, load_n in (default, 7_400 * 9.81), (reset, 50_000):
        compliances = [estimator.dry_compliance_per_n, estimator.recent_compliance_per_n]
        assert [*compliances, estimator.compliance_variance**0.5] == pytest.approx([1 / (11 * load_n)] * 3)
        assert (estimator.load_n, estimator.relative_std, estimator.offset_std) == pytest.approx(
            (load_n, 1, 0.02)
        )


def test_prediction_adds_random_walk_variance():
    estimator = build_estimator(offset_variance=1e-6)
    estimator.predict_state(2.0)
    assert estimator.offset_variance == pytest.approx(1e-6 + 0.0002**2 * 2)
    assert estimator.relative_std**2 == pytest.approx(0.25 + 0.12**2 * 2)


def test_compliance_variance_stops_growing_at_the_dry_compliance_squared():
    estimator = build_estimator(compliance_variance=1.01e-12)
    estimator.predict_state(2.0)
    assert estimator.relative_std**2 == pytest.approx(1.01)


def test_update_equals_the_information_form_of_the_kalman_filter():
    estimator = build_estimator(offset=0.01, covariance=-2e-9)
    estimator.update_state(0.1, 20_000, 0.045, 0.003, ice_possible=False)
    prior_information = np.linalg.inv([[0.02**2, -2e-3], [-2e-3, 0.25]])
    jacobian, measurement_variance = np.array([1, 0.02]), 0.003**2 + 0.002**2
    covariance = np.linalg.inv(prior_information + np.outer(jacobian, jacobian) / measurement_variance)
    state = covariance @ (prior_information @ [0.01, 1] + jacobian * 0.045 / measurement_variance)
    assert [estimator.offset, estimator.recent_compliance_per_n * 1e6] == pytest.approx(state)
    variances = estimator.offset_variance, estimator.covariance * 1e6, estimator.compliance_variance * 1e12
    assert variances == pytest.approx(covariance[np.triu_indices(2)])


def test_offset_and_stiffness_converge_on_a_linear_tyre():
    estimator = SlipStiffnessEstimator()
    for index in range(600):
        force_n = 2_000 * (index % 10)
        estimator.predict_state(0.1)
        estimator.update_state(0.1, force_n, 0.015 + force_n / 1.2e6, 0.001, ice_possible=False)
    assert (estimator.offset, estimator.dry_stiffness_kn) == pytest.approx((0.015, 1200), rel=0.02)


@pytest.mark.parametrize(("raw_slip", "variance"), [(0.0119, 0.003**2), (0.0121, 0.0121**2 / 4)])
def test_innovation_beyond_4_sigma_is_downweighted(raw_slip, variance):
    estimator = build_estimator(offset_variance=0.001**2)  # with two std of 0.002, the total std is 0.003
    estimator.update_state(0.1, 0, raw_slip, 0.002, ice_possible=False)
    assert estimator.offset == pytest.approx(raw_slip * 0.001**2 / variance)


@pytest.mark.parametrize(("raw_slip", "expected"), [(-0.119, -0.119), (-0.122, -0.11)])
def test_offset_beyond_12_percent_is_rejected(raw_slip, expected):
    estimator = build_estimator(offset=-0.11)
    estimator.update_state(0.1, 0, raw_slip, 0, ice_possible=False)
    assert estimator.offset == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize(("raw_slip", "expected_slope"), [(0.0, 50), (0.3, 1)])
def test_recent_slope_is_bounded(raw_slip, expected_slope):
    estimator = build_estimator(offset_variance=0.0, compliance_variance=1e-10)
    estimator.update_state(0.1, 20_000, raw_slip, 0, ice_possible=False)
    assert 1 / (estimator.recent_compliance_per_n * 1e5) == pytest.approx(expected_slope)


@pytest.mark.parametrize(("offset_std", "expected"), [(0.0099, True), (0.0101, False)])
def test_offset_is_known_below_1_percent_std(offset_std, expected):
    assert build_estimator(offset_variance=offset_std**2).is_offset_known() is expected


@pytest.mark.parametrize(("learned_s", "expected_kn"), [(11.9, None), (12.1, pytest.approx(1000))])
def test_dry_stiffness_is_known_after_12_s(learned_s, expected_kn):
    assert build_estimator(learned_s=learned_s).dry_stiffness_kn == expected_kn


@pytest.mark.parametrize(
    ("learned_s", "ratio", "ice_possible", "tau_s"),
    [
        (11.9, 2.0, True, 6.95),
        (12.1, 0.84, False, 6),
        (12.1, 0.86, False, 12.1),
        (100, 0.99, False, 45),
        (20, 1.01, False, 60),
        (100, 2.0, False, 90),
        (500, 1.34, True, 1200),
        (500, 1.36, True, np.inf),
    ],
)
def test_dry_compliance_time_constant_depends_on_direction_and_temperature(
    learned_s, ratio, ice_possible, tau_s
):
    estimator = build_estimator(
        recent_compliance_per_n=ratio * 1e-6, relative_std=0.05, learned_s=learned_s - 0.1
    )
    estimator.update_state(0.1, 10_000, ratio * 0.01, 0, ice_possible)
    assert np.log(estimator.dry_compliance_per_n * 1e6) == pytest.approx(np.log(ratio) * 0.1 / tau_s)


@pytest.mark.parametrize(
    ("force_n", "ratio", "relative_std", "expected_s"),
    [
        (4_100, 0.5, 0.24, 0.1),
        (3_900, 0.5, 0.24, 0),
        (4_100, 0.5, 0.26, 0),
        (4_100, 2, 0.49, 0.1),
        (4_100, 2, 0.51, 0),
    ],
)
def test_dry_compliance_requires_excitation_and_a_small_std(force_n, ratio, relative_std, expected_s):
    estimator = build_estimator(recent_compliance_per_n=ratio * 1e-6, relative_std=relative_std)
    estimator.update_state(0.1, force_n, ratio * 1e-6 * force_n, 0, ice_possible=False)
    assert estimator.learned_s == expected_s


@pytest.mark.parametrize(
    ("load_n", "expected"), [(79e3, 100 / 79), (81e3, 1), (124e3, 1), (126e3, 100 / 126)]
)
def test_load_change_beyond_25_percent_scales_the_compliance(load_n, expected):
    estimator = build_estimator(learned_s=60.0)
    estimator.update_load(load_n, load_change_possible=True)
    assert [estimator.dry_compliance_per_n, estimator.recent_compliance_per_n] == pytest.approx(
        [expected * 1e-6] * 2
    )
    assert estimator.load_n == pytest.approx(1e5 / expected)


def test_load_change_restarts_the_learning():
    estimator = build_estimator(learned_s=60.0, offset_variance=1e-8, covariance=1e-10)
    estimator.update_load(50_000, load_change_possible=True)
    assert (estimator.learned_s, estimator.offset_std, estimator.covariance) == pytest.approx((2, 0.004, 0))
    assert estimator.compliance_variance**0.5 == pytest.approx(estimator.dry_compliance_per_n / 2)


@pytest.mark.parametrize(("learned_s", "expected_per_n"), [(60.0, 1e-6), (0.0, 2e-6)])
def test_revised_load_estimate_scales_only_an_unlearned_compliance(learned_s, expected_per_n):
    estimator = build_estimator(learned_s=learned_s)
    estimator.update_load(50_000, load_change_possible=False)
    assert (estimator.load_n, estimator.dry_compliance_per_n) == pytest.approx((50_000, expected_per_n))


def test_restored_values_count_as_learned():
    estimator = SlipStiffnessEstimator()
    estimator.restore_offset(0.03)
    estimator.restore_stiffness(800)
    assert (estimator.offset, estimator.offset_std, estimator.learned_s) == pytest.approx((0.03, 0.004, 36))
    assert (estimator.dry_stiffness_kn, estimator.recent_compliance_per_n) == pytest.approx((800, 1.25e-6))


@pytest.mark.parametrize("sign", [1, -1])
def test_restored_offset_is_bounded_and_uncorrelated(sign):
    estimator = build_estimator(covariance=1e-9)
    estimator.restore_offset(0.2 * sign)
    assert (estimator.offset, estimator.covariance) == (0.12 * sign, 0)


@pytest.mark.parametrize(
    ("stiffness_kn", "is_valid"), [(299, False), (301, True), (3_990, True), (4_010, False)]
)
def test_stiffness_is_restored_and_exported_only_for_a_slope_from_3_to_40(stiffness_kn, is_valid):
    restored = build_estimator()
    restored.restore_stiffness(stiffness_kn)
    assert (restored != build_estimator()) is is_valid
    learned = build_estimator(dry_compliance_per_n=1e-3 / stiffness_kn, learned_s=60.0)
    assert learned.dry_stiffness_kn == (pytest.approx(stiffness_kn) if is_valid else None)


@pytest.mark.parametrize(
    ("ratio", "ice_possible", "provisional_s", "expected_s"),
    [
        (1.34, False, 12.0, (36.1, 11.9)),
        (1.36, False, 12.0, (0, 0)),
        (3.29, True, 12.0, (36.1, 11.9)),
        (3.31, True, 12.0, (0, 0)),
        (3.31, False, 0.05, (36.1, 0)),
    ],
)
def test_provisional_stiffness_that_no_road_explains_is_relearned(
    ratio, ice_possible, provisional_s, expected_s
):
    estimator = build_estimator(
        recent_compliance_per_n=ratio * 1e-6, relative_std=0.05, learned_s=36.0, provisional_s=provisional_s
    )
    estimator.update_state(0.1, 10_000, ratio * 0.01, 0, ice_possible)
    assert (estimator.learned_s, estimator.provisional_s) == pytest.approx(expected_s)


def test_only_a_restored_stiffness_is_provisional():
    estimator = build_estimator()
    assert estimator.provisional_s == 0
    estimator.restore_stiffness(800)
    assert estimator.provisional_s == 12


@pytest.mark.parametrize(
    ("force_n", "ratio", "learned_s", "is_updated"),
    [
        (-10_000, 0.59, 3.1, False),
        (-10_000, 0.61, 3.1, True),
        (-10_000, 0.59, 2.9, True),
        (10_000, 0.59, 3.1, True),
    ],
)
def test_overstated_retarder_force_does_not_update_the_dry_compliance(force_n, ratio, learned_s, is_updated):
    estimator = build_estimator(recent_compliance_per_n=ratio * 1e-6, relative_std=0.05, learned_s=learned_s)
    estimator.update_state(0.1, force_n, ratio * 1e-6 * force_n, 0, ice_possible=False)
    assert (estimator.learned_s > learned_s) is is_updated
