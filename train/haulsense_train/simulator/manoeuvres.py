"""Random drive scripts: ordinary driving, and repeated manoeuvres at the adhesion limit."""

from dataclasses import replace

import numpy as np

from haulsense_train.simulator.chassis import generate_random_loading
from haulsense_train.simulator.script import DriveScript, ScriptSegment
from haulsense_train.simulator.tyres import Surface

DRY, WET, LOOSE, SNOW, ICE = Surface
# Sampling weights by (left surface, right surface).
WINTER_SURFACE_WEIGHTS = {
    (DRY, DRY): 3,
    (WET, WET): 2,
    (LOOSE, LOOSE): 1,
    (SNOW, SNOW): 4,
    (ICE, ICE): 2,
    (DRY, ICE): 0.7,
}
WINTER_SURFACE_WEIGHTS |= {(DRY, SNOW): 0.7, (WET, ICE): 0.4, (SNOW, ICE): 0.3}
SUMMER_SURFACE_WEIGHTS = {
    (DRY, DRY): 5,
    (WET, WET): 4,
    (LOOSE, LOOSE): 1.5,
    (DRY, LOOSE): 0.6,
    (SNOW, SNOW): 0.3,
}
DRY_WET_SURFACE_WEIGHTS = {(DRY, DRY): 3.0, (WET, WET): 2.0}
DRY_SURFACE_WEIGHTS = {(DRY, DRY): 1.0}
ORDINARY_FRICTION_LIMIT = 0.42  # ordinary drives use the same friction limit on dry and wet roads
type SurfaceWeights = dict[tuple[Surface, Surface], float]


def plan_ordinary_drive(rng: np.random.Generator, duration_s: float) -> DriveScript:
    """Plan a drive on dry and wet roads, with reversing, load changes and a lift axle."""
    return ScriptBuilder(
        rng, rng.uniform(-8, 32), DRY_WET_SURFACE_WEIGHTS, limit_test_probability=0.0, yard_probability=0.12
    ).build_script(duration_s)


def plan_dry_test_drive(rng: np.random.Generator, duration_s: float) -> DriveScript:
    """Plan a drive with full throttle and emergency stops on a dry road."""
    return ScriptBuilder(
        rng, rng.uniform(-8, 32), DRY_SURFACE_WEIGHTS, limit_test_probability=0.5, yard_probability=0.04
    ).build_script(duration_s)


def plan_grip_drive(rng: np.random.Generator, duration_s: float) -> DriveScript:
    """Plan a drive on changing surfaces, with drive, brake and retarder demand beyond peak friction."""
    air_temperature_c, surface_weights = sample_season(rng)
    return ScriptBuilder(
        rng,
        air_temperature_c,
        surface_weights,
        limit_test_probability=rng.uniform(0.45, 0.8),
        yard_probability=0.02,
    ).build_script(duration_s)


def sample_season(rng: np.random.Generator) -> tuple[float, SurfaceWeights]:
    """Return an air temperature in degrees Celsius, and the surfaces that occur at it."""
    if rng.random() < 0.8:
        return rng.uniform(-20, 4), WINTER_SURFACE_WEIGHTS
    return rng.uniform(4, 30), SUMMER_SURFACE_WEIGHTS


