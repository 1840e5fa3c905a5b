"""Chassis parameters that affect adhesion: axles, brakes, ABS and ASR."""

from dataclasses import dataclass

import numpy as np

from haulsense_train.simulator.truck import Truck


@dataclass(frozen=True)
class Loading:
    """Axle loads as fractions of `mass_kg`. A tag axle or a trailer carries the remainder."""

    mass_kg: float
    front_fraction: float
    driven_fraction: float


@dataclass(frozen=True)
class Chassis:
    layout: str  # 4x2, 6x2 or 6x4
    wheelbase_m: float
    front_track_m: float
    rear_track_m: float
    pitch_transfer: float  # fraction of the weight transferred to the front per g of deceleration
    roll_transfer: float  # fraction of wheel load transferred outwards per g of lateral acceleration
    wheel_mass_kg: float  # rotational inertia divided by radius squared
    engine_inertia_kg_m2: float
    torque_tau_s: float
    brake_tau_s: float
    front_brake_bias: float  # brake force relative to the axle's static load fraction
    rear_brake_bias: float
    brake_imbalance: float
    abs_slip_threshold: float  # a value above 1 disables ABS
    abs_release_per_s: float
    abs_reapply_per_s: float
    asr_slip_threshold: float
    asr_reduction_per_s: float
    asr_uses_brakes: bool
    retarder_nm: float
    retarder_in_driveline: bool
    abs_disables_retarder: bool


def generate_random_chassis(rng: np.random.Generator, truck: Truck) -> Chassis:
    size_factor = truck.reference_torque_nm / 2200
    retarder_in_driveline = rng.random() < 0.4
    return Chassis(
        layout=str(rng.choice(["4x2", "6x2", "6x4"], p=[0.55, 0.22, 0.23])),
        wheelbase_m=rng.choice(np.array([rng.uniform(3.3, 4.2), rng.uniform(3.2, 6.3)])),
        front_track_m=rng.uniform(1.95, 2.12),
        rear_track_m=rng.uniform(1.78, 2.05),
        pitch_transfer=rng.uniform(0.04, 0.25),
        roll_transfer=rng.uniform(0, 1.3),
        wheel_mass_kg=rng.uniform(35, 100) * size_factor**0.5,
        engine_inertia_kg_m2=rng.uniform(1.2, 4.0) * size_factor,
        torque_tau_s=rng.uniform(0.05, 0.4),
        brake_tau_s=rng.uniform(0.05, 0.3),
        front_brake_bias=rng.uniform(0.85, 1.45),
        rear_brake_bias=rng.uniform(0.7, 1.35),
        brake_imbalance=rng.normal(0, 0.025),
        abs_slip_threshold=rng.uniform(0.1, 0.35) if rng.random() < 0.93 else 2.0,
        abs_release_per_s=rng.uniform(4, 16),
        abs_reapply_per_s=rng.uniform(0.7, 4),
        asr_slip_threshold=rng.uniform(0.1, 0.35) if rng.random() < 0.6 else 2.0,
        asr_reduction_per_s=rng.uniform(1, 6),
        asr_uses_brakes=rng.random() < 0.5,
        retarder_nm=rng.uniform(2500, 4100) * min(size_factor, 1)
        if retarder_in_driveline
        else rng.uniform(900, 1900) * size_factor,
        retarder_in_driveline=retarder_in_driveline,
        abs_disables_retarder=rng.random() < 0.5,
    )


def generate_random_loading(rng: np.random.Generator, chassis: Chassis, mass_kg: float) -> Loading:
    front_load_kg = min(rng.uniform(0.3, 0.65) * mass_kg, rng.uniform(5_000, 7_500))
    rear_load_kg = mass_kg - front_load_kg
    if mass_kg > 26_000 or (mass_kg > 13_000 and rng.random() < 0.6):
        rear_load_kg *= rng.uniform(0.3, 0.55)  # the trailer carries the remainder
    driven_load_kg = rear_load_kg * (rng.uniform(0.58, 0.9) if chassis.layout == "6x2" else 1)
    driven_load_kg = min(driven_load_kg, 19_000 if chassis.layout == "6x4" else 12_500)
    return Loading(mass_kg, front_load_kg / mass_kg, driven_load_kg / mass_kg)
