"""IPC for `haulsense watch`: an abstract socket that checks each client's credentials.

A socket file would not do, because the daemon's group has no access to the state directory.
Each packet is one record. The last packet to a rejected client is the reason, as plain text.
"""

import os
import socket
import struct
from array import array
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from haulsense.daemon.status_socket import build_no_daemon_error, derive_socket_address, open_listener
from haulsense.errors import CheckFailedError, InputError

ADDRESS_SUFFIX = "-watch"
MAX_CLIENT_COUNT = 16
MAX_PACKET_BYTES = 65_536
SO_PEERGROUPS, MAX_GROUP_LIST_BYTES = 59, 1024
CREDENTIALS_STRUCT = struct.Struct("iII")
ACCESS_DENIED = b"only root and the daemon's user and group may watch its records; join that group"
TOO_MANY_CLIENTS = b"the daemon already has %d watch clients; stop one of them" % MAX_CLIENT_COUNT


class WatchServer:
    """Never blocks: a client whose socket buffer is full is disconnected."""

    def __init__(self, state_dir: Path, list_initial_payloads: Callable[[], list[bytes]]) -> None:
        self._listener = open_listener(state_dir, ADDRESS_SUFFIX, socket.SOCK_SEQPACKET)
        self._list_initial_payloads = list_initial_payloads
        self._clients: list[socket.socket] = []

    def accept_clients(self) -> None:
        for _ in range(MAX_CLIENT_COUNT):
            try:
                client = self._listener.accept()[0]
            except OSError:
                return
            client.setblocking(False)
            self._clients = [each for each in self._clients if _is_connected(each)]
            if not _is_authorised(client):
                _reject_client(client, ACCESS_DENIED)
            elif len(self._clients) >= MAX_CLIENT_COUNT:
                _reject_client(client, TOO_MANY_CLIENTS)
            elif all(_send_packet(client, payload) for payload in self._list_initial_payloads()):
                self._clients.append(client)

    def publish_payload(self, payload: bytes) -> None:
        self.accept_clients()
        self._clients = [client for client in self._clients if _send_packet(client, payload)]

    def close(self) -> None:
        for each in self._listener, *self._clients:
            each.close()


def _is_authorised(client: socket.socket) -> bool:
    credentials = client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, CREDENTIALS_STRUCT.size)
    _, user_id, group_id = CREDENTIALS_STRUCT.unpack(credentials)
    group_ids = array("I", [group_id])
    with suppress(OSError):  # before Linux 4.13, only the primary group is available
        group_ids.frombytes(client.getsockopt(socket.SOL_SOCKET, SO_PEERGROUPS, MAX_GROUP_LIST_BYTES))
    return user_id in (0, os.geteuid()) or os.getegid() in group_ids


def _reject_client(client: socket.socket, reason: bytes) -> None:
    with client:
        _send_packet(client, reason)


def _is_connected(client: socket.socket) -> bool:
    """Close `client` and return False if it has disconnected or sent data."""
    try:
        client.recv(1)
    except BlockingIOError:
        return True
    except OSError:
        pass
    client.close()
    return False


def _send_packet(client: socket.socket, payload: bytes) -> bool:
    """Close `client` and return False if it cannot receive `payload` immediately."""
    try:
        client.send(payload)
    except OSError:
        client.close()
        return False
    return True


def iter_live_payloads(state_dir: Path) -> Iterator[bytes]:
    """Yield the records of the daemon on `state_dir`. Raise CheckFailedError when the stream ends."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as client:
        try:
            client.connect(derive_socket_address(state_dir, ADDRESS_SUFFIX))
        except ConnectionRefusedError:
            raise build_no_daemon_error(state_dir) from None
        with suppress(ConnectionResetError):
            while payload := client.recv(MAX_PACKET_BYTES):
                if not payload.startswith(b"{"):
                    raise InputError(payload.decode(errors="replace"))
                yield payload
    raise CheckFailedError("the daemon has stopped, or this output was not read; run watch again")
