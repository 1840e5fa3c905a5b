"""Loads the frames of a scenario's drive from a log or from the simulator."""

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path, PureWindowsPath

from haulsense.errors import InputError
from haulsense.j1939.decoder import Decoder
from haulsense.j1939.frames import Frame, extract_pgn
from haulsense.j1939.layouts import Layout
from haulsense.logs.drive import open_drive
from haulsense.records.timeline import compress_clock_step
from haulsense_hil.scenario import Drive, Simulation
from haulsense_train.simulator.grip_drives import generate_random_drives
from haulsense_train.simulator.presets import DRIVE_PRESETS
from haulsense_train.simulator.sensors import BUS_PROFILES


def iter_drive_frames(drive: Drive, directory: Path, layouts: Mapping[str, Layout]) -> Iterator[Frame]:
    """Yield frames with monotonic times relative to the first. `drive.log` is relative to `directory`."""
    if drive.simulate:
        frames: Iterable[Frame] = _simulate_traffic(drive.simulate)
    else:
        frames = open_drive(
            [resolve_log_path(str(drive.log), directory.absolute())], None, drive.channel, layouts
        )
    return _select_frames(frames, drive, Decoder(layouts).wanted_pgns)


def resolve_log_path(log: str, directory: Path) -> Path:
    """Accept Windows separators in `log`, so that a scenario from Windows also runs in CI on Linux."""
    path = directory / log
    return path if os.path.lexists(path) else directory / PureWindowsPath(log).as_posix()


@cache
def _simulate_traffic(simulation: Simulation) -> Iterable[Frame]:
    for key, value, choices in (
        ("drive", simulation.drive, DRIVE_PRESETS),
        ("profile", simulation.profile, BUS_PROFILES),
    ):
        if value not in choices:
            raise InputError(f"cannot simulate the {key} {value!r}; choose one of {', '.join(choices)}")
    planner, duration_s = DRIVE_PRESETS[simulation.drive]
    (drive,) = generate_random_drives(planner, [[simulation.seed]], duration_s, simulation.profile)
    return drive.traffic


def _select_frames(frames: Iterable[Frame], drive: Drive, input_pgns: frozenset[int]) -> Iterator[Frame]:
    start_s, end_s = drive.between_s or (0.0, float("inf"))
    origin_s, time_s, frame_count = None, 0.0, 0
    for timestamp_s, can_id, data in frames:
        origin_s = timestamp_s if origin_s is None else origin_s
        if timestamp_s - origin_s >= time_s:
            time_s = timestamp_s - origin_s
        elif gap_s := compress_clock_step(timestamp_s - origin_s - time_s):  # the logger's clock was set back
            time_s += gap_s
            origin_s = timestamp_s - time_s
        if time_s > end_s:
            break
        if drive.inputs_only and extract_pgn(can_id) not in input_pgns:
            continue
        if time_s >= start_s and len(data) <= 8:  # CAN FD frames are not supported
            frame_count += 1
            yield time_s, can_id, data
    if frame_count < 2:
        raise InputError(
            f"the drive has no J1939 traffic to play after {start_s:g} s; it ends at {time_s:.1f} s"
        )
