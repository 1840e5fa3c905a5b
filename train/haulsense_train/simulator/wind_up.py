"""Driveline wind-up: a damped spring with backlash between the engine and the driven wheels."""

from collections.abc import Sequence

import numpy as np

from haulsense_train.arrays import Array
from haulsense_train.simulator.batch import STEP_S, clip_magnitude, collect_attributes
from haulsense_train.simulator.options import DriveShaft


class WindUp:
    """Integrates with Newmark's average acceleration method, which is stable in every gear.

    Over one step the spring and the engine act on the wheels like a force and a rigidly coupled mass, so
    the wheels are integrated as for a rigid driveline.
    """

    def __init__(self, shafts: Sequence[DriveShaft], axle_speed_ms: Array) -> None:
        parameters = collect_attributes(shafts)
        self._stiffness_n_per_m, self._backlash_m = parameters["stiffness_n_per_m"], parameters["backlash_m"]
        self._damping_n_per_ms = self._stiffness_n_per_m * parameters["damping_time_s"]
        self._impedance_n_per_ms = self._stiffness_n_per_m * STEP_S / 4 + self._damping_n_per_ms
        self._impedance_mass_kg = self._impedance_n_per_ms * STEP_S
        self._axle_speed_ms = axle_speed_ms
        self._twist_m, self._twist_rate_ms, self._spring_n, self._force_n, self._mass_kg = np.zeros(
            (5, len(shafts))
        )

    def update_twist(self, axle_speed_ms: Array) -> Array:
        """Complete the previous step, given the resulting `axle_speed_ms`. Return the twist rate in m/s."""
        shaft_n = self._force_n - self._mass_kg * (axle_speed_ms - self._axle_speed_ms) / STEP_S
        self._axle_speed_ms = axle_speed_ms
        self._twist_rate_ms = self._twist_rate_ms + (shaft_n - self._spring_n) / self._impedance_n_per_ms
        self._twist_m = self._twist_m + self._twist_rate_ms * STEP_S
        return np.asarray(self._twist_rate_ms)

    def transmit_force(self, engine_force_n: Array, engine_mass_kg: Array) -> tuple[Array, Array]:
        """Return the force and the equivalent mass that act on the driven wheels during the next step."""
        deflection_m = self._twist_m - clip_magnitude(self._twist_m, self._backlash_m)
        self._spring_n = self._stiffness_n_per_m * deflection_m + self._damping_n_per_ms * self._twist_rate_ms
        engine_share = engine_mass_kg / (engine_mass_kg + self._impedance_mass_kg)
        self._force_n = engine_force_n + (self._spring_n - engine_force_n) * engine_share
        self._mass_kg = self._impedance_mass_kg * engine_share
        return self._force_n, self._mass_kg
