"""Runs daemons in real time, with mosquitto on loopback, through to the output of `fleet`."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from haulsense.daemon.status_socket import query_health
from haulsense.daemon.telemetry.record_queue import QUEUE_FILE_NAME, read_entries
from haulsense.logs.writer import write_log
from haulsense_hil.pty_bus import PtyBus
from tests.cli.runner import invoke_cli
from tests.cli.test_failures import CLI_COMMAND, wait_until
from tests.daemon.broker import HOST, PASSWORD, USERNAME, Broker
from tests.daemon.harness import generate_drive
from tests.daemon.processes import play_frames, start_daemon_process
from tests.fleet.builders import add_positions, decode_lines

REPOSITORY_ROOT = Path(__file__).parents[1]
TRUCKS = ("a", "b", "c")


@pytest.fixture
def broker(tmp_path, require_program):
    with Broker(tmp_path / "broker", require_program("mosquitto")) as broker:
        yield broker


class Truck:
    def __init__(self, stack, broker, directory):
        self.stack, self.directory, self.bus = stack, directory, stack.enter_context(PtyBus())
        self.config_path, self.watch_path = broker.write_config(directory.name), directory / "watch.jsonl"
        directory.mkdir()

    def start_daemon(self, expected_status=0):
        self.daemon = self.stack.enter_context(
            start_daemon_process(
                self.directory,
                "slcan",
                self.bus.channel,
                "--config",
                self.config_path,
                expected_status=expected_status,
            )
        )
        file = self.stack.enter_context(self.watch_path.open("ab"))
        command, size_bytes = [*CLI_COMMAND, "watch", "--state-dir", self.directory], file.tell()
        self.stack.callback(self.stack.enter_context(subprocess.Popen(command, stdout=file)).kill)
        wait_until(lambda: self.watch_path.stat().st_size > size_bytes)

    def is_queue_empty(self):
        return query_health(self.directory)["records"]["queued_count"] == 0


def test_three_trucks_agree_on_one_spot_despite_killed_broker_and_daemon(broker, tmp_path, capsys):
    frames = add_positions(generate_drive(8, (5,)))
    broker.start_subscriber()
    with ExitStack() as stack, ThreadPoolExecutor(len(TRUCKS)) as executor:
        *survivors, killed_truck = trucks = [Truck(stack, broker, tmp_path / name) for name in TRUCKS]
        for truck in trucks:
            truck.start_daemon(-signal.SIGKILL if truck is killed_truck else 0)
        wait_until(lambda: sum(record["kind"] == "health" for record in broker.read_records()) == len(TRUCKS))
        drives = [executor.submit(play_frames, truck.bus, frames) for truck in trucks]
        wait_until(lambda: query_health(killed_truck.directory)["truck_talking"])
        broker.kill_process()
        wait_until(lambda: "warning_start" in killed_truck.watch_path.read_text())
        wait_until(lambda: any(entry.kind == "warning_start" for entry in read_queue(killed_truck.directory)))
        killed_truck.daemon.kill()
        killed_truck.daemon.wait()
        for drive in drives:
            drive.result()
        broker.start_process()
        broker.start_subscriber()
        killed_truck.start_daemon()
        wait_until(lambda: all(truck.is_queue_empty() for truck in trucks))
        for truck in survivors:  # a shutdown ends the trip
            truck.daemon.terminate()
        wait_until(lambda: sum(record["kind"] == "trip" for record in broker.read_records()) >= len(TRUCKS))
        watched_records = [
            record for truck in trucks for record in decode_lines(truck.watch_path.read_text())
        ]
        wait_until(
            lambda: {each["id"] for each in watched_records} <= {each["id"] for each in broker.read_records()}
        )
    recovered_kinds = {
        each["kind"] for each in broker.read_records() if each["truck"] == "c" and each.get("truncated")
    }
    assert recovered_kinds >= {"warning", "trip"}
    result = json.loads(invoke_cli(capsys, "fleet", broker.records_path, "--json")[1])
    assert [spot["trucks"] for spot in result["spots"]] == [list(TRUCKS)]
    assert [(truck["trip_count"], truck["dropped_count"]) for truck in result["trucks"]] == [(1, 0)] * len(
        TRUCKS
    )


def read_queue(state_dir):
    return read_entries(state_dir / QUEUE_FILE_NAME)


def test_manual_leads_from_gateway_to_map(broker, tmp_path):
    """Run each code block of docs/fleet.md, with this test's broker and directories, and without systemd."""
    text = (REPOSITORY_ROOT / "docs/fleet.md").read_text()
    for documented, actual in {
        "broker.example.com": HOST,
        "8883": str(broker.port),
        'username = "truck-17"': f'username = "{USERNAME}"',
        "-u back-end": f"-u {USERNAME}",
        "/etc/": "etc/",
        "-g haulsense ": "",
        "sudo ": "",
        "systemctl ": "true ",
    }.items():
        assert documented in text
        text = text.replace(documented, actual)
    settings, install, watch, subscribe, make_map, copy_records = re.findall(
        r"```\w+\n(.*?)```", text, re.DOTALL
    )
    (tmp_path / "etc/haulsense").mkdir(parents=True)
    (config_path := tmp_path / "etc/haulsense/haulsense.toml").write_text(settings)
    (tmp_path / "gateway").symlink_to(REPOSITORY_ROOT / "edge/deploy")
    shutil.copy(broker.directory / "ca.crt", tmp_path)
    shutil.copy(broker.directory / "password", tmp_path / "broker-password")
    (state_dir := tmp_path / "state").mkdir()
    write_log(tmp_path / "drive.log", frames := add_positions(generate_drive(6, (5,))))
    output_path, records_path = tmp_path / "output.txt", tmp_path / "records/broker.jsonl"
    environment = os.environ | {"PASSWORD": PASSWORD, "HAULSENSE_STATE_DIR": str(state_dir)}

    def start_block(block):
        script = f'haulsense() {{ "{sys.executable}" -m haulsense "$@"; }}\n{block}'
        process = subprocess.Popen(
            ["bash", "-ec", script], cwd=tmp_path, env=environment, stdout=output, process_group=0
        )
        stack.enter_context(process)
        stack.callback(lambda: process.poll() is None and os.killpg(process.pid, signal.SIGKILL))
        return process

    with ExitStack() as stack, output_path.open("ab") as output, PtyBus() as bus:
        assert start_block(install).wait() == 0
        with start_daemon_process(state_dir, "slcan", bus.channel, "--config", config_path):
            start_block(subscribe)
            wait_until(lambda: records_path.exists() and '"online":true' in records_path.read_text())
            start_block(watch)
            wait_until(lambda: '"kind":"health"' in output_path.read_text())
            play_frames(bus, frames)
        wait_until(lambda: '"kind":"trip"' in records_path.read_text())
        assert [start_block(block).wait() for block in (make_map, copy_records)] == [0, 0]
    assert re.search(r'Delivery +connected to .*"kind":"warning_start"', output_path.read_text(), re.DOTALL)
    (feature,) = json.loads((tmp_path / "spots.geojson").read_text())["features"]
    assert feature["properties"]["trucks"] == ["truck-17"]
    assert "<canvas" in (tmp_path / "fleet.html").read_text()
    assert (tmp_path / "records/truck-17.jsonl").read_text() == ""  # all were delivered
    assert '"truck":"truck-18"' in (tmp_path / "records/drive.jsonl").read_text()
