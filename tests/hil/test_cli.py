"""Tests the rig on python-can's virtual bus. hil_tests/ runs it against the daemon."""

import json
import shlex
import sys
from xml.etree import ElementTree

import can
import pytest

from haulsense import open_drive
from haulsense.cli.main import main
from haulsense_hil import guard
from tests.hil.bench_data import (
    ADHESION_CAN_ID,
    EEC1_CAN_ID,
    HRW_CAN_ID,
    TSC1_CAN_ID,
    build_vehicle_frames,
    write_scenario,
)

LINK_DROP_TOML = '[[fault]]\nkind = "link-drop"\nbetween_s = [0.05, 0.1]'


class VirtualBench:
    """A second node on the rig's bus, which calls `send_reply(message)` for each received frame."""

    def __init__(self, channel, capsys):
        self.channel, self._capsys = channel, capsys
        self.bus = can.Bus(channel, "virtual")
        self.send_reply = lambda message: None
        self.received_can_ids = []

    def run_rig(self, *arguments):
        def handle_message(message):
            self.received_can_ids.append(message.arbitration_id)
            self.send_reply(message)

        notifier = can.Notifier(self.bus, [handle_message], timeout=0.02)
        with pytest.raises(SystemExit) as exit_info:
            main(["hil", "--interface=virtual", f"--channel={self.channel}", *map(str, arguments)])
        notifier.stop()
        self.received_can_ids += [message.arbitration_id for message in iter(lambda: self.bus.recv(0), None)]
        return exit_info.value.code, *self._capsys.readouterr()


@pytest.fixture
def bench(request, capsys, monkeypatch):
    monkeypatch.setattr(guard, "MONITOR_DURATION_S", 0.05)
    bench = VirtualBench(request.node.name, capsys)
    with bench.bus:
        yield bench


@pytest.mark.parametrize(
    ("message", "expected_message"),
    [
        (can.Message(arbitration_id=EEC1_CAN_ID), "an engine controller"),
        (can.Message(arbitration_id=0x18FECA00), "an engine controller"),
        (can.Message(arbitration_id=0x18FEBF3E), "a brake controller"),
        (can.Message(arbitration_id=0x18FECA0B), "a brake controller"),
        (can.Message(is_error_frame=True), "error frames"),
        (can.Message(arbitration_id=0x7E8, is_extended_id=False), "11-bit frames"),
    ],
)
def test_rig_does_not_transmit_on_vehicle_bus(bench, tmp_path, monkeypatch, message, expected_message):
    monkeypatch.setattr(guard, "MONITOR_DURATION_S", 10)
    bench.bus.send_periodic(message, 0.01)
    exit_code, _, error = bench.run_rig(write_scenario(tmp_path))
    assert (exit_code, bench.received_can_ids) == (2, [])
    assert expected_message in error


def test_rig_aborts_on_engine_frame_during_playback(bench, tmp_path):
    bench.send_reply = lambda message: bench.bus.send(
        can.Message(arbitration_id=EEC1_CAN_ID, data=b"running")
    )
    first_scenario = write_scenario(tmp_path)
    (tmp_path / "second.toml").write_text(first_scenario.read_text())
    exit_code, _, error = bench.run_rig(first_scenario, tmp_path / "second.toml")
    assert exit_code == 2
    assert "an engine controller" in error
    assert len(bench.received_can_ids) < len(build_vehicle_frames()) / 2


def test_rig_ignores_echoed_frames(bench, tmp_path):
    bench.send_reply = bench.bus.send
    exit_code, output, _ = bench.run_rig(write_scenario(tmp_path, frames=build_vehicle_frames(0.2)))
    assert (exit_code, len(bench.received_can_ids)) == (1, len(build_vehicle_frames(0.2)))
    assert "no message received" in output


@pytest.mark.parametrize("options", [[], ["--play-control-messages"]])
def test_rig_sends_control_messages_only_with_option(bench, tmp_path, options):
    bench.run_rig(
        write_scenario(tmp_path, frames=[(0, TSC1_CAN_ID, bytes(8)), *build_vehicle_frames(0.1)]), *options
    )
    assert HRW_CAN_ID in bench.received_can_ids
    assert (TSC1_CAN_ID in bench.received_can_ids) == bool(options)


def test_failures_are_reported_in_exit_code_json_and_junit(bench, tmp_path):
    bench.send_reply = lambda message: bench.bus.send(
        can.Message(arbitration_id=ADHESION_CAN_ID, data=bytes(8))
    )
    path = write_scenario(tmp_path, frames=build_vehicle_frames(1)).rename(tmp_path / 'a<&">.toml')
    exit_code, output, error = bench.run_rig(path, "--json", "--junit", tmp_path / "junit.xml")
    assert (exit_code, error) == (1, 'haulsense: failed: a<&">\n')
    failed_check_names = [
        check["name"]
        for check in json.loads(output)["scenarios"][0]["checks"]
        if check["verdict"] == "failed"
    ]
    assert "CRCs" in failed_check_names
    (suite,) = ElementTree.parse(tmp_path / "junit.xml").getroot()
    assert (suite.get("name"), suite.get("failures")) == ('a<&">', str(len(failed_check_names)))
    assert [case.get("name") for case in suite.findall("testcase[failure]")] == failed_check_names


def test_real_time_log_has_played_and_received_frames(bench, tmp_path):
    bench.send_reply = lambda message: bench.bus.send(
        can.Message(arbitration_id=ADHESION_CAN_ID, data=bytes(8))
    )
    bench.run_rig(write_scenario(tmp_path, frames=build_vehicle_frames(1)), "--log-dir", tmp_path)
    played, received = (
        [frame[1] for frame in open_drive(tmp_path / "scenario.log.gz", channel=channel)]
        for channel in ("played", "received")
    )
    assert (played, set(received)) == (bench.received_can_ids, {ADHESION_CAN_ID})


def test_link_drop_without_commands_is_skipped_with_exit_code_1(bench, tmp_path):
    exit_code, output, _ = bench.run_rig(write_scenario(tmp_path, LINK_DROP_TOML))
    assert (exit_code, bench.received_can_ids) == (1, [])
    assert "0 passed, 0 failed, 1 skipped" in output


def test_link_drop_runs_link_commands(bench, tmp_path):
    append_command = shlex.join(
        [sys.executable, "-c", "import sys; print(sys.argv[2], file=open(sys.argv[1], 'a'))"]
    )
    commands = [
        f"--link-{link_state}={append_command} {tmp_path / 'link_states'} {link_state}"
        for link_state in ("up", "down")
    ]
    bench.run_rig(write_scenario(tmp_path, LINK_DROP_TOML, build_vehicle_frames(0.2)), *commands)
    assert (tmp_path / "link_states").read_text().split() == ["down", "up"]


@pytest.mark.parametrize("junit_path", ["missing/junit.xml", "drive.log", "scenario.toml"])
def test_invalid_junit_path_is_rejected_before_playback(bench, tmp_path, junit_path):
    exit_code, _, _ = bench.run_rig(write_scenario(tmp_path), "--junit", tmp_path / junit_path)
    assert (exit_code, bench.received_can_ids) == (2, [])


def test_local_daemon_config_with_output_bus_is_rejected(tmp_path, capsys):
    config_path = tmp_path / "config.toml"
    config_path.write_text('[output.bus]\ninterface = "virtual"\nchannel = "second"')
    with pytest.raises(SystemExit, match="2"):
        main(["hil", str(write_scenario(tmp_path)), "--config", str(config_path)])
    assert "[output.bus]" in capsys.readouterr().err
