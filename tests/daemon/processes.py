"""Helpers that run the daemon as a subprocess."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

START_TIMEOUT_S = 400  # allows for emulation on a loaded machine


@contextmanager
def start_daemon_process(state_dir, interface, channel, *arguments, python=sys.executable, expected_status=0):
    """Start the daemon with stderr in log.txt, and yield its process after READY=1 on the notify socket."""
    command = [python, "-m", "haulsense", "run", "--interface", interface, "--channel", channel, *arguments]
    with (
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify_socket,
        (state_dir / "log.txt").open("w") as log_file,
    ):
        notify_socket.bind("")
        notify_socket.settimeout(START_TIMEOUT_S)
        environment = os.environ | {"NOTIFY_SOCKET": "@" + notify_socket.getsockname()[1:].decode()}
        with subprocess.Popen(
            [*command, "--state-dir", state_dir], stderr=log_file, env=environment
        ) as process:
            try:
                while notify_socket.recv(64) != b"READY=1":
                    pass
                process.notify_socket = notify_socket
                yield process
            finally:
                process.terminate()
    assert process.returncode == expected_status


def play_frames(bus, frames):
    """Send `frames` on `bus` in real time, and return the frames received meanwhile."""
    import can

    received_messages, start_s = [], time.monotonic()
    for time_s, can_id, data in frames:
        while (timeout_s := start_s + time_s - time.monotonic()) > 0:
            received_messages += filter(None, [bus.recv(timeout_s)])
        bus.send(can.Message(arbitration_id=can_id, data=data))
    return [(message.timestamp, message.arbitration_id, message.data) for message in received_messages]
