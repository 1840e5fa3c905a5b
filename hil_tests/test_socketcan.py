"""Tests the daemon on SocketCAN, using the host kernel if it supports vcan and QEMU otherwise."""

import gzip
import os
import re
import subprocess
import sys
from bisect import bisect_left
from pathlib import Path

import can
import pytest

from haulsense.j1939.layouts import load_layouts
from haulsense.logs.writer import write_log
from haulsense_hil.drives import iter_drive_frames
from haulsense_hil.scenario import load_scenario
from hil_tests.suites import SIMULATED_SCENARIOS, assert_scenario_passed, read_properties

pytestmark = pytest.mark.ci_only

SLACK_S = 1.0  # under emulation, Python is 25 times slower
OUTAGE_START_S, DRIVE_END_S = 53, 61  # times in the real log, which has wheel spin at 47.6 s
FLOOD_FRAMES_PER_S = 200  # near the rig's maximum rate under emulation
ADHESION_CAN_ID, CLAIM_CAN_ID = 0x0CFF7080, 0x18EEFF80
# A private network namespace isolates the test from the host's interfaces.
HOST_VCAN_WRAPPER = [
    *("unshare", "--map-root-user", "--net", "sh", "-ec"),
    'ip link add vcan0 type vcan; ip link set vcan0 up; exec "$@"',
    "sh",
]


def write_scenarios(directory):
    """Write log-based scenarios to `directory`, because simulation takes minutes under emulation."""
    directory.mkdir()
    for path in SIMULATED_SCENARIOS:
        frames = iter_drive_frames(load_scenario(path).drive, path.parent, load_layouts())
        write_log(directory / f"{path.stem}.log", frames)
        text = re.sub(r"(?m)^simulate = .*", f'log = "{path.stem}.log"', path.read_text())
        text = re.sub(
            r"(?<=frames_per_s = )\d+", lambda match: str(min(int(match[0]), FLOOD_FRAMES_PER_S)), text
        )
        (directory / path.name).write_text(text)


def split_drive(log_path, directory):
    lines = gzip.decompress(log_path.read_bytes()).splitlines(keepends=True)
    times_s = [float(line[1 : line.index(b")")]) for line in lines]
    outage_index, end_index = (
        bisect_left(times_s, times_s[0] + time_s) for time_s in (OUTAGE_START_S, DRIVE_END_S)
    )
    (directory / "before-outage.log").write_bytes(b"".join(lines[:outage_index]))
    (directory / "after-outage.log").write_bytes(b"".join(lines[outage_index:end_index]))


@pytest.fixture(scope="module")
def output_directory(shared_directory, require_program, tmp_path_factory):
    directory = tmp_path_factory.mktemp("socketcan")
    tool_directories = [
        str(Path(require_program(name)).parent) for name in ("ip", "canplayer", "candump", "unshare")
    ]
    search_path = os.pathsep.join([*os.get_exec_path(), *tool_directories])
    environment = {**os.environ, "PATH": search_path, "VCAN_OUT": str(directory), "VCAN_TIMEOUT": "600"}
    wrapper = HOST_VCAN_WRAPPER
    if subprocess.run([*wrapper, "true"], env=environment, capture_output=True).returncode:
        require_program("qemu-system-x86_64")
        wrapper = [shared_directory / "tools/with-vcan"]
    write_scenarios(directory / "scenarios")
    split_drive(shared_directory / "real/yard-and-road.log.gz", directory)
    script = Path(__file__).with_name("on-socketcan.sh")
    result = subprocess.run([*wrapper, "bash", script, sys.executable, str(SLACK_S)], env=environment)
    for output_path in sorted(directory.glob("*.txt")):
        print(output_path.name, output_path.read_text(), sep="\n")
    assert result.returncode == 0
    return directory


@pytest.fixture(scope="module")
def candump_frames(output_directory):
    """Return the frames recorded by candump, with times relative to the drive's first frame."""
    with can.CanutilsLogReader(output_directory / "candump.log") as reader:
        messages = list(reader)
    return [
        (message.timestamp - messages[0].timestamp, message.arbitration_id, message.data)
        for message in messages
    ]


@pytest.mark.parametrize("scenario", SIMULATED_SCENARIOS, ids=lambda path: path.stem)
def test_scenario_passes_on_socketcan(output_directory, scenario):
    assert_scenario_passed(output_directory / "junit.xml", scenario)
    assert read_properties(output_directory / "junit.xml", scenario)["software"].startswith("haulsense ")


def test_daemon_reports_fault_only_during_wheel_spin(candump_frames):
    fault_times_s = [
        time_s
        for time_s, can_id, data in candump_frames
        if can_id == ADHESION_CAN_ID and data[0] & 0xF in (2, 3)
    ]
    assert fault_times_s
    assert 47.5 <= fault_times_s[0] <= 48.6 + SLACK_S
    assert fault_times_s[-1] <= 51 + SLACK_S


def test_daemon_reclaims_address_and_resumes_after_link_recovery(candump_frames):
    daemon_frames = [
        frame
        for frame in candump_frames
        if frame[1] in (ADHESION_CAN_ID, CLAIM_CAN_ID) and frame[0] > OUTAGE_START_S + 1.5
    ]
    assert daemon_frames[0][1] == CLAIM_CAN_ID
    assert daemon_frames[1][0] < OUTAGE_START_S + 6 + SLACK_S
    assert daemon_frames[-1][0] > DRIVE_END_S
    assert any(data[0] & 0xF == 0 for _, can_id, data in daemon_frames if can_id == ADHESION_CAN_ID)
