import socket
from contextlib import closing

import pytest

from haulsense.daemon.telemetry import gpsd
from haulsense.records.position import NO_POSITION, PositionTracker
from tests.cli.test_failures import wait_until
from tests.fleet.builders import build_position_frame


@pytest.mark.parametrize(
    "data", [8 * b"\xff", 8 * b"\xfe", bytes(8), b"\x01", build_position_frame(0, 0, 0)[2]]
)
def test_invalid_position_frame_does_not_replace_fix(data):
    tracker, frame = PositionTracker(), build_position_frame(1, -33.5, -70.25)
    tracker.receive_frame(frame)
    tracker.receive_frame((2, frame[1], data))
    assert [tracker.get_position(time_s) for time_s in (0, 3, 12)] == [
        NO_POSITION,
        (-33.5, -70.25),
        NO_POSITION,
    ]


def test_gpsd_client_reconnects_and_uses_only_fixes(monkeypatch):
    monkeypatch.setattr(gpsd, "RETRY_INTERVAL_S", 0.01)
    tracker = PositionTracker()
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        closing(gpsd.GpsdClient(*server.getsockname(), tracker, lambda: 5.0)),
    ):
        server.settimeout(30)

        def serve_reports(reports):
            with server.accept()[0] as connection:
                assert connection.recv(100).startswith(b"?WATCH=")
                connection.sendall(reports)

        serve_reports(b'{"class":"TPV","mode":1,"lat":1,"lon":1}\r\n{"class":"TPV","mode":3}\r\n\xff\n{"cla')
        serve_reports(b'{"class":"GST","mode":3,"lat":2,"lon":2}\r\n')
        serve_reports(b"")
        assert tracker.get_position(5) == NO_POSITION
        serve_reports(b'{"class":"TPV","mode":2,"lat":60.1234567,"lon":10.5,"speed":3}\r\n')
        wait_until(lambda: tracker.get_position(5) == (60.12346, 10.5))
