"""Sends readiness, watchdog and shutdown notifications to systemd (the sd_notify protocol)."""

import os
import socket
from contextlib import suppress


def notify_systemd(message: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify_socket:
            socket_path = "\0" + address[1:] if address.startswith("@") else address
            notify_socket.sendto(message.encode(), socket.MSG_DONTWAIT, socket_path)
