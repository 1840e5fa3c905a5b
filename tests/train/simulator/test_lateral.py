"""Lateral dynamics against the single-track model, and the manoeuvres that must or must not slide."""

from dataclasses import replace

import numpy as np
import pytest

from haulsense.decisions import Status
from haulsense_train.simulator.options import Handling
from haulsense_train.simulator.script import RATE_HZ, ScriptSegment
from haulsense_train.simulator.sensors import simulate_bus_traffic
from haulsense_train.simulator.stability_control import FLAG_NAMES
from haulsense_train.simulator.tyres import Surface
from haulsense_train.simulator.vdc_sensors import compute_steering_wheel_angle
from tests.frames import INPUT_DATABASE
from tests.train.simulator.scripts import (
    TRAILER_LOADING,
    WHEELBASE_M,
    build_script,
    select_interval,
    simulate_scripts,
)

HANDLING = Handling(front_cornering_slope=5.5, rear_cornering_slope=7.5, steering_compliance_rad=0.04)
UNDERSTEER_RAD_PER_G = 1 / 5.5 - 1 / 7.5
LINEAR_SPEEDS_KMH = (25, 50, 75)


def build_bend(speed_kmh, lateral_friction, surface=Surface.DRY, ramp_s=3, last_segment=None, **changes):
    """Drive straight for 1 s, then in a bend. `last_segment` overrides fields from 8 s onwards."""
    straight = ScriptSegment(
        1, speed_kmh, 0.05, 0.05, left_surface=surface, right_surface=surface, steering_demand=0.0
    )
    bend = replace(straight, duration_s=max(ramp_s, 7), ramp_s=ramp_s, lateral_friction=lateral_friction)
    segments = [straight, bend, replace(bend, **{"ramp_s": 1} | (last_segment or {}))]
    return build_script(speed_kmh, segments, **{"handling": HANDLING} | changes)


def build_yard_turn(surface, reverse=False, **changes):
    segment = ScriptSegment(
        30, 7, 0.06, left_surface=surface, right_surface=surface, reverse=reverse, steering_demand=1.0
    )
    return build_script(0, [segment], handling=replace(HANDLING, yaw_control_threshold_rad_s=0.04), **changes)


OVERSTEER_HANDLING = replace(HANDLING, front_grip_ratio=1.15)
FULL_THROTTLE = {"speed_kmh": 90, "drive_friction": 0.4, "accel_ms2": 5}
SCRIPTS = {speed_kmh: build_bend(speed_kmh, 0.05) for speed_kmh in LINEAR_SPEEDS_KMH} | {
    "moderate": build_bend(50, 0.3),
    "banked": build_bend(50, 0.3, handling=replace(HANDLING, superelevation=0.08)),
    "tandem": build_bend(25, 0.05, chassis_changes={"layout": "6x4"}),
    "understeer": build_bend(50, 0.33, Surface.SNOW, 12, handling=replace(HANDLING, front_grip_ratio=0.9)),
    "oversteer": build_bend(50, 0.33, Surface.SNOW, 12, handling=OVERSTEER_HANDLING),
    "controlled": build_bend(
        50, 0.33, Surface.SNOW, 12, handling=replace(OVERSTEER_HANDLING, yaw_control_threshold_rad_s=0.04)
    ),
    "rollover": build_bend(50, 0.45, handling=replace(HANDLING, rollover_control_threshold_g=0.3)),
    "power oversteer": build_bend(30, 0.12, Surface.SNOW, last_segment=FULL_THROTTLE, reaction_time_s=0.6),
    "braking": build_bend(60, 0.15, Surface.SNOW, last_segment={"speed_kmh": 0, "brake_friction": 0.21}),
    "trailer": build_bend(30, 0.15, loading=TRAILER_LOADING),
    "yard": build_yard_turn(Surface.DRY),
    "yard on ice": build_yard_turn(Surface.ICE),
    "yard with tandem and trailer": build_yard_turn(
        Surface.SNOW, loading=TRAILER_LOADING, chassis_changes={"layout": "6x4"}
    ),
    "reverse": build_yard_turn(Surface.WET, reverse=True),
}


@pytest.fixture(scope="module")
def motions():
    return simulate_scripts(SCRIPTS, 24)


def get_final_state(motion):
    return {name: values[-1] for name, values in motion.items()}


def decode_signal(motions, name, message_name, signal_name):
    traffic = simulate_bus_traffic(SCRIPTS[name], motions[name], "full", np.random.default_rng(4), False)
    message = INPUT_DATABASE.get_message_by_name(message_name)
    payloads = traffic.payloads[traffic.can_ids == message.frame_id].tolist()
    return np.array([message.decode(data, decode_choices=False)[signal_name] for data in payloads])


@pytest.mark.parametrize("speed_kmh", LINEAR_SPEEDS_KMH)
def test_steady_state_yaw_gain_matches_single_track_model(motions, speed_kmh):
    state = get_final_state(motions[speed_kmh])
    expected_gain = state["speed_ms"] / (WHEELBASE_M + UNDERSTEER_RAD_PER_G * state["speed_ms"] ** 2 / 9.81)
    assert state["yaw_rate_rad_s"] / state["steering_tangent"] == pytest.approx(expected_gain, rel=0.01)
    assert state["lateral_accel_ms2"] == pytest.approx(state["speed_ms"] * state["yaw_rate_rad_s"], rel=0.01)


