"""IPC for `haulsense status`: a Linux abstract socket whose name derives from the state directory.

The socket needs no flash writes, works on a read-only disk, and is released when the process exits.
It therefore also acts as a lock against a second daemon on the same directory.
"""

import errno
import hashlib
import os
import select
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from haulsense.errors import CheckFailedError, InputError

RESPONSE_TIMEOUT_S = 5.0
MAX_RESPONSE_BYTES = 1_000_000


def derive_socket_address(state_dir: Path, suffix: str = "") -> str:
    return f"\0haulsense-{hashlib.sha256(os.fsencode(state_dir.resolve())).hexdigest()[:32]}{suffix}"


def open_listener(state_dir: Path, suffix: str = "", socket_type: int = socket.SOCK_STREAM) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX, socket_type)
    try:
        listener.bind(derive_socket_address(state_dir, suffix))
    except OSError as error:
        listener.close()
        if error.errno == errno.EADDRINUSE:
            raise InputError(f"a daemon already uses {state_dir}; pass a different --state-dir") from None
        raise
    listener.listen()
    listener.setblocking(False)
    return listener


def build_no_daemon_error(state_dir: Path) -> CheckFailedError:
    return CheckFailedError(
        f"no daemon is running on {state_dir}; start `haulsense run`, or pass its --state-dir"
    )


class StatusServer:
    def __init__(self, state_dir: Path) -> None:
        self._socket = open_listener(state_dir)

    def serve_request(self, get_health: Callable[[], object]) -> None:
        """Send the result of `get_health` to at most one pending client, without blocking."""
        if select.select([self._socket], [], [], 0)[0]:
            with suppress(OSError), self._socket.accept()[0] as connection:
                connection.send(msgspec.json.encode(get_health()), socket.MSG_DONTWAIT)

    def close(self) -> None:
        self._socket.close()


def query_health(state_dir: Path) -> dict[str, Any]:
    """Return the health report of the daemon on `state_dir`. Raise CheckFailedError if none responds."""
    with socket.socket(socket.AF_UNIX) as client_socket:
        client_socket.settimeout(RESPONSE_TIMEOUT_S)
        try:
            client_socket.connect(derive_socket_address(state_dir))
            with client_socket.makefile("rb") as stream:
                return msgspec.json.decode(stream.read(MAX_RESPONSE_BYTES), type=dict[str, Any])
        except ConnectionRefusedError:
            raise build_no_daemon_error(state_dir) from None
        except (OSError, msgspec.DecodeError) as error:
            raise CheckFailedError(
                f"the daemon on {state_dir} does not respond ({error}); restart it"
            ) from error
