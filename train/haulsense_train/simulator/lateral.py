"""Lateral and yaw dynamics, vectorised over a batch of trucks. Positive values point or turn to the left.

The state is each axle's lateral velocity relative to rolling without slip. In reverse, the truck is
simulated as if it moved forwards, and only the sensors change sign.
"""

from collections.abc import Sequence

import numpy as np

from haulsense_train.arrays import Array
from haulsense_train.simulator.batch import (
    CONTROL_INTERVAL_S,
    IS_FRONT,
    MIN_SLIP_DENOMINATOR_MS,
    STEP_S,
    clip_magnitude,
    collect_attribute,
    collect_attributes,
)
from haulsense_train.simulator.script import DriveScript
from haulsense_train.simulator.stability_control import StabilityControl
from haulsense_train.simulator.steering import SteeringDriver
from haulsense_train.simulator.truck import GRAVITY_MS2
from haulsense_train.simulator.tyres import compute_dry_slope

AXLE_INDICES = np.array([0, 0, 1, 1])  # by wheel
AXLE_SIGN = np.array([[1.0], [-1.0]])  # front, rear
MAX_SLIP_TANGENT = 0.7  # the model has no spin, because its longitudinal speed is unsigned
PERCEPTIBLE_SLIP_ANGLE = 0.04
TAG_AXLE_LOAD_RATIO = 0.75  # on a 6x2, load beyond this ratio of the driven axle's load is a trailer's
MAX_ARTICULATION_RAD = 0.8
TANDEM_HALF_SPREAD_M = 0.68
MAX_SCRUB_UTILISATION = 0.2  # of the front tyres


