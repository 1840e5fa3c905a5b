import subprocess
import sys
import time
from functools import cache

import pytest
from msgspec.structs import replace

from haulsense.daemon import updates as updates_module
from haulsense.daemon.updates import TRIAL_DURATION_S, BundleStatus, BundleUpdater
from haulsense.engine.model_loading import load_models
from haulsense.errors import InputError
from haulsense_bundle import durable, trial
from haulsense_bundle.archive import BUILT_IN_BUNDLE_PATH, pack_bundle, read_bundle
from haulsense_bundle.envelope import compute_digest
from haulsense_bundle.signing import sign_bundle
from haulsense_bundle.slots import SlotIndex
from haulsense_bundle.store import BundleStore
from tests.bundle.builders import (
    PRIVATE_KEY,
    PUBLIC_KEY,
    build_bundle_with_bad_reference_output,
    build_signed_bundle,
    get_startup_status,
)

BUILT_IN_STATUS = BundleStatus(
    read_bundle(BUILT_IN_BUNDLE_PATH).release,
    "built-in",
    sha256=compute_digest(BUILT_IN_BUNDLE_PATH.read_bytes()),
)


@cache
def build_installed_status(release, on_trial=False):
    return BundleStatus(release, "installed", on_trial, sha256=compute_digest(build_signed_bundle(release)))


@pytest.fixture(autouse=True)
def short_watch_period(monkeypatch):
    monkeypatch.setattr(updates_module, "WATCH_PERIOD_S", 0.005)


@pytest.fixture
def store(tmp_path):
    """Store in which release 11 has passed its trial and release 12 has not run yet."""
    store = BundleStore(tmp_path)
    store.keyring.add_key(PUBLIC_KEY, "fleet")
    (first_slot,) = store.install_bundle(build_signed_bundle(11), load_models).entries
    store.update_index(lambda slots: slots.mark_trial_passed(first_slot))
    store.install_bundle(build_signed_bundle(12), load_models)
    return store


def poll_until(updater, predicate):
    deadline_s = time.monotonic() + 20
    while updater.poll_models(0.0, False) and not predicate(updater.status):
        assert time.monotonic() < deadline_s, updater.status
        time.sleep(0.002)


def simulate_driving(updater, duration_s, is_moving=True, step_s=0.5):
    for step in range(int(duration_s / step_s) + 1):
        updater.poll_models(step * step_s, is_moving)


def simulate_crash(state_dir, error_type=ZeroDivisionError):
    with pytest.raises(error_type), BundleUpdater(state_dir):
        raise error_type


def corrupt_bundle(store, release):
    (path,) = store.directory.glob(f"{release}-*.hsb")
    path.write_bytes(path.read_bytes().replace(b"TFL3", b"TFL4"))


def test_empty_store_uses_built_in_bundle_and_writes_nothing(tmp_path):
    assert get_startup_status(tmp_path) == BUILT_IN_STATUS
    assert list(tmp_path.iterdir()) == []


def test_install_and_rollback_apply_at_runtime(tmp_path):
    with BundleUpdater(tmp_path) as updater:
        BundleStore(tmp_path).install_bundle(build_signed_bundle(11), load_models, [PUBLIC_KEY])
        poll_until(updater, lambda status: status == build_installed_status(11, on_trial=True))
        assert updater.models.release == 11
        BundleStore(tmp_path).update_index(SlotIndex.remove_active_slot)
        poll_until(updater, lambda status: status == BUILT_IN_STATUS)


def test_crash_during_trial_rolls_back_permanently(store, tmp_path):
    simulate_crash(tmp_path)
    for _ in range(2):
        status = get_startup_status(tmp_path)
        assert (status.release, status.fault) == (11, None)
        assert status.failed_trial.startswith("release 12 failed its trial (crashed")


