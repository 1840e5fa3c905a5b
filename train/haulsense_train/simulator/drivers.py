"""Driver types: how the pedals and the steering wheel are operated. All values are assumed."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Driver:
    speed_gain_per_s: float = 0.7  # acceleration demand per m/s of speed error
    slip_threshold: float = 0.12  # slip of a driven wheel that the driver detects
    reduced_demand: float = 0.25  # fraction of the demand that remains after the driver detects slip
    pedal_std: float = 0.0  # relative variation of the drive and brake demand
    pedal_period_s: float = 1.0
    speed_std_kmh: float = 0.0  # variation of the target speed
    cornering_scale: float = 1.0  # scales the lateral acceleration in ordinary bends
    steering_tau_s: float = 0.2
    steering_gain: float = 0.6  # proportional gain on the curvature error
    countersteer_gain: float = 0.7  # steering angle per radian of rear slip angle, before the reaction


@dataclass(frozen=True)
class DriverType:
    """The (minimum, maximum) of each parameter that differs between driver types."""

    aggressiveness: tuple[float, float]  # scales ordinary acceleration and braking
    reaction_time_s: tuple[float, float]
    speed_gain_per_s: tuple[float, float]
    pedal_std: tuple[float, float]
    speed_std_kmh: tuple[float, float]
    cornering_scale: tuple[float, float]
    countersteer_gain: tuple[float, float]


DRIVER_TYPES = {
    "cautious": DriverType((0.45, 0.8), (0.3, 0.9), (0.25, 0.6), (0, 0.04), (0, 1), (0.5, 0.9), (0.5, 0.9)),
    "average": DriverType((0.7, 1.3), (0.5, 1.5), (0.5, 0.9), (0, 0.08), (0, 2), (0.7, 1.1), (0.4, 0.9)),
    "aggressive": DriverType((1.2, 1.8), (0.3, 1.0), (0.9, 2), (0, 0.1), (0, 3), (1, 1.3), (0.7, 1.1)),
    "novice": DriverType((0.6, 1.4), (1.2, 2.2), (0.4, 1.5), (0.08, 0.2), (1, 4), (0.6, 1.2), (0.1, 0.5)),
    "pulsing": DriverType((0.8, 1.4), (0.4, 1.4), (1.2, 2.5), (0.1, 0.25), (2, 5), (0.7, 1.1), (0.4, 0.9)),
    "cruise control": DriverType((0.6, 1), (1.5, 3), (0.4, 1.2), (0, 0), (0, 0), (0.6, 1), (0.4, 0.9)),
}


def generate_random_driver(rng: np.random.Generator, driver_type: DriverType) -> Driver:
    return Driver(
        speed_gain_per_s=rng.uniform(*driver_type.speed_gain_per_s),
        slip_threshold=rng.uniform(0.08, 0.25),
        reduced_demand=rng.uniform(0, 0.5),
        pedal_std=rng.uniform(*driver_type.pedal_std),
        pedal_period_s=rng.uniform(0.4, 1.5),
        speed_std_kmh=rng.uniform(*driver_type.speed_std_kmh),
        cornering_scale=rng.uniform(*driver_type.cornering_scale),
        steering_tau_s=rng.uniform(0.12, 0.3),
        steering_gain=rng.uniform(0.2, 0.9),
        countersteer_gain=rng.uniform(*driver_type.countersteer_gain),
    )
