"""Plays a stimulus in real time and records the received frames. Observes only the bus."""

import time
from collections import deque
from collections.abc import Callable

import can

from haulsense_hil.guard import reject_vehicle_frame
from haulsense_hil.player import PROGRESS_PERIOD_S, Player, Recording
from haulsense_hil.stimulus import Stimulus

MAX_RECEIVE_GAP_S = 0.005  # frames due within this interval are sent without a receive call between them
SEND_TIMEOUT_S = 1.0
ECHO_BUFFER_SIZE = 256
LINK_DOWN_DRAIN_S = 0.25  # time to drain the frames received while the link was going down


class BusPlayer(Player):
    def __init__(self, bus: can.BusABC, set_link_state: Callable[[bool], None], adhesion_pgn: int) -> None:
        super().__init__(adhesion_pgn)
        self._bus, self._set_link_state = bus, set_link_state
        self._origin_s = 0.0
        self._echo_buffer: deque[tuple[int, bytes]] = deque(maxlen=ECHO_BUFFER_SIZE)

    def play_stimulus(
        self, stimulus: Stimulus, slack_s: float, on_progress: Callable[[float], None]
    ) -> Recording:
        steps, (start_s, end_s) = stimulus.generate_steps(slack_s), stimulus.interval
        self._origin_s = time.monotonic() - start_s
        last_receive_s = start_s
        try:
            for step in steps:
                now_s = self._get_time_s()
                is_receive_due = now_s > last_receive_s + MAX_RECEIVE_GAP_S
                while now_s < step[0] or is_receive_due:
                    on_progress(now_s - start_s)
                    now_s = last_receive_s = self._receive_until(min(step[0], now_s + PROGRESS_PERIOD_S))
                    is_receive_due = False
                if self._is_link_up and now_s - step[0] > self._recording.max_lag_s:
                    self._recording.max_lag_s = now_s - step[0]
                if len(step) == 3:
                    self._send_frame(step[1], step[2])
                else:
                    self._execute_action(step[1])
            self._receive_until(end_s)
        finally:
            if not self._is_link_up:
                self._set_link_state(True)
        return self._recording

    def _get_time_s(self) -> float:
        return time.monotonic() - self._origin_s

    def _receive_until(self, deadline_s: float) -> float:
        """Receive frames until `deadline_s` and return the current time.

        Poll at least once, so that a lagging rig still detects vehicle traffic.
        """
        drain_deadline_s = max(deadline_s, self._get_time_s()) + MAX_RECEIVE_GAP_S
        while True:
            try:
                message = self._bus.recv(max(deadline_s - self._get_time_s(), 0))
            except can.CanError:
                if self._is_link_up:
                    raise
                message = None  # on vcan, the rig shares the gateway's interface, which is down
            if message and message.is_extended_id and not (message.is_error_frame or message.is_remote_frame):
                self._handle_message(message)
            if (now_s := self._get_time_s()) >= deadline_s and (message is None or now_s > drain_deadline_s):
                return now_s

    def _handle_message(self, message: can.Message) -> None:
        can_id, data = message.arbitration_id, bytes(message.data)
        if (can_id, data) in self._echo_buffer:  # some interfaces echo transmitted frames
            self._echo_buffer.remove((can_id, data))
            return
        reject_vehicle_frame(message)
        self._record_received_frame(can_id, data)

    def _send_frame(self, can_id: int, data: bytes) -> None:
        now_s = self._get_time_s()
        try:
            self._bus.send(can.Message(arbitration_id=can_id, data=data), SEND_TIMEOUT_S)
        except can.CanError:
            if self._is_link_up:
                raise
        else:
            self._recording.sent_frames.append((now_s, can_id, data))
            self._echo_buffer.append((can_id, data))

    def _disconnect_link(self) -> None:
        self._set_link_state(False)
        self._receive_until(self._get_time_s() + LINK_DOWN_DRAIN_S)

    def _connect_link(self) -> None:
        self._set_link_state(True)
        self._receive_until(0)  # clears a socket error pending from the outage
