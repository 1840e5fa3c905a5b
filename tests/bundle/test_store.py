import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import pytest
from msgspec.structs import replace

from haulsense_bundle import durable
from haulsense_bundle.archive import pack_bundle
from haulsense_bundle.envelope import SIGNATURE_LINE_BYTES
from haulsense_bundle.errors import (
    BundleRejectedError,
    MalformedError,
    OutdatedReleaseError,
    UntrustedError,
    WithdrawnError,
)
from haulsense_bundle.signing import sign_bundle
from haulsense_bundle.slots import MAX_HISTORY_ENTRIES, SlotIndex
from haulsense_bundle.store import BundleStore
from tests.bundle.builders import (
    MINIMAL_BUNDLE,
    OTHER_PRIVATE_KEY,
    OTHER_PUBLIC_KEY,
    PRIVATE_KEY,
    PUBLIC_KEY,
    build_zip,
    read_zip_entries,
)

SIGNED_ARCHIVE = sign_bundle(pack_bundle(MINIMAL_BUNDLE), PRIVATE_KEY)


@pytest.fixture
def store(tmp_path):
    store = BundleStore(tmp_path / "state")
    store.keyring.add_key(PUBLIC_KEY, "fleet")
    return store


def install_release(store, release, key=PRIVATE_KEY, trusted_keys=(), allow_withdrawn=False, **overrides):
    return store.install_bundle(
        sign_bundle(pack_bundle(replace(MINIMAL_BUNDLE, release=release, **overrides)), key),
        lambda bundle: None,
        trusted_keys,
        allow_withdrawn,
    )


def read_releases(store):
    return [store.load_bundle(slot).release for slot in store.read_index().entries]


def find_bundle_path(store, release):
    (path,) = store.directory.glob(f"{release}-*.hsb")
    return path


def assert_all_rejected(store, payloads, expected_error=BundleRejectedError):
    root_directory = store.directory.parent.parent
    initial_paths = set(root_directory.rglob("*"))
    for data in payloads:
        with pytest.raises(expected_error):
            store.install_bundle(
                data, lambda bundle: pytest.fail("model validation ran on an invalid bundle")
            )
    assert set(root_directory.rglob("*")) == initial_paths


def test_store_reads_format_version_1(tmp_path):
    shutil.copytree(Path(__file__).with_name("samples") / "v1", tmp_path / "state")
    store = BundleStore(tmp_path / "state")
    assert not store.read_index().rebuilt
    assert [store.load_bundle(slot) for slot in store.read_index().entries] == [MINIMAL_BUNDLE]
    assert list(store.keyring.read_keys().values()) == ["sample"]


def test_install_rejects_any_single_byte_corruption(store):
    def corrupt_byte(offset, xor_mask):
        return (
            SIGNED_ARCHIVE[:offset]
            + bytes([SIGNED_ARCHIVE[offset] ^ xor_mask])
            + SIGNED_ARCHIVE[offset + 1 :]
        )

    # The signature does not cover the signature line, so test all 255 masks at those offsets.
    signature_offsets = range(len(SIGNED_ARCHIVE) - SIGNATURE_LINE_BYTES, len(SIGNED_ARCHIVE))
    assert_all_rejected(
        store,
        (
            corrupt_byte(offset, xor_mask)
            for offset in range(len(SIGNED_ARCHIVE))
            for xor_mask in (0x01, 0xFF)
        ),
    )
    assert_all_rejected(
        store, (corrupt_byte(offset, xor_mask) for offset in signature_offsets for xor_mask in range(1, 256))
    )


def test_install_rejects_truncated_or_extended_file(store):
    assert_all_rejected(store, (SIGNED_ARCHIVE[:length] for length in range(len(SIGNED_ARCHIVE))))
    assert_all_rejected(store, (SIGNED_ARCHIVE[start:] for start in range(1, len(SIGNED_ARCHIVE))))
    assert_all_rejected(store, (SIGNED_ARCHIVE + b"\n", b"\n" + SIGNED_ARCHIVE, SIGNED_ARCHIVE * 2))


@pytest.mark.parametrize("name", ["extra", "svm.json", "manifest.json", "../../escaped", "{root}/escaped"])
def test_install_rejects_signed_extra_duplicate_or_path_traversal_member(store, tmp_path, name):
    entries = read_zip_entries(SIGNED_ARCHIVE)
    extra_entry = (name.format(root=tmp_path), dict(entries).get(name, b"x"))
    archives = [
        build_zip([*entries, extra_entry]),
        build_zip([extra_entry, *entries]),
        build_zip([extra_entry, *entries[:-1]]),
    ]
    assert_all_rejected(store, (sign_bundle(archive, PRIVATE_KEY) for archive in archives), MalformedError)
    assert_all_rejected(store, (archive + SIGNED_ARCHIVE[-SIGNATURE_LINE_BYTES:] for archive in archives))


