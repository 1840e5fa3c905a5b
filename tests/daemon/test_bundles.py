import shutil
import time

import numpy as np
import pytest
from msgspec.structs import replace

from haulsense.daemon import updates
from haulsense.engine.event_context import read_event_context
from haulsense_bundle.archive import BUILT_IN_BUNDLE_PATH, pack_bundle
from haulsense_bundle.envelope import compute_digest
from haulsense_bundle.slots import SlotIndex
from haulsense_bundle.store import BundleStore
from haulsense_train.simulator.bus import encode_traffic
from tests.bundle.builders import PUBLIC_KEY, build_runnable_bundle, build_signed_bundle, get_startup_status
from tests.cli.runner import invoke_cli
from tests.daemon.harness import generate_drive


def install_bundle(state_dir, release):
    BundleStore(state_dir).install_bundle(build_signed_bundle(release), lambda bundle: None, [PUBLIC_KEY])


def test_bundle_swap_while_driving_drops_no_messages(harness, tmp_path):
    harness.run_until(4, generate_drive(8))
    install_bundle(tmp_path, 500)
    deadline_s = time.monotonic() + 30
    while (
        harness.daemon.updater.poll_models(4, is_moving=False).release != 500
        and time.monotonic() < deadline_s
    ):
        time.sleep(0.02)
    harness.run_until(8)
    assert len(harness.bus.get_sent_statuses(2, 8)) == 60
    assert int.from_bytes(harness.bus.get_sent_frames(0xFF71)[-1][2][2:6], "little") == 500
    assert harness.health["bundle"]["release"] == 500


def test_bundle_fallback_is_reported_in_dm1_and_status(harness_factory, tmp_path):
    install_bundle(tmp_path, 500)
    for slot_path in (tmp_path / "bundles").glob("500-*"):
        slot_path.write_bytes(b"corrupt data")
    harness = harness_factory().run_until(3, generate_drive(3))
    assert harness.bus.get_sent_frames(0xFECA)[-1][2].hex() == "04ff03f0ec01ffff"
    assert "release 500 cannot run" in str(harness.health["problems"])
    assert harness.health["bundle"]["source"] == "built-in"


@pytest.mark.parametrize(("speed_kmh", "expected_on_trial"), [(0.1, True), (30, False)])
def test_speed_noise_of_parked_truck_does_not_pass_trial(
    harness_factory, tmp_path, monkeypatch, speed_kmh, expected_on_trial
):
    monkeypatch.setattr(updates, "TRIAL_DURATION_S", 2)
    install_bundle(tmp_path, 500)
    frames = encode_traffic(
        {"vehicle_speed_kmh": np.full(6, speed_kmh)}, 1, {"CCVS1": 0.1}, np.random.default_rng(0)
    )
    harness_factory().run_until(5, list(frames)).close()
    assert get_startup_status(tmp_path).on_trial == expected_on_trial


def test_replay_finds_recorded_bundle_after_rollback(harness_factory, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(updates.BundleUpdater, "_watch_store", lambda updater: None)
    state_dir = tmp_path / "state"
    install_bundle(state_dir, 500)
    harness = harness_factory(state_dir)
    # The rollback deletes the slot's file before the event exists, while the daemon still runs the bundle.
    BundleStore(state_dir).update_index(SlotIndex.remove_active_slot)
    harness.run_until(8, generate_drive(8, (5,))).close()
    (log_path,), (context_path,) = state_dir.glob("events/*.gz"), state_dir.glob("events/*.json")
    assert read_event_context(context_path).bundle_sha256 == compute_digest(build_signed_bundle(500))
    assert invoke_cli(capsys, "replay", log_path, "--event", context_path)[0] == 0

    arguments = ("replay", log_path, "--event", shutil.copy(context_path, tmp_path))
    exit_status, _, stderr = invoke_cli(capsys, *arguments)
    assert (exit_status, "which was not found" in stderr) == (2, True)
    shutil.copy(*state_dir.glob("bundles/retained/*"), tmp_path)
    assert invoke_cli(capsys, *arguments)[0] == 0

    (tmp_path / "other.hsb").write_bytes(pack_bundle(replace(build_runnable_bundle(500), scores={})))
    exit_status, _, stderr = invoke_cli(capsys, *arguments, "--bundle", tmp_path / "other.hsb")
    assert (exit_status, "not release 500 (SHA-256 " in stderr) == (2, True)


def test_retained_bundle_is_deleted_when_quota_evicts_its_last_event(harness_factory, tmp_path):
    install_bundle(tmp_path, 500)
    harness_factory().run_until(8, generate_drive(8, (5,))).close()
    BundleStore(tmp_path).update_index(SlotIndex.remove_active_slot)
    assert len(list(tmp_path.glob("bundles/retained/500-*"))) == 1
    (log_path,) = tmp_path.glob("events/*.gz")
    log_path.write_bytes(bytes(1_000_000))
    harness_factory(recorder={"quota_mb": 1}).run_until(8, generate_drive(8, (5,))).close()
    assert not log_path.exists()
    retained_files = [path.read_bytes() for path in tmp_path.glob("bundles/retained/*")]
    assert retained_files == [BUILT_IN_BUNDLE_PATH.read_bytes()]