def test_understeer_gradient_at_the_steering_wheel_includes_compliance(motions):
    state = get_final_state(motions[75])
    road_wheel_rad = compute_steering_wheel_angle(HANDLING, state) / HANDLING.steering_ratio
    gradient = (road_wheel_rad - WHEELBASE_M * state["curvature"]) / (state["lateral_accel_ms2"] / 9.81)
    assert gradient == pytest.approx(UNDERSTEER_RAD_PER_G + 0.04, rel=0.02)


def test_tandem_lengthens_the_effective_wheelbase(motions):
    single, tandem = (get_final_state(motions[name]) for name in (25, "tandem"))
    ratio = (
        tandem["steering_tangent"] / tandem["curvature"] * single["curvature"] / single["steering_tangent"]
    )
    stiffness_ratio = 7.5 * 0.6 / (5.5 * 0.4)
    assert ratio - 1 == pytest.approx(0.68**2 / WHEELBASE_M**2 * (1 + stiffness_ratio), rel=0.15)


def test_lateral_load_transfer_moves_load_to_the_outer_wheels(motions):
    state = get_final_state(motions["moderate"])
    transfer = state["lateral_accel_ms2"] / 9.81
    assert transfer == pytest.approx(0.3, abs=0.02)
    assert state["load_ratio"] == pytest.approx([1 - transfer, 1 + transfer] * 2, abs=0.005)
    assert state["utilisation"] == pytest.approx(transfer / 0.85, rel=0.1)


def test_bank_reduces_the_lateral_acceleration_of_the_tyres(motions):
    state = get_final_state(motions["banked"])
    difference_ms2 = state["speed_ms"] * state["yaw_rate_rad_s"] - state["lateral_accel_ms2"]
    assert difference_ms2 == pytest.approx(0.08 * 9.81, rel=0.02)


@pytest.mark.parametrize(
    ("name", "expected_axle", "axle_grip"), [("understeer", 0, 0.9), ("oversteer", 1, 1)]
)
def test_axle_with_less_grip_slides_at_its_friction_limit(motions, name, expected_axle, axle_grip):
    motion = motions[name]
    onset = np.argmax(motion["status"] >= Status.MINOR_FAULT)
    assert motion["combined_friction"][onset].argmax() // 2 == expected_axle
    assert motion["lateral_accel_ms2"][onset] / 9.81 == pytest.approx(0.25 * axle_grip, rel=0.08)
    assert motion["lateral_share"][onset] > 0.8
    assert np.all(motion["status"][onset - RATE_HZ : onset] == Status.SYMPTOM)


def test_braking_in_a_bend_slides_below_the_limit_of_either_direction(motions):
    motion = select_interval(motions["braking"], 8, 12)
    assert motion["status"][0] == Status.NORMAL
    assert motion["status"].max() >= Status.MINOR_FAULT
    assert np.hypot(motion["accel_ms2"], motion["lateral_accel_ms2"]).max() < 1.06 * 0.25 * 9.81


def test_driver_recovers_from_power_oversteer(motions):
    rear_slip = np.abs(select_interval(motions["power oversteer"], 8, 15)["lateral_slip"][:, 2])
    assert 0.08 < rear_slip.max() < 0.6
    assert rear_slip[rear_slip.argmax() :].min() < 0.02


def test_yaw_control_reduces_oversteer_and_sets_the_vdc1_flags(motions):
    free, controlled = (
        np.abs(motions[name]["lateral_slip"][:, 2]).max() for name in ("oversteer", "controlled")
    )
    assert controlled < 0.7 * free
    flags = [decode_signal(motions, "controlled", "VDC1", name) for name in FLAG_NAMES]
    assert [values.max() for values in flags] == [0, 0, 1, 1]
    assert not flags[2][:60].any()


def test_rollover_control_slows_the_truck_without_a_loss_of_grip(motions):
    motion = motions["rollover"]
    assert motion["stability_flags"].any(axis=0).tolist() == [True, True, False, False]
    assert motion["lateral_accel_ms2"][-1] < 0.34 * 9.81
    assert motion["status"].max() == Status.NORMAL


def test_trailer_articulation_matches_the_geometry(motions):
    state = get_final_state(motions["trailer"])
    assert np.sin(state["articulation_rad"]) == pytest.approx(7.7 * state["curvature"], rel=0.01)
    assert not motions["moderate"]["articulation_rad"].any()


@pytest.mark.parametrize("name", ["yard", "yard on ice", "yard with tandem and trailer", "reverse"])
def test_tight_turn_is_not_a_slide(motions, name):
    motion = motions[name]
    assert motion["curvature"].max() > 0.09
    assert motion["status"].max() < Status.MINOR_FAULT
    assert not motion["stability_flags"].any()


@pytest.mark.parametrize(("name", "expected_yaw_sign"), [("yard", 1), ("reverse", -1)])
def test_vdc2_signals_match_the_motion(motions, name, expected_yaw_sign):
    state = get_final_state(motions[name])
    steering_rad, yaw_rate_rad_s, lateral_accel_ms2 = (
        decode_signal(motions, name, "VDC2", signal_name)[-40:].mean()
        for signal_name in ("steering_angle_rad", "yaw_rate_rad_s", "lateral_accel_ms2")
    )
    assert steering_rad == pytest.approx(20 * np.arctan(WHEELBASE_M / 8), rel=0.08)
    assert yaw_rate_rad_s == pytest.approx(expected_yaw_sign * state["speed_ms"] / 8, rel=0.1)
    assert lateral_accel_ms2 == pytest.approx(state["speed_ms"] ** 2 / 8, abs=0.4)
