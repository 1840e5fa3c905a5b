import json
from pathlib import Path

import pytest

from haulsense.logs.writer import write_log
from tests.cli.runner import invoke_cli
from tests.daemon.harness import generate_drive
from tests.fleet.builders import add_positions, build_record, decode_lines, encode_lines
from tests.replay.builders import build_drive


@pytest.fixture
def replay_records(tmp_path, monkeypatch, capsys):
    def replay(frames, *options):
        write_log(Path("a.log"), frames)
        assert invoke_cli(capsys, "replay", "a.log", "--records", "a.jsonl", *options)[0] == 0
        return decode_lines(Path("a.jsonl").read_text())

    monkeypatch.chdir(tmp_path)
    return replay


def test_records_agree_with_summary_and_change_no_other_output(replay_records, capsys):
    records = replay_records(add_positions(generate_drive(20, (8, 12))), "--csv", "a.csv")
    summary = json.loads(invoke_cli(capsys, "replay", "a.log", "--json", "--csv", "b.csv")[1])
    assert Path("a.csv").read_bytes() == Path("b.csv").read_bytes()
    warnings = [record for record in records if record["kind"] == "warning"]
    assert len(warnings) == 2
    for record, warning in zip(warnings, summary["warnings"], strict=True):
        assert all(record[name] == warning[name] for name in warning.keys() & record.keys())
    (trip,) = (record for record in records if record["kind"] == "trip")
    assert (trip["distance_km"], trip["warning_count"]) == (
        pytest.approx(summary["distance_km"], abs=0.002),
        2,
    )
    assert {(record["time"], record["clock_set"]) for record in records} == {(None, False)}


def test_identifiers_repeat_only_for_the_same_drive(replay_records):
    first, repeated, other = (
        {record["id"] for record in replay_records(frames)}
        for frames in (build_drive(5), build_drive(5), generate_drive(5))
    )
    assert first == repeated
    assert first.isdisjoint(other)


def test_parked_truck_has_no_trip(replay_records):
    assert [record["kind"] for record in replay_records(build_drive(5, moving_s=(0, 0)))] == ["health"]


def test_gateway_records_are_not_overwritten(replay_records, capsys):
    content = encode_lines([*replay_records(build_drive(5)), build_record("trip")])
    Path("a.jsonl").write_text(content)
    assert "--force" in invoke_cli(capsys, "replay", "a.log", "--records", "a.jsonl")[2]
    assert Path("a.jsonl").read_text() == content
