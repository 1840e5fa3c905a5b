"""Expected results for the real recordings. The expectations are model-labelled."""

import pytest

from haulsense import open_drive, open_engine, replay_log
from haulsense.decisions import WARNING_STATUSES, Status
from tests.replay.builders import HARD_ACCELERATION_S

YARD_START_S = 1543509533.000838


def test_yard_log_detects_wheel_spin_without_false_positives_in_corners(shared_directory):
    engine, decisions = open_engine(), []
    engine.on_decision = decisions.append
    replay_log(shared_directory / "real/yard-and-road.log.gz", engine, charts=False)
    warnings = [
        (decision.time_s - YARD_START_S, decision.adhesion.status)
        for decision in decisions
        if decision.adhesion.status in WARNING_STATUSES
    ]
    assert any(47.5 <= time_s <= 48.6 and status > Status.SYMPTOM for time_s, status in warnings)
    for time_s, status in warnings:
        is_accelerating = any(start_s <= time_s <= end_s for start_s, end_s in HARD_ACCELERATION_S)
        assert 47 <= time_s <= 51 or (status is Status.SYMPTOM and is_accelerating), time_s


def test_motorway_log_is_classified_as_expressway_in_both_formats(shared_directory, tmp_path):
    for name in ("motorway.TXT", "motorway.log.gz"):
        summary = replay_log(shared_directory / "real" / name, out=tmp_path / f"{name}.log").summary
        assert (summary.warnings, summary.final_cycle) == ([], "expressway")
    assert (tmp_path / "motorway.TXT.log").read_bytes() == (tmp_path / "motorway.log.gz.log").read_bytes()


@pytest.mark.parametrize(
    ("name", "frame_count"),
    [("parked-two-channels.MF4", 139_136), ("engine-off.MF4", 1403), ("parked-motorcycle.trc", 10_969)],
)
def test_parked_vehicle_has_no_warning_and_no_cycle(name, frame_count, shared_directory):
    summary = replay_log(shared_directory / "real" / name).summary
    assert summary.input.frames_by_channel[summary.input.channel] == frame_count
    assert summary.warnings == []
    assert summary.cycle_s.keys() == {"not available"}
    assert not summary.input.files[0].cut


@pytest.mark.parametrize(
    ("name", "size_bytes"), [("engine-off.MF4", 40_015), ("parked-two-channels.MF4", 2_000_001)]
)
@pytest.mark.parametrize("padding", [b"", bytes(8192)], ids=["end", "zeros"])
def test_truncated_canedge_file_yields_prefix_and_reports_truncation(
    name, size_bytes, padding, shared_directory, tmp_path
):
    (tmp_path / name).write_bytes((shared_directory / "real" / name).read_bytes()[:size_bytes] + padding)
    drive = open_drive(tmp_path / name)
    prefix, all_frames = list(drive), list(open_drive(shared_directory / "real" / name))
    assert prefix == all_frames[: len(prefix)]
    assert len(prefix) > len(all_frames) / 3
    assert drive.files[0].stats.truncated
