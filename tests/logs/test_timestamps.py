import math

import numpy as np
import pytest

from haulsense import InputError, open_drive, replay_frames, replay_log
from haulsense.logs import source
from haulsense.logs.statistics import collect_statistics
from haulsense.logs.timestamps import stalls
from haulsense.logs.writer import format_candump_lines, write_log
from tests.cli.runner import invoke_cli
from tests.logs.builders import FORMATS, build_truck_frames, save_log

EPOCH_S = 1_700_000_000
FRAMES = build_truck_frames(12, 0, spin_interval_s=(8, 9))
DATED_FRAMES = build_truck_frames(12, EPOCH_S, spin_interval_s=(8, 9))
OUTLIER_NOTE = "excluded 1 frame with an outlier timestamp"


def map_times(transform, frames=FRAMES):
    return [(transform(time_s), can_id, data) for time_s, can_id, data in frames]


def shift_frame(frames, index, offset_s):
    shifted_frames = list(frames)
    shifted_frames[index] = (frames[index][0] + offset_s, *frames[index][1:])
    return shifted_frames


def read_drive(*paths):
    drive = open_drive(paths)
    return list(drive), " ".join(collect_statistics(drive).notes)


def assert_same_frames(frames, expected_frames, tolerance_s=1e-5):
    """Compare the payloads, and the times relative to the first frame."""
    assert [frame[1:] for frame in frames] == [frame[1:] for frame in expected_frames]
    errors_s = np.subtract([frame[0] for frame in frames], [frame[0] for frame in expected_frames])
    assert np.abs(errors_s - errors_s[0]).max() <= tolerance_s


@pytest.fixture(params=[1 << 19, 900], ids=["one chunk", "small chunks"])
def chunk_bytes(request, monkeypatch):
    monkeypatch.setattr(source, "READ_BUFFER_BYTES", request.param)
    monkeypatch.setattr(source, "CHUNK_BYTES", request.param)


@pytest.mark.parametrize(
    "frames",
    [
        FRAMES,
        map_times(lambda time_s: math.floor(time_s * 100) / 100),
        [
            (time_s, can_id, bytes(8))
            for time_s in range(60)
            for can_id in (0x18FEF100, 0x0CF00400, 0x18FEBF0B)
        ],
        [(step / 10, can_id, bytes(8)) for step in range(60) for can_id in (0x18FEF100, 0x0CF00400)],
        map_times(lambda time_s: time_s - 0.2 * (time_s > 5)),
        map_times(lambda time_s: time_s - 7.3 * (time_s > 5)),
        map_times(lambda time_s: time_s + 9000 * (time_s > 5)),
    ],
    ids=["exact", "10 ms", "1 Hz", "simultaneous", "reordered", "backward step", "forward step"],
)
def test_plausible_timestamps_are_unchanged(frames, tmp_path):
    actual_frames, notes = read_drive(save_log(tmp_path, "log", frames))
    assert_same_frames(actual_frames, frames)
    assert notes == ""


@pytest.mark.parametrize("period_s", [1, 60, 65.536, 3600, 2**32 / 1e6, 86_400])
@pytest.mark.parametrize("log_format", ["log", "savvycan"])
def test_wraparound_is_unwrapped(period_s, log_format, tmp_path):
    frames = map_times(lambda time_s: round(time_s + period_s - 8.51, 6) % period_s)
    actual_frames, notes = read_drive(save_log(tmp_path, log_format, frames))
    assert_same_frames(actual_frames, FRAMES)
    assert "timestamps wrap around every" in notes


def test_wraparound_tolerates_reordering_outliers_and_parts(tmp_path, chunk_bytes):
    frames = list(FRAMES)
    frames[319], frames[320] = frames[320], frames[319]  # at 2 s
    wrapped_frames = shift_frame(map_times(lambda time_s: time_s % 1, frames), 700, 500)
    write_log(tmp_path / "a.log", wrapped_frames[:1000])
    write_log(tmp_path / "b.log", wrapped_frames[1000:])
    assert_same_frames(read_drive(tmp_path / "a.log", tmp_path / "b.log")[0], frames[:700] + frames[701:])


def test_unknown_wraparound_period_is_named(tmp_path):
    notes = read_drive(save_log(tmp_path, "log", map_times(lambda time_s: time_s % 2.7)))[1]
    assert "timestamps step backwards 4 times" in notes


