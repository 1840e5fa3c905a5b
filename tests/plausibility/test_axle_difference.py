import pytest

from haulsense.plausibility.axle_difference import AxleDifferenceCheck


@pytest.mark.parametrize(
    ("speeds_kmh", "force_sign", "expected_wheel"),
    [
        ((50, 50, 43.4, 50), 1, 2),
        ((50, 50, 43.6, 50), 1, None),
        ((50, 50, 55, 56.6), -1, 3),
        ((50, 50, 55, 56.4), -1, None),
        ((50, 50, 40, 40), -1, None),
        ((50, 50, 60, 60), 1, None),
        ((50, 50, 40, 40), 0, None),
        ((15.1, 15.1, 10, 10), 1, 2),
        ((14.9, 14.9, 10, 10), 1, None),
        ((48.4, 51.6, 40, 40), 1, 2),
        ((48.3, 51.7, 40, 40), 1, None),
    ],
    ids=str,
)
def test_difference_of_13_percent_against_the_force_is_a_fault_on_a_straight(
    speeds_kmh, force_sign, expected_wheel
):
    assert AxleDifferenceCheck().find_faulty_wheel(2.1, speeds_kmh, None, force_sign) == expected_wheel


@pytest.mark.parametrize(("vehicle_kmh", "expected_wheel"), [(53.9, 2), (46.1, 2), (54.1, None), (62, None)])
def test_difference_is_a_fault_if_the_vehicle_speed_follows_the_front_axle(vehicle_kmh, expected_wheel):
    assert AxleDifferenceCheck().find_faulty_wheel(2.1, (50, 50, 62, 62), vehicle_kmh, 0) == expected_wheel


@pytest.mark.parametrize(("vehicle_kmh", "force_sign"), [(None, 1), (50, 0)])
def test_fault_requires_2_s_without_interruption(vehicle_kmh, force_sign):
    check, steps = AxleDifferenceCheck(), [(1.9, 40), (0.1, 50), (1.9, 40), (0.2, 40), (0.1, 50)]
    wheels = [
        check.find_faulty_wheel(step_s, (50, 50, rear_kmh, rear_kmh), vehicle_kmh, force_sign)
        for step_s, rear_kmh in steps
    ]
    assert wheels == [None, None, None, 2, None]
