"""The daemon's records, on a simulated clock."""

import json
import os
import shutil
from datetime import datetime
from pathlib import Path

import jsonschema
import pytest

from haulsense.daemon.telemetry.record_queue import QUEUE_FILE_NAME, read_entries
from haulsense.daemon.telemetry.truck_id import derive_truck_id
from haulsense.decisions import WARNING_STATUSES
from haulsense.engine.model_loading import load_models
from haulsense.j1939.frames import extract_pgn
from haulsense.logs.drive import open_drive
from haulsense.logs.writer import write_log
from haulsense.records.position import POSITION_PGN
from haulsense.records.schema import build_json_schema
from haulsense_bundle.envelope import compute_digest
from haulsense_bundle.store import BundleStore
from haulsense_train.simulator.grip_drives import generate_random_drives
from haulsense_train.simulator.presets import DRIVE_PRESETS
from tests.cli.runner import invoke_cli
from tests.daemon.harness import add_arrival_jitter, generate_drive
from tests.daemon.test_updates import PUBLIC_KEY, build_signed_bundle
from tests.fleet.builders import START_TIME_S, add_positions, decode_lines, encode_lines

SCHEMA = json.loads((Path(__file__).parents[2] / "docs/record.schema.json").read_text())
DRIVE = add_positions(generate_drive(20, (12,)))


def read_records(state_dir, kind=None):
    records = [json.loads(entry.payload) for entry in read_entries(state_dir / QUEUE_FILE_NAME)]
    return [record for record in records if kind in (None, record["kind"])]


def parse_offset_s(record):
    return datetime.fromisoformat(record["time"]).timestamp() - START_TIME_S


def test_published_schema_is_current():
    assert build_json_schema() == SCHEMA


def test_records_match_replay_and_schema(harness_factory, tmp_path, capsys):
    (drive,) = generate_random_drives(DRIVE_PRESETS["ice-patch"][0], [[0]], 25, "full")
    # `replay` counts time from the first frame. The same origin gives the engine the same rounding errors.
    frames = add_positions(add_arrival_jitter(list(drive.traffic), start_s=-0.001))
    # The second trip ends during a warning.
    frames += [(round(time_s + 340, 6), *fields) for time_s, *fields in frames if time_s < 17.5]
    harness_factory(tmp_path / "state", fleet={"truck": "t 1"}).run_until(660, frames)
    write_log(tmp_path / "a.log", [(START_TIME_S + time_s, *fields) for time_s, *fields in frames])
    invoke_cli(capsys, "replay", tmp_path / "a.log", "--records", tmp_path / "a.jsonl", "--truck", "t 1")
    streams = read_records(tmp_path / "state"), decode_lines((tmp_path / "a.jsonl").read_text())
    validator = jsonschema.Draft202012Validator(SCHEMA)
    for record in streams[0] + streams[1]:
        validator.validate(record)
    live_records, replayed_records = (
        [each for each in stream if each["kind"] != "health"] for stream in streams
    )
    assert {record["kind"] for record in live_records} == {
        "warning_start",
        "warning",
        "low_grip",
        "mode",
        "trip",
    }
    for live, replayed in zip(live_records, replayed_records, strict=True):
        assert parse_offset_s(live) == pytest.approx(parse_offset_s(replayed), abs=0.002)
        ignored_fields = dict.fromkeys(["id", "warning_id", "event", "time"])
        assert live | ignored_fields == replayed | ignored_fields
    assert len({record["id"] for record in streams[0]}) == len(streams[0])


def test_warning_start_is_output_in_the_iteration_that_decides_it(harness):
    payloads = []
    harness.run_until(12, DRIVE).daemon.telemetry.on_payload = payloads.append
    while not WARNING_STATUSES.intersection(harness.bus.get_sent_statuses(12)):
        harness.daemon.run_iteration()
    assert [json.loads(payload)["kind"] for payload in payloads] == ["warning_start"]


def test_only_warning_has_position_and_it_names_its_recording(harness, tmp_path):
    harness.run_until(25, DRIVE).close()
    (warning,) = read_records(tmp_path, "warning")
    assert (warning["latitude"], warning["longitude"]) == (60.0012, 10)
    assert {each["kind"] for each in read_records(tmp_path) if "latitude" in each} <= {"warning", "low_grip"}
    (log_path,) = tmp_path.glob(f"events/{warning['event']}-*.log.gz")
    assert POSITION_PGN not in {extract_pgn(can_id) for _, can_id, _ in open_drive(log_path)}
    (context_path,) = tmp_path.glob("events/*.json")
    for text in json.dumps(harness.health), context_path.read_text():
        assert not any(word in text for word in ("latitude", "60.001", str(POSITION_PGN), "mqtt"))


