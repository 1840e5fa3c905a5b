"""Decodes the two output messages. The inverse of `haulsense.messages`."""

from enum import IntEnum
from typing import NamedTuple

from haulsense.decisions import Cause, Cycle, Mode, Status, Wheel
from haulsense.errors import InputError
from haulsense.j1939.frames import extract_pgn
from haulsense.messages import ADHESION_PGN, DRIVING_PGN, FRICTION_SCALE, FULL_SCALE, compute_crc8

MESSAGE_BYTES = 8


class AdhesionMessage(NamedTuple):
    status: Status
    wheel: Wheel
    cause: Cause
    slip: float | None  # magnitude, 0 to 1
    friction_in_use: float | None
    peak_friction: float | None
    confidence: float | None  # of `peak_friction`, 0 to 1
    counter: int


class DrivingMessage(NamedTuple):
    cycle: Cycle
    mode: Mode
    confidence: float | None  # of `cycle`, 0 to 1
    release: int
    counter: int


def decode_message(
    can_id: int, data: bytes | bytearray, *, adhesion_pgn: int = ADHESION_PGN, driving_pgn: int = DRIVING_PGN
) -> AdhesionMessage | DrivingMessage | None:
    """Return None for any other PGN. Raise InputError if the length or the CRC of `data` is wrong."""
    pgn, data = extract_pgn(can_id), bytes(data)
    if pgn not in (adhesion_pgn, driving_pgn):
        return None
    if len(data) != MESSAGE_BYTES:
        raise InputError(f"frame {can_id:08X} has {len(data)} bytes instead of {MESSAGE_BYTES}; discard it")
    if data[7] != (crc := compute_crc8(data[:7])):
        raise InputError(f"frame {can_id:08X} has the CRC 0x{data[7]:02X} instead of 0x{crc:02X}; discard it")
    counter = data[6] & 0x0F
    if pgn == driving_pgn:
        return DrivingMessage(
            _decode_nibble(Cycle, data[0]),
            _decode_nibble(Mode, data[0] >> 4),
            _decode_byte(data[1], FULL_SCALE),
            int.from_bytes(data[2:6], "little"),
            counter,
        )
    return AdhesionMessage(
        _decode_nibble(Status, data[0]),
        _decode_nibble(Wheel, data[0] >> 4),
        _decode_nibble(Cause, data[1]),
        _decode_byte(data[2], FULL_SCALE),
        _decode_byte(data[3], FRICTION_SCALE),
        _decode_byte(data[4], FRICTION_SCALE),
        _decode_byte(data[5], FULL_SCALE),
        counter,
    )


def _decode_nibble[Member: IntEnum](enum_type: type[Member], byte: int) -> Member:
    """A reserved value, which a later release may define, is not available."""
    value = byte & 0x0F
    return enum_type(value) if value in enum_type else enum_type["NOT_AVAILABLE"]


def _decode_byte(raw: int, scale: int) -> float | None:
    return raw / scale if raw <= FULL_SCALE else None
