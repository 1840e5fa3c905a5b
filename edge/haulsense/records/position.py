"""The truck's recent positions. They bypass the engine, so `status` and event recordings contain none."""

import struct
from collections import deque
from typing import NamedTuple

from haulsense.j1939.frames import Frame

POSITION_PGN = 0xFEF3  # VP
POSITION_STRUCT = struct.Struct("<II")
DEGREES_PER_BIT, OFFSET_DEGREES = 1e-7, -210
MAX_AGE_S = 10.5  # VP's longest period is 5 s, so this tolerates one lost frame
MAX_FIX_COUNT = 32  # a lookup lags by one engine step, and a receiver sends up to 25 fixes a second
DECIMAL_PLACES = 5  # 1 m


class Position(NamedTuple):
    latitude: float | None = None
    longitude: float | None = None


NO_POSITION = Position()


class PositionTracker:
    def __init__(self) -> None:
        self._fixes: deque[tuple[float, Position]] = deque(maxlen=MAX_FIX_COUNT)

    def receive_frame(self, frame: Frame) -> None:
        """Add the position in `frame`, unless it is another PGN."""
        time_s, can_id, data = frame
        if can_id >> 8 & 0x3FFFF == POSITION_PGN and len(data) >= POSITION_STRUCT.size:
            latitude, longitude = (
                raw * DEGREES_PER_BIT + OFFSET_DEGREES for raw in POSITION_STRUCT.unpack_from(data)
            )
            self.add_fix(time_s, latitude, longitude)

    def add_fix(self, time_s: float, latitude: float, longitude: float) -> None:
        """Thread-safe. J1939's indicators are out of range, and a receiver without a fix may send (0, 0)."""
        latitude, longitude = round(latitude, DECIMAL_PLACES), round(longitude, DECIMAL_PLACES)
        if abs(latitude) <= 90 and abs(longitude) <= 180 and (latitude or longitude):
            self._fixes.append((time_s, Position(latitude, longitude)))

    def get_position(self, time_s: float) -> Position:
        """Return the latest fix up to `time_s`, or `NO_POSITION` if that is stale."""
        for fix_time_s, position in reversed(self._fixes.copy()):
            if 0 <= time_s - fix_time_s <= MAX_AGE_S:
                return position
        return NO_POSITION