def test_store_retains_only_two_slots(store):
    for release in 1, 2, 3:
        install_release(store, release)
    assert read_releases(store) == [3, 2]
    assert len(list(store.directory.iterdir())) == 4  # 2 bundles, the index and the keyring


def test_install_retains_fallback_that_passed_trial(store):
    (first_slot,) = install_release(store, 1).entries
    store.update_index(lambda slots: slots.mark_trial_passed(first_slot))
    install_release(store, 2)
    install_release(store, 3)
    assert read_releases(store) == [3, 1]


def test_install_evicts_corrupt_bundle_before_valid_bundle(store):
    install_release(store, 1)
    install_release(store, 2)
    find_bundle_path(store, 2).write_bytes(b"")
    install_release(store, 3)
    assert read_releases(store) == [3, 1]


@pytest.mark.parametrize("release", [4, 5])
def test_install_rejects_different_bundle_without_higher_release(store, release):
    install_release(store, 5)
    with pytest.raises(OutdatedReleaseError):
        install_release(store, release, scores={})
    assert read_releases(store) == [5]


def test_install_compares_release_with_active_slot_after_rollback(store):
    install_release(store, 1)
    install_release(store, 900)
    store.update_index(SlotIndex.remove_active_slot)
    install_release(store, 2)
    assert read_releases(store) == [2, 1]


def read_history(store):
    return [(entry.release, entry.action) for entry in store.read_index().history]


def test_history_records_each_change_once(store):
    (first_slot,) = install_release(store, 1).entries
    for _ in range(2):
        store.update_index(lambda slots: slots.mark_trial_passed(first_slot))
        install_release(store, 1)
    second_slot, _ = install_release(store, 2).entries
    store.update_index(lambda slots: slots.mark_trial_failed(second_slot, "crashed"))
    install_release(store, 3)
    store.update_index(SlotIndex.remove_all_slots)
    assert read_history(store) == [
        (1, "installed"),
        (1, "passed trial"),
        (2, "installed"),
        (2, "failed trial"),
        (3, "installed"),
        (3, "rolled back"),
        (1, "rolled back"),
    ]


def test_history_is_bounded_and_drops_oldest_entries(store):
    for release in range(MAX_HISTORY_ENTRIES + 2):
        install_release(store, release)
    assert read_history(store) == [(release, "installed") for release in range(2, MAX_HISTORY_ENTRIES + 2)]


def test_history_has_no_time_before_clock_is_set(store, monkeypatch):
    for release, unix_time_s in (1, 90.0), (2, 1_800_000_000.7):
        monkeypatch.setattr("time.time", lambda unix_time_s=unix_time_s: unix_time_s)
        install_release(store, release)
    assert [entry.time for entry in store.read_index().history] == [
        None,
        datetime(2027, 1, 15, 8, tzinfo=UTC),
    ]


@pytest.mark.parametrize(
    "withdraw_bundle",
    [SlotIndex.remove_active_slot, lambda slots: slots.mark_trial_failed(slots.entries[0], "crashed")],
)
def test_withdrawn_bundle_is_rejected_with_any_signature_until_allowed(store, withdraw_bundle):
    install_release(store, 1)
    install_release(store, 2)
    store.update_index(withdraw_bundle)
    with pytest.raises(WithdrawnError):
        install_release(store, 2, OTHER_PRIVATE_KEY, [OTHER_PUBLIC_KEY])
    assert read_releases(store) == [1]
    install_release(store, 2, allow_withdrawn=True)
    install_release(store, 2)
    assert read_releases(store) == [2, 1]


def test_retrained_bundle_with_withdrawn_release_number_is_accepted(store):
    install_release(store, 2)
    store.update_index(SlotIndex.remove_active_slot)
    install_release(store, 2, scores={})
    assert read_releases(store) == [2]


def write_event(store, name, **fields):
    path = store.directory.parent / "events" / f"{name}.json"
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(fields))
    return path


def list_retained_releases(store):
    return sorted(int(path.name.partition("-")[0]) for path in store.directory.glob("retained/*"))


