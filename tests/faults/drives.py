"""A kinematic truck with linear tyres, whose signals a test can change before they are encoded."""

import math
from dataclasses import dataclass, field
from itertools import groupby
from random import Random

import numpy as np

from haulsense import open_engine
from haulsense.decisions import WARNING_STATUSES
from tests.adhesion.builders import compute_ackermann_speeds
from tests.frames import build_ebc2_frame, build_frame, build_hrw_frame, collect_decisions

MASS_KG, WHEELBASE_M, STIFFNESS_KN, REFERENCE_NM = 20_000, 5.0, 800, 2400
RESISTANCE_N, RATIO_RAD_M, FRICTION_PCT = 2000, 12.0, 7
WHEEL_NOISE_KMH = 0.04
OFFSET_TOLERANCE = 0.005  # a constant force leaves this much of the slip undetermined
ALL_MESSAGES = frozenset({"HRW", "EBC2", "CCVS1", "EEC1", "EEC2", "EC1", "AMB"})
EBC2_MESSAGES = ALL_MESSAGES - {"HRW"}
# Speed profiles, as (time_s, speed_kmh) points.
CRUISE = ((0, 80), (600, 80))
ORDINARY = tuple(
    (24 * cycle + time_s, speed_kmh)
    for cycle in range(8)
    for time_s, speed_kmh in ((0, 45), (5, 45), (13, 63), (17, 62), (22, 45))
)


@dataclass
class Sample:
    """The truck's signals at one time."""

    time_s: float
    wheels_kmh: list[float]
    torque_pct: float
    accelerator_pct: float
    brake_switch: bool
    vehicle_kmh: float
    engine_rpm: float
    extra_frames: list = field(default_factory=list)

    def scale_sensors(self, factors):
        self.wheels_kmh = [
            speed_kmh * factor for speed_kmh, factor in zip(self.wheels_kmh, factors, strict=True)
        ]

    def scale_wheels(self, factors):
        """Change the wheels' true speeds, which the gearbox and the engine follow."""
        self.scale_sensors(factors)
        self.vehicle_kmh *= (factors[2] + factors[3]) / 2
        self.engine_rpm = max(self.engine_rpm * (factors[2] + factors[3]) / 2, 600)


def compute_ramp(time_s, start_s, end_s, ramp_s=0.4):
    """Return a trapezoid from 0 to 1 that is nonzero between `start_s` and `end_s`."""
    return max(min((time_s - start_s) / ramp_s, (end_s - time_s) / ramp_s, 1), 0)


def generate_samples(duration_s, profile, radius_m):
    rng, times_s = Random(0), np.arange(duration_s * 10 + 10) / 10
    speeds_kmh = np.convolve(np.interp(times_s, *zip(*profile, strict=True)), np.ones(10) / 10, "valid")
    for time_s, speed_kmh, accel_ms2 in zip(times_s, speeds_kmh, np.diff(speeds_kmh) / 0.36, strict=False):
        force_n = MASS_KG * accel_ms2 + RESISTANCE_N * (speed_kmh > 0)
        torque_pct = max(
            FRICTION_PCT + 100 * force_n / (REFERENCE_NM * RATIO_RAD_M * 0.92) + rng.gauss(0, 0.5), 0
        )
        drive_n = (torque_pct - FRICTION_PCT) / 100 * REFERENCE_NM * RATIO_RAD_M * 0.92
        wheels_kmh = [
            each_kmh * (1 + (index >= 2) * drive_n / 1000 / STIFFNESS_KN)
            + rng.gauss(0, WHEEL_NOISE_KMH) * (speed_kmh > 1)
            for index, each_kmh in enumerate(compute_ackermann_speeds(speed_kmh, radius_m, WHEELBASE_M))
        ]
        vehicle_kmh = (wheels_kmh[2] + wheels_kmh[3]) / 2
        engine_rpm = max(RATIO_RAD_M * vehicle_kmh / 3.6 * 60 / math.tau, 600)
        pedal_pct = min(max(torque_pct - FRICTION_PCT, 0), 100)
        yield Sample(
            time_s, wheels_kmh, torque_pct, pedal_pct, force_n < drive_n - 2000, vehicle_kmh, engine_rpm
        )


def encode_sample(sample, messages):
    time_s = sample.time_s + 0.001 * (sample.time_s > 0)  # after the engine's periodic step
    values = {
        "vehicle_speed_kmh": sample.vehicle_kmh,
        "brake_switch": int(sample.brake_switch),
        "engine_torque_pct": sample.torque_pct,
        "engine_speed_rpm": sample.engine_rpm,
        "accelerator_pct": sample.accelerator_pct,
        "engine_reference_nm": REFERENCE_NM,
        "air_temperature_c": 15,
    }
    names = ["CCVS1", "EEC1", "EEC2", *(["EC1", "AMB"] if sample.time_s % 1 == 0 else [])]
    yield from ((time_s, *frame[1:]) for frame in sample.extra_frames)
    yield from (build_frame(time_s, name, **values) for name in names if name in messages)
    for name, build_wheel_frame in ("HRW", build_hrw_frame), ("EBC2", build_ebc2_frame):
        if name in messages:
            yield build_wheel_frame(time_s, *sample.wheels_kmh)


def build_frames(duration_s, change_sample=None, messages=ALL_MESSAGES, profile=ORDINARY, radius_m=1e9):
    frames = []
    for sample in generate_samples(duration_s, profile, radius_m):
        if change_sample:
            change_sample(sample)
        frames += encode_sample(sample, messages)
    return frames


class DriveResult:
    """The output of an engine with the built-in models, for `frames` that start at 0 s."""

    def __init__(self, frames, learned=None):
        self.engine, self.decisions, self.rejections_by_time_s = open_engine(), [], {}
        if learned:
            self.engine.learned = learned
        for time_s, batch in groupby(frames, lambda frame: int(frame[0]) + 1):
            self.decisions += collect_decisions(self.engine, batch)
            self.rejections_by_time_s[time_s] = self.engine.plausibility.list_rejected_sources()
        self.learned = self.engine.learned

    def get_reports(self, start_s=0, end_s=math.inf):
        reports = [decision.adhesion for decision in self.decisions if start_s <= decision.time_s < end_s]
        assert reports, f"no decision from {start_s} s to {end_s} s"
        return reports

    def get_statuses(self, start_s=0, end_s=math.inf):
        return {report.status for report in self.get_reports(start_s, end_s)}

    def get_warning_times_s(self):
        return [
            round(decision.time_s, 2)
            for decision in self.decisions
            if decision.adhesion.status in WARNING_STATUSES
        ]
