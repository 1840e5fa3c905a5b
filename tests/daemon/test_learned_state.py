import errno
import os
from pathlib import Path

import pytest
from msgspec.structs import replace

from haulsense.adhesion.learned import LearnedTruck
from haulsense.daemon import learned_state
from haulsense.engine.truck_state import read_truck_state
from haulsense.errors import InputError
from haulsense.j1939.frames import build_can_id, extract_pgn
from haulsense.j1939.transport import split_broadcast
from tests.daemon.harness import EBC2_PGN, drop_pgns, generate_drive

WHEELBASE_M = 4.321  # a straight drive never updates the wheelbase estimate
SAMPLE_PATH = Path(__file__).with_name("samples") / "truck-v1.json"


def build_vin_frames(time_s, vin, source_address=3):
    packets = enumerate(split_broadcast(0xFEEC, vin.encode() + b"*"))
    return [
        (time_s + index * 0.05, build_can_id(7, pgn, source_address), data) for index, (pgn, data) in packets
    ]


def set_wheelbase(harness, wheelbase_m=WHEELBASE_M):
    harness.engine.learned = replace(harness.engine.learned, wheelbase_m=wheelbase_m)


def has_saved_wheelbase(harness):
    return harness.engine.learned.wheelbase_m == pytest.approx(WHEELBASE_M)


@pytest.fixture
def saved_state_path(harness_factory, tmp_path):
    """Path of a state file from a daemon that was not shut down, as after a power loss."""
    harness = harness_factory()
    set_wheelbase(harness)
    harness.run_until(15, generate_drive(15), build_vin_frames(2, "1FUJA6CK14LM94383"))
    return tmp_path / "truck.json"


@pytest.mark.usefixtures("saved_state_path")
class TestAfterPowerLoss:
    def test_state_is_restored_for_same_truck(self, harness):
        assert has_saved_wheelbase(harness.run_until(4, generate_drive(4)))
        assert harness.health["learned_state"] == "restored for this truck"

    @pytest.mark.parametrize(
        "traffic",
        [
            [generate_drive(15, reference_nm=2100)],
            [
                [
                    (time_s, can_id ^ (extract_pgn(can_id) == EBC2_PGN), data)
                    for time_s, can_id, data in generate_drive(15)
                ]
            ],
            [generate_drive(15), build_vin_frames(0.1, "YV2RT40A5FB700001")],
            [generate_drive(15), build_vin_frames(9, "YV2RT40A5FB700001")],
        ],
        ids=["reference torque", "source addresses", "VIN", "VIN received late"],
    )
    def test_state_is_discarded_for_different_truck(self, harness, traffic, saved_state_path):
        assert not has_saved_wheelbase(harness.run_until(15, *traffic))
        assert read_truck_state(saved_state_path).learned.wheelbase_m != WHEELBASE_M

    def test_state_is_restored_if_a_message_is_lost(self, harness):
        assert has_saved_wheelbase(harness.run_until(15, drop_pgns(generate_drive(15), {EBC2_PGN}, 0)))

    def test_state_is_not_restored_before_identification(self, harness):
        assert not has_saved_wheelbase(harness.run_until(5, generate_drive(5, reference_nm=2100)))

    def test_matching_vin_overrides_different_reference_torque(self, harness):
        assert has_saved_wheelbase(
            harness.run_until(
                15, generate_drive(15, reference_nm=2100), build_vin_frames(1, "1FUJA6CK14LM94383")
            )
        )

    def test_blank_and_trailer_vins_are_ignored(self, harness):
        assert has_saved_wheelbase(
            harness.run_until(
                8,
                generate_drive(8),
                build_vin_frames(1, "0" * 17),
                build_vin_frames(2, "WSM00000003212345", 200),
            )
        )


def test_state_is_reset_when_truck_changes_at_runtime(harness):
    set_wheelbase(harness)
    assert has_saved_wheelbase(
        harness.run_until(21, generate_drive(15), generate_drive(15, start_s=22, reference_nm=2100))
    )
    assert not has_saved_wheelbase(harness.run_until(37))


@pytest.mark.parametrize(
    "corrupt_data",
    [
        lambda data: data.replace(b"4.321", b"4.821"),
        lambda data: data[:40],
        lambda data: bytes(len(data)),
        lambda data: data.replace(b'"version":1', b'"version":2'),
        lambda data: b'{"state":' + b"[" * 100_000,
    ],
    ids=["changed digit", "truncated", "zeroed", "newer version", "deeply nested"],
)
def test_corrupt_state_file_is_ignored(saved_state_path, harness_factory, corrupt_data):
    saved_state_path.write_bytes(corrupt_data(saved_state_path.read_bytes()))
    with pytest.raises(InputError, match="damaged"):
        read_truck_state(saved_state_path)
    assert harness_factory().run_until(4, generate_drive(4)).engine.learned.wheelbase_m not in (4.321, 4.821)


def test_state_is_saved_periodically_and_at_shutdown(harness, tmp_path, monkeypatch):
    write_times_s, original_write = [], learned_state._write_state_file
    monkeypatch.setattr(
        learned_state,
        "_write_state_file",
        lambda *arguments: write_times_s.append(harness.now_s) or original_write(*arguments),
    )
    harness.bus.enqueue_frames(generate_drive(330))
    for time_s in range(330):
        set_wheelbase(harness.run_until(time_s), 3 + time_s / 1000)
    assert write_times_s == pytest.approx([13, 313], abs=1)
    harness.close()
    assert read_truck_state(tmp_path / "truck.json").learned.wheelbase_m == pytest.approx(3.329)


@pytest.mark.parametrize("error_code", [errno.ENOSPC, errno.EROFS])
def test_full_or_read_only_disk_affects_only_writes(
    saved_state_path, harness_factory, monkeypatch, error_code
):
    def raise_disk_error(file_descriptor):
        raise OSError(error_code, os.strerror(error_code))

    original_bytes, harness = saved_state_path.read_bytes(), harness_factory()
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", raise_disk_error)
        harness.run_until(35, generate_drive(35, (12,), reference_nm=2100))
    assert len(harness.bus.get_sent_statuses(34, 35)) >= 10
    assert {problem.split(":")[0] for problem in harness.health["problems"]} == {
        "cannot write the learned state",
        "cannot write an event",
    }
    assert saved_state_path.read_bytes() == original_bytes
    harness.close()
    assert read_truck_state(saved_state_path).identity.reference_torque_nm == 2100


def test_read_truck_state_accepts_version_1():
    state = read_truck_state(SAMPLE_PATH)
    assert state.learned == LearnedTruck(mass_kg=31_000)
    assert state.identity.vins == {0: "1FUJA6CK14LM94383"}