def test_bundle_without_slot_is_retained_only_while_event_refers_to_it(store):
    (first_slot,) = install_release(store, 1).entries
    event_path = write_event(store, "format-2", release=1, bundle_sha256=first_slot.sha256)
    write_event(store, "format-1", release=2)
    write_event(store, "other-bundle", release=3, bundle_sha256="0" * 64)
    write_event(store, "corrupt").write_bytes(b"\xff{")
    for release in range(2, 7):
        install_release(store, release)
    assert list_retained_releases(store) == [1, 2]
    event_path.unlink()
    store.update_index(SlotIndex.remove_all_slots)
    assert list_retained_releases(store) == [2]
    (store.directory / "slots.json").write_text("{}")
    assert (store.read_index().rebuilt, read_releases(store)) == (True, [])


def test_rollback_succeeds_and_keeps_file_if_it_cannot_be_retained(store):
    install_release(store, 1)
    write_event(store, "event", release=1)
    (store.directory / "retained").touch()
    store.update_index(SlotIndex.remove_active_slot)
    assert (read_releases(store), find_bundle_path(store, 1).exists()) == ([], True)


def test_reinstall_restores_file_and_retains_both_slots(store):
    install_release(store, 1)
    install_release(store, 2)
    find_bundle_path(store, 2).unlink()
    install_release(store, 2)
    assert read_releases(store) == [2, 1]


def test_key_rotation_accepts_same_release_with_new_signature(store):
    install_release(store, 1)
    store.keyring.add_key(OTHER_PUBLIC_KEY, "next")
    install_release(store, 1, OTHER_PRIVATE_KEY)
    store.keyring.remove_key(PUBLIC_KEY)
    assert read_releases(store) == [1]
    with pytest.raises(UntrustedError):
        install_release(store, 2)


def test_pinned_key_applies_only_to_its_bundle(store):
    with pytest.raises(UntrustedError):
        install_release(store, 1, PRIVATE_KEY, [OTHER_PUBLIC_KEY])
    install_release(store, 1, OTHER_PRIVATE_KEY, [OTHER_PUBLIC_KEY])
    assert read_releases(store) == [1]
    with pytest.raises(UntrustedError):
        install_release(store, 2, OTHER_PRIVATE_KEY)


def test_store_detects_slot_file_replaced_by_older_bundle(store):
    install_release(store, 1)
    active_slot, _ = install_release(store, 2).entries
    shutil.copy(find_bundle_path(store, 1), find_bundle_path(store, 2))
    assert store.get_slot_error(active_slot).startswith("altered")


def test_rebuilt_index_rejects_older_release(store):
    install_release(store, 9)
    install_release(store, 10)
    (store.directory / "slots.json").write_bytes(bytes(100))
    assert read_releases(store) == [10, 9]
    with pytest.raises(OutdatedReleaseError):
        install_release(store, 8)


def test_concurrent_installs_activate_highest_release(store):
    def try_install(release):
        with suppress(OutdatedReleaseError):
            return install_release(BundleStore(store.directory.parent), release)

    with ThreadPoolExecutor(8) as pool:
        successful_results = [slots for slots in pool.map(try_install, range(1, 41)) if slots]
    assert read_releases(store)[0] == 40
    assert sorted(slots.generation for slots in successful_results) == list(
        range(1, len(successful_results) + 1)
    )


def test_install_reports_lock_timeout(store, monkeypatch):
    monkeypatch.setattr(durable, "LOCK_TIMEOUT_S", 0.05)
    with durable.lock_directory(store.directory), pytest.raises(OSError, match="another install"):
        install_release(store, 1)


def test_install_syncs_file_then_renames_then_syncs_directory(store, monkeypatch):
    operations = []
    original_replace = os.replace
    monkeypatch.setattr(os, "fsync", lambda fd: operations.append(Path(f"/dev/fd/{fd}").resolve().name))
    monkeypatch.setattr(
        os,
        "replace",
        lambda source, destination: (
            operations.append(Path(destination).suffix),
            original_replace(source, destination),
        ),
    )
    install_release(store, 1)
    assert operations == ["incoming.part", ".hsb", "bundles", "incoming.part", ".json", "bundles"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can install for another user")
def test_install_as_root_grants_access_to_daemon_user(tmp_path):
    os.chown(tmp_path, 54321, 54321)
    store = BundleStore(tmp_path)
    previous_umask = os.umask(0o077)
    try:
        install_release(store, 1, trusted_keys=[PUBLIC_KEY])
    finally:
        os.umask(previous_umask)
    assert store.directory.stat().st_uid == 54321
    assert {path.stat().st_mode & 0o777 for path in store.directory.iterdir()} == {0o644}
