"""Opens the sockets of the telemetry. A network connection is opened only if its host is configured."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from haulsense.config import Config
from haulsense.daemon.telemetry.gpsd import GpsdClient
from haulsense.daemon.telemetry.service import Telemetry
from haulsense.daemon.telemetry.watch_socket import WatchServer


@contextmanager
def open_connections(
    config: Config, state_dir: Path, telemetry: Telemetry, clock: Callable[[], float]
) -> Iterator[WatchServer]:
    with ExitStack() as stack:
        if config.mqtt.host:
            from haulsense.daemon.telemetry.credentials import load_credentials
            from haulsense.daemon.telemetry.mqtt import MqttPublisher

            credentials = load_credentials(config.mqtt)
            publisher = MqttPublisher(config.mqtt, credentials, telemetry.queue, telemetry.session, clock)
            stack.callback(_finish_delivery, publisher.close, telemetry)
            telemetry.get_delivery_state = publisher.get_state
        if config.gpsd.host:
            gpsd_client = GpsdClient(config.gpsd.host, config.gpsd.port, telemetry.builder.positions, clock)
            stack.callback(gpsd_client.close)
        watch_server = stack.enter_context(closing(WatchServer(state_dir, telemetry.list_initial_payloads)))
        telemetry.on_payload = watch_server.publish_payload
        yield watch_server


def _finish_delivery(close_publisher: Callable[[], None], telemetry: Telemetry) -> None:
    close_publisher()
    with suppress(OSError):  # the next start then delivers the last records again
        telemetry.queue.commit_changes()
