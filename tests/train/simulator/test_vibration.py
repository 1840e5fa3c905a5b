"""Suspension and driveline wind-up against the natural frequencies of their linear models."""

import numpy as np
import pytest

from haulsense_train.simulator.batch import RATE_HZ, STEP_S
from haulsense_train.simulator.options import DriveShaft, Suspension
from haulsense_train.simulator.script import ScriptSegment
from haulsense_train.simulator.suspension import BodyAttitude, compute_load_response, generate_road_load
from haulsense_train.simulator.wind_up import WindUp
from tests.train.simulator.scripts import RIGID_LOADING, build_script, select_interval, simulate_scripts


def find_dominant_frequency_hz(values):
    spectrum = np.abs(np.fft.rfft(np.diff(values), 100 * RATE_HZ))
    frequencies_hz = np.fft.rfftfreq(100 * RATE_HZ, STEP_S)
    return frequencies_hz[np.argmax(spectrum * (frequencies_hz > 0.5))]


@pytest.mark.parametrize("engine_mass_kg", [1_000, 4_000, 15_000])
def test_wind_up_frequency_matches_two_mass_model(engine_mass_kg):
    body_mass_kg, speed_ms, speeds_ms = 15_000, np.zeros(1), []
    wind_up = WindUp([DriveShaft(600_000, damping_time_s=0.002)], speed_ms)
    for _ in range(6 * RATE_HZ):
        wind_up.update_twist(speed_ms)
        force_n, mass_kg = wind_up.transmit_force(np.array([10_000]), np.array([engine_mass_kg]))
        speed_ms = speed_ms + STEP_S * force_n / (body_mass_kg + mass_kg)
        speeds_ms.append(speed_ms[0])
    expected_hz = np.sqrt(600_000 * (1 / engine_mass_kg + 1 / body_mass_kg)) / (2 * np.pi)
    assert find_dominant_frequency_hz(np.diff(speeds_ms)) == pytest.approx(expected_hz, rel=0.03)
    assert speeds_ms[-1] == pytest.approx(6 * 10_000 / (body_mass_kg + engine_mass_kg), rel=0.02)


def test_torque_step_excites_wind_up_in_the_vehicle_model():
    segments = [ScriptSegment(4, 11), ScriptSegment(4, 30, drive_friction=0.03, ramp_s=0.02)]
    shaft = DriveShaft(300_000, damping_time_s=0.005)
    script = build_script(11, segments, {"torque_tau_s": 0.02}, drive_shaft=shaft)
    motion = select_interval(simulate_scripts({"step": script}, 6)["step"], 4.1, 5.5)
    assert motion["clutch_engaged"].all()
    rad_per_m = motion["gear_ratio"][0] * script.truck.axle_ratio / script.truck.wheel_radius_m
    engine_mass_kg = script.chassis.engine_inertia_kg_m2 * rad_per_m**2
    expected_hz = np.sqrt(300_000 * (1 / engine_mass_kg + 1 / RIGID_LOADING.mass_kg)) / (2 * np.pi)
    assert find_dominant_frequency_hz(motion["accel_ms2"]) == pytest.approx(expected_hz, rel=0.06)


def test_pitch_and_roll_step_responses_match_second_order_model():
    attitude = BodyAttitude([Suspension(pitch_hz=2, roll_hz=1, damping_ratio=0.2)])
    response = np.array([attitude.update_state(np.ones(1), np.ones(1))[:, 0] for _ in range(6 * RATE_HZ)])
    damped_ratio = np.sqrt(1 - 0.2**2)
    assert (response.argmax(axis=0) + 1) * STEP_S == pytest.approx(
        0.5 / damped_ratio / np.array([2, 1]), abs=0.03
    )
    assert response.max(axis=0) == pytest.approx(1 + np.exp(-np.pi * 0.2 / damped_ratio), abs=0.03)
    assert response[-1] == pytest.approx(1, abs=0.002)


def test_wheel_load_resonates_at_bounce_and_wheel_hop():
    frequencies_hz = np.arange(0.1, 25, 0.05)
    suspension = Suspension(bounce_hz=1.5, wheel_hop_hz=11, damping_ratio=0.05)
    gain = np.abs(compute_load_response(suspension, frequencies_hz))
    is_peak = (gain[1:-1] > gain[:-2]) & (gain[1:-1] > gain[2:])
    series_ratio = 1 + 1.5**2 / (0.12 * 11**2)  # 1 + spring stiffness / tyre stiffness
    expected_hz = [1.5 / np.sqrt(series_ratio), 11 * np.sqrt(series_ratio)]
    assert frequencies_hz[1:-1][is_peak] == pytest.approx(expected_hz, rel=0.03)
    assert gain[0] == pytest.approx(2 * np.pi * 0.1 / 9.81, rel=0.01)  # the truck follows a long wave


def test_road_load_variance_matches_the_road_spectrum():
    suspension, frequencies_hz = Suspension(roughness_m3=16e-6), np.arange(0.05, 25, 0.05)
    displacement_density = 16e-6 * (frequencies_hz / 20 / 0.1) ** -2 / 20  # per Hz, at 20 m/s
    gain = np.abs(compute_load_response(suspension, frequencies_hz)) * 2 * np.pi * frequencies_hz
    expected_std = np.sqrt(np.trapezoid(gain**2 * displacement_density, frequencies_hz))
    load = generate_road_load(suspension, 600 * RATE_HZ, np.random.default_rng(0))
    assert load.std() == pytest.approx(expected_std, rel=0.15)
