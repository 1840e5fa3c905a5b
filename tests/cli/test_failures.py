"""Termination signals and I/O errors in any subcommand."""

import errno
import os
import resource
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from haulsense.logs.writer import format_candump_lines
from haulsense.parallel.pool import count_usable_cpus
from haulsense_bundle import durable
from tests.cli.runner import invoke_cli
from tests.logs.builders import build_truck_frames

CLI_COMMAND = [sys.executable, "-m", "haulsense"]
RECORDING = format_candump_lines(build_truck_frames(6))
WAIT_TIMEOUT_S = 120


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("drive.log").write_bytes(RECORDING)


def wait_until(condition):
    deadline_s = time.monotonic() + WAIT_TIMEOUT_S
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(0.02)


def list_session_commands(session_id):
    commands = []
    for directory in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if os.getsid(int(directory.name)) == session_id:
                commands += filter(None, [(directory / "cmdline").read_bytes()])  # a zombie's is empty
    return commands


def start_replay_of_standard_input(*prefix):
    command = [*prefix, *CLI_COMMAND, "replay", "-", "--out", "sent.log", "--csv", "d.csv"]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    wait_until(lambda: len(list(Path().glob(".*"))) == 2)
    return process


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGHUP])
def test_signal_leaves_no_partial_file(signal_number):
    with start_replay_of_standard_input("env", "--default-signal") as process:
        process.send_signal(signal_number)
        assert process.wait(WAIT_TIMEOUT_S) == 128 + signal_number
        assert process.stderr.read().decode() == f"haulsense: terminated by {signal_number.name}\n"
    assert list(Path().iterdir()) == [Path("drive.log")]


def test_ignored_sighup_stays_ignored():
    with start_replay_of_standard_input("nohup") as process:
        process.send_signal(signal.SIGHUP)
        process.communicate(RECORDING, WAIT_TIMEOUT_S)
    assert process.returncode == 0


@pytest.mark.skipif(count_usable_cpus() < 2, reason="one CPU starts no workers")
def test_sigterm_stops_workers_and_leaves_no_partial_dataset():
    Path("logs").mkdir()
    for name in "a", "b":
        Path(f"logs/{name}.log").write_bytes(400 * RECORDING)
    Path("logs/labels.csv").write_text("log,start,end,road\na.log,,,urban\nb.log,,,urban\n")
    with subprocess.Popen([*CLI_COMMAND, "dataset", "logs"], start_new_session=True) as process:
        wait_until(
            lambda: sum(b"forkserver" in command for command in list_session_commands(process.pid)) == 3
        )  # the server and two workers
        process.terminate()
    assert process.returncode == 128 + signal.SIGTERM
    wait_until(lambda: not list_session_commands(process.pid))
    assert sorted(Path().iterdir()) == [Path("drive.log"), Path("logs")]


def test_interrupted_durable_write_leaves_no_partial_file(monkeypatch):
    monkeypatch.setattr(os, "fsync", sys.exit)
    with pytest.raises(SystemExit):
        durable.write_atomically(Path("slots.json"), b"{}")
    assert list(Path().iterdir()) == [Path("drive.log")]


@pytest.mark.parametrize(
    "command",
    [
        "replay drive.log --csv d.csv --out",
        "replay drive.log --out sent.log --csv",
        "replay drive.log --report",
        "inspect drive.log --write-config",
        "simulate --minutes 0.1 --out",
    ],
)
def test_full_disk_error_names_path_and_cause(capsys, command):
    Path("full").symlink_to("/dev/full")
    exit_status, _, stderr = invoke_cli(capsys, *command.split(), "full")
    assert (exit_status, stderr) == (2, "haulsense: full: No space left on device; free some disk space\n")
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize(
    ("command", "expected_path"),
    [
        ("replay drive.log --out sent.log.gz", "sent.log.gz"),
        ("simulate --minutes 0.1 --out a.log", "a.truth.csv"),
        ("bundle keygen fleet", "fleet.key"),
        ("dataset . --out set.parquet", "set.parquet"),
    ],
)
def test_write_error_names_output_and_leaves_no_partial_file(command, expected_path):
    Path("labels.csv").write_text("log,start,end,road\ndrive.log,,,urban\n")
    result = subprocess.run(
        [*CLI_COMMAND, *command.split()],
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
    )
    assert result.returncode == 2
    assert result.stderr.startswith(f"haulsense: {expected_path}")
    assert result.stderr.endswith(f": {os.strerror(errno.EFBIG)}\n")
    assert sorted(path.name for path in Path().rglob("*") if path.is_file()) == ["drive.log", "labels.csv"]


def test_full_standard_output_is_named():
    with Path("/dev/full").open("w") as file:
        result = subprocess.run([*CLI_COMMAND, "replay", "drive.log"], stdout=file, stderr=subprocess.PIPE)
    assert result.returncode == 2
    assert result.stderr == b"haulsense: standard output: No space left on device; free some disk space\n"


@pytest.mark.parametrize("option", ["", "--config", "--bundle", "--event"])
def test_read_error_names_path(capsys, option):
    Path("unreadable").symlink_to("/proc/self/mem")  # address 0 is unmapped, so a read fails with EIO
    stderr = invoke_cli(capsys, "replay", "drive.log", *option.split(), "unreadable")[2]
    assert stderr == f"haulsense: unreadable: {os.strerror(errno.EIO)}\n"
