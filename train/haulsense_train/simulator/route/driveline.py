"""Derives gear, engine speed, torque and pedal position from a speed trace."""

from bisect import bisect
from random import Random

import numpy as np

from haulsense_train.arrays import Array
from haulsense_train.simulator.route.driver import SpeedTrace, compute_resistance_n
from haulsense_train.simulator.truck import (
    RAD_S_PER_RPM,
    Truck,
    compute_friction_fraction,
    compute_full_load_fraction,
)

ECO_ROLL_MIN_SPEED_KMH = 55.0


def compute_driveline_signals(trace: SpeedTrace, truck: Truck, rng: Random) -> dict[str, Array]:
    """Return signals sampled at 1 Hz, keyed by their names in dbc/j1939_inputs.dbc."""
    speed_ms = trace.speed_kmh / 3.6
    force_n = truck.mass_kg * np.gradient(speed_ms) + compute_resistance_n(truck, speed_ms, trace.grade)
    shaft_rpms = speed_ms / truck.wheel_radius_m * truck.axle_ratio / RAD_S_PER_RPM
    power_w = np.maximum(force_n * speed_ms, 0) / truck.efficiency
    engine_load = np.minimum(power_w / (0.7 * truck.reference_torque_nm * truck.rated_rpm * RAD_S_PER_RPM), 1)
    gear = _select_gears(shaft_rpms, engine_load, truck, rng)
    if rng.random() < 0.3:  # eco-roll: the gearbox coasts in neutral
        gear[(trace.speed_kmh > ECO_ROLL_MIN_SPEED_KMH) & (np.abs(force_n) < 0.03 * truck.mass_kg)] = 0
    gear_ratio = np.array([0.0, *truck.gear_ratios])[gear]
    rpm = np.maximum(shaft_rpms * gear_ratio, truck.idle_rpm)
    torque_fraction = (gear > 0) * power_w / (rpm * RAD_S_PER_RPM * truck.reference_torque_nm)
    max_torque_fraction = np.maximum(compute_full_load_fraction(rpm, truck.rated_rpm), 0.1)
    pedal_position = np.minimum(torque_fraction / max_torque_fraction, 1) ** rng.uniform(0.6, 1.3)
    injection_active = (torque_fraction > 0) | (rpm == truck.idle_rpm)
    return {
        "vehicle_speed_kmh": trace.speed_kmh,
        "cruise_active": trace.cruise_active.astype(float),
        "engine_speed_rpm": rpm,
        "engine_torque_pct": 100
        * injection_active
        * np.minimum(torque_fraction + compute_friction_fraction(rpm, truck.rated_rpm), max_torque_fraction),
        "accelerator_pct": 100 * pedal_position * ~trace.cruise_active,
        "current_gear": gear.astype(float),
        "gear_ratio": gear_ratio,
    }


def _select_gears(shaft_rpms: Array, engine_load: Array, truck: Truck, rng: Random) -> Array:
    """Return the gear per sample (0 is neutral). Shift when rpm is 15 % off the load-dependent target."""
    base_rpm_fraction, load_gain = rng.uniform(0.42, 0.62), rng.uniform(0.05, 0.25)
    target_rpms = truck.rated_rpm * (base_rpm_fraction + load_gain * engine_load)
    ascending_ratios = truck.gear_ratios[::-1]
    gear_count = len(ascending_ratios)
    gears, gear = [], 0
    for shaft_rpm, target_rpm in zip(shaft_rpms.tolist(), target_rpms.tolist(), strict=True):
        if shaft_rpm == 0:
            gear = 0
        elif not gear or not 0.85 * target_rpm < shaft_rpm * truck.gear_ratios[gear - 1] < 1.15 * target_rpm:
            gear = max(gear_count - bisect(ascending_ratios, 0.9 * target_rpm / shaft_rpm), 1)
        gears.append(gear)
    return np.array(gears)
