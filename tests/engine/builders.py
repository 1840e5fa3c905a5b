"""A short drive with warnings, built without the simulator."""

from functools import cache
from math import sin

from haulsense.decisions import WARNING_STATUSES
from haulsense.j1939.frames import extract_pgn
from haulsense.messages import ADHESION_PGN
from tests.frames import build_frame, build_hrw_frame


@cache
def build_spin_frames():
    """Return 8 s of frames with a varying drive force. The rear wheels spin from 3 s to 4 s and from 6 s."""
    frames = []
    for index in range(400):
        time_s = index / 50
        speed_kmh, torque_pct = 40 + time_s, 50 + 20 * sin(time_s)
        slip = torque_pct / 5000 + (0.4 * (time_s % 1) if 3 <= time_s < 4 or time_s >= 6 else 0)
        rear_kmh = speed_kmh * (1 + slip)
        if index % 50 == 0:
            frames.append(build_frame(time_s, "EC1", engine_reference_nm=2400))
            frames.append(build_frame(time_s, "RC", retarder_reference_nm=3200, retarder_location=4))
            frames.append(build_frame(time_s, "CVW", combination_mass_kg=18_000))
            frames.append(build_frame(time_s, "AMB", air_temperature_c=-5))
        if index % 5 == 0:
            frames.append(build_frame(time_s, "CCVS1", vehicle_speed_kmh=rear_kmh))
            frames.append(
                build_frame(time_s, "EEC1", engine_torque_pct=torque_pct, engine_speed_rpm=30 * rear_kmh)
            )
        frames.append(build_hrw_frame(time_s, speed_kmh, speed_kmh, rear_kmh, rear_kmh))
    return tuple(frames)


def extract_statuses(sent):
    return [(time_s, data[0] & 15) for time_s, can_id, data in sent if extract_pgn(can_id) == ADHESION_PGN]


def has_warning(sent):
    return any(status in WARNING_STATUSES for _, status in extract_statuses(sent))