class ScriptBuilder:
    def __init__(
        self,
        rng: np.random.Generator,
        air_temperature_c: float,
        surface_weights: SurfaceWeights,
        limit_test_probability: float,
        yard_probability: float,
    ) -> None:
        self.rng, self.surface_weights = rng, surface_weights
        self.limit_test_probability, self.yard_probability = limit_test_probability, yard_probability
        self.script = script = DriveScript.create_with_random_truck(rng)
        self.max_mass_kg = min(44_000, 19 * script.truck.reference_torque_nm)
        script.air_temperature_c = air_temperature_c
        script.grade_std, script.cornering_fraction = rng.uniform(0, 0.03), rng.uniform(0.1, 0.6)
        script.reaction_time_s = rng.uniform(0.3, 1.8)
        script.friction_std = rng.uniform(0, 0.06)
        script.start_kmh = self.speed_kmh = float(rng.choice([0, rng.uniform(20, 85)]))
        self.aggressiveness = rng.uniform(0.6, 1.4)
        self.base_segment = ScriptSegment(0, 0)
        self.surface_end_s = rng.uniform(35, 90) if rng.random() < 0.93 else 0.0
        self.elapsed_s = 0.0

    def build_script(self, duration_s: float) -> DriveScript:
        rng = self.rng
        while self.elapsed_s < duration_s:
            if rng.random() < self.yard_probability:
                self._add_yard_manoeuvre()
            self._add_speed_change(self._sample_target_speed_kmh())
            while rng.random() < self.limit_test_probability * (0.4 if self._peak_friction > 0.6 else 1.0):
                self._add_limit_test()
        return self.script

    @property
    def _peak_friction(self) -> float:
        return float(
            self.script.tyre_curves[
                max(self.base_segment.left_surface, self.base_segment.right_surface)
            ].max()
        )

    def _sample_target_speed_kmh(self) -> float:
        if self.rng.random() < 0.1:
            return 0.0
        max_change_kmh = 70 * min(self._peak_friction + 0.1, 1)
        return float(
            np.clip(self.speed_kmh + self.rng.uniform(-0.6, 1) * max_change_kmh, 9, self.rng.uniform(60, 100))
        )

    def _append_segment(self, segment: ScriptSegment) -> None:
        """Append `segment`, and split it if the surface changes during it."""
        time_to_change_s = self.surface_end_s - self.elapsed_s
        self.elapsed_s += segment.duration_s
        if time_to_change_s < segment.duration_s:
            surface_pairs, weights = list(self.surface_weights), np.array(list(self.surface_weights.values()))
            surface_pair = surface_pairs[self.rng.choice(len(surface_pairs), p=weights / weights.sum())]
            left_surface, right_surface = surface_pair[:: self.rng.choice([1, -1])]
            self.base_segment = replace(
                self.base_segment, left_surface=left_surface, right_surface=right_surface
            )
            self.surface_end_s = self.elapsed_s + self.rng.choice(
                [self.rng.uniform(3, 20), *self.rng.uniform(20, 90, 2)]
            )
            if time_to_change_s > segment.ramp_s:
                self.script.segments.append(replace(segment, duration_s=time_to_change_s))
                # The driver adapts to the new surface within 1 to 4 s.
                remaining_s = min(segment.duration_s - time_to_change_s, self.rng.uniform(1, 4))
                self.elapsed_s -= segment.duration_s - time_to_change_s - remaining_s
                segment = replace(
                    segment,
                    duration_s=remaining_s,
                    left_surface=left_surface,
                    right_surface=right_surface,
                    ramp_from_zero=False,
                )
        self.script.segments.append(segment)

    def _add_speed_change(self, speed_kmh: float, hold_s: float | None = None, reverse: bool = False) -> None:
        rng = self.rng
        friction_limit = rng.uniform(0.2, 0.7) * min(
            self._peak_friction, 1 if self.limit_test_probability else ORDINARY_FRICTION_LIMIT
        )
        brake_friction = min(rng.uniform(0.06, 0.22) * self.aggressiveness, 0.75 * friction_limit)
        accel_ms2 = rng.uniform(0.5, 1.6) * self.aggressiveness
        speed_change_ms = (speed_kmh - self.speed_kmh) / 3.6
        rate_ms2 = min(accel_ms2, 3 * friction_limit, 0.8) if speed_change_ms > 0 else -9 * brake_friction
        change_duration_s = min(speed_change_ms / rate_ms2, 16 if speed_kmh else 60)
        self.speed_kmh += 3.6 * rate_ms2 * change_duration_s
        retarder_friction = (
            min(rng.uniform(0.03, 0.2), 0.6 * friction_limit)
            if speed_change_ms < -2 and rng.random() < 0.4
            else 0.0
        )
        segment = replace(
            self.base_segment,
            speed_kmh=speed_kmh,
            drive_friction=friction_limit,
            accel_ms2=accel_ms2,
            reverse=reverse,
        )
        segment = replace(
            segment,
            brake_friction=max(brake_friction - 0.6 * retarder_friction, 0.3 * brake_friction),
            ramp_s=rng.uniform(0.3, 2.5),
        )
        self._append_segment(
            replace(
                segment,
                duration_s=change_duration_s + 1,
                retarder_friction=retarder_friction,
                ramp_from_zero=True,
            )
        )
        segment = replace(
            segment,
            left_surface=self.base_segment.left_surface,
            right_surface=self.base_segment.right_surface,
            drive_friction=min(friction_limit, 0.68 * self._peak_friction),
        )
        self._append_segment(replace(segment, duration_s=hold_s or rng.uniform(1, 7), ramp_s=0.3))

    def _add_limit_test(self) -> None:
        rng = self.rng
        actuator = (
            rng.choice(["drive", "brake", "retarder"], p=[0.47, 0.35, 0.18])
            if self.speed_kmh > 25
            else "drive"
        )
        # Demand is relative to the peak friction in 65 % of cases, otherwise independent of the surface.
        friction_demand = (
            self._peak_friction * rng.uniform(0.7, 1.6) if rng.random() < 0.65 else rng.uniform(0.12, 0.7)
        )
        ramp_s = float(rng.choice([rng.uniform(0.1, 1), rng.uniform(1, 7)], p=[0.25, 0.75]))
        duration_s = ramp_s + rng.uniform(0.3, 2.5)
        coast_segment = replace(
            self.base_segment,
            speed_kmh=0,
            drive_friction=0,
            brake_friction=0,
            duration_s=rng.uniform(0.3, 2),
            ramp_s=0.2,
        )
        segment = replace(coast_segment, duration_s=duration_s, ramp_s=ramp_s, ramp_from_zero=True)
        if actuator == "drive":
            self._append_segment(
                replace(
                    segment,
                    speed_kmh=110,
                    drive_friction=friction_demand,
                    accel_ms2=5,
                    ramp_from_zero=rng.random() < 0.8,
                )
            )
            self.speed_kmh = min(self.speed_kmh + 3.6 * duration_s * min(2 * self._peak_friction, 0.6), 95)
        else:
            self._append_segment(
                replace(segment, brake_friction=friction_demand)
                if actuator == "brake"
                else replace(segment, retarder_friction=friction_demand)
            )
            deceleration_ms2 = min(friction_demand, self._peak_friction) * (6.5 if actuator == "brake" else 2)
            self.speed_kmh = max(self.speed_kmh - 3.6 * duration_s * deceleration_ms2, 0)
        self._append_segment(
            replace(
                coast_segment,
                left_surface=self.base_segment.left_surface,
                right_surface=self.base_segment.right_surface,
            )
        )

    def _add_yard_manoeuvre(self) -> None:
        rng, script = self.rng, self.script
        self._add_speed_change(0, hold_s=4)
        self._add_speed_change(rng.uniform(3, 9), reverse=True)
        self._add_speed_change(0, hold_s=rng.uniform(12, 25), reverse=True)
        mass_kg = rng.uniform(7_000, max(self.max_mass_kg, 9_000))
        loading = generate_random_loading(rng, script.chassis, mass_kg)
        self._append_segment(replace(self.base_segment, duration_s=rng.uniform(12, 25), loading=loading))
        if script.chassis.layout == "6x2":
            self._add_speed_change(rng.uniform(15, 50))
            self.base_segment = replace(
                self.base_segment, axle_lifted=loading.mass_kg < 28_000 and not self.base_segment.axle_lifted
            )
