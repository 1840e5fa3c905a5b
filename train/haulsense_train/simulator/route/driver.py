"""Driver model with random aggressiveness: converts a route to a speed trace in steps of 1 s."""

import math
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

import numpy as np

from haulsense_train.arrays import Array
from haulsense_train.simulator.route.roads import RouteSegment
from haulsense_train.simulator.truck import AIR_DENSITY_KG_M3, GRAVITY_MS2, RAD_S_PER_RPM, Truck

MIN_SPEED_MS = 0.8  # lower bound while approaching a stop
PEAK_POWER_FRACTION = 0.75  # peak power divided by (reference torque * rated speed)
CRUISE_MIN_SPEED_KMH = 60.0
CRUISE_MAX_SPEED_VARIATION = 0.025


class SpeedTrace(NamedTuple):
    speed_kmh: Array
    grade: Array
    road: Array  # `Cycle` values
    cruise_active: Array


def compute_resistance_n[Number: (float, Array)](truck: Truck, speed_ms: Number, grade: Number) -> Number:
    drag_n = 0.5 * AIR_DENSITY_KG_M3 * truck.drag_area_m2 * speed_ms * speed_ms
    return truck.mass_kg * GRAVITY_MS2 * (truck.rolling_resistance + grade) + drag_n


def simulate_speed_trace(route: Sequence[RouteSegment], truck: Truck, rng: Random) -> SpeedTrace:
    aggressiveness, uses_cruise = rng.random(), rng.random() < 0.6
    base_accel_ms2, base_decel_ms2 = 0.5 + 0.9 * aggressiveness, 0.5 + 0.9 * aggressiveness
    speed_factor, speed_limit_ms = 0.95 + 0.1 * aggressiveness, truck.speed_limit_kmh / 3.6
    response_tau_s, noise_tau_s = rng.uniform(2, 9), rng.uniform(8, 40)
    accel_std_ms2 = rng.uniform(0, 0.18)
    power_w = PEAK_POWER_FRACTION * truck.reference_torque_nm * truck.rated_rpm * RAD_S_PER_RPM
    power_w *= truck.efficiency
    rows: list[tuple[float, float, int, bool]] = []
    speed_ms = grade = speed_noise = remaining_m = 0.0
    for segment, next_segment in zip(route, [*route[1:], route[-1]], strict=True):
        remaining_m += segment.length_m
        end_speed_ms = min(segment.end_kmh, next_segment.speed_kmh * speed_factor) / 3.6
        max_accel_ms2, max_decel_ms2 = (
            base_accel_ms2 * rng.uniform(0.6, 1.25),
            base_decel_ms2 * rng.uniform(0.5, 1.25),
        )
        cruise_enabled = (
            uses_cruise
            and segment.speed_kmh > CRUISE_MIN_SPEED_KMH
            and segment.speed_variation < CRUISE_MAX_SPEED_VARIATION
        )
        while remaining_m > 0:
            speed_noise += -speed_noise / noise_tau_s + rng.gauss(0, math.sqrt(2 / noise_tau_s))
            grade += (segment.grade - grade) * min(speed_ms / 150, 1)
            target_speed_ms = min(
                segment.speed_kmh / 3.6 * speed_factor, speed_limit_ms * (1 + segment.speed_variation)
            )
            target_speed_ms = min(
                target_speed_ms * (1 + segment.speed_variation * speed_noise),
                speed_limit_ms - 20 * min(grade, 0),
            )
            accel_ms2 = max(
                min((target_speed_ms - speed_ms) / response_tau_s, max_accel_ms2 / (1 + speed_ms / 18)),
                -max_decel_ms2,
            )
            if not cruise_enabled:
                accel_ms2 += rng.gauss(0, accel_std_ms2)
            reserve_force_n = power_w / max(speed_ms, 2) - compute_resistance_n(truck, speed_ms, grade)
            # Drivers release the accelerator early, so deceleration decreases with speed.
            approach_limit_ms = math.sqrt(
                end_speed_ms**2 + 2 * max_decel_ms2 / (1 + speed_ms / 50) * max(remaining_m - speed_ms, 0)
            )
            unconstrained_speed_ms = speed_ms + min(accel_ms2, reserve_force_n / truck.mass_kg)
            speed_ms = max(min(unconstrained_speed_ms, approach_limit_ms), speed_ms - 2.5, MIN_SPEED_MS)
            remaining_m -= speed_ms
            rows.append(
                (
                    3.6 * speed_ms,
                    grade,
                    segment.road,
                    cruise_enabled and unconstrained_speed_ms <= approach_limit_ms and accel_ms2 < 0.1,
                )
            )
        if segment.end_kmh == 0:
            while (speed_ms := speed_ms - 2) > 0:
                rows.append((3.6 * speed_ms, grade, segment.road, False))
            speed_ms = remaining_m = 0.0
            rows += [(0.0, grade, segment.road, False)] * math.ceil(segment.wait_s)
    return SpeedTrace(*map(np.array, zip(*rows, strict=True)))
