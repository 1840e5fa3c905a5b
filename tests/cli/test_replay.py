import csv
import gzip
import io
import json
import sys
import tracemalloc
from importlib.resources import files

import can
import cantools
import pytest

from haulsense import replay_log
from haulsense.logs.writer import format_candump_lines
from tests.cli.runner import invoke_cli
from tests.logs.builders import FORMATS, build_truck_frames, save_log

TRUCK_FRAMES = build_truck_frames()


def run_replay(capsys, log_path, *options):
    output_path = log_path.with_name("sent.log")
    exit_status, stdout, _ = invoke_cli(capsys, "replay", log_path, "--out", output_path, "--json", *options)
    assert exit_status == 0
    return output_path.read_text().splitlines(), json.loads(stdout)


def extract_payloads(lines):
    return [line.split()[2] for line in lines]


def test_outputs_are_consistent_and_match_dbc(capsys, tmp_path):
    log_path = save_log(tmp_path, "log", TRUCK_FRAMES)
    lines, summary = run_replay(capsys, log_path, "--csv", tmp_path / "d.csv")
    assert run_replay(capsys, log_path)[0] == lines
    database = cantools.database.load_file(files("haulsense_dbc") / "haulsense.dbc")
    messages = list(can.LogReader(tmp_path / "sent.log"))
    assert all(database.decode_message(message.arbitration_id, message.data) for message in messages)
    assert len({message.arbitration_id for message in messages}) == 2
    adhesion_messages = [message for message in messages if message.arbitration_id >> 8 & 0xFFFF == 0xFF70]
    rows = list(csv.DictReader((tmp_path / "d.csv").read_text().splitlines()))
    assert [float(row["time_s"]) for row in rows] == [message.timestamp for message in adhesion_messages]
    assert [row["status"] == "normal" for row in rows] == [
        message.data[0] & 15 == 0 for message in adhesion_messages
    ]
    (warning,) = summary["warnings"]
    assert 10 <= warning["start_s"] < 10.5
    assert warning["log_time_s"] == pytest.approx(1.7e9 + warning["start_s"], abs=1e-3)
    assert summary["frames_sent"] == len(lines)
    assert summary["distance_km"] == pytest.approx(0.27, abs=0.02)


@pytest.mark.parametrize("log_format", FORMATS[1:])
def test_decisions_are_identical_in_every_log_format(log_format, capsys, tmp_path):
    frames = build_truck_frames(6, spin_interval_s=(4, 5))
    expected = extract_payloads(run_replay(capsys, save_log(tmp_path, "log", frames))[0])
    assert extract_payloads(run_replay(capsys, save_log(tmp_path, log_format, frames))[0]) == expected


def test_truncated_log_yields_output_prefix_and_note(capsys, tmp_path):
    log_path = save_log(tmp_path, "log", TRUCK_FRAMES)
    all_lines = run_replay(capsys, log_path)[0]
    log_path.write_bytes(log_path.read_bytes()[:85_000] + bytes(999))
    prefix, summary = run_replay(capsys, log_path)
    assert prefix == all_lines[: len(prefix)]
    assert len(prefix) > 110
    assert "truncated" in summary["notes"][0]


@pytest.mark.parametrize("step_s", [-0.004, -5 * 3600, 5 * 3600, -1.7e9 - 60])
def test_clock_step_causes_no_false_positive(step_s, capsys, tmp_path):
    frames = [
        (time_s + step_s * (index > 1500), *id_and_data)
        for index, (time_s, *id_and_data) in enumerate(build_truck_frames(spin_interval_s=(0, 0)))
    ]
    summary = run_replay(capsys, save_log(tmp_path, "log", frames))[1]
    assert summary["warnings"] == []
    assert summary["status_s"]["normal"] > 15
    assert summary["duration_s"] < 40


