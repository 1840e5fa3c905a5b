import pytest

from haulsense.adhesion.noise import NoiseEstimator


@pytest.mark.parametrize(("step_kmh", "expected_std_kmh"), [(0.3, 0.18), (0.55, 0.33), (5.0, 0.36)])
def test_noise_converges_to_the_limited_step_with_a_3_s_time_constant(step_kmh, expected_std_kmh):
    estimator = NoiseEstimator()
    for index in range(1, 31):
        estimator.update_estimate(0.1, step_kmh * (index % 2), braked=False)
    remaining_fraction = (1 - 0.1 / 3) ** 30
    assert estimator.noise_kmh.value == pytest.approx(
        expected_std_kmh + (0.1 - expected_std_kmh) * remaining_fraction
    )


def test_noise_is_not_updated_under_braking():
    estimator = NoiseEstimator()
    estimator.update_estimate(0.1, 0.5, braked=True)
    assert (estimator.noise_kmh.value, estimator.bump_kmh) == (0.1, 0.5)


def test_bump_rises_immediately_and_decays_geometrically():
    estimator, bumps_kmh = NoiseEstimator(), []
    for difference_kmh in -2.0, -2.0, -2.0, 1.0:
        estimator.update_estimate(0.1, difference_kmh, braked=False)
        bumps_kmh.append(estimator.bump_kmh)
    assert bumps_kmh == pytest.approx([2, 1.4, 0.98, 3])


def test_reset_clears_the_bump_and_the_previous_difference():
    estimator = NoiseEstimator(bump_kmh=2.0, previous_difference_kmh=2.0)
    estimator.reset_bump()
    assert estimator == NoiseEstimator()
