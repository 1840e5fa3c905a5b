import numpy as np
import pytest

from haulsense.cycle.gears import GearBand, GearClassifier
from haulsense_train.simulator.truck import RAD_S_PER_RPM, generate_random_truck

ENGINE_RPM = 1400


def classify_all_gears(gear_count, available_input):
    """Return the band of each gear in ascending order, after two samples in top gear."""
    truck, classifier = generate_random_truck(np.random.default_rng(gear_count), gear_count), GearClassifier()

    def classify_gear(gear_number, engine_rpm=ENGINE_RPM):
        gear_ratio = truck.gear_ratios[gear_number - 1]
        speed_kmh = 3.6 * engine_rpm * RAD_S_PER_RPM * truck.wheel_radius_m / (gear_ratio * truck.axle_ratio)
        signals = {"engine_rpm": engine_rpm, "gear_number": gear_number, "gear_ratio": gear_ratio}
        return classifier.classify_gear(
            speed_kmh, **{name: value if name == available_input else None for name, value in signals.items()}
        )

    for _ in range(2):
        classify_gear(gear_count, truck.rated_rpm * 0.8)
    return [classify_gear(gear_number) for gear_number in range(1, gear_count + 1)]


@pytest.mark.parametrize("available_input", ["gear_ratio", "engine_rpm", "gear_number"])
@pytest.mark.parametrize("gear_count", [6, 8, 12, 16, 18])
def test_gears_map_to_three_bands_in_ascending_order(gear_count, available_input):
    bands = classify_all_gears(gear_count, available_input)
    assert bands == sorted(bands)
    assert set(bands) == {GearBand.LOW, GearBand.MEDIUM, GearBand.HIGH}


@pytest.mark.parametrize("gear_count", [6, 8, 12, 16, 18])
def test_bands_from_engine_speed_match_bands_from_ratio_within_one_gear(gear_count):
    bands = classify_all_gears(gear_count, "engine_rpm")
    expected_bands = classify_all_gears(gear_count, "gear_ratio")
    assert np.abs(np.subtract(bands, expected_bands)).sum() <= 1


def test_twelve_speed_bands_match_paper():
    assert (
        classify_all_gears(12, "gear_number")
        == [GearBand.LOW] * 5 + [GearBand.MEDIUM] * 5 + [GearBand.HIGH] * 2
    )


def test_standstill_and_coasting_are_classified_as_idle():
    assert GearClassifier().classify_gear(0, 600, 2, 11.0) is GearBand.IDLE
    assert GearClassifier().classify_gear(80, 600, None, None) is GearBand.IDLE


def test_band_is_none_without_gear_signals_or_with_electric_motor():
    assert GearClassifier().classify_gear(50, None, None, None) is None
    assert GearClassifier().classify_gear(80, 9000, None, None) is None
