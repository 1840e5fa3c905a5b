"""The daemon process: J1939 NAME, signal handlers, threads and systemd notifications."""

import gc
import hashlib
import logging
import os
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from haulsense.bus.timebase import Timebase
from haulsense.config import Config, NodeConfig
from haulsense.daemon.health import build_health_report
from haulsense.daemon.loop import Daemon
from haulsense.daemon.status_socket import StatusServer
from haulsense.daemon.storage import Storage
from haulsense.daemon.systemd import notify_systemd
from haulsense.daemon.telemetry.connections import open_connections
from haulsense.daemon.telemetry.truck_id import MACHINE_ID_PATH
from haulsense.daemon.updates import BundleUpdater
from haulsense.j1939.address_claim import build_node_name

THREAD_SWITCH_INTERVAL_S = 0.0002  # with Python's default of 5 ms, a background write could delay a warning

log = logging.getLogger(__name__)


def derive_j1939_name(node: NodeConfig, state_dir: Path) -> int:
    """Return a J1939 NAME that is stable across restarts, and distinct for each host and `state_dir`."""
    if node.identity is not None:
        return build_node_name(node.identity, node.manufacturer)
    instance_id = socket.gethostname().encode() + os.fsencode(state_dir.resolve())
    with suppress(OSError):
        instance_id += MACHINE_ID_PATH.read_bytes()
    return build_node_name(int.from_bytes(hashlib.sha256(instance_id).digest()[:3]) >> 3, node.manufacturer)


def run_daemon(config: Config, state_dir: Path) -> None:
    """Run the daemon until SIGTERM, SIGINT or SIGHUP."""
    stop_signals: list[int] = []
    for signal_number in signal.SIGTERM, signal.SIGINT, signal.SIGHUP:
        if signal_number != signal.SIGHUP or signal.getsignal(signal_number) is not signal.SIG_IGN:  # nohup
            signal.signal(signal_number, lambda received_signal, frame: stop_signals.append(received_signal))
    sys.setswitchinterval(THREAD_SWITCH_INTERVAL_S)
    j1939_name, timebase = derive_j1939_name(config.node, state_dir), Timebase()
    with (
        closing(StatusServer(state_dir)) as server,
        BundleUpdater(state_dir) as updater,
        ExitStack() as connections,  # closed after the daemon's last records are written
        ThreadPoolExecutor(1, "storage") as executor,
        closing(Daemon(config, state_dir, j1939_name, updater, Storage(executor), timebase)) as daemon,
    ):
        watch_server = connections.enter_context(
            open_connections(config, state_dir, daemon.telemetry, timebase.clock)
        )

        def run_process_tasks() -> None:
            server.serve_request(lambda: build_health_report(daemon))
            watch_server.accept_clients()
            notify_systemd("WATCHDOG=1")

        daemon.on_periodic_tasks = run_process_tasks
        if config.output.transmit:
            log.info("will transmit on %s while the truck bus is active", daemon.output_link.bus)
        else:
            log.info("listening only: no frame will be sent without --transmit")
        gc.freeze()  # full collections then skip the libraries' objects, and do not delay a warning
        daemon.run_iteration()
        notify_systemd("READY=1")
        while not stop_signals:
            daemon.run_iteration()
        notify_systemd("STOPPING=1")
    log.info("stopped")
