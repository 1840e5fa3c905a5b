"""Vehicle and driveline parameters, sampled from the ranges of production trucks."""

from dataclasses import dataclass

import numpy as np

from haulsense_train.arrays import Array

GRAVITY_MS2 = 9.81
AIR_DENSITY_KG_M3 = 1.2
RAD_S_PER_RPM = np.pi / 30
GEAR_COUNTS = (6, 8, 9, 10, 12, 12, 12, 13, 16, 18)
# Full-load torque of a heavy-duty diesel engine: (fractions of rated speed, fractions of reference torque).
FULL_LOAD_TORQUE_CURVE = ((0.25, 0.35, 0.55, 0.75, 1.0, 1.15), (0.45, 0.6, 1.0, 1.0, 0.8, 0.0))


@dataclass(frozen=True)
class Truck:
    mass_kg: float
    drag_area_m2: float
    rolling_resistance: float
    wheel_radius_m: float
    reference_torque_nm: float
    idle_rpm: float
    rated_rpm: float
    gear_ratios: tuple[float, ...]  # ordered from first gear to top gear
    axle_ratio: float
    efficiency: float
    shift_time_s: float
    speed_limit_kmh: float


def generate_random_truck(rng: np.random.Generator, gear_count: int | None = None) -> Truck:
    gross_mass_kg = rng.choice([rng.uniform(7_500, 26_000), rng.uniform(26_000, 44_000)], p=[0.35, 0.65])
    size_factor = (gross_mass_kg - 7_500) / 36_500
    gear_count = gear_count or int(rng.choice(GEAR_COUNTS))
    top_gear_ratio = rng.uniform(0.73, 1.0)
    ratio_range = np.interp(gear_count, (6, 12, 18), (8.5, 15.0, 19.0)) * rng.uniform(0.9, 1.1)
    radius_m = (0.42 + 0.09 * size_factor) * rng.uniform(0.96, 1.06)
    rated_rpm = (2400 - 550 * size_factor) * rng.uniform(0.93, 1.05)
    rpm_at_90_kmh = rated_rpm * rng.uniform(0.6, 0.8)
    return Truck(
        mass_kg=float(max(7_000, gross_mass_kg * min(rng.uniform(0.25, 1.25), 1))),
        drag_area_m2=rng.uniform(4.0, 7.5),
        rolling_resistance=rng.uniform(0.005, 0.01),
        wheel_radius_m=float(radius_m),
        reference_torque_nm=float((850 + 1650 * size_factor) * rng.uniform(0.8, 1.3)),
        idle_rpm=rng.uniform(550, 700),
        rated_rpm=float(rated_rpm),
        gear_ratios=tuple(
            (top_gear_ratio * ratio_range ** (np.linspace(1, 0, gear_count) ** rng.uniform(1, 1.2))).tolist()
        ),
        axle_ratio=float(rpm_at_90_kmh * RAD_S_PER_RPM * radius_m / 25 / top_gear_ratio),
        efficiency=rng.uniform(0.88, 0.96),
        shift_time_s=rng.uniform(0.4, 1.5),
        speed_limit_kmh=float(rng.choice([rng.uniform(80, 90), rng.uniform(90, 115)])),
    )


def compute_full_load_fraction(rpm: Array, rated_rpm: Array | float) -> Array:
    """Return the maximum engine torque at `rpm`, as a fraction of the reference torque."""
    return np.interp(rpm / rated_rpm, *FULL_LOAD_TORQUE_CURVE)


def compute_motor_torque_fraction(rpm: Array, rated_rpm: Array, base_speed_fraction: Array) -> Array:
    """Return a motor's maximum torque fraction: constant torque, then constant power, then a speed limit."""
    speed_fraction = rpm / rated_rpm
    overspeed_scale = np.minimum(np.maximum((1.08 - speed_fraction) / 0.08, 0.01), 1)
    return np.asarray(overspeed_scale * base_speed_fraction / np.maximum(speed_fraction, base_speed_fraction))


def compute_friction_fraction(rpm: Array, rated_rpm: Array | float) -> Array:
    """Return the engine's friction torque at `rpm`, as a fraction of the reference torque."""
    return 0.03 + 0.06 * rpm / rated_rpm
