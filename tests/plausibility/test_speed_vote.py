import pytest

from haulsense.plausibility.source import SourceState
from haulsense.plausibility.speed_vote import SpeedReading, is_outvoted


def build_reading(speed_kmh, live=True, rejected=False, from_wheels=False, high_kmh=None):
    source = SourceState(value=speed_kmh, has_changed=live, rejected=rejected)
    return SpeedReading(source, speed_kmh, high_kmh or speed_kmh, from_wheels)


def find_outvoted_indices(*readings):
    return [index for index, reading in enumerate(readings) if is_outvoted(reading, list(readings))]


@pytest.mark.parametrize(("speed_kmh", "expected"), [(58.9, []), (59.1, [1])])
def test_speeds_agree_within_5_kmh_plus_8_percent(speed_kmh, expected):
    assert find_outvoted_indices(build_reading(50), build_reading(speed_kmh, live=False)) == expected


def test_speed_between_the_slowest_and_the_fastest_wheel_agrees():
    assert find_outvoted_indices(build_reading(20, high_kmh=90), build_reading(55, live=False)) == []


@pytest.mark.parametrize(("speed_kmh", "expected"), [(199, []), (201, [0])])
def test_speed_above_200_kmh_is_outvoted_alone(speed_kmh, expected):
    assert find_outvoted_indices(build_reading(speed_kmh)) == expected


@pytest.mark.parametrize(
    ("readings", "expected"),
    [
        pytest.param(
            [build_reading(50), *[build_reading(80, live=False)] * 2],
            [1, 2],
            id="live over a constant majority",
        ),
        pytest.param(
            [build_reading(50, live=False), *[build_reading(80, live=False, rejected=True)] * 2],
            [1, 2],
            id="constant over rejected",
        ),
        pytest.param(
            [build_reading(50, rejected=True), build_reading(80, live=False)],
            [1],
            id="recovering over constant",
        ),
        pytest.param([build_reading(50), build_reading(51), build_reading(80)], [2], id="majority"),
        pytest.param(
            [build_reading(50, live=False), build_reading(0, live=False)], [1], id="constant over zero"
        ),
        pytest.param(
            [build_reading(50, live=False), *[build_reading(0, live=False)] * 2],
            [0],
            id="majority at standstill",
        ),
        pytest.param([build_reading(50, live=False), build_reading(250)], [1], id="constant over impossible"),
        pytest.param([build_reading(50), build_reading(80)], [], id="tie"),
        pytest.param(
            [*[build_reading(50, from_wheels=True)] * 2, build_reading(80)],
            [],
            id="wheel messages count once",
        ),
        pytest.param(
            [build_reading(50, from_wheels=True), build_reading(50), build_reading(80)],
            [2],
            id="wheel message counts",
        ),
    ],
)
def test_reading_with_less_support_is_outvoted(readings, expected):
    assert find_outvoted_indices(*readings) == expected