@pytest.mark.parametrize(
    ("log_format", "start_s", "factor", "expected_note"),
    [
        ("log", 0, 1e3, "divided by 1,000"),
        ("log", 0, 1e6, "divided by 1,000,000"),
        ("log", 0, 100, "divided by 100"),
        ("log", EPOCH_S, 1e3, "divided by 1,000"),
        ("log", EPOCH_S, 1e9, "divided by 1,000,000,000"),
        ("csv", EPOCH_S, 1e3, "divided by 1,000"),
        ("asc", 0, 1e3, "divided by 1,000"),
        ("savvycan", 0, 1e-3, "multiplied by 1,000"),
        ("savvycan", EPOCH_S, 1e-3, "multiplied by 1,000"),
    ],
)
def test_wrong_unit_is_corrected(log_format, start_s, factor, expected_note, tmp_path):
    frames = map_times(lambda time_s: (start_s + time_s) * factor)
    actual_frames, notes = read_drive(save_log(tmp_path, log_format, frames))
    assert_same_frames(actual_frames, FRAMES)
    assert actual_frames[0][0] == pytest.approx(start_s, abs=1e-5)
    assert notes.endswith(expected_note)


def test_savvycan_fractional_timestamps_are_seconds(tmp_path):
    header, *lines = save_log(tmp_path, "savvycan", DATED_FRAMES).read_text().splitlines(keepends=True)
    (tmp_path / "a.csv").write_text(header + "".join(f"{line[:10]}.{line[10:]}" for line in lines))
    assert read_drive(tmp_path / "a.csv") == (DATED_FRAMES, "")


def test_subsampled_log_is_named_and_not_rescaled(tmp_path):
    frames = [(step * 10.0, can_id, bytes(8)) for step in range(30) for can_id in (0x18FEF100, 0x0CF00400)]
    actual_frames, notes = read_drive(save_log(tmp_path, "log", frames))
    assert actual_frames == frames
    assert "repeat every 10 s" in notes


@pytest.mark.parametrize("log_format", ["log", "savvycan"])
def test_deltas_are_accumulated(log_format, tmp_path, chunk_bytes):
    deltas_s = np.diff([frame[0] for frame in FRAMES], prepend=0)
    frames = [(delta_s, *frame[1:]) for delta_s, frame in zip(deltas_s, FRAMES, strict=True)]
    assert_same_frames(read_drive(save_log(tmp_path, log_format, frames))[0], FRAMES)


