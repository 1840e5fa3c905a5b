import os
import socket
from contextlib import ExitStack, closing

import pytest

from haulsense.daemon.status_socket import derive_socket_address
from haulsense.daemon.telemetry import watch_socket
from haulsense.daemon.telemetry.watch_socket import (
    ACCESS_DENIED,
    MAX_CLIENT_COUNT,
    TOO_MANY_CLIENTS,
    WatchServer,
)
from tests.cli.runner import invoke_cli
from tests.fleet.builders import decode_lines

OTHER_ID, DAEMON_ID = 61_001, 61_002


@pytest.fixture
def server(tmp_path):
    with closing(WatchServer(tmp_path, lambda: [b"{0}"])) as server:
        yield server


@pytest.fixture
def connect_client(server, tmp_path):
    address = derive_socket_address(tmp_path, watch_socket.ADDRESS_SUFFIX)

    def connect():
        client = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
        client.connect(address)
        return client

    with ExitStack() as stack:
        yield connect


def test_client_that_does_not_read_is_disconnected_without_affecting_others(server, connect_client):
    stalled_client, client = connect_client(), connect_client()
    server.accept_clients()
    assert client.recv(500) == b"{0}"
    for index in range(5000):
        server.publish_payload(payload := b"{%400d}" % index)
        assert client.recv(500) == payload
    assert 10 < len(list(iter(lambda: stalled_client.recv(500), b""))) < 5000


def test_client_limit_counts_only_connected_clients(server, connect_client):
    def connect_and_receive():
        client = connect_client()
        server.accept_clients()
        return client, client.recv(500)

    clients = [connect_and_receive()[0] for _ in range(MAX_CLIENT_COUNT)]
    assert connect_and_receive()[1] == TOO_MANY_CLIENTS
    clients[0].close()
    assert connect_and_receive()[1] == b"{0}"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can change its user")
@pytest.mark.parametrize(
    ("user_id", "group_ids", "expected"),
    [(OTHER_ID, [OTHER_ID], ACCESS_DENIED), (OTHER_ID, [DAEMON_ID], b"{0}"), (DAEMON_ID, [], b"{0}")],
    ids=["other", "group member", "daemon's user"],
)
def test_access_needs_daemons_user_or_group(
    server, connect_client, monkeypatch, user_id, group_ids, expected
):
    original_groups, original_group_id = os.getgroups(), os.getegid()
    try:
        os.setgroups(group_ids)
        os.setegid(OTHER_ID)
        os.seteuid(user_id)
        client = connect_client()
    finally:
        os.seteuid(0)
        os.setegid(original_group_id)
        os.setgroups(original_groups)
    for name in "geteuid", "getegid":
        monkeypatch.setattr(os, name, lambda: DAEMON_ID)
    server.accept_clients()
    assert client.recv(500) == expected


def test_watch_without_daemon_names_the_remedy_and_prints_queue(harness_factory, tmp_path, capsys):
    exit_status, _, stderr = invoke_cli(capsys, "watch", "--state-dir", tmp_path)
    assert (exit_status, "no daemon is running" in stderr) == (1, True)
    assert invoke_cli(capsys, "watch", "--queued", "--state-dir", tmp_path)[0] == 2
    harness_factory().run_until(1)
    stdout = invoke_cli(capsys, "watch", "--queued", "--state-dir", tmp_path)[1]
    assert [record["kind"] for record in decode_lines(stdout)] == ["health"]
