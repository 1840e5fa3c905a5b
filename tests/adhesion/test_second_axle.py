import pytest

from haulsense.adhesion.second_axle import SecondAxleDetector

SPEEDS_KMH = (20.0, 21.0, 25.0, 50.0)  # the spin thresholds are 1 km/h + 8 %: 3 km/h left, 5 km/h right


@pytest.mark.parametrize(
    ("excess_kmh", "expected_rear_kmh", "expected_spinning"),
    [
        ((3.1, 4.9), (28.1, 50), (True, False)),
        ((2.9, 5.1), (25, 55.1), (False, True)),
        ((4.0, 7.0), (29, 57), (True, True)),
    ],
)
def test_spinning_wheel_replaces_the_wheel_ahead(excess_kmh, expected_rear_kmh, expected_spinning):
    detector = SecondAxleDetector()
    assert detector.merge_speeds(0.0, SPEEDS_KMH, excess_kmh) == pytest.approx((20, 21, *expected_rear_kmh))
    assert detector.spinning == expected_spinning
    detector.clear_spin()
    assert detector.spinning == (False, False)


@pytest.mark.parametrize("excess_kmh", [(2.9, 4.9), (-25.0, -50.0)], ids=["rolling", "lifted"])
def test_axle_without_spin_is_ignored(excess_kmh):
    assert SecondAxleDetector().merge_speeds(0.0, SPEEDS_KMH, excess_kmh) is None


@pytest.mark.parametrize(("drive_friction", "expected"), [(0.019, False), (0.021, True)])
def test_read_requires_a_drive_force(drive_friction, expected):
    assert SecondAxleDetector().is_read_needed(0.0, drive_friction) is expected


@pytest.mark.parametrize(("now_s", "expected"), [(9.9, True), (10.1, False), (11.9, False), (12.1, True)])
def test_absent_axle_is_read_again_after_2_s_or_a_clock_step(now_s, expected):
    detector = SecondAxleDetector()
    assert detector.merge_speeds(10.0, SPEEDS_KMH, None) is None
    assert detector.is_read_needed(now_s, 0.1) is expected
