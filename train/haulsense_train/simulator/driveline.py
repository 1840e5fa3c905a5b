"""Engine or motor, clutch, gearbox and retarder model, vectorised over a batch of trucks."""

from collections.abc import Sequence

import numpy as np

from haulsense_train.arrays import Array
from haulsense_train.simulator.batch import STEP_S, collect_attribute, compute_filter_gain
from haulsense_train.simulator.options import ElectricDrive
from haulsense_train.simulator.script import DriveScript
from haulsense_train.simulator.truck import (
    RAD_S_PER_RPM,
    compute_friction_fraction,
    compute_full_load_fraction,
    compute_motor_torque_fraction,
)

MAX_GEAR_COUNT = 18
LAUNCH_SPEED_KMH = 9.0  # the launch gear reaches this speed at half of `rated_rpm`
MIN_SHIFT_INTERVAL_S = 1.5
GEAR_SELECTION_INTERVAL_STEPS = 10
MOTOR_FRICTION_RATIO = 0.1  # of a diesel engine's friction torque
REGENERATION_FADE_SPEED_MS = (0.8, 2.5)


class Driveline:
    def __init__(self, scripts: Sequence[DriveScript]) -> None:
        trucks, chassis = [script.truck for script in scripts], [script.chassis for script in scripts]
        truck_count = len(scripts)
        self._truck_indices = np.arange(truck_count)
        self._gear_ratios = np.array(
            [
                np.pad(truck.gear_ratios, (0, MAX_GEAR_COUNT - len(truck.gear_ratios)), "edge")
                for truck in trucks
            ]
        )
        self._shaft_rad_per_m = collect_attribute(trucks, "axle_ratio") / collect_attribute(
            trucks, "wheel_radius_m"
        )
        self._rpm_per_ms = self._gear_ratios * self._shaft_rad_per_m[:, None] / RAD_S_PER_RPM
        self._reference_torque_nm = collect_attribute(trucks, "reference_torque_nm")
        self._efficiency = collect_attribute(trucks, "efficiency")
        self._idle_rpm = collect_attribute(trucks, "idle_rpm")
        self._rated_rpm = collect_attribute(trucks, "rated_rpm")
        self._shift_time_s = collect_attribute(trucks, "shift_time_s")
        self._engine_inertia_kg_m2 = collect_attribute(chassis, "engine_inertia_kg_m2")
        self._torque_gain = compute_filter_gain(collect_attribute(chassis, "torque_tau_s"))
        self._retarder_nm = collect_attribute(chassis, "retarder_nm")
        self._retarder_in_driveline = collect_attribute(chassis, "retarder_in_driveline")
        self._is_electric = np.array([script.electric_drive is not None for script in scripts])
        self.has_electric_truck = bool(self._is_electric.any())
        self._base_speed_fraction = collect_attribute(
            [script.electric_drive or ElectricDrive() for script in scripts], "base_speed_fraction"
        )
        self._retarder_gain = np.where(self._is_electric, self._torque_gain, 0.1)
        self._launch_gear = self._find_gear(
            np.full(truck_count, LAUNCH_SPEED_KMH / 3.6), 0.5 * self._rated_rpm
        )
        self._time_since_shift_s = np.full(truck_count, 10.0)
        self._step_count = 0
        start_speed_ms = collect_attribute(scripts, "start_kmh") / 3.6
        self._engage_gear(self._find_gear(start_speed_ms, 0.62 * self._rated_rpm))
        self.rpm = self._idle_rpm.copy()
        self.torque_fraction = self.friction_fraction = np.zeros(truck_count)
        self.retarder_fraction = self.pedal_position = np.zeros(truck_count)
        self.available_retarder_n = np.zeros(truck_count)
        self.shifting = self.clutch_engaged = np.zeros(truck_count, bool)

    def update_state(
        self, speed_ms: Array, axle_speed_ms: Array, drive_n: Array, retarder_n: Array, torque_scale: Array
    ) -> tuple[Array, Array]:
        """Advance by `STEP_S`. Return the driven axle force and the engine's equivalent mass at the tyres."""
        if self._step_count % GEAR_SELECTION_INTERVAL_STEPS == 0:
            self._select_gear(speed_ms)
        self._step_count += 1
        self._time_since_shift_s += STEP_S
        self.shifting = self._time_since_shift_s < self._shift_time_s
        in_gear = ~self.shifting
        input_shaft_rpm = axle_speed_ms * self._engine_rad_per_m / RAD_S_PER_RPM
        launch_rpm = self._idle_rpm * (1 + 0.6 * self.pedal_position)
        self.clutch_engaged = in_gear & ((input_shaft_rpm > launch_rpm) | self._is_electric)
        rpm_gain = np.where(self.clutch_engaged, 1, 0.12)
        self.rpm = self.rpm + (np.maximum(input_shaft_rpm, launch_rpm) - self.rpm) * rpm_gain

        self.friction_fraction = compute_friction_fraction(self.rpm, self._rated_rpm)
        max_torque = compute_full_load_fraction(self.rpm, self._rated_rpm)
        retarder_limit = (self.clutch_engaged | self._retarder_in_driveline) & (axle_speed_ms > 3)
        if self.has_electric_truck:
            max_torque, retarder_limit = self._apply_motor_limits(axle_speed_ms, max_torque, retarder_limit)
        torque_demand = np.where(drive_n > 0, drive_n / self._reference_force_n + self.friction_fraction, 0)
        torque_demand = np.minimum(torque_demand, max_torque)
        self.pedal_position = np.maximum(torque_demand - self.friction_fraction, 0) / np.maximum(
            max_torque - self.friction_fraction, 0.1
        )
        torque_demand = np.maximum(
            torque_demand * torque_scale * in_gear, self.friction_fraction * ~self.clutch_engaged
        )
        torque_gain = np.where(torque_demand < self.torque_fraction, 0.25, self._torque_gain)
        self.torque_fraction = self.torque_fraction + (torque_demand - self.torque_fraction) * torque_gain

        max_retarder_n = self._retarder_nm * np.where(
            self._retarder_in_driveline, self._shaft_rad_per_m, self._engine_rad_per_m
        )
        self.available_retarder_n = max_retarder_n * retarder_limit
        retarder_error = np.minimum(retarder_n / max_retarder_n, retarder_limit) - self.retarder_fraction
        self.retarder_fraction = self.retarder_fraction + retarder_error * self._retarder_gain
        force_n = (self.torque_fraction - self.friction_fraction) * self._reference_force_n * in_gear
        force_n = np.maximum(force_n, np.where(self.clutch_engaged, -np.inf, 0))
        equivalent_mass_kg = self._engine_inertia_kg_m2 * self._engine_rad_per_m**2 * self.clutch_engaged
        return force_n - self.retarder_fraction * max_retarder_n, equivalent_mass_kg

    def _apply_motor_limits(
        self, axle_speed_ms: Array, max_torque: Array, retarder_limit: Array
    ) -> tuple[Array, Array]:
        """Return `max_torque` and `retarder_limit`, with the values of a motor for the electric trucks."""
        is_electric = self._is_electric
        self.friction_fraction = self.friction_fraction * np.where(is_electric, MOTOR_FRICTION_RATIO, 1)
        motor_torque = compute_motor_torque_fraction(self.rpm, self._rated_rpm, self._base_speed_fraction)
        fade = np.interp(axle_speed_ms, REGENERATION_FADE_SPEED_MS, (0, 1)) * self.clutch_engaged
        return (
            np.where(is_electric, motor_torque, max_torque),
            np.where(is_electric, motor_torque * fade, retarder_limit),
        )

    def _find_gear(self, speed_ms: Array, rpm: Array) -> Array:
        return np.asarray(np.abs(self._rpm_per_ms * speed_ms[:, None] - rpm[:, None]).argmin(axis=1))

    def _select_gear(self, speed_ms: Array) -> None:
        target_rpm = self._rated_rpm * (0.55 + 0.17 * self.pedal_position)
        rpm_ratio = speed_ms * self._engine_rad_per_m / RAD_S_PER_RPM / target_rpm
        target_gear = np.maximum(self._find_gear(speed_ms, target_rpm), self._launch_gear)
        can_shift = self._time_since_shift_s > self._shift_time_s + MIN_SHIFT_INTERVAL_S
        shift_mask = (np.abs(rpm_ratio - 1.02) > 0.27) & can_shift & (target_gear != self.gear)
        self._time_since_shift_s[shift_mask] = 0
        self._engage_gear(np.where(shift_mask, target_gear, self.gear))

    def _engage_gear(self, gear: Array) -> None:
        self.gear = gear
        self.gear_ratio = self._gear_ratios[self._truck_indices, gear]
        self._engine_rad_per_m = self.gear_ratio * self._shaft_rad_per_m
        self._reference_force_n = self._reference_torque_nm * self._engine_rad_per_m * self._efficiency
