import pytest

from haulsense.errors import InputError
from haulsense.logs import source
from haulsense.logs.drive import open_drive
from haulsense.logs.statistics import collect_statistics
from haulsense.logs.writer import format_candump_lines, write_log
from tests.logs.builders import build_truck_frames, save_log

TRUCK_FRAMES = build_truck_frames(6)


def write_multichannel_log(path, **frames_by_channel):
    lines = [
        (frame[0], format_candump_lines([frame], name))
        for name, frames in frames_by_channel.items()
        for frame in frames
    ]
    path.write_bytes(b"".join(line for _, line in sorted(lines, key=lambda pair: pair[0])))
    return path


def filter_by_pgn(frames, *pgns):
    return [frame for frame in frames if frame[1] >> 8 & 0xFFFF in pgns]


def test_pgn_filter_ignores_destination_address(tmp_path):
    frames = [(1.0, 0x18ECFF00, bytes(8)), (2.0, 0x18EC2100, bytes(8)), (3.0, 0x18FEF200, bytes(8))]
    assert list(open_drive(save_log(tmp_path, "log", frames), pgns=[0xEC00, 0xFEF1])) == frames[:2]


@pytest.mark.parametrize("delay_s", [0, 0.0001, -0.0001, 0.05])
def test_duplicate_traffic_on_two_channels_is_read_once(delay_s, tmp_path):
    duplicate_frames = [(time_s + delay_s, can_id, data) for time_s, can_id, data in TRUCK_FRAMES]
    frames = list(
        open_drive(write_multichannel_log(tmp_path / "a.log", can0=TRUCK_FRAMES, can1=duplicate_frames))
    )
    assert [frame[1:] for frame in frames] == [frame[1:] for frame in TRUCK_FRAMES]


def test_channel_selection_prefers_wheel_speeds_to_first_active_channel(tmp_path):
    fms_frames = [
        (time_s - 1, can_id + 1, data) for time_s, can_id, data in filter_by_pgn(TRUCK_FRAMES, 0xFEF1, 0xF004)
    ]
    drive = open_drive(write_multichannel_log(tmp_path / "a.log", fms=fms_frames, brakes=TRUCK_FRAMES))
    assert [frame for frame in drive if frame[0] >= TRUCK_FRAMES[0][0]] == TRUCK_FRAMES
    assert "on channel brakes (not used: fms" in collect_statistics(drive).description


def test_channel_selection_is_causal_and_independent_of_chunk_size(tmp_path, monkeypatch):
    path = write_multichannel_log(
        tmp_path / "a.log",
        fms=filter_by_pgn(TRUCK_FRAMES, 0xFEF1),
        brakes=filter_by_pgn(TRUCK_FRAMES[400:], 0xFE6E),
    )
    all_frames, lines = list(open_drive(path)), path.read_bytes().splitlines(keepends=True)
    monkeypatch.setattr(source, "READ_BUFFER_BYTES", 300)
    monkeypatch.setattr(source, "CHUNK_BYTES", 300)
    for line_count in (10, 27, 60, len(lines)):
        path.write_bytes(b"".join(lines[:line_count]))
        prefix = list(open_drive(path))
        assert prefix == all_frames[: len(prefix)]
        assert len(prefix) > line_count / 2


def test_channel_selection_switches_after_receive_timeout(tmp_path):
    drive = open_drive(write_multichannel_log(tmp_path / "a.log", can0=TRUCK_FRAMES[:100], can1=TRUCK_FRAMES))
    assert list(drive)[-100:] == TRUCK_FRAMES[-100:]
    assert drive.channel == "can1"


def test_explicit_channel_overrides_selection_and_must_exist(tmp_path):
    path = write_multichannel_log(
        tmp_path / "a.log", can0=TRUCK_FRAMES, can1=filter_by_pgn(TRUCK_FRAMES, 0xFF10)
    )
    assert list(open_drive(path, channel="can1")) == filter_by_pgn(TRUCK_FRAMES, 0xFF10)
    with pytest.raises(InputError, match=r"channel can7.*can0, can1"):
        list(open_drive(path, channel="can7"))


def test_files_are_sorted_by_timestamp_regardless_of_channel_names(tmp_path):
    write_log(tmp_path / "part10.log", TRUCK_FRAMES[500:], "vcan3")
    write_log(tmp_path / "part2.log.gz", TRUCK_FRAMES[:500])
    assert list(open_drive(sorted(tmp_path.iterdir()))) == TRUCK_FRAMES


def test_relative_timestamps_are_aligned_by_header_date(tmp_path):
    for name, start_time in (("b.asc", "03:06:13"), ("a.asc", "03:07:15")):
        (tmp_path / name).write_text(
            f"date Tue Nov 14 {start_time} pm 2023\nbase hex\n0.5 1 18FEF100x Rx d 1 00\n"
        )
    assert [frame[0] for frame in open_drive(sorted(tmp_path.iterdir()))] == [0.5, 62.5]


def test_overlapping_interval_is_read_once(tmp_path):
    write_log(tmp_path / "a.log", TRUCK_FRAMES[:600])
    write_log(tmp_path / "b.log", TRUCK_FRAMES[200:])
    drive = open_drive([tmp_path / "a.log", tmp_path / "b.log"])
    assert list(drive) == TRUCK_FRAMES
    assert "excluded 400 frames" in collect_statistics(drive).notes[0]


def test_empty_file_is_skipped_with_note(tmp_path):
    write_log(tmp_path / "a.log", TRUCK_FRAMES)
    (tmp_path / "b.log").touch()
    drive = open_drive([tmp_path / "b.log", tmp_path / "a.log"])
    assert list(drive) == TRUCK_FRAMES
    assert collect_statistics(drive).notes == [f"{tmp_path / 'b.log'}: file is empty"]


def test_open_drive_rejects_duplicate_path(tmp_path):
    path = save_log(tmp_path, "log", TRUCK_FRAMES)
    with pytest.raises(InputError, match="specified twice"):
        open_drive([path, path])
