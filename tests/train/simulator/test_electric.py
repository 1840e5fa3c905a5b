from dataclasses import replace

import numpy as np
import pytest

from haulsense.decisions import Status
from haulsense_train.simulator.options import ElectricDrive, convert_to_electric
from haulsense_train.simulator.script import ScriptSegment
from haulsense_train.simulator.sensors import simulate_bus_traffic
from haulsense_train.simulator.tyres import Surface
from tests.frames import INPUT_DATABASE
from tests.train.simulator.scripts import build_script, select_interval, simulate_scripts

BRAKE_SEGMENT = ScriptSegment(20, 0, brake_friction=0.08)


def build_electric_script(start_kmh, segment, **changes):
    script = build_script(start_kmh, [segment])
    truck, chassis, _ = convert_to_electric(np.random.default_rng(3), script.truck, script.chassis)
    truck = replace(truck, gear_ratios=(1.0,), reference_torque_nm=1500)
    electric_drive = ElectricDrive(**{"blended_friction": 0.25} | changes)
    return replace(
        script, truck=truck, chassis=replace(chassis, retarder_nm=1400), electric_drive=electric_drive
    )


SCRIPTS = {
    "launch": build_electric_script(0, ScriptSegment(20, 90, drive_friction=0.6, accel_ms2=5)),
    "blended": build_electric_script(45, BRAKE_SEGMENT),
    "service": build_electric_script(45, BRAKE_SEGMENT, blended_friction=0),
    "one pedal": build_electric_script(45, BRAKE_SEGMENT, one_pedal=True, reports_signed_torque=False),
    "ice": build_electric_script(
        45, replace(BRAKE_SEGMENT, left_surface=Surface.ICE, right_surface=Surface.ICE)
    ),
}


@pytest.fixture(scope="module")
def motions():
    return simulate_scripts(SCRIPTS, 20)


def test_motor_has_constant_torque_then_constant_power(motions):
    motion = select_interval(motions["launch"], 1, 20)
    speed_fraction = motion["rpm"] / SCRIPTS["launch"].truck.rated_rpm
    assert motion["torque_fraction"][speed_fraction < 0.29].mean() == pytest.approx(1, abs=0.01)
    power_fraction = (motion["torque_fraction"] * speed_fraction)[
        (speed_fraction > 0.4) & (speed_fraction < 0.6)
    ]
    assert power_fraction.mean() == pytest.approx(0.3, rel=0.03)


def test_regeneration_brakes_only_the_driven_axle_at_the_demanded_deceleration(motions):
    blended, service = (select_interval(motions[name], 3, 8) for name in ("blended", "service"))
    assert blended["accel_ms2"].mean() == pytest.approx(-9.81 * (0.08 + 0.01), rel=0.05)  # with resistance
    assert np.abs(blended["friction"][:, :2]).max() < 0.005 < np.abs(service["friction"][:, :2]).min()
    assert motions["blended"]["speed_ms"][-1] == 0


def test_one_pedal_driving_uses_the_brake_only_at_low_speed(motions):
    motion = motions["one pedal"]
    assert motion["speed_ms"][motion["braking"] > 0][1:].max() < 2.5
    assert motions["blended"]["braking"].all()


def test_abs_interrupts_regeneration_on_ice(motions):
    motion = select_interval(motions["ice"], 0, 6)
    assert motion["status"].max() >= Status.MINOR_FAULT
    assert motion["abs_active"].any()
    assert motion["retarder_fraction"][-1] < 0.01 * motion["retarder_fraction"].max()


@pytest.mark.parametrize(("name", "expects_signed_torque"), [("blended", True), ("one pedal", False)])
def test_regeneration_is_reported_in_exactly_one_message(motions, name, expects_signed_torque):
    traffic = simulate_bus_traffic(SCRIPTS[name], motions[name], "full", np.random.default_rng(0), False)

    def is_negative(message_name, signal_name):
        message = INPUT_DATABASE.get_message_by_name(message_name)
        payloads = traffic.payloads[traffic.can_ids == message.frame_id].tolist()
        return any(message.decode(data)[signal_name] < -10 for data in payloads)

    assert is_negative("EEC1", "engine_torque_pct") == expects_signed_torque
    assert is_negative("ERC1", "retarder_torque_pct") != expects_signed_torque
