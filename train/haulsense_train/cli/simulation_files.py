"""Locates and recognises the log and the ground truth file that `simulate` writes."""

import os
from functools import partial
from pathlib import Path

from haulsense.files import OutputType, read_prefix, reject_path_conflicts, validate_output
from haulsense.j1939.frames import extract_pgn
from haulsense.j1939.layouts import load_layouts
from haulsense.j1939.transport import CONNECTION_PGN, DATA_PGN
from haulsense.logs.writer import iter_written_frames
from haulsense_bundle.paths import is_file

GROUND_TRUTH_COLUMNS = b"time_s,speed_kmh,utilisation,peak_friction,status,surface_left,surface_right"
DEVICE_DIRECTORIES = (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))
TIME_TOLERANCE_S = 1.0
TAIL_BYTES = 1024

GROUND_TRUTH = OutputType(
    "a ground truth file from haulsense simulate",
    lambda path: read_prefix(path).startswith(GROUND_TRUTH_COLUMNS),
)


def derive_ground_truth_path(log_path: Path) -> Path:
    if log_path.parent in DEVICE_DIRECTORIES:
        return Path(os.devnull)
    return log_path.with_name(Path(log_path.name.removesuffix(".gz")).stem + ".truth.csv")


def validate_simulation_outputs(log_path: Path, ground_truth_path: Path, force: bool) -> None:
    reject_path_conflicts([], [log_path, ground_truth_path])
    log_type = OutputType(
        "a simulated log with its ground truth file", partial(_is_simulated_log, ground_truth_path)
    )
    validate_output(log_path, log_type, force)
    validate_output(ground_truth_path, GROUND_TRUTH, force)


def _is_simulated_log(ground_truth_path: Path, log_path: Path) -> bool:
    """Check the log's content too, because the ground truth may remain from a log that was since replaced."""
    if not is_file(ground_truth_path) or not GROUND_TRUTH.matches_content(ground_truth_path):
        return False
    simulated_pgns = {CONNECTION_PGN, DATA_PGN, *(layout.pgn for layout in load_layouts().values())}
    end_s, last_frame_s = _read_end_time(ground_truth_path), 0.0
    for time_s, can_id, _ in iter_written_frames(log_path):
        if abs(time_s - last_frame_s) > TIME_TOLERANCE_S or extract_pgn(can_id) not in simulated_pgns:
            return False
        last_frame_s = time_s
    return abs(last_frame_s - end_s) <= TIME_TOLERANCE_S


def _read_end_time(ground_truth_path: Path) -> float:
    with ground_truth_path.open("rb") as file:
        file.seek(max(ground_truth_path.stat().st_size - TAIL_BYTES, 0))
        return float(file.read().splitlines()[-1].partition(b",")[0])
