"""Tests of the `run` and `status` subcommands as subprocesses."""

import json
import subprocess
import sys
from itertools import groupby

import pytest

from haulsense.config import Config
from haulsense.decisions import WARNING_STATUSES, Status
from haulsense.engine.factory import build_engine, open_models
from haulsense.j1939.frames import extract_pgn
from haulsense_hil.pty_bus import PtyBus
from tests.daemon.harness import generate_drive
from tests.daemon.processes import play_frames, start_daemon_process

CLI_COMMAND = [sys.executable, "-m", "haulsense"]


def run_cli(*arguments):
    return subprocess.run([*CLI_COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=60)


def get_episode_peaks(frames):
    """Return the peak status of each episode. Unlike transition times, it is independent of CPU load."""
    statuses = [data[0] & 15 for _, can_id, data in frames if extract_pgn(can_id) == 0xFF70]
    available_statuses = [status for status in statuses if status != Status.NOT_AVAILABLE]
    return [
        max(episode) for _, episode in groupby(available_statuses, lambda status: status in WARNING_STATUSES)
    ]


def test_daemon_warnings_match_replay_and_appear_in_status(tmp_path):
    frames = generate_drive(9, (5,))
    with PtyBus() as bus, start_daemon_process(tmp_path, "slcan", bus.channel, "--transmit"):
        assert bus.wait_until_open(30)
        received_frames = play_frames(bus, frames)
        health = json.loads(run_cli("status", "--state-dir", tmp_path, "--json").stdout)
    assert (
        get_episode_peaks(received_frames)[:2]
        == get_episode_peaks(build_engine(open_models(), Config()).feed(frames))[:2]
    )
    assert get_episode_peaks(received_frames)[-1] == Status.NORMAL
    assert health["bundle"]["release"] == open_models().release
    assert health["latency"]["warnings"] > 0
    assert len(list(tmp_path.glob("events/*"))) == 2


def test_daemon_defaults_to_listen_only_and_notifies_watchdog(tmp_path):
    with PtyBus() as bus, start_daemon_process(tmp_path, "slcan", bus.channel) as daemon:
        assert daemon.notify_socket.recv(64) == b"WATCHDOG=1"
        status = run_cli("status", "--state-dir", tmp_path)
        second_instance = run_cli("run", "--interface", "virtual", "--state-dir", tmp_path)
        assert bus.wait_until_open(30)
        assert play_frames(bus, generate_drive(2)) == []
    assert "listening only" in (tmp_path / "log.txt").read_text()
    assert (status.returncode, "none (listening only)" in status.stdout) == (0, True)
    assert (second_instance.returncode, "already uses" in second_instance.stderr) == (2, True)


def test_daemon_starts_without_interface_and_status_exits_1(tmp_path):
    with start_daemon_process(tmp_path, "slcan", tmp_path / "unplugged"):
        status = run_cli("status", "--state-dir", tmp_path)
    assert (status.returncode, "is down" in status.stderr) == (1, True)
    status = run_cli("status", "--state-dir", tmp_path)
    assert (status.returncode, "no daemon is running" in status.stderr) == (1, True)


@pytest.mark.parametrize(
    ("settings", "expected_text"),
    [
        ("[output]\ntransmitt = true", "transmitt"),
        ("[bus]\ninterface = 'socketkan'", "socketkan"),
        ("[bus]\noptions = { listen_only = true }", "listen_only"),
        ("[bus]\ninterface = 'virtual'\n[output.bus]\ninterface = 'virtual'", "second bus"),
    ],
)
def test_invalid_setting_is_named_in_error(tmp_path, settings, expected_text):
    (tmp_path / "c.toml").write_text(settings)
    result = run_cli("run", "--config", tmp_path / "c.toml", "--state-dir", tmp_path)
    assert result.returncode == 2
    assert expected_text in result.stderr.splitlines()[-1]