def test_stale_position_is_null(harness, tmp_path):
    harness.run_until(15, add_positions(generate_drive(15, (12,)), end_s=1.5))
    assert [(each["latitude"], each["longitude"]) for each in read_records(tmp_path, "warning")] == [
        (None, None)
    ]


def test_trip_ends_after_five_minutes_of_silence_despite_position_frames(harness, tmp_path):
    frames = add_positions(generate_drive(9) + generate_drive(9, start_s=300), end_s=620)
    harness.run_until(608, frames)
    assert not read_records(tmp_path, "trip")
    harness.run_until(610)
    (trip,) = read_records(tmp_path, "trip")
    assert (trip["duration_s"], trip["moving_s"]) == pytest.approx((309, 18), abs=0.5)
    assert (trip["distance_km"], trip["truncated"]) == (pytest.approx(18 * 40 / 3600, rel=0.05), False)


def test_open_warning_and_trip_survive_crash_once(harness_factory, tmp_path):
    harness = harness_factory(tmp_path / "state").run_until(13, DRIVE)
    shutil.copytree(tmp_path / "state", tmp_path / "copy")  # the disk at the time of a crash
    harness.run_until(20).close()
    for _ in range(2):
        harness_factory(tmp_path / "copy").run_until(1).close()
    for kind in "warning", "trip":
        (truncated,), (complete,) = (read_records(tmp_path / name, kind) for name in ("copy", "state"))
        assert (truncated["truncated"], truncated["id"]) == (True, complete["id"])
        assert 0 < truncated["duration_s"] <= complete["duration_s"]
    assert read_records(tmp_path / "copy", "warning")[0]["latitude"] == 60.0012


@pytest.mark.parametrize(("stop_s", "expected"), [(8, True), (25, False)], ids=["driving", "parked"])
def test_shutdown_truncates_trip_only_while_bus_is_active(harness, tmp_path, stop_s, expected):
    harness.run_until(stop_s, DRIVE).close()
    assert [trip["truncated"] for trip in read_records(tmp_path, "trip")] == [expected]


def test_record_before_clock_is_set_is_undated_and_fleet_dates_it(harness, tmp_path, capsys):
    harness.clock_steps[:] = [(0, -START_TIME_S), (17, START_TIME_S)]
    harness.run_until(30, DRIVE).close()
    (warning,), (trip,) = read_records(tmp_path, "warning"), read_records(tmp_path, "trip")
    assert (warning["time"], warning["clock_set"]) == (None, False)
    assert parse_offset_s(trip) == pytest.approx(0.1, abs=0.01)
    (tmp_path / "a.jsonl").write_text(encode_lines(read_records(tmp_path)))
    (spot,) = json.loads(invoke_cli(capsys, "fleet", tmp_path / "a.jsonl", "--json")[1])["spots"]
    assert parse_offset_s({"time": spot["first_time"]}) == 12


def test_health_reports_bundle_and_changes_but_no_channel(harness_factory, tmp_path):
    bundle = build_signed_bundle(11)
    BundleStore(tmp_path).install_bundle(bundle, load_models, [PUBLIC_KEY])
    harness = harness_factory(bus={"channel": "user:secret@host"}).run_until(30)
    harness.bus.is_present = False
    harness.run_until(60)
    records = read_records(tmp_path, "health")
    assert [record["faults"] for record in records] == [[], ["the truck's bus is down"]]
    assert (records[0]["release"], records[0]["bundle_sha256"]) == (11, compute_digest(bundle))


def test_parked_truck_causes_no_disk_writes(harness, tmp_path):
    harness.run_until(330, DRIVE)
    os.utime(tmp_path / QUEUE_FILE_NAME, (0, 0))
    harness.run_until(400)
    assert (tmp_path / QUEUE_FILE_NAME).stat().st_mtime == 0


def test_default_truck_id_is_stable_and_unique(tmp_path):
    (tmp_path / "other").mkdir()
    assert derive_truck_id(tmp_path) == derive_truck_id(tmp_path) != derive_truck_id(tmp_path / "other")
    assert derive_truck_id(tmp_path / "unwritable") == derive_truck_id(tmp_path / "unwritable")