def test_process_kill_during_model_load_fails_trial(store, tmp_path):
    script = (
        "import os, pathlib, sys; from haulsense.daemon import updates;"
        "updates.unpack_models = lambda bundle: os.kill(os.getpid(), 9);"
        "updates.BundleUpdater(pathlib.Path(sys.argv[1]))"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == -9
    assert get_startup_status(tmp_path).release == 11


def test_crash_during_trial_is_detected_with_unwritable_store(store, tmp_path, monkeypatch):
    def raise_disk_full(path, data):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(durable, "write_atomically", raise_disk_full)
    simulate_crash(tmp_path)
    assert [get_startup_status(tmp_path).release for _ in range(2)] == [11, 11]


def test_clean_shutdown_and_input_error_do_not_fail_trial(store, tmp_path):
    get_startup_status(tmp_path)
    simulate_crash(tmp_path, InputError)
    assert get_startup_status(tmp_path) == build_installed_status(12, on_trial=True)


def test_power_loss_does_not_fail_trial(store, tmp_path, monkeypatch):
    simulate_crash(tmp_path)
    (tmp_path / "boot").write_text("another-boot\n")
    monkeypatch.setattr(trial, "BOOT_ID_PATH", tmp_path / "boot")
    assert get_startup_status(tmp_path) == build_installed_status(12, on_trial=True)


def test_crash_after_trial_keeps_bundle(store, tmp_path):
    with BundleUpdater(tmp_path) as updater:
        simulate_driving(updater, TRIAL_DURATION_S)
        models = updater.models
        poll_until(updater, lambda status: not status.on_trial)
        assert updater.models is models
    simulate_crash(tmp_path)
    assert get_startup_status(tmp_path) == build_installed_status(12)


@pytest.mark.parametrize(
    "driving_options",
    [
        {"duration_s": TRIAL_DURATION_S - 1},
        {"duration_s": 999, "is_moving": False},
        {"duration_s": 999, "step_s": 99},
    ],
)
def test_trial_does_not_pass_without_required_driving_time(store, tmp_path, driving_options):
    with BundleUpdater(tmp_path) as updater:
        simulate_driving(updater, **driving_options)
    assert get_startup_status(tmp_path).on_trial


def test_trial_time_resets_for_each_bundle(store, tmp_path):
    with BundleUpdater(tmp_path) as updater:
        simulate_driving(updater, TRIAL_DURATION_S - 1)
        store.install_bundle(build_signed_bundle(13), load_models)
        poll_until(updater, lambda status: status.release == 13)
        simulate_driving(updater, 2)
    assert get_startup_status(tmp_path) == build_installed_status(13, on_trial=True)


def test_bundle_failing_self_test_is_never_activated(store, tmp_path):
    with BundleUpdater(tmp_path) as updater:
        store.install_bundle(
            sign_bundle(pack_bundle(build_bundle_with_bad_reference_output(13)), PRIVATE_KEY),
            lambda bundle: None,
        )
        poll_until(updater, lambda status: status.failed_trial or status.release == 13)
        assert (updater.status.release, updater.status.fault) == (11, None)
        assert "self-test failed" in updater.status.failed_trial


def test_corrupt_slots_fall_back_to_previous_then_built_in_bundle(store, tmp_path):
    corrupt_bundle(store, 12)
    status = get_startup_status(tmp_path)
    assert status.release == 11
    assert "release 12 cannot run (altered" in status.fault
    corrupt_bundle(store, 11)
    with BundleUpdater(tmp_path) as updater:
        assert replace(updater.status, fault=None) == BUILT_IN_STATUS
        assert "release 11 cannot run" in updater.status.fault
        store.install_bundle(build_signed_bundle(12), load_models)
        poll_until(updater, lambda status: (status.release, status.fault) == (12, None))


def test_unsigned_bundle_in_slot_is_rejected(store, tmp_path):
    (path,) = store.directory.glob("12-*.hsb")
    path.write_bytes(pack_bundle(read_bundle(path)))
    assert "unsigned" in get_startup_status(tmp_path).fault


def test_key_removal_disables_bundles_until_key_is_added_again(store, tmp_path):
    with BundleUpdater(tmp_path) as updater:
        store.keyring.remove_key(PUBLIC_KEY)
        poll_until(updater, lambda status: status.source == "built-in" and "untrusted" in status.fault)
        store.keyring.add_key(PUBLIC_KEY, "fleet")
        poll_until(updater, lambda status: status == build_installed_status(12, on_trial=True))


def test_corrupt_index_preserves_slots(store, tmp_path):
    (store.directory / "slots.json").write_bytes(b"{")
    status = get_startup_status(tmp_path)
    assert status.release == 12
    assert "index is corrupt" in status.fault


def test_unreadable_store_is_reported_as_fault(tmp_path):
    (tmp_path / "bundles").touch()
    status = get_startup_status(tmp_path)
    assert (status.source, "cannot be read" in status.fault) == ("built-in", True)
