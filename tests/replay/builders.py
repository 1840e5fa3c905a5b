"""Drives in which inputs stop, start late or contradict each other."""

import math
from functools import cache

from haulsense.j1939.frames import extract_pgn
from tests.frames import INPUT_DATABASE, WHEEL_NAMES, build_ebc2_frame, build_frame, build_hrw_frame

DEFAULT_MESSAGES = ("HRW", "CCVS1", "EEC1")
HARD_ACCELERATION_S = ((5, 13), (113, 126), (162, 169))  # in the real yard log


@cache
def build_drive(duration_s, messages=DEFAULT_MESSAGES, moving_s=(0, math.inf), brake_stuck_s=(0, 0)):
    """Return `messages` at 10 Hz, from a truck under power at about 50 km/h during `moving_s`."""
    frames = []
    for step in range(round(duration_s * 10)):
        time_s = step / 10
        is_moving = moving_s[0] <= time_s < moving_s[1]
        speed_kmh = is_moving * (50 + 0.3 * math.sin(3 * time_s))
        values_by_message = {
            "CCVS1": {
                "vehicle_speed_kmh": speed_kmh,
                "brake_switch": brake_stuck_s[0] <= time_s < brake_stuck_s[1],
            },
            "EEC1": {
                "engine_torque_pct": 45 + step % 3 if is_moving else 8,
                "engine_speed_rpm": max(25 * speed_kmh, 600),
            },
            "TCO1": {"tachograph_speed_kmh": speed_kmh},
            "VDS": {"satellite_speed_kmh": speed_kmh},
            "AMB": {"air_temperature_c": 10},
        }
        for index, message in enumerate(messages):
            frame_s = round(time_s + 0.003 * index + 0.001 * (step > 0), 6)
            if message in values_by_message:
                frames.append(build_frame(frame_s, message, **values_by_message[message]))
            elif message == "other":
                frames.append((frame_s, 0x18FF1021, bytes(8)))
            else:
                build_wheel_frame = build_hrw_frame if message == "HRW" else build_ebc2_frame
                frames.append(build_wheel_frame(frame_s, *[speed_kmh] * len(WHEEL_NAMES)))
    return tuple(frames)


def is_message(frame, message):
    return extract_pgn(frame[1]) == extract_pgn(INPUT_DATABASE.get_message_by_name(message).frame_id)


def drop_messages(frames, messages, start_s=0, end_s=math.inf):
    return [
        frame
        for frame in frames
        if not (start_s <= frame[0] < end_s and any(is_message(frame, message) for message in messages))
    ]


def overwrite_bytes(frames, message, offset, data, start_s=0, end_s=math.inf):
    return [
        (*frame[:2], frame[2][:offset] + data + frame[2][offset + len(data) :])
        if start_s <= frame[0] < end_s and is_message(frame, message)
        else frame
        for frame in frames
    ]


def add_zero_speed_sender(frames, address):
    """Add a CCVS1 sender that is stuck at zero, and is received first."""
    stuck_frames = [
        build_frame(frame[0], "CCVS1", address, vehicle_speed_kmh=0)
        for frame in frames
        if is_message(frame, "CCVS1")
    ]
    return sorted([*stuck_frames, *frames], key=lambda frame: frame[0])
