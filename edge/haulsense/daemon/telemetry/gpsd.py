"""Reads positions from gpsd's JSON protocol, on a thread."""

import logging
import socket
import threading
from collections.abc import Callable
from contextlib import suppress

import msgspec

from haulsense.records.position import PositionTracker

WATCH_COMMAND = b'?WATCH={"enable":true,"json":true};\n'
MIN_FIX_MODE = 2  # a two-dimensional fix
RECEIVE_TIMEOUT_S = 30.0
RETRY_INTERVAL_S = 2.0
MAX_LINE_BYTES = 65_536

log = logging.getLogger(__name__)


class _Report(msgspec.Struct):
    report_class: str = msgspec.field(name="class")
    mode: int = 0
    lat: float | None = None
    lon: float | None = None


class GpsdClient:
    def __init__(self, host: str, port: int, positions: PositionTracker, clock: Callable[[], float]) -> None:
        self._address, self._positions, self._clock = (host, port), positions, clock
        self._stop_event = threading.Event()
        self._error_message: str | None = None
        threading.Thread(target=self._run_connections, name="gpsd", daemon=True).start()

    def close(self) -> None:
        self._stop_event.set()

    def _run_connections(self) -> None:
        while not self._stop_event.is_set():
            try:
                self._read_reports()
            except (OSError, UnicodeError) as error:
                if str(error) != self._error_message:
                    log.warning("no position from gpsd at %s:%d, will retry: %s", *self._address, error)
                self._error_message = str(error)
            self._stop_event.wait(RETRY_INTERVAL_S)

    def _read_reports(self) -> None:
        with (
            socket.create_connection(self._address, RECEIVE_TIMEOUT_S) as connection,
            connection.makefile("rb") as stream,
        ):
            connection.sendall(WATCH_COMMAND)
            while not self._stop_event.is_set() and (line := stream.readline(MAX_LINE_BYTES)):
                with suppress(ValueError, RecursionError):
                    self._handle_report(msgspec.json.decode(line, type=_Report))

    def _handle_report(self, report: _Report) -> None:
        has_fix = report.report_class == "TPV" and report.mode >= MIN_FIX_MODE
        if has_fix and report.lat is not None and report.lon is not None:
            self._positions.add_fix(self._clock(), report.lat, report.lon)
            self._error_message = None
