"""Body and wheel dynamics, vectorised over a batch of trucks. Array shape is (wheel, truck): FL, FR, RL, RR.

The two driven axles of a tandem are modelled as one. Lateral dynamics, suspension and driveline wind-up
are simulated only for scripts that have their parameters.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from haulsense_train.arrays import Array
from haulsense_train.simulator.batch import (
    CONTROL_INTERVAL_STEPS,
    FLAG_HOLD_S,
    IS_FRONT,
    IS_REAR,
    MIN_SLIP_DENOMINATOR_MS,
    RATE_HZ,
    SIDE_SIGN,
    STEP_S,
    clip_magnitude,
    collect_attribute,
    collect_attributes,
    compute_filter_gain,
)
from haulsense_train.simulator.driveline import Driveline
from haulsense_train.simulator.ground_truth import compute_ground_truth
from haulsense_train.simulator.lateral import LateralDynamics
from haulsense_train.simulator.options import ElectricDrive
from haulsense_train.simulator.script import DriveScript, sample_inputs
from haulsense_train.simulator.slip_control import SlipControl
from haulsense_train.simulator.steering import compute_ordinary_curvature
from haulsense_train.simulator.suspension import BodyAttitude, compute_road_load_ratio, generate_road_load
from haulsense_train.simulator.truck import AIR_DENSITY_KG_M3, GRAVITY_MS2
from haulsense_train.simulator.tyre_forces import FrictionTable
from haulsense_train.simulator.wind_up import WindUp

MIN_LOAD_FRACTION = 0.3  # of the static load; no wheel lifts off
TRAILER_PITCH_SHARES = 0.6 - 1.6 * IS_FRONT  # a trailer's axles take the rest of the load transfer
RIGID_PITCH_SHARES = IS_REAR - IS_FRONT
DEMAND_REDUCTION_S = 2.0
REGENERATION_LOCKOUT_S = 8.0  # after ABS activity, the service brake replaces regeneration for this long
INPUT_CHUNK_STEPS = 1000

type Motion = dict[str, Array]


def simulate_motion(
    scripts: Sequence[DriveScript], duration_s: float, rngs: Sequence[np.random.Generator]
) -> list[Motion]:
    """Return the ground-truth motion of each script at `RATE_HZ`, independent of the other `scripts`."""
    indices_by_options = defaultdict(list)
    for index, script in enumerate(scripts):
        indices_by_options[not script.handling, not script.suspension, not script.drive_shaft].append(index)
    motions: dict[int, Motion] = {}
    for indices in indices_by_options.values():
        batch_scripts, batch_rngs = [scripts[index] for index in indices], [rngs[index] for index in indices]
        batch_motions = _simulate_batch(batch_scripts, round(duration_s * RATE_HZ), batch_rngs)
        motions.update(zip(indices, batch_motions, strict=True))
    return [motions[index] for index in range(len(scripts))]


def _simulate_batch(
    scripts: Sequence[DriveScript], step_count: int, rngs: Sequence[np.random.Generator]
) -> list[Motion]:
    drive_inputs = [sample_inputs(script, step_count, rng) for script, rng in zip(scripts, rngs, strict=True)]
    for script, inputs, rng in zip(scripts, drive_inputs, rngs, strict=True):
        if script.suspension:
            inputs["road_load"] = generate_road_load(script.suspension, step_count, rng)
    model = _VehicleModel(scripts)
    history: dict[str, Array] = {}
    for step, step_inputs in enumerate(_iter_step_inputs(drive_inputs, step_count)):
        state = model.update_state(step_inputs)
        if not history:
            history = {
                name: np.empty((step_count, *value.shape), np.float32) for name, value in state.items()
            }
        for name, value in state.items():
            history[name][step] = value
    motions = [
        inputs | {name: values[..., index] for name, values in history.items()}
        for index, inputs in enumerate(drive_inputs)
    ]
    return [
        motion | compute_ground_truth(script.tyre_curves, motion)
        for script, motion in zip(scripts, motions, strict=True)
    ]


def _iter_step_inputs(drive_inputs: Sequence[Motion], step_count: int) -> Iterator[dict[str, Array]]:
    """Yield the inputs of all trucks for each step. Stacking in chunks avoids a copy of the whole batch."""
    names = list(drive_inputs[0])
    for start in range(0, step_count, INPUT_CHUNK_STEPS):
        chunk = slice(start, start + INPUT_CHUNK_STEPS)
        columns = [np.stack([inputs[name][chunk] for inputs in drive_inputs], axis=-1) for name in names]
        for values in zip(*columns, strict=True):
            yield dict(zip(names, values, strict=True))


class _VehicleModel:
    """All `scripts` must enable the same options among handling, suspension and drive shaft."""

    def __init__(self, scripts: Sequence[DriveScript]) -> None:
        trucks, truck_count = [script.truck for script in scripts], len(scripts)
        self._parameters = parameters = collect_attributes([script.chassis for script in scripts])
        self._driver = collect_attributes([script.driver for script in scripts])
        self._electric = collect_attributes([script.electric_drive or ElectricDrive() for script in scripts])
        self._driveline = Driveline(scripts)
        self._tyres = FrictionTable([script.tyre_curves for script in scripts])
        self._slip_control = SlipControl(parameters, limits_yaw_moment=bool(scripts[0].handling))
        self._drag_factor = 0.5 * AIR_DENSITY_KG_M3 * collect_attribute(trucks, "drag_area_m2")
        self._rolling_resistance = collect_attribute(trucks, "rolling_resistance")
        self._speed_limit_ms = collect_attribute(trucks, "speed_limit_kmh") / 3.6
        track_m = np.where(IS_FRONT, parameters["front_track_m"], parameters["rear_track_m"])
        self._lateral_offset_m = SIDE_SIGN * track_m / 2
        self._longitudinal_offset_m = IS_FRONT * parameters["wheelbase_m"]
        self._brake_bias = np.where(IS_FRONT, parameters["front_brake_bias"], parameters["rear_brake_bias"])
        self._brake_bias *= 1 + SIDE_SIGN * parameters["brake_imbalance"]
        tyre_count = np.where(IS_FRONT, 1, np.where(parameters["layout"] == "6x4", 4, 2))
        self._wheel_mass_kg = parameters["wheel_mass_kg"] * tyre_count
        self._brake_gain = compute_filter_gain(parameters["brake_tau_s"])
        self._reaction_time_s = collect_attribute(scripts, "reaction_time_s")
        self._time_since_slip_s, self._trailing_brake_friction = np.zeros((2, truck_count))
        self._speed_ms = collect_attribute(scripts, "start_kmh") / 3.6
        self._accel_ms2, self._brake_friction, self._curvature = np.zeros((3, truck_count))
        self._slip_speed_ms = np.zeros((4, truck_count))  # wheel surface speed minus ground speed
        self._stability_brake_friction = np.zeros((4, truck_count))
        self._pitch_shares = TRAILER_PITCH_SHARES
        self._step_count = 0
        suspensions = [script.suspension for script in scripts if script.suspension]
        shafts = [script.drive_shaft for script in scripts if script.drive_shaft]
        self._attitude = BodyAttitude(suspensions) if suspensions else None
        self._wind_up = WindUp(shafts, self._speed_ms) if shafts else None
        self._lateral = LateralDynamics(scripts, self._lateral_offset_m) if scripts[0].handling else None

    def update_state(self, inputs: dict[str, Array]) -> dict[str, Array]:
        speed_ms, mass_kg, lateral, tyres = self._speed_ms, inputs["mass_kg"], self._lateral, self._tyres
        weight_n = mass_kg * GRAVITY_MS2
        state: dict[str, Array] = {}
        curve_indices = tyres.find_curve_indices(inputs["left"], inputs["right"])
        side_peaks = tyres.peak_friction[curve_indices[:2]]
        peak_friction = (side_peaks[0] + side_peaks[1]) / 2 * inputs["friction_scale"]
        if lateral:
            if self._step_count % CONTROL_INTERVAL_STEPS == 0:
                self._update_lateral_control(lateral, inputs, curve_indices)
            ground_speed_ms, side_speed_ms = lateral.compute_wheel_speeds(speed_ms)
            self._curvature = lateral.compute_curvature(speed_ms)
        else:
            ground_speed_ms = self._follow_path(inputs["steering_demand"], peak_friction)
        self._step_count += 1
        static_load_n, load_n = self._compute_wheel_loads(inputs, weight_n, state)
        wheel_speed_ms = ground_speed_ms + self._slip_speed_ms
        slip_denominator_ms = np.maximum(np.maximum(wheel_speed_ms, ground_speed_ms), MIN_SLIP_DENOMINATOR_MS)
        slip = self._slip_speed_ms / slip_denominator_ms
        if lateral:
            lateral_slip = side_speed_ms / slip_denominator_ms
            scaled_lateral_slip = lateral_slip * lateral.slip_scale
            friction = tyres.interpolate_combined_friction(curve_indices, slip, scaled_lateral_slip)
            load_n *= lateral.compute_grip_ratio(state["load_ratio"])
            state |= {
                "lateral_slip": lateral_slip,
                "scaled_lateral_slip": scaled_lateral_slip,
                "combined_friction": friction.magnitude * inputs["friction_scale"],
                "steering_tangent": lateral.steering_tangent,
                "yaw_rate_rad_s": lateral.yaw_rate_rad_s,
                "articulation_rad": lateral.articulation_rad,
                "stability_flags": lateral.stability_control.flags,
            }
        else:
            friction = tyres.interpolate_friction(curve_indices, slip)
        load_n *= inputs["friction_scale"]

        resistance_n = self._drag_factor * speed_ms**2 + weight_n * (
            inputs["grade"] + self._rolling_resistance
        )
        self._slip_control.update_state(slip, speed_ms)
        drive_n, retarder_n, state["braking"] = self._update_driver_demand(
            inputs, resistance_n, weight_n, slip
        )
        axle_force_n, engine_mass_kg = self._update_driveline(wheel_speed_ms, drive_n, retarder_n)
        brake_n = static_load_n * self._update_wheel_brakes()
        applied_force_n = IS_REAR * axle_force_n / 2 - brake_n * np.minimum(speed_ms, 1)

        tyre_force_n = friction.longitudinal * load_n
        normalised_load_n_per_ms = load_n / slip_denominator_ms
        if lateral:
            body_force_n, side_force_n, side_damping_n_per_ms = lateral.resolve_tyre_forces(
                tyre_force_n, friction.secant_slope * normalised_load_n_per_ms
            )
        else:
            body_force_n = tyre_force_n.sum(axis=0)
        trailing_load_n = (1 - inputs["front_fraction"] - inputs["driven_fraction"]) * weight_n
        self._trailing_brake_friction = np.minimum(self._brake_friction, 0.85 * peak_friction)
        accel_ms2 = (body_force_n - trailing_load_n * self._trailing_brake_friction - resistance_n) / mass_kg
        # A target speed of 0 keeps the truck stationary on any grade.
        accel_ms2 = np.where((speed_ms < 1) & (inputs["speed_kmh"] == 0), -0.8, accel_ms2)
        self._speed_ms = np.maximum(speed_ms + accel_ms2 * STEP_S, 0)
        self._accel_ms2 = (self._speed_ms - speed_ms) / STEP_S
        if lateral:
            lateral.integrate_motion(self._speed_ms, side_force_n, side_damping_n_per_ms)
            state["lateral_accel_ms2"] = lateral.lateral_accel_ms2
        # Above 0.6 * `mass_kg`, the explicit integration of the body speed oscillates.
        engine_mass_kg = np.minimum(engine_mass_kg, 0.6 * mass_kg)
        self._integrate_slip_speed(
            applied_force_n - tyre_force_n,
            normalised_load_n_per_ms,
            friction.tangent_slope,
            friction.secant_slope,
            engine_mass_kg,
            ground_speed_ms,
        )
        driveline = self._driveline
        return state | {
            "speed_ms": speed_ms,
            "accel_ms2": self._accel_ms2,
            "curvature": self._curvature,
            "wheel_speed_ms": wheel_speed_ms,
            "slip": slip,
            "friction": friction.longitudinal * inputs["friction_scale"],
            "abs_active": self._slip_control.time_since_abs_s < FLAG_HOLD_S,
            "asr_active": self._slip_control.time_since_asr_s < FLAG_HOLD_S,
            "rpm": driveline.rpm,
            "torque_fraction": driveline.torque_fraction,
            "friction_fraction": driveline.friction_fraction,
            "retarder_fraction": driveline.retarder_fraction,
            "pedal_position": driveline.pedal_position,
            "gear": driveline.gear,
            "gear_ratio": driveline.gear_ratio,
            "shifting": driveline.shifting,
            "clutch_engaged": driveline.clutch_engaged,
        }

    def _follow_path(self, steering_demand: Array, peak_friction: Array) -> Array:
        """Update the path curvature without lateral slip, and return the ground speed at each wheel."""
        target_curvature = steering_demand * compute_ordinary_curvature(self._speed_ms, peak_friction)
        self._curvature = curvature = self._curvature + (target_curvature - self._curvature) * 0.03
        speed_ratio = np.hypot(
            1 + curvature * self._lateral_offset_m, curvature * self._longitudinal_offset_m
        )
        return np.asarray(self._speed_ms * speed_ratio)

    def _update_lateral_control(
        self, lateral: LateralDynamics, inputs: dict[str, Array], curve_indices: Array
    ) -> None:
        # The driver steers for the side with less friction.
        peak_friction = self._tyres.peak_friction[curve_indices].min(axis=0)
        lateral.update_controllers(
            inputs, self._speed_ms, peak_friction, self._tyres.knee_slip[curve_indices]
        )
        trailing_friction = (
            self._accel_ms2 / GRAVITY_MS2
            + inputs["grade"]
            + self._rolling_resistance
            + self._trailing_brake_friction
        )
        lateral.update_external_forces(inputs, self._speed_ms, peak_friction, trailing_friction)
        self._pitch_shares = np.where(lateral.has_trailer, TRAILER_PITCH_SHARES, RIGID_PITCH_SHARES)

    def _compute_wheel_loads(
        self, inputs: dict[str, Array], weight_n: Array, state: dict[str, Array]
    ) -> tuple[Array, Array]:
        """Return the static and the dynamic load in N, and add the optional models' outputs to `state`."""
        static_fraction = np.where(IS_FRONT, inputs["front_fraction"], inputs["driven_fraction"])
        pitch_ms2 = np.where(inputs["reverse"], -self._accel_ms2, self._accel_ms2)
        roll_ms2 = self._lateral.lateral_accel_ms2 if self._lateral else self._curvature * self._speed_ms**2
        if self._attitude:
            state["attitude_ms2"] = self._attitude.update_state(pitch_ms2, roll_ms2)
            pitch_ms2, roll_ms2 = state["attitude_ms2"]
        pitch = self._parameters["pitch_transfer"] * pitch_ms2 / GRAVITY_MS2
        roll = self._parameters["roll_transfer"] * roll_ms2 / GRAVITY_MS2
        if self._lateral:
            roll = clip_magnitude(roll * self._lateral.roll_ratio, 1 - MIN_LOAD_FRACTION)
        axle_fraction = np.maximum(
            static_fraction + pitch * self._pitch_shares, MIN_LOAD_FRACTION * static_fraction
        )
        dynamic_fraction = axle_fraction * np.maximum(1 + SIDE_SIGN * roll, MIN_LOAD_FRACTION)
        if self._attitude:
            dynamic_fraction *= compute_road_load_ratio(inputs["road_load"], self._speed_ms)
        if self._attitude or self._lateral:
            state["load_ratio"] = dynamic_fraction / static_fraction
        return static_fraction * weight_n / 2, dynamic_fraction * weight_n / 2

    def _update_driver_demand(
        self, inputs: dict[str, Array], resistance_n: Array, weight_n: Array, slip: Array
    ) -> tuple[Array, Array, Array]:
        """Update the service brake. Return the drive and retarder demand in N, and the brake switch."""
        target_speed_ms = np.minimum(inputs["speed_kmh"] / 3.6, self._speed_limit_ms)
        speed_error_ms = target_speed_ms - self._speed_ms
        accel_ms2 = np.minimum(self._driver["speed_gain_per_s"] * speed_error_ms, inputs["accel_ms2"])
        force_n = inputs["mass_kg"] * np.where(target_speed_ms > 0, accel_ms2, -20) + resistance_n
        brake_demand = np.minimum(np.maximum(-force_n / weight_n - 0.03, 0), inputs["brake_friction"])
        demand_scale = self._update_driver_reaction(slip)
        if self._lateral:
            demand_scale *= self._lateral.driver.demand_scale == 1  # no drive or retarder in a slide
            brake_demand *= self._lateral.driver.demand_scale
        drive_n = np.minimum(force_n, inputs["drive_friction"] * inputs["driven_fraction"] * weight_n)
        retarder_enabled = ~(
            self._parameters["abs_disables_retarder"] & (self._slip_control.time_since_abs_s < 1)
        )
        retarder_n = inputs["retarder_friction"] * inputs["driven_fraction"] * weight_n * demand_scale
        pedal_demand = brake_demand
        if self._driveline.has_electric_truck:
            max_regeneration = np.minimum(
                self._electric["blended_friction"] * inputs["driven_fraction"] * demand_scale,
                np.maximum(self._driveline.available_retarder_n - retarder_n, 0) / weight_n,
            )
            regeneration = np.minimum(brake_demand, max_regeneration)
            regeneration *= self._slip_control.time_since_abs_s > REGENERATION_LOCKOUT_S
            retarder_n += regeneration * weight_n
            brake_demand = brake_demand - regeneration
            pedal_demand = np.where(self._electric["one_pedal"], brake_demand, pedal_demand)
        self._brake_friction += (brake_demand - self._brake_friction) * self._brake_gain
        return drive_n * demand_scale, retarder_n * retarder_enabled, pedal_demand > 0.005

    def _update_driver_reaction(self, slip: Array) -> Array:
        """Return the scale factor for drive and retarder demand.

        Once slip exceeds the driver's `slip_threshold` and the reaction time elapses, it is the driver's
        `reduced_demand` for `DEMAND_REDUCTION_S`.
        """
        rear_slip = np.maximum(np.abs(slip[2]), np.abs(slip[3]))
        slip_detected = (self._time_since_slip_s > 0) | (rear_slip > self._driver["slip_threshold"])
        elapsed_s = (self._time_since_slip_s + STEP_S) * slip_detected
        self._time_since_slip_s = elapsed_s * (elapsed_s < self._reaction_time_s + DEMAND_REDUCTION_S)
        return np.where(elapsed_s > self._reaction_time_s, self._driver["reduced_demand"], 1.0)

    def _update_driveline(
        self, wheel_speed_ms: Array, drive_n: Array, retarder_n: Array
    ) -> tuple[Array, Array]:
        """Return the force on the driven axle, and the mass that accelerates with its wheels."""
        shaft_speed_ms = (wheel_speed_ms[2] + wheel_speed_ms[3]) / 2
        torque_scale = self._slip_control.asr_scale
        if self._lateral:
            torque_scale = torque_scale * self._lateral.stability_control.torque_scale
        if self._wind_up:
            twist_rate_ms = self._wind_up.update_twist(shaft_speed_ms)
            shaft_speed_ms = shaft_speed_ms + twist_rate_ms * self._driveline.clutch_engaged
        force_n, mass_kg = self._driveline.update_state(
            self._speed_ms, shaft_speed_ms, drive_n, retarder_n, torque_scale
        )
        return self._wind_up.transmit_force(force_n, mass_kg) if self._wind_up else (force_n, mass_kg)

    def _update_wheel_brakes(self) -> Array:
        """Return each wheel's brake force divided by its static load."""
        brake_friction = self._brake_friction * self._brake_bias
        if self._lateral:
            error = self._lateral.stability_control.brake_friction - self._stability_brake_friction
            self._stability_brake_friction += error * self._brake_gain
            brake_friction += self._stability_brake_friction
        return np.asarray(
            brake_friction * self._slip_control.abs_scale + self._slip_control.asr_brake_friction
        )

    def _integrate_slip_speed(
        self,
        net_force_n: Array,
        normalised_load_n_per_ms: Array,
        tangent_slope: Array,
        secant_slope: Array,
        engine_mass_kg: Array,
        ground_speed_ms: Array,
    ) -> None:
        """Integrate implicitly, because an unsaturated tyre's time constant is far below `STEP_S`."""
        rotating_mass_kg = self._wheel_mass_kg + IS_REAR * engine_mass_kg / 2
        impulse = STEP_S * (net_force_n - rotating_mass_kg * self._accel_ms2)
        # While slip decreases, `secant_slope` prevents an overshoot through zero slip.
        slope = np.where(impulse * self._slip_speed_ms < 0, secant_slope, tangent_slope)
        inertia = self._wheel_mass_kg + STEP_S * normalised_load_n_per_ms * slope
        # The open differential couples the engine to the mean speed of the driven wheels.
        coupling_mass_kg = engine_mass_kg / 4
        speed_change_sum_ms = (impulse[2:] / inertia[2:]).sum(axis=0) / (
            1 + coupling_mass_kg * (1 / inertia[2:]).sum(axis=0)
        )
        impulse[2:] -= coupling_mass_kg * speed_change_sum_ms
        self._slip_speed_ms = np.maximum(self._slip_speed_ms + impulse / inertia, -ground_speed_ms)
