"""Rejected, missing and never received inputs, in DM1 and `status`."""

import math
import shutil
from itertools import permutations
from pathlib import Path

import pytest

from haulsense.adhesion.learned import LearnedTruck
from haulsense.daemon.faults import build_rejection_fault
from haulsense.engine.factory import open_engine
from haulsense.engine.truck_state import TruckIdentity, TruckState, encode_truck_state, read_truck_state
from haulsense.j1939.diagnostics import DM1_PGN, NO_FAULTS_PAYLOAD
from haulsense.j1939.transport import CONNECTION_PGN
from tests.cli.runner import invoke_cli
from tests.replay.builders import DEFAULT_MESSAGES, build_drive, drop_messages, overwrite_bytes

ROOT_DIRECTORY = Path(__file__).parents[2]
ALL_MESSAGES = (*DEFAULT_MESSAGES, "other")
PARKED = (0, 0)
MISSING_CASES = [("HRW", 520192), ("EEC1", 520194)]


def get_spns(harness):
    return [fault["spn"] for fault in harness.health["faults"]]


def assert_no_fault_was_sent(harness):
    assert {data for _, _, data in harness.bus.get_sent_frames(DM1_PGN)} == {NO_FAULTS_PAYLOAD}
    assert harness.bus.get_sent_frames(CONNECTION_PGN) == []
    assert harness.health["healthy"]


@pytest.fixture
def run_status(capsys, monkeypatch, tmp_path):
    def print_health(harness):
        monkeypatch.setattr("haulsense.cli.status.query_health", lambda state_dir: harness.health)
        return invoke_cli(capsys, "status", "--state-dir", tmp_path)[:2]

    return print_health


@pytest.fixture
def known_truck(harness_factory):
    """A daemon after a power loss, with the state of an earlier drive with all `DEFAULT_MESSAGES`."""
    harness_factory().run_until(14, build_drive(14))
    return harness_factory()


def test_rejected_signal_is_reported_until_accepted_again(harness, run_status):
    harness.run_until(12, build_drive(20, brake_stuck_s=(3, 12)))
    assert harness.bus.get_sent_frames(DM1_PGN)[-1][2].hex() == "04ff7df5e201ffff"  # SPN 521597, FMI 2
    exit_status, text = run_status(harness)
    assert exit_status == 1
    assert "brake_switch (CCVS1) from 0x00, for " in text
    assert harness.health["rejected"][0]["duration_s"] == pytest.approx(8, abs=0.6)
    harness.run_until(15)
    assert harness.bus.get_sent_frames(DM1_PGN)[-1][2] == NO_FAULTS_PAYLOAD
    assert (harness.health["healthy"], harness.health["rejected"]) == (True, [])


def test_wheel_error_indicator_raises_only_the_sensor_fault(harness):
    harness.run_until(8, overwrite_bytes(build_drive(8), "HRW", 6, b"\x00\xfe", 4))
    assert get_spns(harness) == [520203]
    assert harness.health["rejected"][0]["signal"] == "rear_right_kmh"


def test_each_checked_signal_has_a_distinct_documented_spn():
    engine, manual = open_engine(), (ROOT_DIRECTORY / "docs/deploying.md").read_text()
    names = engine.plausibility.get_sources().keys() - {"front_left_kmh", "front_axle_kmh"}
    spns = {name: build_rejection_fault(engine, name).spn for name in names}
    assert len(set(spns.values())) == len(spns)
    for name, spn in spns.items():
        assert 520200 <= spn <= 520205 if "relative" in name else f"{spn} `{name}`" in manual


@pytest.mark.parametrize(("message", "expected_text"), [("HRW", "wheel speeds"), ("EEC1", "engine torque")])
def test_input_that_was_never_received_is_a_limitation(harness_factory, run_status, message, expected_text):
    for _ in range(2):  # without and with saved state
        harness = harness_factory().run_until(15, drop_messages(build_drive(15), [message]))
        assert_no_fault_was_sent(harness)
        exit_status, text = run_status(harness)
        assert (exit_status, text.count("Limitation")) == (0, 1)
        assert f"this truck has never sent {expected_text}" in text


