"""Tyre curves and combined slip. docs/simulator.md cites the published values."""

import numpy as np
import pytest

from haulsense.decisions import Status
from haulsense_train.simulator import tyres
from haulsense_train.simulator.ground_truth import compute_ground_truth
from haulsense_train.simulator.tyre_forces import FrictionTable
from haulsense_train.simulator.tyres import SLIP_GRID, Surface

TMEASY_CURVE = tyres.compute_tmeasy_curve(0.9, 20, peak_slip=0.14, sliding_friction=0.7, sliding_slip=0.6)
TMEASY_CURVES = np.array([TMEASY_CURVE] * len(Surface))


@pytest.fixture(scope="module")
def varied_tyres():
    rng = np.random.default_rng(0)
    return np.array([tyres.generate_varied_tyre(rng) for _ in range(600)])


def test_tmeasy_curve_matches_its_parameters():
    assert tyres.compute_dry_slope(TMEASY_CURVES) == pytest.approx(20, rel=0.001)
    assert TMEASY_CURVE.max() == pytest.approx(0.9, abs=1e-4)
    assert SLIP_GRID[TMEASY_CURVE.argmax()] == pytest.approx(0.14, abs=0.003)
    assert TMEASY_CURVE[SLIP_GRID >= 0.6] == pytest.approx(0.7)
    assert np.interp(0.37, SLIP_GRID, TMEASY_CURVE) == pytest.approx(0.8, abs=1e-3)


def test_tmeasy_curve_raises_a_slope_that_cannot_reach_the_peak():
    curve = tyres.compute_tmeasy_curve(0.9, 3, peak_slip=0.2, sliding_friction=0.7, sliding_slip=0.6)
    assert curve[1] / SLIP_GRID[1] == pytest.approx(9, rel=0.001)


def test_varied_tyres_cover_the_slope_range_and_both_snow_models(varied_tyres):
    slopes = varied_tyres[:, :, 1] / SLIP_GRID[1]
    assert slopes[:, Surface.DRY].min() < 6
    assert 26 < slopes[:, Surface.DRY].max() < 29
    snow_ratio = slopes[:, Surface.SNOW] / slopes[:, Surface.DRY]
    assert 0.35 < np.mean(snow_ratio > 0.99) < 0.55
    assert np.mean((snow_ratio > 0.33) & (snow_ratio < 0.6)) > 0.25


def test_varied_tyres_include_a_measured_truck_tyre(varied_tyres):
    goodyear_curve = tyres.compute_magic_formula_curve(0.84, 6.34, 1.4, -4.53)
    errors = np.abs(varied_tyres[:, Surface.DRY] - goodyear_curve)[:, SLIP_GRID < 0.3]
    assert errors.max(axis=1).min() < 0.05


def test_combined_friction_stays_within_the_friction_circle():
    slip, lateral_slip = np.meshgrid(np.linspace(-1, 1, 201), np.linspace(-1.5, 1.5, 301))
    friction = FrictionTable([TMEASY_CURVES]).interpolate_combined_friction(0, slip, lateral_slip)
    magnitude = np.hypot(friction.longitudinal, friction.secant_slope * lateral_slip)
    assert magnitude.max() == pytest.approx(0.9, abs=1e-3)
    assert magnitude == pytest.approx(
        np.interp(np.hypot(slip, lateral_slip), SLIP_GRID, TMEASY_CURVE), abs=1e-5
    )


def test_locked_wheel_loses_its_lateral_friction():
    table = FrictionTable([TMEASY_CURVES])
    rolling, locked = table.interpolate_combined_friction(0, np.array([0, -1]), np.full(2, 0.03)).secant_slope
    assert locked < 0.06 * rolling


@pytest.mark.parametrize(
    ("slip", "lateral_slip", "expected_status", "expected_share"),
    [
        (0.012, 0.016, Status.NORMAL, 0.8),
        (0.0, 0.16, Status.SYMPTOM, 1.0),
        (0.09, 0.0, Status.SYMPTOM, 0.0),
        (0.09, 0.16, Status.MINOR_FAULT, 0.872),
        (0.0, 0.4, Status.MINOR_FAULT, 1.0),
        (0.0, 0.46, Status.SERIOUS_FAULT, 1.0),
    ],
)
def test_ground_truth_uses_combined_slip(slip, lateral_slip, expected_status, expected_share):
    """The knee is at a longitudinal slip of 0.118, and at twice that lateral slip."""
    wheel = np.array([[0.0, 0, 1, 0]])
    motion = {"left": np.array([0]), "right": np.array([0]), "friction_scale": np.ones(1), "friction": 0}
    motion |= {"slip": slip * wheel, "lateral_slip": lateral_slip * wheel}
    motion["scaled_lateral_slip"] = motion["lateral_slip"] / 2
    motion["combined_friction"] = np.interp(np.hypot(slip, lateral_slip / 2), SLIP_GRID, TMEASY_CURVE) * wheel
    truth = compute_ground_truth(TMEASY_CURVES, motion)
    assert truth["status"][0] == expected_status
    assert truth["lateral_share"][0] == pytest.approx(expected_share, abs=0.001)
