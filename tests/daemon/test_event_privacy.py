import os
import stat

import pytest

from haulsense.engine.event_context import build_placeholder_frame
from haulsense.j1939.frames import build_can_id
from haulsense.j1939.transport import split_broadcast
from haulsense.logs.drive import open_drive
from tests.cli.runner import invoke_cli
from tests.daemon.harness import generate_drive
from tests.daemon.test_recorder import assert_replay_reproduces_event, list_event_files

DI_PGN, VIN_PGN, POSITION_PGN, EC1_PGN = 0xFE6B, 0xFEEC, 0xFEF3, 0xFEE3
SECRET = b"SECRET1"  # fills one transport packet


def build_broadcast(time_s, pgn, source_address, destination=255):
    return [
        (time_s + 0.01 * index, build_can_id(7, packet_pgn, source_address, destination), data)
        for index, (packet_pgn, data) in enumerate(split_broadcast(pgn, 4 * SECRET))
    ]


def get_mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("has_filters", [True, False])
def test_event_contains_only_input_frames(harness, tmp_path, has_filters):
    harness.bus.has_filters, drive = has_filters, generate_drive(20, (12,))
    harness.run_until(
        20,
        drive,
        build_broadcast(8, DI_PGN, 0xEE),
        build_broadcast(9, VIN_PGN, 0),
        build_broadcast(9.2, DI_PGN, 0)[1:],
        build_broadcast(9.4, EC1_PGN, 0, destination=0x17),
        [(10, build_can_id(6, pgn, 0x1C), SECRET + b"*") for pgn in (POSITION_PGN, VIN_PGN, 0xFF10, 0xEF00)],
    ).close()
    ((log_path, context_path),) = list_event_files(tmp_path)
    assert [frame[1:] for frame in open_drive(log_path)] == [frame[1:] for frame in drive]
    assert_replay_reproduces_event(harness, log_path, context_path)


@pytest.mark.parametrize("first_index", [0, 1], ids=["announced", "announcement lost"])
def test_session_that_interrupts_input_session_is_omitted(harness, tmp_path, first_index):
    unfinished_session = [
        (time_s, can_id, data.replace(SECRET, bytes(7)))
        for time_s, can_id, data in build_broadcast(9, EC1_PGN, 1)[:2]
    ]
    harness.run_until(
        15, generate_drive(15, (12,)), unfinished_session, build_broadcast(9.1, DI_PGN, 1)[first_index:]
    ).close()
    assert not any(SECRET in data for _, _, data in open_drive(list_event_files(tmp_path)[0][0]))


def test_replay_is_exact_if_omitted_frames_kept_engine_awake(harness, tmp_path):
    broadcasts = [build_broadcast(time_s, DI_PGN, 0xEE) for time_s in (0.3, 6.9, 9, 11)]
    harness.run_until(
        30, generate_drive(5, start_s=0.5), *broadcasts, generate_drive(15, (8,), start_s=13.037)
    ).close()
    log_path, context_path = list_event_files(tmp_path)[0]
    assert build_placeholder_frame(0)[1:] in {frame[1:] for frame in open_drive(log_path)}
    assert not any(SECRET in data for _, _, data in open_drive(log_path))
    assert_replay_reproduces_event(harness, log_path, context_path)


def test_context_omits_bus_settings(harness_factory, tmp_path):
    bus = {"channel": "user:secret@host", "options": {"password": "secret"}}
    harness_factory(bus=bus, output={"bus": bus}).run_until(15, generate_drive(15, (12,)))
    assert "secret" not in list_event_files(tmp_path)[0][1].read_text()


def test_new_files_are_owner_only(harness_factory, tmp_path):
    harness_factory(tmp_path / "state").run_until(15, generate_drive(15, (12,))).close()
    paths = [path for path in tmp_path.rglob("*") if "bundles" not in path.parts]  # these hold no truck data
    assert sorted(map(get_mode, paths)) == 6 * [0o600] + 2 * [0o700]


def test_existing_state_directory_is_restricted_at_start(harness_factory, tmp_path):
    state_dir = tmp_path / "state"
    directories = [state_dir, state_dir / "events"]
    files = [state_dir / "truck.json", state_dir / "events/000001-20270102T153430Z-symptom.log.gz"]
    for path in *directories, *files:
        path.mkdir() if path in directories else path.touch()
        path.chmod(0o755 if path in directories else 0o644)
    harness_factory(state_dir, recorder={"quota_mb": 0})
    assert list(map(get_mode, [*directories, *files])) == [0o700, 0o700, 0o600, 0o600]


@pytest.mark.parametrize(("mode", "subdirectory_name"), [(0o1777, "bundles"), (0o755, "other-service")])
def test_shared_directory_keeps_its_mode(harness_factory, tmp_path, mode, subdirectory_name):
    (tmp_path / subdirectory_name).mkdir()
    tmp_path.chmod(mode)
    harness_factory()
    assert get_mode(tmp_path) == mode


def test_status_needs_no_access_to_state_directory(capsys, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # mode bits do not restrict root
    assert "no daemon is running" in invoke_cli(capsys, "status", "--state-dir", tmp_path)[2]
