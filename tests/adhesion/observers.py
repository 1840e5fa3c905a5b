"""Builds observers in a steady state, and runs one decision on them."""

from math import tau

from haulsense.adhesion.observer import DriveLayout, Observer
from tests.adhesion.builders import build_inputs, compute_ackermann_speeds

REAR_DRIVEN, FRONT_DRIVEN, ALL_DRIVEN = DriveLayout(), DriveLayout(True, False), DriveLayout(False, True)
ROLLING_KMH = (50.0, 50.0, 50.0, 50.0)
RATIO_RAD_M = 10.0


def build_observer(force_n=0.0, curvature=0.0, braked=False):
    """Build an observer in steady state: in gear, with a slope of 10 at 100 kN and a known radius offset."""
    observer = Observer(driven_load_n=1e5)
    observer.traction.reference_nm, observer.traction.ratio_rad_m.value = 2000.0, RATIO_RAD_M
    observer.filtered_force_n.value, observer.geometry.curvature.value = force_n, curvature
    observer.braking.braked, observer.stiffness.load_n = braked, 1e5
    observer.stiffness.restore_stiffness(1000)
    observer.stiffness.restore_offset(0.0)
    return observer


def build_corner_speeds(rear_slip):
    """Return the wheel speeds at 15 km/h and a curvature of 0.1."""
    front_left, front_right, rear_left, rear_right = compute_ackermann_speeds(15, 20.5)
    return front_left, front_right, rear_left * (1 + rear_slip), rear_right * (1 + rear_slip)


def build_cornering_observer(force_n=0.0):
    observer = build_observer(force_n, curvature=0.1)
    front_left, front_right, _, _ = build_corner_speeds(0)
    observer.noise.previous_difference_kmh = front_right - front_left
    return observer


def observe_wheels(
    observer, speeds_kmh=ROLLING_KMH, force_n=0.0, layout=REAR_DRIVEN, latest_kmh=None, **inputs
):
    """Run one step of 0.1 s, with the engine signals that give `force_n`."""
    driven_kmh = sum(speeds_kmh[:2] if layout.front_driven else speeds_kmh[2:]) / 2
    engine_inputs = {
        "engine_torque_pct": 7 + 100 * force_n / (2000 * RATIO_RAD_M * 0.92),
        "engine_speed_rpm": RATIO_RAD_M * (driven_kmh + 0.01) / 3.6 * 60 / tau,
    }
    fast_inputs = build_inputs(**engine_inputs | inputs)
    return observer.observe_wheels(0.1, speeds_kmh, latest_kmh or speeds_kmh, fast_inputs, layout)
