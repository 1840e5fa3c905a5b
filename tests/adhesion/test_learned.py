import msgspec
import pytest

from haulsense.adhesion.geometry import GeometryEstimator
from haulsense.adhesion.learned import LearnedTruck, export_learned, merge_learned, restore_estimators
from haulsense.adhesion.mass import MassEstimator
from haulsense.adhesion.stiffness import SlipStiffnessEstimator


def test_initial_estimators_export_no_value():
    assert (
        export_learned(MassEstimator(), GeometryEstimator(), SlipStiffnessEstimator(), True) == LearnedTruck()
    )


def test_empty_state_restores_the_initial_estimators():
    assert restore_estimators(LearnedTruck()) == (
        MassEstimator(),
        GeometryEstimator(),
        SlipStiffnessEstimator(),
    )


@pytest.mark.parametrize(("force_calibrated", "expected_kn"), [(True, 900), (False, None)])
def test_restored_mass_and_wheelbase_are_priors_and_are_not_exported(force_calibrated, expected_kn):
    estimators = restore_estimators(LearnedTruck(31_000, 5.5, 0.03, 0.01, -0.02, 900))
    assert (estimators[0].mass_kg, estimators[1].aspect) == pytest.approx((31_000, (5.5 / 2.05) ** 2))
    exported = msgspec.structs.astuple(export_learned(*estimators, force_calibrated))
    assert exported == pytest.approx((None, None, 0.03, 0.01, -0.02, expected_kn))


@pytest.mark.parametrize(("mass_kg", "expected_kg"), [(2_000, 5_000), (200_000, 70_000)])
def test_restored_mass_is_bounded(mass_kg, expected_kg):
    assert restore_estimators(LearnedTruck(mass_kg))[0].mass_kg == expected_kg


@pytest.mark.parametrize(("from_bus", "expected_kg"), [(True, 31_000), (False, None)])
def test_uncalibrated_force_exports_only_a_mass_from_the_bus(from_bus, expected_kg):
    mass = MassEstimator(mass_kg=31_000, confidence=0.9, from_bus=from_bus)
    assert export_learned(mass, GeometryEstimator(), SlipStiffnessEstimator(), False).mass_kg == expected_kg


def test_merge_fills_only_the_missing_values():
    merged = merge_learned(
        LearnedTruck(20_000, 5.5, 0.03), LearnedTruck(rear_radius_offset=0.0, tyre_stiffness_kn=900)
    )
    assert merged == LearnedTruck(20_000, 5.5, 0.0, tyre_stiffness_kn=900)


@pytest.mark.parametrize(
    ("mass_kg", "expected_kn"), [(15_900, None), (16_100, 900), (24_900, 900), (25_100, None), (None, 900)]
)
def test_merge_discards_the_stiffness_of_a_different_load(mass_kg, expected_kn):
    merged = merge_learned(LearnedTruck(20_000, tyre_stiffness_kn=900), LearnedTruck(mass_kg))
    assert merged.tyre_stiffness_kn == expected_kn


def test_confident_mass_is_exported_without_a_stiffness():
    mass = MassEstimator(mass_kg=31_000, confidence=0.9)
    assert export_learned(mass, GeometryEstimator(), SlipStiffnessEstimator(), True) == LearnedTruck(
        mass_kg=31_000
    )


def test_restored_mass_sets_the_load_of_the_stiffness_prior():
    _, _, stiffness = restore_estimators(LearnedTruck(mass_kg=40_000))
    assert stiffness.load_n == pytest.approx(12_800 * 9.81)


@pytest.mark.parametrize("sign", [1, -1])
def test_exported_side_offsets_are_limited_to_12_percent(sign):
    geometry = GeometryEstimator()
    geometry.restore_side_offsets(0.3 * sign, -0.3 * sign)
    truck = export_learned(MassEstimator(), geometry, SlipStiffnessEstimator(), True)
    assert (truck.front_right_offset, truck.rear_right_offset) == (0.12 * sign, -0.12 * sign)


@pytest.mark.parametrize("name", ["front_right_offset", "rear_right_offset"])
def test_single_side_offset_is_not_restored(name):
    _, geometry, _ = restore_estimators(LearnedTruck(**{name: 0.01}))
    assert geometry.side_offsets is None


@pytest.mark.parametrize(
    ("name", "valid", "invalid"),
    [
        ("mass_kg", 2_000, 1_999),
        ("mass_kg", 200_000, 200_001),
        ("wheelbase_m", 2, 1.99),
        ("wheelbase_m", 9, 9.01),
        ("rear_radius_offset", -0.2, -0.21),
        ("front_right_offset", 0.2, 0.21),
        ("tyre_stiffness_kn", 0.5, 0),
        ("tyre_stiffness_kn", 100_000, 100_001),
    ],
)
def test_decoding_rejects_values_out_of_range(name, valid, invalid):
    assert getattr(msgspec.convert({name: valid}, LearnedTruck), name) == valid
    with pytest.raises(msgspec.ValidationError, match=name):
        msgspec.convert({name: invalid}, LearnedTruck)
