"""Availability and rejected signals in the summary, the report's content and `inspect`."""

import json
import math

import pytest

from haulsense import open_engine, replay_frames, replay_log
from haulsense.replay.page_content import build_page_content
from haulsense.replay.summary import format_summary_fields
from tests.cli.runner import invoke_cli
from tests.logs.builders import save_log
from tests.replay.builders import (
    DEFAULT_MESSAGES,
    add_zero_speed_sender,
    build_drive,
    drop_messages,
    is_message,
    overwrite_bytes,
)

WITH_OTHER_TRAFFIC = (*DEFAULT_MESSAGES, "other")


def get_field(replay, name):
    return dict(format_summary_fields(replay.summary))[name]


def get_signal_row(replay, name):
    content = build_page_content(replay.summary, replay.trace, replay.health)
    return next(row for row in content["signals"]["rows"] if row.signal == name)


@pytest.fixture
def run_subcommand(capsys, tmp_path):
    def run_on_frames(subcommand, frames, *options):
        """Return the text output and the decoded JSON output."""
        log_path = save_log(tmp_path, "log", frames)
        text = invoke_cli(capsys, subcommand, log_path, *options)[1]
        return text, json.loads(invoke_cli(capsys, subcommand, log_path, "--json")[1])

    return run_on_frames


def test_intact_drive_has_full_availability_and_no_caveat():
    replay = replay_frames(build_drive(20))
    assert replay.summary.availability.available_share > 0.99
    assert (get_field(replay, "Warnings"), replay.summary.rejected) == ("none", [])
    assert get_signal_row(replay, "rear_left_kmh").valid == "100 %"


@pytest.mark.parametrize("subcommand", ["replay", "inspect"])
@pytest.mark.parametrize("messages", [("HRW",), ("HRW", "CCVS1"), DEFAULT_MESSAGES], ids="+".join)
@pytest.mark.parametrize("gap_s", [(10, 40), (0, 30), (5, 35)], ids=["stops", "starts late", "interrupted"])
def test_missing_wheel_speeds_reduce_availability(run_subcommand, subcommand, messages, gap_s):
    text, result = run_subcommand(
        subcommand, drop_messages(build_drive(40, WITH_OTHER_TRAFFIC), messages, *gap_s)
    )
    assert result["availability"]["moving_s"] == pytest.approx(40, abs=0.3)
    assert result["availability"]["available_share"] == pytest.approx(0.25, abs=0.02)
    assert result["availability"]["unavailable_s"]["no wheel speeds"] == pytest.approx(30, abs=2.5)
    assert "available for only 2" in text
    assert "no wheel speeds for" in text
    if subcommand == "inspect":
        assert result["adhesion"]["works"] == "no"
        assert result["cycle"]["works"] == ("no" if "CCVS1" in messages else "yes")


@pytest.mark.parametrize(("message", "signal"), [("HRW", "rear_left_kmh"), ("EEC1", "engine_torque_pct")])
@pytest.mark.parametrize("gap_s", [(10, 40), (0, 30), (5, 35)], ids=["stops", "starts late", "interrupted"])
def test_signal_share_is_of_drive_time(message, signal, gap_s):
    replay = replay_frames(drop_messages(build_drive(40), [message], *gap_s))
    assert get_signal_row(replay, signal).valid in ("25 %", "26 %")
    assert get_field(replay, "Warnings").startswith("none, but ")
    content = build_page_content(replay.summary, replay.trace, replay.health)
    assert "none, but " in content["warnings"]["empty_caption"]


@pytest.mark.parametrize("message", ["HRW", "EBC2", "CCVS1", "TCO1", "VDS"])
@pytest.mark.parametrize("stride", [1, 10], ids=["10 Hz", "1 Hz"])
def test_moving_time_is_measured_from_any_single_speed(message, stride):
    frames = build_drive(30, (message,), moving_s=(0, 20))[::stride]
    assert replay_frames(frames).summary.availability.moving_s == pytest.approx(20, abs=0.5)


@pytest.mark.parametrize("subcommand", ["replay", "inspect"])
def test_moving_time_is_unknown_without_any_speed(run_subcommand, subcommand):
    text, result = run_subcommand(subcommand, build_drive(10, ("EEC1",)))
    assert (result["availability"]["moving_s"], result["availability"]["available_share"]) == (None, None)
    assert "the moving time is unknown" in text


def test_gap_while_parked_does_not_reduce_availability():
    frames = drop_messages(build_drive(60, moving_s=(50, math.inf)), DEFAULT_MESSAGES, 5, 45)
    availability = replay_frames(frames).summary.availability
    assert availability.moving_s == pytest.approx(10, abs=0.5)
    assert availability.no_speed_s < 3


def test_inputs_that_stop_at_standstill_qualify_the_warning_count(tmp_path):
    frames = drop_messages(build_drive(40, WITH_OTHER_TRAFFIC, moving_s=(0, 0)), DEFAULT_MESSAGES, 10)
    text = get_field(replay_log(save_log(tmp_path, "log", frames)), "Warnings")
    assert text.startswith("none, but no motion was detected; no speed signal was received for 30.")


