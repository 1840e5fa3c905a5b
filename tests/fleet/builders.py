"""Records as dictionaries, and position frames."""

import json
import struct
from datetime import UTC, datetime
from itertools import count

from haulsense.j1939.frames import build_can_id

START_TIME_S = 1_800_000_000
METRES_PER_DEGREE = 111_195
DEFAULT_FIELDS = {
    "warning_start": {
        "warning_id": "s-0",
        "status": "symptom",
        "wheel": "rear left",
        "cause": "drive",
        "speed_kmh": 40.0,
    },
    "warning": {
        "duration_s": 1.5,
        "status": "symptom",
        "wheel": "rear left",
        "cause": "drive",
        "speed_kmh": 40.0,
        "slip": 0.1,
        "friction_in_use": 0.2,
        "peak_friction": 0.25,
        "latitude": 60.0,
        "longitude": 10.0,
        "release": 1,
        "event": "000012-20270115T080000Z",
        "truncated": False,
    },
    "low_grip": {
        "duration_s": 120.0,
        "distance_km": 1.5,
        "min_peak_friction": 0.2,
        "latitude": 60.0,
        "longitude": 10.0,
        "truncated": False,
    },
    "mode": {"mode": "city", "previous_mode": "regional", "cycle": "urban"},
    "trip": {
        "duration_s": 3600.0,
        "moving_s": 3000.0,
        "distance_km": 50.0,
        "cycle_km": {"urban": 10.0, "expressway": 40.0},
        "cycle_s": {"urban": 1800.0, "expressway": 1800.0},
        "available_share": 1.0,
        "warning_count": 0,
        "releases": [{"release": 1, "distance_km": 50.0, "warning_count": 0}],
        "truncated": False,
    },
    "health": {
        "healthy": True,
        "faults": [],
        "software_version": "0.2.0",
        "release": 1,
        "bundle_sha256": 64 * "a",
        "on_trial": False,
        "dropped_count": 0,
    },
}
_record_numbers = count(1)


def build_record(kind, truck="a", offset_s=0.0, **fields):
    return {
        "kind": kind,
        "version": 1,
        "id": f"0123456789abcdef-{next(_record_numbers)}",
        "truck": truck,
        "time": datetime.fromtimestamp(START_TIME_S + offset_s, UTC).isoformat(),
        "clock_set": True,
        "monotonic_s": None,
        **DEFAULT_FIELDS[kind],
        **fields,
    }


def build_warning(truck, north_m=0.0, offset_s=0.0, **fields):
    return build_record("warning", truck, offset_s, latitude=60 + north_m / METRES_PER_DEGREE, **fields)


def encode_lines(records):
    return "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records)


def decode_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def build_position_frame(time_s, latitude, longitude, source_address=0x1C):
    data = struct.pack("<II", *(round((degrees + 210) * 1e7) for degrees in (latitude, longitude)))
    return time_s, build_can_id(6, 0xFEF3, source_address), data


def add_positions(frames, end_s=None):
    """Add one VP frame a second, from a truck that drives north from 60 N, 10 E at 40 km/h."""
    times_s = [
        frames[0][0] + second + 0.037 for second in range(int((end_s or frames[-1][0]) - frames[0][0]))
    ]
    positions = [build_position_frame(time_s, 60 + index * 1e-4, 10) for index, time_s in enumerate(times_s)]
    return sorted([*frames, *positions])