@pytest.mark.parametrize("resolution_s", [0.1, 1])
def test_coarse_timestamps_are_interpolated(resolution_s, tmp_path, chunk_bytes):
    frames = map_times(lambda time_s: EPOCH_S + (time_s + 0.641) // resolution_s * resolution_s)
    actual_frames, notes = read_drive(save_log(tmp_path, "log", frames))
    assert_same_frames(actual_frames, FRAMES, tolerance_s=0.02)
    assert f"timestamps have a resolution of {resolution_s} s" in notes


@pytest.mark.parametrize("log_format", FORMATS)
def test_spin_is_detected_with_whole_seconds_in_every_format(log_format, tmp_path):
    summary = replay_log(
        save_log(tmp_path, log_format, map_times(math.floor, DATED_FRAMES)), charts=False
    ).summary
    assert [round(warning.start_s) for warning in summary.warnings] == [8]
    assert "resolution of 1 s" in summary.notes[0]


def test_stalled_clock_that_resumes_is_interpolated(tmp_path, chunk_bytes):
    frames = map_times(lambda time_s: 7 if 7 < time_s < 10 else time_s)
    actual_frames, notes = read_drive(save_log(tmp_path, "log", frames))
    assert_same_frames(actual_frames, FRAMES, tolerance_s=0.02)
    assert "interpolated up to the next timestamp" in notes


@pytest.mark.parametrize("max_run_frames", [100, 100_000])
def test_stalled_clock_that_never_resumes_is_named(max_run_frames, tmp_path, chunk_bytes, monkeypatch):
    monkeypatch.setattr(stalls, "MAX_RUN_FRAMES", max_run_frames)
    actual_frames, notes = read_drive(save_log(tmp_path, "log", map_times(lambda time_s: min(time_s, 9))))
    assert actual_frames == FRAMES[:1440]
    assert "timestamps are constant for 480 frames; those frames were excluded" in notes


@pytest.mark.parametrize("subcommand", ["replay", "inspect"])
@pytest.mark.parametrize(
    "frames",
    [
        map_times(lambda time_s: 0),
        map_times(lambda time_s: EPOCH_S, FRAMES[:60]),
        map_times(lambda time_s: min(time_s, 2)),
        map_times(lambda time_s: EPOCH_S + time_s % 0.065536),
        DATED_FRAMES[::-1],
    ],
    ids=["zero", "constant", "stalled", "short wraparound", "reversed"],
)
def test_unrecoverable_timestamps_are_rejected(subcommand, frames, capsys, tmp_path):
    exit_status, stdout, stderr = invoke_cli(capsys, subcommand, save_log(tmp_path, "log", frames))
    assert (exit_status, stdout, stderr.count("\n")) == (2, "", 1)
    assert "drive.log: timestamps" in stderr


def test_replay_frames_corrects_or_rejects_timestamps():
    summary = replay_frames(shift_frame(map_times(lambda time_s: time_s * 1000), 50, 1e9)).summary
    assert summary.warnings == replay_frames(FRAMES[:50] + FRAMES[51:]).summary.warnings != []
    assert summary.notes == ["timestamps are in the wrong unit; they were divided by 1,000", OUTLIER_NOTE]
    with pytest.raises(InputError, match="timestamps are constant"):
        replay_frames(map_times(lambda time_s: 0))


@pytest.mark.parametrize("index", [0, 1, 2, 320, 639, -2, -1])
@pytest.mark.parametrize("offset_s", [-EPOCH_S, -3, 3, 1e9])
def test_outlier_costs_one_frame(index, offset_s, tmp_path, chunk_bytes):
    expected_frames = DATED_FRAMES[:700]
    actual_frames, notes = read_drive(
        save_log(tmp_path, "log", shift_frame(expected_frames, index, offset_s))
    )
    del expected_frames[index]
    assert actual_frames == expected_frames
    assert notes.endswith(OUTLIER_NOTE)


@pytest.mark.parametrize("part_index", [0, 1, 2])
@pytest.mark.parametrize("index", [0, -1])
@pytest.mark.parametrize("offset_s", [-EPOCH_S, 1e8])
def test_outlier_changes_neither_part_order_nor_overlap(part_index, index, offset_s, tmp_path):
    parts = [DATED_FRAMES[start : start + 640] for start in (0, 640, 1280)]
    for name, part in zip("cba", parts, strict=True):
        write_log(tmp_path / name, shift_frame(part, index, offset_s) if part is parts[part_index] else part)
    del parts[part_index][index]
    assert read_drive(*sorted(tmp_path.iterdir()))[0] == [frame for part in parts for frame in part]


def test_forward_step_at_end_of_part_does_not_exclude_later_parts(tmp_path):
    frames = DATED_FRAMES[:600] + map_times(lambda time_s: time_s + 1e6, DATED_FRAMES[600:640])
    write_log(tmp_path / "a.log", frames)
    write_log(tmp_path / "b.log", DATED_FRAMES[640:])
    assert read_drive(tmp_path / "a.log", tmp_path / "b.log") == (frames + DATED_FRAMES[640:], "")


def test_channels_with_separate_clocks_have_no_outliers(tmp_path):
    lines = [
        format_candump_lines([frame])
        + format_candump_lines([(index / 160, 0x18FF0000, b"")] * (index % 9 == 0), "can1")
        for index, frame in enumerate(DATED_FRAMES)
    ]
    (tmp_path / "a.log").write_bytes(b"".join(lines))
    assert read_drive(tmp_path / "a.log") == (DATED_FRAMES, "")


def test_outlier_in_cl_logger_time_of_day_is_not_a_wraparound(tmp_path):
    frames = shift_frame(DATED_FRAMES, 500, -15 * 3600)
    _, header, *lines = save_log(tmp_path, "cl", frames).read_text().splitlines(keepends=True)
    (tmp_path / "a.txt").write_text("# Time format: 3\n" + header + "".join(line[9:] for line in lines))
    assert_same_frames(read_drive(tmp_path / "a.txt")[0], DATED_FRAMES[:500] + DATED_FRAMES[501:])


@pytest.mark.parametrize("log_format", ["asc", "blf", "trc", "csv", "mf4"])
def test_outlier_does_not_change_replay_in_python_can_formats(log_format, tmp_path):
    summary = replay_log(
        save_log(tmp_path, log_format, shift_frame(DATED_FRAMES, -1, 1e5)), charts=False
    ).summary
    assert summary.duration_s == pytest.approx(11.9)
    assert [note.endswith(OUTLIER_NOTE) for note in summary.notes] == [True]