def test_zeros_from_a_booting_ecu_do_not_count_as_received(harness):
    frames = overwrite_bytes(build_drive(15, moving_s=(1, math.inf)), "HRW", 0, b"\xff" * 8, 0.5)
    assert_no_fault_was_sent(harness.run_until(15, frames))


@pytest.mark.parametrize(("message", "expected_spn"), [*MISSING_CASES, ("CCVS1", 520193)])
def test_input_that_stops_in_motion_is_a_fault(harness, message, expected_spn):
    harness.run_until(5, drop_messages(build_drive(5), [message], 3))
    assert (get_spns(harness), harness.health["limitations"]) == ([expected_spn], [])


def test_input_that_stops_at_idle_is_a_fault_after_the_ignition_delay(harness):
    assert get_spns(harness.run_until(12, drop_messages(build_drive(15, moving_s=PARKED), ["HRW"], 3))) == []
    assert get_spns(harness.run_until(14)) == [520192]


@pytest.mark.parametrize(("message", "expected_spn"), MISSING_CASES)
def test_input_from_an_earlier_drive_remains_expected(known_truck, harness_factory, message, expected_spn):
    for _ in range(2):
        harness = harness_factory().run_until(15, drop_messages(build_drive(15), [message]))
        assert get_spns(harness) == [expected_spn]
        assert harness.health["learned_state"] == "restored for this truck"
        harness.close()


def test_input_remains_expected_after_the_bus_was_idle(harness):
    harness.run_until(
        35, drop_messages(drop_messages(build_drive(35), DEFAULT_MESSAGES, 14, 25), ["HRW"], 25)
    )
    assert get_spns(harness) == [520192]


def test_inputs_of_another_truck_are_not_expected(known_truck):
    known_truck.run_until(15, build_drive(15, ("CCVS1", "TCO1", "EEC1")))
    assert_no_fault_was_sent(known_truck)
    assert known_truck.health["learned_state"] == "dropped, as it was from another truck"


def test_new_input_is_saved_immediately(harness, tmp_path):
    harness.run_until(18, drop_messages(build_drive(18), ["HRW"], 0, 15))
    assert "rear_left_kmh" in read_truck_state(tmp_path / "truck.json").inputs.received


@pytest.mark.parametrize("order", list(permutations(DEFAULT_MESSAGES)), ids="-".join)
def test_staggered_startup_and_shutdown_raise_no_fault(known_truck, order):
    frames = build_drive(45, ALL_MESSAGES, PARKED)
    for index, message in enumerate(order):
        frames = drop_messages(drop_messages(frames, [message], 0, 1 + 3 * index), [message], 15 + 3 * index)
    assert_no_fault_was_sent(known_truck.run_until(45, frames))


def test_error_indicators_with_the_engine_off_raise_no_fault(known_truck):
    frames = drop_messages(build_drive(20, ALL_MESSAGES, PARKED), ["EEC1"], 3)
    assert_no_fault_was_sent(known_truck.run_until(20, overwrite_bytes(frames, "HRW", 0, b"\x00\xfe" * 4, 4)))


@pytest.mark.parametrize(("message", "expected_spn"), MISSING_CASES)
def test_sources_of_release_0_1_0_count_as_received(harness_factory, tmp_path, message, expected_spn):
    path = Path(shutil.copy(ROOT_DIRECTORY / "tests/fixtures/release_0_1_0/state/truck.json", tmp_path))
    original = read_truck_state(path)
    harness = harness_factory().run_until(14, drop_messages(build_drive(14), [message]))
    assert get_spns(harness) == [expected_spn]
    assert read_truck_state(path).identity == original.identity
    assert harness.engine.learned.mass_kg == original.learned.mass_kg


def test_source_of_release_0_1_0_without_values_is_a_limitation(harness_factory, tmp_path):
    identity = TruckIdentity(sources=((0xF004, 0), (0xFE6E, 0x0B), (0xFEF1, 0)))
    (tmp_path / "truck.json").write_bytes(encode_truck_state(TruckState(identity, LearnedTruck())))
    harness = harness_factory().run_until(14, overwrite_bytes(build_drive(14), "HRW", 0, b"\xff" * 8))
    assert_no_fault_was_sent(harness)
    assert harness.health["limitations"] == ["no adhesion status: this truck has never sent wheel speeds"]
