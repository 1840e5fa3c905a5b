"""Tests `bundle flash` against a real sshd on loopback, with dedicated keys and configuration."""

import os
import pwd
import shlex
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.bundle.builders import get_startup_status

HAULSENSE_COMMAND = shlex.join([sys.executable, "-m", "haulsense"])
STATE_DIR_NAME = "the gateway's state; $HOME"  # contains shell metacharacters, to test quoting


@pytest.fixture
def flash_runner(cli, tmp_path, require_program):
    sshd, ssh, keygen = map(require_program, ("sshd", "ssh", "ssh-keygen"))
    for name in "host", "user":
        subprocess.run([keygen, "-q", "-t", "ed25519", "-N", "", "-f", name], check=True)
    with socket.socket() as server_socket, socket.socket() as unreachable_socket:
        server_socket.bind(("127.0.0.1", 0))
        unreachable_socket.bind(("127.0.0.1", 0))  # reserves a port that refuses connections
        port = server_socket.getsockname()[1]
        server_socket.close()
        Path("sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{port}\nHostKey {tmp_path}/host\n"
            f"AuthorizedKeysFile {tmp_path}/user.pub\n"
            "PidFile none\nStrictModes no\nAuthenticationMethods publickey\nPermitUserRC no\n"
        )
        Path("known_hosts").write_text(f"gateway {Path('host.pub').read_text()}")
        Path("ssh_config").write_text(
            f"Host truck-off\n Port {unreachable_socket.getsockname()[1]}\n"
            f"Host *\n HostName 127.0.0.1\n Port {port}\n User {pwd.getpwuid(os.getuid()).pw_name}\n"
            f" IdentityFile {tmp_path}/user\n IdentitiesOnly yes\n IdentityAgent none\n BatchMode yes\n"
            f" HostKeyAlias gateway\n UserKnownHostsFile {tmp_path}/known_hosts\n"
        )
        if os.geteuid() == 0:
            Path("/run/sshd").mkdir(exist_ok=True)  # sshd requires this directory when run as root
        with subprocess.Popen(
            [sshd, "-D", "-E", tmp_path / "sshd.log", "-f", tmp_path / "sshd_config"]
        ) as server:
            try:
                wait_for_port(port)
                options = ["--ssh", f"{ssh} -F ssh_config", "--state-dir", str(tmp_path / STATE_DIR_NAME)]
                yield lambda arguments, remote_command=HAULSENSE_COMMAND: cli(
                    f"bundle flash {arguments} {shlex.join([*options, '--remote-command', remote_command])}"
                )
            finally:
                server.terminate()


def wait_for_port(port):
    deadline_s = time.monotonic() + 20
    while True:
        with socket.socket() as probe_socket:
            if probe_socket.connect_ex(("127.0.0.1", port)) == 0:
                return
        assert time.monotonic() < deadline_s, Path("sshd.log").read_text()
        time.sleep(0.05)


@pytest.fixture
def state_dir(cli, tmp_path):
    cli(f"bundle trust add fleet.pub --state-dir {shlex.quote(STATE_DIR_NAME)}")
    return tmp_path / STATE_DIR_NAME


def test_flash_reports_running_release_per_gateway(flash_runner, bundle_signer, state_dir, daemon_factory):
    bundle_signer(4, 5)
    daemon_factory(state_dir)
    result = flash_runner(
        "5.hsb truck-off truck-1 --json --jobs 2", f"echo 'Welcome {{' && {HAULSENSE_COMMAND}"
    )
    offline_result, online_result = result.json["gateways"]
    assert result.has_error(1, "1 of 2 gateways failed: truck-off")
    assert offline_result["running"] is None
    assert "refused" in offline_result["error"]
    expected_status = {"release": 5, "source": "installed", "on_trial": True}
    assert (online_result["host"], online_result["error"]) == ("truck-1", None)
    assert online_result["running"].items() >= expected_status.items()

    result = flash_runner("4.hsb truck-1")
    assert result.exit_code == 1
    assert "release 5, on trial  the bundle is rejected, older" in result.stdout


def test_flash_installs_and_reports_absent_daemon(flash_runner, bundle_signer, state_dir):
    bundle_signer(5)
    result = flash_runner("5.hsb truck-1")
    assert (result.exit_code, "no daemon" in result.stdout) == (0, True)
    assert get_startup_status(state_dir).release == 5


def test_flash_reports_failure_cause(flash_runner, bundle_signer):
    bundle_signer(5)
    assert flash_runner("5-unsigned.hsb truck-1").has_error(1, "unsigned")
    assert "Accepted" not in Path("sshd.log").read_text()
    assert "--remote-command" in flash_runner("5.hsb truck-1", "no-such-haulsense").stdout
    assert "timed out after 1 s" in flash_runner("5.hsb truck-1 --timeout 1", "sleep 2; exit; :").stdout