class LateralDynamics:
    def __init__(self, scripts: Sequence[DriveScript], lateral_offset_m: Array) -> None:
        truck_count, chassis = len(scripts), [script.chassis for script in scripts]
        self._parameters = parameters = collect_attributes([script.handling for script in scripts])
        self.driver, self.stability_control = SteeringDriver(scripts), StabilityControl(parameters)
        self._lateral_offset_m = lateral_offset_m  # positive on the right
        self._wheelbase_m = collect_attribute(chassis, "wheelbase_m")
        self._ackermann_ratio = lateral_offset_m / self._wheelbase_m
        layout = collect_attribute(chassis, "layout")
        self._tag_load_ratio = TAG_AXLE_LOAD_RATIO * (layout == "6x2")
        front_slope, rear_slope = parameters["front_cornering_slope"], parameters["rear_cornering_slope"]
        self._scrub_m2 = (layout != "4x2") * rear_slope * TANDEM_HALF_SPREAD_M**2
        self._axle_grip = np.where(IS_FRONT, parameters["front_grip_ratio"], 1)
        self._understeer_rad_per_ms2 = (1 / front_slope - 1 / rear_slope) / GRAVITY_MS2
        # Multiplies lateral slip, so that one curve has the correct initial slope in both directions.
        self.slip_scale = np.where(IS_FRONT, front_slope, rear_slope) / (
            np.array([compute_dry_slope(script.tyre_curves) for script in scripts])
            * parameters["lateral_peak_ratio"]
            * self._axle_grip
        )
        self._force_scale = self.slip_scale * parameters["lateral_peak_ratio"]
        self.roll_ratio = np.where(IS_FRONT, parameters["front_roll_ratio"], 1)
        self._slip_velocity_ms, self._velocity_ms, self._external_force_n = np.zeros((3, 2, truck_count))
        self._axle_mass_kg, self._diagonal_mass_kg = np.ones((2, 2, truck_count))
        self._cosine, self._sine, self._side_speed_ms = np.zeros((3, 4, truck_count))
        self._rolling_velocity_ms, self._coupling_mass_kg, self._body_mass_kg = np.zeros((3, truck_count))
        self.steering_tangent, self.yaw_rate_rad_s, self.lateral_accel_ms2 = np.zeros((3, truck_count))
        self.articulation_rad = np.zeros(truck_count)
        self.has_trailer = np.zeros(truck_count, bool)

    def compute_wheel_speeds(self, speed_ms: Array) -> tuple[Array, Array]:
        """Return the ground speed along each wheel, and the slip speed across it. Both are in m/s."""
        forward_ms = speed_ms + self._lateral_offset_m * self.yaw_rate_rad_s
        sideways_ms = self._velocity_ms[AXLE_INDICES]
        tangent = IS_FRONT * self.steering_tangent / (1 + self._ackermann_ratio * self.steering_tangent)
        self._cosine = 1 / np.sqrt(1 + tangent * tangent)
        self._sine = tangent * self._cosine
        self._side_speed_ms = forward_ms * self._sine - sideways_ms * self._cosine
        return np.maximum(forward_ms * self._cosine + sideways_ms * self._sine, 0), self._side_speed_ms

    def compute_grip_ratio(self, load_ratio: Array) -> Array:
        """Return the factor on each wheel's friction, given its load divided by its static load."""
        return np.asarray(self._axle_grip * (1 - self._parameters["load_sensitivity"] * (load_ratio - 1)))

    def compute_curvature(self, speed_ms: Array) -> Array:
        return np.asarray(self.yaw_rate_rad_s / np.maximum(speed_ms, 0.1))

    def update_controllers(
        self, inputs: dict[str, Array], speed_ms: Array, peak_friction: Array, knee_slip: Array
    ) -> None:
        """Advance the driver and the stability controller by `CONTROL_INTERVAL_S`."""
        slip_angle = self._slip_velocity_ms / np.maximum(speed_ms, MIN_SLIP_DENOMINATOR_MS)
        slide_angle = np.maximum(knee_slip / self.slip_scale, PERCEPTIBLE_SLIP_ANGLE)
        is_sliding = (np.abs(slip_angle)[AXLE_INDICES] > slide_angle).any(axis=0)
        self.driver.update_target(
            inputs, speed_ms, peak_friction, self.compute_curvature(speed_ms), slip_angle[1], is_sliding
        )
        steering_tangent = self.steering_tangent - self._understeer_rad_per_ms2 * self.lateral_accel_ms2
        reference_rad_s = speed_ms * steering_tangent / self._wheelbase_m
        self.stability_control.update_state(
            speed_ms, self.yaw_rate_rad_s, reference_rad_s, self.lateral_accel_ms2
        )

    def update_external_forces(
        self, inputs: dict[str, Array], speed_ms: Array, peak_friction: Array, trailing_friction: Array
    ) -> None:
        """Advance the trailer by `CONTROL_INTERVAL_S`, and update the masses and the slowly changing forces.

        `trailing_friction` is the longitudinal force that the trailer's axles require, per unit of load.
        """
        mass_kg = inputs["mass_kg"]
        self._axle_mass_kg = mass_kg * np.array([inputs["front_fraction"], inputs["driven_fraction"]])
        front_kg, rear_kg = self._axle_mass_kg
        self._body_mass_kg = front_kg + rear_kg
        reduced_mass_kg = front_kg * rear_kg / self._body_mass_kg
        self._coupling_mass_kg = (1 - self._parameters["yaw_inertia_index"]) * reduced_mass_kg
        self._diagonal_mass_kg = self._axle_mass_kg - self._coupling_mass_kg

        trailer_kg = mass_kg - self._body_mass_kg - self._tag_load_ratio * rear_kg
        self.has_trailer = trailer_kg > 1
        trailer_yaw_rad_s = speed_ms * np.sin(self.articulation_rad) / self._parameters["trailer_wheelbase_m"]
        self.articulation_rad = self.has_trailer * clip_magnitude(
            self.articulation_rad + (self.yaw_rate_rad_s - trailer_yaw_rad_s) * CONTROL_INTERVAL_S,
            MAX_ARTICULATION_RAD,
        )
        # Two unsteered rear axles resist yaw, which lengthens the effective wheelbase.
        scrub_kg = self._scrub_m2 * rear_kg * self.steering_tangent / self._wheelbase_m**2
        max_scrub_kg = MAX_SCRUB_UTILISATION * peak_friction * front_kg
        scrub_kg = max_scrub_kg * np.tanh(scrub_kg / max_scrub_kg) * np.minimum(speed_ms, 1)
        scrub_kg *= ~inputs["axle_lifted"]
        self._external_force_n = GRAVITY_MS2 * (self._axle_mass_kg * inputs["bank"] - AXLE_SIGN * scrub_kg)
        # A trailer that pushes, as under a retarder, forces the driven axle out of the bend.
        hitch_n = trailer_kg * GRAVITY_MS2 * trailing_friction * np.sin(self.articulation_rad)
        self._external_force_n[1] += hitch_n

    def resolve_tyre_forces(self, tyre_force_n: Array, secant_n_per_ms: Array) -> tuple[Array, Array, Array]:
        """Return the longitudinal force on the body, and each axle's lateral force and damping.

        `secant_n_per_ms` is the force of each tyre divided by its longitudinal slip speed.
        """
        damping_n_per_ms = secant_n_per_ms * self._force_scale
        side_force_n = damping_n_per_ms * self._side_speed_ms
        forward_n = tyre_force_n * self._cosine - side_force_n * self._sine
        sideways_n = tyre_force_n * self._sine + side_force_n * self._cosine
        axle_force_n = sideways_n[::2] + sideways_n[1::2]
        self.lateral_accel_ms2 = (axle_force_n[0] + axle_force_n[1]) / self._body_mass_kg
        # Unequal longitudinal forces on the left and right act as a couple on the two axles.
        axle_force_n += AXLE_SIGN * (forward_n * self._ackermann_ratio).sum(axis=0)
        momentum = self._axle_mass_kg * self._velocity_ms
        longitudinal_n = forward_n.sum(axis=0) + (momentum[0] + momentum[1]) * self.yaw_rate_rad_s
        return longitudinal_n, axle_force_n, damping_n_per_ms[::2] + damping_n_per_ms[1::2]

    def integrate_motion(self, speed_ms: Array, axle_force_n: Array, damping_n_per_ms: Array) -> None:
        """Advance by `STEP_S`. The integration is implicit, because the tyres are stiff at low `speed_ms`."""
        self.steering_tangent = self.driver.update_angle()
        rolling_velocity_ms = speed_ms * self.steering_tangent
        rolling_change_ms = rolling_velocity_ms - self._rolling_velocity_ms
        self._rolling_velocity_ms = rolling_velocity_ms
        centripetal_n = self._axle_mass_kg * (speed_ms * self.yaw_rate_rad_s)
        impulse = STEP_S * (axle_force_n + self._external_force_n - centripetal_n)
        impulse[0] -= self._diagonal_mass_kg[0] * rolling_change_ms
        impulse[1] -= self._coupling_mass_kg * rolling_change_ms
        inertia_kg, coupling_kg = self._diagonal_mass_kg + STEP_S * damping_n_per_ms, self._coupling_mass_kg
        change_ms = (inertia_kg[::-1] * impulse - coupling_kg * impulse[::-1]) / (
            inertia_kg[0] * inertia_kg[1] - coupling_kg * coupling_kg
        )
        self._slip_velocity_ms = clip_magnitude(
            self._slip_velocity_ms + change_ms, MAX_SLIP_TANGENT * speed_ms + 0.05
        )
        self._velocity_ms = self._slip_velocity_ms.copy()
        self._velocity_ms[0] += rolling_velocity_ms
        self.yaw_rate_rad_s = (self._velocity_ms[0] - self._velocity_ms[1]) / self._wheelbase_m
