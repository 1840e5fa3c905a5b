"""Delivers the record queue to an MQTT broker, on a thread. Import it only if a broker is configured.

It uses MQTT 5, because version 3 acknowledges a message that the broker's access rules discard.
"""

import logging
import random
import threading
import time
from collections.abc import Callable
from urllib.parse import quote

from paho.mqtt.client import Client, MQTTv5, error_string
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from haulsense.config import MqttConfig
from haulsense.daemon.telemetry.credentials import Credentials
from haulsense.daemon.telemetry.record_queue import RecordQueue
from haulsense.records.schema import ConnectionRecord, encode_record
from haulsense.records.session import Session

QOS = 1
BATCH_SIZE = 10  # within the receive maximum of common brokers
KEEPALIVE_S = 60
RESPONSE_TIMEOUT_S = 30.0
POLL_PERIOD_S = 1.0
MIN_RETRY_DELAY_S, MAX_RETRY_DELAY_S = 1.0, 30.0
SHUTDOWN_TIMEOUT_S = 2.0

log = logging.getLogger(__name__)


class _Connection:
    """One connection. Every method raises OSError if it fails."""

    def __init__(self, config: MqttConfig, credentials: Credentials, truck: str) -> None:
        self._config, self._topic_prefix = config, f"{config.topic_prefix}/{quote(truck, safe='')}"
        self._responses: list[ReasonCode] = []
        self._client = client = Client(CallbackAPIVersion.VERSION2, f"haulsense-{truck}", protocol=MQTTv5)
        client.connect_timeout = RESPONSE_TIMEOUT_S
        client.on_connect = client.on_publish = lambda *arguments: self._responses.append(arguments[3])
        if credentials.tls_context:
            client.tls_set_context(credentials.tls_context)
        if config.username:
            client.username_pw_set(config.username, credentials.password)

    def connect_broker(self, online: ConnectionRecord, last_will: ConnectionRecord) -> None:
        topic = f"{self._topic_prefix}/{online.kind}"
        self._client.will_set(topic, encode_record(last_will), QOS, retain=True)
        self._client.connect(self._config.host or "", self._config.port, KEEPALIVE_S)
        self._wait_for_responses(1, "the connection")
        self._client.publish(topic, encode_record(online), QOS, retain=True)
        self._wait_for_responses(1, f"the topic {topic}")

    def publish_payloads(self, kinds_and_payloads: list[tuple[str, bytes]]) -> None:
        for kind, payload in kinds_and_payloads:
            self._client.publish(f"{self._topic_prefix}/{kind}", payload, QOS)
        self._wait_for_responses(len(kinds_and_payloads), f"a topic under {self._topic_prefix}")

    def poll_socket(self, timeout_s: float) -> None:
        if (code := self._client.loop(timeout_s)) and not self._responses:
            raise ConnectionError(error_string(code).rstrip("."))

    def close(self) -> None:
        """Close the socket without a DISCONNECT packet, so that the broker publishes the last will."""
        if client_socket := self._client.socket():
            client_socket.close()
        self._client.on_connect = self._client.on_publish = None  # the reference cycle would retain sockets

    def _wait_for_responses(self, expected_count: int, subject: str) -> None:
        deadline_s, received_count = time.monotonic() + RESPONSE_TIMEOUT_S, 0
        while received_count < expected_count:
            if time.monotonic() > deadline_s:
                raise TimeoutError(f"no response within {RESPONSE_TIMEOUT_S:.0f} s")
            self.poll_socket(POLL_PERIOD_S)
            while self._responses:
                if (reason := self._responses.pop()).is_failure:
                    raise PermissionError(f"the broker rejects {subject} ({reason})")
                received_count += 1


class MqttPublisher:
    def __init__(
        self,
        config: MqttConfig,
        credentials: Credentials,
        queue: RecordQueue,
        session: Session,
        clock: Callable[[], float],
    ) -> None:
        self._config, self._credentials, self._queue = config, credentials, queue
        self._session, self._clock = session, clock
        self._broker = f"{config.host}:{config.port}"
        self._state = f"connecting to {self._broker}"
        self._retry_delay_s = MIN_RETRY_DELAY_S
        self._stop_event = threading.Event()
        self._thread = threading.Thread(target=self._run_connections, name="mqtt", daemon=True)
        self._thread.start()

    def get_state(self) -> str:
        return self._state

    def close(self) -> None:
        """Deliver the remaining records, for at most `SHUTDOWN_TIMEOUT_S`."""
        self._stop_event.set()
        self._queue.has_deliverable_entries.set()
        self._thread.join(SHUTDOWN_TIMEOUT_S)

    def _run_connections(self) -> None:
        while not self._stop_event.is_set():
            connection = _Connection(self._config, self._credentials, self._session.truck)
            try:
                connection.connect_broker(self._build_record(online=True), self._build_record(online=False))
                self._deliver_queue(connection)
            except Exception as error:  # paho raises several types for a malformed packet or host name
                self._set_state(f"no delivery to {self._broker}, will retry: {error}", logging.WARNING)
            finally:
                connection.close()
            # The jitter spreads a fleet's reconnections after a broker's restart.
            self._stop_event.wait(self._retry_delay_s * random.uniform(0.5, 1))
            self._retry_delay_s = min(2 * self._retry_delay_s, MAX_RETRY_DELAY_S)

    def _deliver_queue(self, connection: _Connection) -> None:
        queue = self._queue
        while True:
            is_stopping = self._stop_event.is_set()
            queue.has_deliverable_entries.clear()
            if entries := queue.read_batch(BATCH_SIZE):
                connection.publish_payloads([entry[:2] for entry in entries])
                queue.mark_delivered(entries)
            self._set_state(f"connected to {self._broker}", logging.INFO)
            self._retry_delay_s = MIN_RETRY_DELAY_S
            if not entries:
                if is_stopping:
                    return
                while not (self._stop_event.is_set() or queue.has_deliverable_entries.wait(POLL_PERIOD_S)):
                    connection.poll_socket(0)

    def _build_record(self, online: bool) -> ConnectionRecord:
        return ConnectionRecord(**self._session.build_header(self._clock()), online=online)

    def _set_state(self, state: str, log_level: int) -> None:
        if state != self._state:
            self._state = state
            log.log(log_level, "MQTT: %s", state)
