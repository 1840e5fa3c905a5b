import pytest

from haulsense.filters import FirstOrderFilter


def test_implicit_step_response_is_geometric():
    low_pass = FirstOrderFilter()
    outputs = [low_pass.update_implicit(2.0, 0.1, 0.4) for _ in range(5)]
    assert outputs == pytest.approx([2 * (1 - 0.8**count) for count in range(1, 6)])


def test_explicit_step_response_is_geometric():
    low_pass = FirstOrderFilter()
    outputs = [low_pass.update_explicit(2.0, 0.1, 0.4) for _ in range(5)]
    assert outputs == pytest.approx([2 * (1 - 0.75**count) for count in range(1, 6)])


def test_explicit_update_over_elapsed_time_is_the_running_mean():
    low_pass = FirstOrderFilter(99.0)
    for count, sample in enumerate([3.0, 5.0, 10.0], start=1):
        low_pass.update_explicit(sample, 0.1, 0.1 * count)
    assert low_pass.value == pytest.approx(6)


def test_gain_update_interpolates_linearly():
    assert FirstOrderFilter(2.0).update_with_gain(10.0, 0.25) == 4
