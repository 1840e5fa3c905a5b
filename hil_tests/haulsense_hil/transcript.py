"""Extracts the gateway's messages from a recording and decodes their fields."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from operator import attrgetter
from typing import Literal, NamedTuple

from haulsense.config import OutputConfig
from haulsense.decisions import Cause, Cycle, Mode, Status, Wheel
from haulsense.j1939.address_claim import CLAIM_PGN, NULL_ADDRESS
from haulsense.j1939.diagnostics import DM1_PGN
from haulsense.j1939.frames import Frame, extract_pgn, extract_source_address
from haulsense.j1939.transport import CONNECTION_PGN, DATA_PGN, Reassembler
from haulsense.messages import FRICTION_SCALE, FULL_SCALE
from haulsense_hil.intervals import Interval

type MessageName = Literal["any", "adhesion", "driving", "DM1", "claim"]

MAX_VALID_BYTE = 250
# Field name: (byte index, raw counts per unit)
NUMERIC_FIELDS: dict[MessageName, dict[str, tuple[int, int]]] = {
    "adhesion": {
        "slip": (2, FULL_SCALE),
        "friction_in_use": (3, FRICTION_SCALE),
        "peak_friction": (4, FRICTION_SCALE),
        "confidence": (5, FULL_SCALE),
    },
    "driving": {"confidence": (1, FULL_SCALE)},
}


class GatewayMessage(NamedTuple):
    """A single frame or a reassembled multi-packet message sent by the gateway."""

    time_s: float
    source_address: int
    pgn: int
    name: MessageName  # "any" for a PGN without a MessageName
    data: bytes

    @property
    def states(self) -> dict[str, object]:
        """The discrete fields. The gateway sends a message early when one of them changes."""
        if len(self.data) < 8:
            return {}
        return _decode_states(self.name, self.data if self.name == "DM1" else self.data[:2])

    def read_field(self, name: str) -> object:
        """Return the value of the field `name`, or None if it is missing or a number is not available."""
        if len(self.data) == 8 and name in NUMERIC_FIELDS.get(self.name, ()):
            byte_index, scale = NUMERIC_FIELDS[self.name][name]
            return self.data[byte_index] / scale if self.data[byte_index] <= MAX_VALID_BYTE else None
        return self.states.get(name)


def decode_transcript(received_frames: Sequence[Frame], output_config: OutputConfig) -> list[GatewayMessage]:
    """Decode the gateway's messages in `received_frames`, ignoring other nodes on the bench.

    Every source address that sends the adhesion or driving PGN is attributed to the gateway.
    """
    name_by_pgn: dict[int, MessageName] = {
        output_config.adhesion_pgn: "adhesion",
        output_config.driving_pgn: "driving",
        DM1_PGN: "DM1",
        CLAIM_PGN: "claim",
    }
    gateway_pgns = output_config.adhesion_pgn, output_config.driving_pgn
    addresses = {
        extract_source_address(can_id)
        for _, can_id, _ in received_frames
        if extract_pgn(can_id) in gateway_pgns
    }
    addresses.add(NULL_ADDRESS)
    gateway_frames = (frame for frame in received_frames if extract_source_address(frame[1]) in addresses)
    return [
        GatewayMessage(time_s, source_address, pgn, name_by_pgn.get(pgn, "any"), data)
        for time_s, source_address, pgn, data in _reassemble_broadcasts(gateway_frames)
    ]


def select_messages(messages: Sequence[GatewayMessage], interval: Interval) -> list[GatewayMessage]:
    """Return the items of the chronological `messages` in the closed `interval`."""
    key = attrgetter("time_s")
    start_index = bisect_left(messages, interval[0], key=key)
    return list(messages[start_index : bisect_right(messages, interval[1], key=key)])


def _reassemble_broadcasts(frames: Iterable[Frame]) -> Iterator[tuple[float, int, int, bytes]]:
    reassembler = Reassembler(Counter())
    for time_s, can_id, data in frames:
        pgn, source_address = extract_pgn(can_id), extract_source_address(can_id)
        yield time_s, source_address, pgn, data
        if pgn == CONNECTION_PGN:
            reassembler.start_session(time_s, source_address, data)
        elif pgn == DATA_PGN and (reassembled := reassembler.add_packet(time_s, source_address, data)):
            yield time_s, source_address, *reassembled


@cache
def _decode_states(name: MessageName, data: bytes) -> dict[str, object]:
    if name == "adhesion":
        return {
            "status": _get_label(Status, data[0] & 0xF),
            "wheel": _get_label(Wheel, data[0] >> 4),
            "cause": _get_label(Cause, data[1] & 0xF),
        }
    if name == "driving":
        return {"cycle": _get_label(Cycle, data[0] & 0xF), "mode": _get_label(Mode, data[0] >> 4)}
    if name == "DM1":
        trouble_codes = (data[offset : offset + 4] for offset in range(2, len(data) - 3, 4))
        spns = sorted({code[0] | code[1] << 8 | code[2] >> 5 << 16 for code in trouble_codes} - {0})
        return {"healthy": not spns, "spn": spns}
    return {}


def _get_label(enum_type: type[Status | Wheel | Cause | Cycle | Mode], value: int) -> str:
    return next((member.label for member in enum_type if member == value), f"undefined value {value}")
