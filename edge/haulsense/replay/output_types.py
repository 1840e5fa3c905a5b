"""Recognises the files that `replay` writes, in this release and in earlier ones."""

import re
from pathlib import Path

from haulsense.files import OutputType, open_decompressed, read_prefix
from haulsense.logs.writer import iter_written_frames
from haulsense.messages import ADHESION_PRIORITY, DRIVING_PRIORITY, compute_crc8
from haulsense.replay import table
from haulsense.replay.record_output import SESSION_PREFIX

PROPRIETARY_B_FORMAT = 0xFF
CSV_HEADER_0_1_0 = (
    b"time_s,drive_s,speed_kmh,cycle,cycle_confidence,mode,status,wheel,cause,slip,friction_in_use,"
    b"peak_friction,peak_friction_confidence,front_left_kmh,front_right_kmh,rear_left_kmh,rear_right_kmh\n"
)
MAX_RECORD_BYTES = 65_536
RECORD_PATTERN = re.compile(rb'{"kind":"\w+","version":\d+,"id":"%b' % SESSION_PREFIX.encode())
REPORT_PATTERN = re.compile(rb"<!doctype html>\n<html.*?<title>[^<]* - haulsense</title>", re.DOTALL)


def _is_sent_log(path: Path) -> bool:
    """Return True if every frame is one of our two messages, with any configured PGN and any address."""
    pgns_by_priority: dict[int, int] = {}
    for _, can_id, data in iter_written_frames(path):
        priority, pgn = can_id >> 26, can_id >> 8 & 0x3FFFF
        if (
            priority not in (ADHESION_PRIORITY, DRIVING_PRIORITY)
            or pgn >> 8 != PROPRIETARY_B_FORMAT
            or pgns_by_priority.setdefault(priority, pgn) != pgn
            or data[6] >> 4 != 0xF
            or data[7] != compute_crc8(data[:7])
        ):
            return False
    return True


def _has_only_replay_records(path: Path) -> bool:
    """Return False for a gateway's records, which cannot be created again."""
    with open_decompressed(path) as file:
        return all(map(RECORD_PATTERN.match, iter(lambda: file.readline(MAX_RECORD_BYTES), b"")))


REPLAY_RECORDS = OutputType("a record file from haulsense replay", _has_only_replay_records)
SENT_LOG = OutputType("a log of frames sent by haulsense", _is_sent_log)
DECISION_CSV = OutputType(
    "a CSV file from haulsense replay",
    lambda path: read_prefix(path).startswith((table.HEADER, CSV_HEADER_0_1_0)),
)
DRIVE_REPORT = OutputType(
    "a haulsense report of a drive", lambda path: bool(REPORT_PATTERN.match(read_prefix(path)))
)
