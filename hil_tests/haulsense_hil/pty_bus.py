"""An unprivileged CAN bus: a pseudo-terminal that emulates an slcan adapter."""

import os
import re
import select
import tempfile
import threading
import time
import tty
from collections import deque
from contextlib import suppress
from pathlib import Path

import can

MAX_BACKLOG_BYTES = 1_000_000  # about 20 s of a full 250 kbit/s bus
POLL_INTERVAL_S = 0.02
DATA_FRAME_PATTERN = re.compile(rb"(?:T([0-9A-F]{8})|t([0-9A-F]{3}))[0-8]((?:[0-9A-F]{2})*)")


class PtyBus(can.BusABC):
    """Vehicle side of the adapter. Another process opens `--interface slcan --channel bus.channel`.

    As with a real adapter, frames sent before that process has opened the channel are lost.
    """

    def __init__(self) -> None:
        self._directory = tempfile.TemporaryDirectory(prefix="haulsense-bus-")
        self.channel = self.channel_info = str(Path(self._directory.name) / "tty")
        self.is_open = False  # True while the peer has the channel open; updated by `_poll_io`
        self._lock = threading.RLock()
        self._pty_fds: tuple[int, ...] = ()
        self._transmit_buffer, self._receive_buffer = bytearray(), b""
        self._received_messages: deque[can.Message] = deque()
        self.connect_device()
        super().__init__(self.channel)

    def connect_device(self) -> None:
        """Create the pseudo-terminal and link it at the constant path `channel`."""
        with self._lock:
            # Keep `slave_fd` open, because reading `master_fd` fails while no process has the slave open.
            master_fd, slave_fd = self._pty_fds = os.openpty()
            tty.setraw(slave_fd)
            os.set_blocking(master_fd, False)
            Path(self.channel).symlink_to(os.ttyname(slave_fd))

    def disconnect_device(self) -> None:
        """Remove the pseudo-terminal, to emulate the disconnection of a USB adapter."""
        with self._lock:
            Path(self.channel).unlink(missing_ok=True)
            for fd in self._pty_fds:
                os.close(fd)
            self._pty_fds, self._transmit_buffer, self._receive_buffer, self.is_open = (
                (),
                bytearray(),
                b"",
                False,
            )

    def wait_until_open(self, timeout_s: float) -> bool:
        deadline_s = time.monotonic() + timeout_s
        while not self.is_open and time.monotonic() < deadline_s:
            self._poll_io(POLL_INTERVAL_S)
        return self.is_open

    def send(self, msg: can.Message, timeout: float | None = None) -> None:
        header = f"T{msg.arbitration_id:08X}" if msg.is_extended_id else f"t{msg.arbitration_id:03X}"
        with self._lock:
            if not self.is_open:
                self._poll_io(0)
            if self.is_open and len(self._transmit_buffer) < MAX_BACKLOG_BYTES:
                self._transmit_buffer += f"{header}{len(msg.data)}{msg.data.hex().upper()}\r".encode()
                self._flush_transmit_buffer()

    def shutdown(self) -> None:
        super().shutdown()
        self.disconnect_device()
        self._directory.cleanup()

    def _recv_internal(self, timeout: float | None) -> tuple[can.Message | None, bool]:
        if not self._received_messages:
            self._poll_io(POLL_INTERVAL_S if timeout is None else min(timeout, POLL_INTERVAL_S))
        return self._received_messages.popleft() if self._received_messages else None, False

    def _poll_io(self, timeout_s: float) -> None:
        master_fds = self._pty_fds[:1]
        with suppress(OSError):  # another thread may close the descriptor during `select`
            select.select(master_fds, master_fds if self._transmit_buffer else (), (), timeout_s)
        with self._lock:
            if self._pty_fds:
                self._flush_transmit_buffer()
                with suppress(BlockingIOError):
                    self._parse_chunk(os.read(self._pty_fds[0], 65_536))

    def _flush_transmit_buffer(self) -> None:
        if self._transmit_buffer:
            with suppress(BlockingIOError):
                del self._transmit_buffer[: os.write(self._pty_fds[0], self._transmit_buffer)]

    def _parse_chunk(self, chunk: bytes) -> None:
        *lines, self._receive_buffer = (self._receive_buffer + chunk).split(b"\r")
        for line in lines:
            if line in (b"O", b"L", b"C"):
                self.is_open = line != b"C"
            elif match := DATA_FRAME_PATTERN.fullmatch(line):
                self._received_messages.append(
                    can.Message(
                        timestamp=time.time(),
                        arbitration_id=int(match[1] or match[2], 16),
                        is_extended_id=bool(match[1]),
                        data=bytes.fromhex(match[3].decode()),
                    )
                )
