"""Suspension: pitch and roll of the body, and the dynamic wheel load of a quarter-truck model."""

from collections.abc import Sequence

import numpy as np

from haulsense_train.arrays import Array
from haulsense_train.simulator.batch import RATE_HZ, STEP_S, collect_attributes
from haulsense_train.simulator.options import Suspension
from haulsense_train.simulator.script import generate_smooth_noise
from haulsense_train.simulator.truck import GRAVITY_MS2

REFERENCE_CYCLES_PER_M = 0.1  # spatial frequency of `roughness_m3`
REFERENCE_SPEED_MS = 20.0
MEAN_BUMP_HEIGHT_M = 0.004
MIN_LOAD_RATIO = 0.2  # the wheel remains in contact with the road


class BodyAttitude:
    """Second-order response of pitch and roll, each expressed as the steady acceleration that causes it."""

    def __init__(self, suspensions: Sequence[Suspension]) -> None:
        parameters = collect_attributes(suspensions)
        frequency_rad_s = 2 * np.pi * np.array([parameters["pitch_hz"], parameters["roll_hz"]])
        self._stiffness = (frequency_rad_s * STEP_S) ** 2
        self._decay = 1 - 2 * parameters["damping_ratio"] * frequency_rad_s * STEP_S
        self._increment_ms2, self._attitude_ms2 = np.zeros((2, 2, len(suspensions)))

    def update_state(self, longitudinal_accel_ms2: Array, lateral_accel_ms2: Array) -> Array:
        """Advance by `STEP_S`, and return (pitch, roll) in m/s^2."""
        error_ms2 = np.array([longitudinal_accel_ms2, lateral_accel_ms2]) - self._attitude_ms2
        self._increment_ms2 = self._increment_ms2 * self._decay + self._stiffness * error_ms2
        self._attitude_ms2 = self._attitude_ms2 + self._increment_ms2
        return np.asarray(self._attitude_ms2)


def compute_load_response(suspension: Suspension, frequencies_hz: Array) -> Array:
    """Return the dynamic wheel load divided by the static load, per m/s of vertical road velocity."""
    laplace = 2j * np.pi * frequencies_hz
    bounce_rad_s, hop_rad_s = 2 * np.pi * suspension.bounce_hz, 2 * np.pi * suspension.wheel_hop_hz
    # Stiffness and mass are per kilogram of sprung mass.
    spring = bounce_rad_s**2 + 2 * suspension.damping_ratio * bounce_rad_s * laplace
    unsprung_mass = suspension.unsprung_mass_ratio
    tyre_stiffness = unsprung_mass * hop_rad_s**2
    apparent_mass = unsprung_mass + spring / (spring + laplace**2)
    force = tyre_stiffness * apparent_mass * laplace / (tyre_stiffness + apparent_mass * laplace**2)
    return np.asarray(force / ((1 + unsprung_mass) * GRAVITY_MS2))


def generate_road_load(suspension: Suspension, step_count: int, rng: np.random.Generator) -> Array:
    """Return the relative dynamic load at `REFERENCE_SPEED_MS`, with the shape (step, wheel).

    For a displacement spectrum with the exponent -2, vertical road velocity is white noise.
    """
    density = (2 * np.pi * REFERENCE_CYCLES_PER_M) ** 2 * suspension.roughness_m3 * REFERENCE_SPEED_MS
    velocity_std_ms = np.sqrt(density * RATE_HZ / 2) * np.exp(0.3 * generate_smooth_noise(rng, step_count, 8))
    velocity_ms = rng.normal(0, 1, (4, step_count)) * velocity_std_ms
    bump_count = rng.poisson(suspension.bumps_per_s * step_count * STEP_S)
    bump_heights_m = rng.laplace(0, MEAN_BUMP_HEIGHT_M, bump_count) * rng.uniform(0.3, 1, (4, bump_count))
    velocity_ms[:, rng.integers(0, step_count, bump_count)] += bump_heights_m / STEP_S
    response = compute_load_response(suspension, np.fft.rfftfreq(step_count, STEP_S))
    return np.fft.irfft(np.fft.rfft(velocity_ms) * response, step_count).T.astype(np.float32)


def compute_road_load_ratio(road_load: Array, speed_ms: Array) -> Array:
    """Return the factor on the wheel load. The variance of `road_load` is proportional to speed."""
    return np.asarray(np.maximum(1 + road_load * np.sqrt(speed_ms / REFERENCE_SPEED_MS), MIN_LOAD_RATIO))
