"""Selects the frames that an exact replay needs. Others may identify the driver, the truck or its route."""

import math
from typing import NamedTuple

from haulsense.engine.event_context import build_placeholder_frame
from haulsense.engine.state_machine import Engine
from haulsense.j1939.frames import (
    GLOBAL_ADDRESS,
    Frame,
    extract_destination_address,
    extract_pgn,
    extract_source_address,
)
from haulsense.j1939.transport import BAM_CONTROL, CONNECTION_PGN, DATA_PGN, PACKET_TIMEOUT_S

PLACEHOLDER_INTERVAL_S = 2.0  # less than the engine's bus silence timeout


class _Session(NamedTuple):
    next_sequence_number: int
    packet_count: int
    time_s: float


class FrameFilter:
    """Passes the frames of input PGNs, and the broadcast transport sessions that carry one.

    The engine also receives other sessions and the VIN, whose only effect on its output is to keep it
    awake. Where no input frame does that, a placeholder without data replaces them.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._input_pgns, self._subscribed_pgns = engine.input_pgns, engine.decoder.wanted_pgns
        self._sessions_by_source: dict[int, _Session] = {}
        self._last_passed_s = self._last_omitted_s = -math.inf

    def is_subscribed(self, can_id: int) -> bool:
        pgn = extract_pgn(can_id)
        if pgn in (CONNECTION_PGN, DATA_PGN):
            return extract_destination_address(can_id) == GLOBAL_ADDRESS
        return pgn in self._subscribed_pgns

    def has_open_session(self, time_s: float) -> bool:
        """Return True if an input message is partly received at `time_s`."""
        return any(
            session.next_sequence_number <= session.packet_count
            and time_s - session.time_s <= PACKET_TIMEOUT_S
            for session in self._sessions_by_source.values()
        )

    def select_frames(self, frame: Frame) -> list[Frame]:
        """Return the frames to record for the subscribed `frame`, before the engine processes it."""
        time_s, frames = frame[0], []
        if (
            self._last_passed_s < self._last_omitted_s
            and time_s - self._last_passed_s > PLACEHOLDER_INTERVAL_S
        ):
            frames.append(build_placeholder_frame(self._last_omitted_s))
        if self._carries_input(frame):
            frames.append(frame)
        elif self._engine.awake:
            self._last_omitted_s = time_s
        else:
            frames.append(build_placeholder_frame(time_s))
        if frames:
            self._last_passed_s = frames[-1][0]
        return frames

    def _carries_input(self, frame: Frame) -> bool:
        time_s, can_id, data = frame
        pgn = extract_pgn(can_id)
        if pgn not in (CONNECTION_PGN, DATA_PGN):
            return pgn in self._input_pgns
        source_address = extract_source_address(can_id)
        session = self._sessions_by_source.pop(source_address, None)
        if pgn == CONNECTION_PGN:
            if (
                len(data) < 8
                or data[0] != BAM_CONTROL
                or int.from_bytes(data[5:8], "little") not in self._input_pgns
            ):
                return False
            self._sessions_by_source[source_address] = _Session(1, data[3], time_s)
            return True
        # After a lost announcement, a packet out of sequence may belong to any PGN.
        if (
            session is None
            or not data
            or not data[0] == session.next_sequence_number <= session.packet_count
            or abs(time_s - session.time_s) > PACKET_TIMEOUT_S
        ):
            return False
        self._sessions_by_source[source_address] = _Session(data[0] + 1, session.packet_count, time_s)
        return True
