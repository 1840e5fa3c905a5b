import json
import shlex
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import pytest

from haulsense.cli.main import main
from haulsense.daemon.status_socket import query_health
from haulsense.errors import CheckFailedError
from haulsense_bundle.archive import pack_bundle
from haulsense_hil.pty_bus import PtyBus
from tests.bundle.builders import build_runnable_bundle


class CommandResult(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)

    def has_error(self, exit_code, expected_message):
        return (
            self.exit_code == exit_code and expected_message in self.stderr and self.stderr.count("\n") == 1
        )


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Return a CLI runner. The working directory has the key pair `fleet` and state directory `state`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HAULSENSE_STATE_DIR", str(tmp_path / "state"))

    def run_command(command_line):
        with pytest.raises(SystemExit) as exit_info:
            main(shlex.split(command_line))
        return CommandResult(exit_info.value.code, *capsys.readouterr())

    assert run_command("bundle keygen fleet").exit_code == 0
    return run_command


@pytest.fixture
def bundle_signer(cli):
    """Return a function that writes N-unsigned.hsb and the signed N.hsb for each release N."""

    def write_signed_bundles(*releases, key_name="fleet", build_bundle=build_runnable_bundle):
        for release in releases:
            Path(f"{release}-unsigned.hsb").write_bytes(pack_bundle(build_bundle(release)))
            assert (
                cli(f"bundle sign {release}-unsigned.hsb --key {key_name}.key --out {release}.hsb").exit_code
                == 0
            )

    return write_signed_bundles


@pytest.fixture
def daemon_factory():
    """Return a function that starts a daemon and returns its process and the vehicle side of its bus."""

    def start_daemon(state_dir):
        bus = stack.enter_context(PtyBus())
        options = ["--interface", "slcan", "--channel", bus.channel, "--transmit", "--state-dir", state_dir]
        process = stack.enter_context(subprocess.Popen([sys.executable, "-m", "haulsense", "run", *options]))
        stack.callback(process.kill)
        assert bus.wait_until_open(60)
        deadline_s = time.monotonic() + 30
        while True:
            try:
                query_health(state_dir)
                return process, bus
            except CheckFailedError:
                assert time.monotonic() < deadline_s
                time.sleep(0.05)

    with ExitStack() as stack:
        yield start_daemon
