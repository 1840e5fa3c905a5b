"""Delivery to mosquitto on loopback."""

import json
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, closing

import msgspec
import pytest

from haulsense.config import MqttConfig, load_config
from haulsense.daemon.telemetry.credentials import load_credentials
from haulsense.daemon.telemetry.mqtt import MqttPublisher
from haulsense.daemon.telemetry.record_queue import Entry, RecordQueue
from haulsense.errors import InputError
from haulsense.records.session import Session
from tests.cli.test_failures import wait_until
from tests.daemon.broker import HOST, USERNAME, Broker, create_certificate, find_free_port
from tests.fleet.builders import build_record

RECORDS = [build_record("warning") for _ in range(25)]


@pytest.fixture(scope="module")
def broker(tmp_path_factory, require_program):
    directory = tmp_path_factory.mktemp("mqtt")
    (directory / "acl").write_text(
        f"user {USERNAME}\ntopic readwrite haulsense/#\ntopic write limited/+/connection\n"
        "user client\ntopic write haulsense/#\n"
    )
    port = find_free_port()
    settings = (
        f"acl_file ../acl\nlistener {port} {HOST}\ncafile ca.crt\ncertfile server.crt\nkeyfile server.key\n"
        "require_certificate true\nuse_identity_as_username true"
    )
    with Broker(directory / "broker", require_program("mosquitto"), settings) as broker:
        broker.certificate_port = port
        create_certificate(broker.directory, "other-ca")
        broker.start_subscriber()
        yield broker


@pytest.fixture
def queue(tmp_path):
    queue = RecordQueue(tmp_path, 1)
    queue.stage_entries([Entry("warning", json.dumps(record).encode()) for record in RECORDS], [])
    queue.commit_changes()
    return queue


@pytest.fixture
def start_publisher(queue):
    def start(settings, truck="a"):
        config, session = msgspec.convert(settings, MqttConfig), Session(truck, "s")
        return stack.enter_context(
            closing(MqttPublisher(config, load_credentials(config), queue, session, time.time))
        )

    with ExitStack() as stack:
        yield start


def test_client_certificate_delivers_in_order_and_will_follows(broker, queue, start_publisher):
    files = {"certificate_file": "client.crt", "key_file": "client.key", "ca_file": "ca.crt"}
    settings = {name: str(broker.directory / file_name) for name, file_name in files.items()}
    publisher = start_publisher({"host": HOST, "port": broker.certificate_port, **settings}, "a/+ #")
    wait_until(lambda: not queue.read_batch(1))
    publisher.close()
    wait_until(lambda: len(broker.read_records()) == len(RECORDS) + 2)
    online, *records, last_will = broker.read_records()
    assert (online["online"], records, last_will["online"]) == (True, RECORDS, False)
    assert broker.records_path.read_text().startswith("haulsense/a%2F%2B%20%23/connection ")


@pytest.mark.parametrize(
    ("settings", "expected_text"),
    [
        ({"ca_file": "other-ca.crt"}, "certificate verify failed"),
        ({"ca_file": None}, "certificate verify failed"),
        ({"host": "localhost"}, "Hostname mismatch"),
        ({"username": "unknown"}, "rejects the connection"),
        ({"topic_prefix": "limited"}, "rejects a topic under limited/a"),
    ],
)
def test_rejection_is_reported_and_loses_nothing(
    broker, queue, start_publisher, monkeypatch, settings, expected_text
):
    monkeypatch.chdir(broker.directory)
    publisher = start_publisher(broker.get_settings() | settings)
    wait_until(lambda: "no delivery" in publisher.get_state())
    assert expected_text in publisher.get_state()
    assert len(queue.read_batch(100)) == len(RECORDS)


def test_unresponsive_broker_times_out_and_loses_nothing(queue, start_publisher, monkeypatch):
    monkeypatch.setattr("haulsense.daemon.telemetry.mqtt.RESPONSE_TIMEOUT_S", 0.2)
    monkeypatch.setattr("haulsense.daemon.telemetry.mqtt.POLL_PERIOD_S", 0.05)
    with socket.create_server((HOST, 0)) as server:
        publisher = start_publisher({"host": HOST, "port": server.getsockname()[1], "tls": False})
        wait_until(lambda: "no response" in publisher.get_state())
    assert len(queue.read_batch(100)) == len(RECORDS)


@pytest.mark.parametrize(
    ("settings", "expected_text"),
    [
        ('username = "a"\npassword_file = "public"', "chmod o="),
        ('username = "a"\npassword_file = "missing"', "cannot read mqtt.password_file"),
        ('password_file = "public"', "requires username"),
        ('ca_file = "public"', "cannot load mqtt.ca_file"),
        ('certificate_file = "public"', "require each other"),
        ('certificate_file = "public"\nkey_file = "public"', "chmod o="),
        ('host = "broker.invalid"\ntls = false', "only for a broker on localhost"),
        ('host = "mqtts://localhost:8883"', "without a scheme"),
        ('topic_prefix = "a/#"', "must not contain"),
        ('[fleet]\ntruck = ""', "printable"),
    ],
)
def test_invalid_setting_is_rejected_before_any_connection(tmp_path, settings, expected_text):
    (tmp_path / "public").write_text("secret")
    (tmp_path / "public").chmod(0o644)
    (tmp_path / "c.toml").write_text(f"[mqtt]\n{settings}")
    with pytest.raises(InputError, match=expected_text):
        load_credentials(load_config(tmp_path / "c.toml").mqtt)


@pytest.mark.parametrize(("settings", "expected_text"), [("", "stopped"), (f'host = "{HOST}"', "'.[mqtt]'")])
def test_daemon_needs_paho_only_with_a_broker(tmp_path, settings, expected_text):
    (tmp_path / "c.toml").write_text(f"[mqtt]\nport = {find_free_port()}\n{settings}")
    script = (
        "import signal, sys; sys.modules['paho'] = None\n"
        "from haulsense.daemon import systemd\n"
        "systemd.notify_systemd = lambda message: signal.raise_signal(signal.SIGTERM)\n"
        "from haulsense.cli.main import main; main()"
    )
    command = [sys.executable, "-c", script, "run", "--interface=virtual", "--state-dir=.", "--config=c.toml"]
    assert (
        expected_text
        in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60).stderr
    )