def test_replay_reads_gzipped_stdin(capsys, tmp_path, monkeypatch):
    monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(format_candump_lines(TRUCK_FRAMES))))
    )
    exit_status, stdout, _ = invoke_cli(capsys, "replay", "-")
    assert exit_status == 0
    assert stdout.startswith("standard input\nLog       candump, 3,200 frames on channel can0\n")


def test_log_without_truck_signals_exits_0_with_warnings_not_available(capsys, tmp_path):
    log_path = tmp_path / "car.log"
    log_path.write_text("(1.0) can0 123#00\ninvalid\n(2.0) can0 123#01\n")
    outputs = ["--out", tmp_path / "s.log", "--csv", tmp_path / "d.csv", "--report", tmp_path / "r.html"]
    exit_status, stdout, _ = invoke_cli(capsys, "replay", log_path, *outputs)
    assert exit_status == 0
    assert "no truck signals" in stdout
    assert "skipped 1 line, at line 2" in stdout
    assert "Warnings  not available" in stdout
    assert all(path.exists() for path in outputs[1::2])


@pytest.mark.parametrize("content", [None, b"", b"%PDF-1.7\n"], ids=["missing", "empty", "not CAN"])
def test_invalid_log_prints_one_line_error_and_preserves_outputs(content, capsys, tmp_path):
    output_paths = [tmp_path / name for name in ("s.log", "d.csv", "r.html")]
    for path in output_paths:
        path.write_text("original")
    if content is not None:
        (tmp_path / "bad.log").write_bytes(content)
    options = ["--out", output_paths[0], "--csv", output_paths[1], "--report", output_paths[2]]
    exit_status, stdout, stderr = invoke_cli(capsys, "replay", tmp_path / "bad.log", *options, "--force")
    assert (exit_status, stdout, stderr.count("\n")) == (2, "", 1)
    assert "bad.log" in stderr
    assert [path.read_text() for path in output_paths] == ["original"] * 3
    assert not list(tmp_path.glob(".*"))


def test_replay_does_not_overwrite_input_log(capsys, tmp_path):
    log_path = save_log(tmp_path, "log", TRUCK_FRAMES)
    assert invoke_cli(capsys, "replay", log_path, "--report", log_path)[0] == 2
    assert log_path.read_bytes() == format_candump_lines(TRUCK_FRAMES)


def test_missing_report_extra_is_named_in_error(capsys, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "plotly", None)
    exit_status, _, stderr = invoke_cli(
        capsys, "replay", save_log(tmp_path, "log", TRUCK_FRAMES), "--report", tmp_path / "r.html"
    )
    assert exit_status == 2
    assert "[report]" in stderr


def test_config_overrides_output_pgns(capsys, tmp_path):
    (tmp_path / "c.toml").write_text("[output]\nadhesion_pgn = 0xFF20\n")
    lines, _ = run_replay(capsys, save_log(tmp_path, "log", TRUCK_FRAMES), "--config", tmp_path / "c.toml")
    assert {payload[2:6] for payload in extract_payloads(lines)} == {"FF20", "FF71"}


def test_progress_bar_is_shown_on_terminal(capsys, tmp_path, monkeypatch):
    monkeypatch.setattr("haulsense.cli.terminal.PROGRESS_DELAY_S", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "Replaying:" in invoke_cli(capsys, "replay", save_log(tmp_path, "log", TRUCK_FRAMES))[2]


def test_peak_memory_is_independent_of_log_size(tmp_path):
    peak_bytes = []
    for repeat_count in (1, 12, 48):
        other_traffic = [(TRUCK_FRAMES[-1][0], 0x18FF1021, bytes(8))] * 3000
        (tmp_path / "a.log").write_bytes(
            format_candump_lines(TRUCK_FRAMES[:300] + other_traffic) * repeat_count
        )
        tracemalloc.start()
        replay_log(tmp_path / "a.log", out=tmp_path / "s.log", csv=tmp_path / "d.csv", charts=False)
        peak_bytes.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peak_bytes[2] < 1.1 * peak_bytes[1]
