import pytest

from haulsense.units import clamp_value


@pytest.mark.parametrize(("value", "expected"), [(-3, -2), (-2, -2), (1, 1), (5, 5), (6, 5)])
def test_clamp_value_limits_to_the_interval(value, expected):
    assert clamp_value(value, -2, 5) == expected