@pytest.mark.parametrize("subcommand", ["replay", "inspect"])
@pytest.mark.parametrize("start_s", [0, 10])
def test_status_without_torque_is_reported_as_slip_only(run_subcommand, subcommand, start_s):
    text, result = run_subcommand(subcommand, drop_messages(build_drive(20), ["EEC1"], start_s))
    assert result["availability"]["slip_only_s"] == pytest.approx(20 - start_s, abs=0.8)
    assert text.count("rests on slip alone") == 2


@pytest.mark.parametrize(("message", "stride"), [("EBC2", 4), ("EBC2", 10), ("HRW", 2)])
@pytest.mark.parametrize("moving_s", [(0, math.inf), (0, 0)], ids=["moving", "parked"])
def test_inspect_names_slow_wheel_speed_period(run_subcommand, message, stride, moving_s):
    frames = build_drive(10, (message, "CCVS1", "EEC1"), moving_s)
    frames = [
        frame for frame in frames if not is_message(frame, message) or round(frame[0] * 10) % stride == 0
    ]
    text, result = run_subcommand("inspect", frames)
    assert result["adhesion"]["works"] == "no"
    assert f"{message} every {100 * stride:,} ms is too slow" in text


def test_inspect_does_not_accept_satellite_speed_for_cycle(run_subcommand):
    assert run_subcommand("inspect", build_drive(5, ("VDS",)))[1]["cycle"]["works"] == "no"


@pytest.mark.parametrize("subcommand", ["replay", "inspect"])
@pytest.mark.parametrize(("end_s", "is_active"), [(20, False), (30, True)])
def test_rejected_signal_is_listed_with_sender_and_duration(run_subcommand, subcommand, end_s, is_active):
    text, result = run_subcommand(subcommand, build_drive(30, brake_stuck_s=(5, end_s)))
    (rejection,) = result["rejected"]
    assert (rejection["signal"], rejection["sender"], rejection["active"]) == ("brake_switch", 0, is_active)
    assert rejection["start_s"] == pytest.approx(6, abs=0.5)
    assert rejection["duration_s"] == pytest.approx(end_s - 5.5, abs=1)
    assert f"brake_switch (CCVS1) from 0x00, for {rejection['duration_s']} s" in text


@pytest.mark.parametrize(
    ("message", "offset", "data", "expected_signal"),
    [
        ("HRW", 4, bytes(2), "rear_left_kmh"),
        ("HRW", 2, b"\x00\xfe", "front_right_kmh"),
        ("EBC2", 5, b"\xfe", "rear_right_relative_kmh"),
        ("HRW", 0, bytes(8), "wheel_speeds"),
    ],
    ids=["dead sensor", "HRW error indicator", "EBC2 error indicator", "whole message"],
)
def test_faulty_wheel_sensor_is_named(message, offset, data, expected_signal):
    frames = overwrite_bytes(build_drive(20, (message, "CCVS1", "EEC1")), message, offset, data, 10)
    replay = replay_frames(frames)
    rejection = max(replay.summary.rejected, key=lambda each: each.duration_s)
    assert (rejection.signal, rejection.message, rejection.sender) == (expected_signal, message, 0x0B)
    assert rejection.duration_s == pytest.approx(9, abs=1)
    assert "implausible wheel speeds" in get_field(replay, "Coverage")


def test_input_reports_are_independent_of_batching(monkeypatch):
    frames = drop_messages(build_drive(30, brake_stuck_s=(5, 15)), ["HRW"], 20, 25)
    expected = replay_frames(frames)
    monkeypatch.setattr("haulsense.replay.run.BATCH_FRAMES", 7)
    actual = replay_frames(frames)
    assert actual.summary.rejected == expected.summary.rejected != []
    assert (actual.summary.availability, actual.health) == (expected.summary.availability, expected.health)


@pytest.mark.parametrize(("stuck_address", "live_address"), [(0x00, 0x31), (0x31, 0x00)])
def test_inspect_report_and_template_use_engine_selection(
    run_subcommand, tmp_path, stuck_address, live_address
):
    frames = [
        (frame[0], frame[1] | live_address, frame[2]) if is_message(frame, "CCVS1") else frame
        for frame in build_drive(10)
    ]
    frames = add_zero_speed_sender(frames, stuck_address)
    result = run_subcommand("inspect", frames, "--write-config", tmp_path / "truck.toml")[1]
    speed = next(signal for signal in result["signals"] if signal["name"] == "vehicle_speed_kmh")
    assert speed["selected"] == speed["senders"][0]["address"] == live_address
    expected_line = f"# vehicle_speed_kmh = 0x{live_address:02X}  # or 0x{stuck_address:02X} (rejected)"
    assert expected_line in (tmp_path / "truck.toml").read_text()
    row = get_signal_row(replay_frames(frames), "vehicle_speed_kmh")
    assert row.sender == f"0x{live_address:02X}"
    assert f"0x{stuck_address:02X} rejected" in row.remark


def test_selected_sender_is_shown_even_if_another_has_a_higher_valid_share():
    frames = list(build_drive(10))
    second_sender = [(frame[0], frame[1] | 0x31, frame[2]) for frame in frames if is_message(frame, "CCVS1")]
    frames = sorted(drop_messages(frames, ["CCVS1"], 2, 3) + drop_messages(second_sender, ["CCVS1"], 0, 2))
    engine = open_engine()
    assert get_signal_row(replay_frames(frames, engine=engine), "vehicle_speed_kmh").sender == "0x31"
    assert engine.decoder.signals["vehicle_speed_kmh"].source_address == 0x31
