"""On-disk store of the gateway's two bundle slots.

Bundle files are content-addressed and fully written before `slots.json` references them. The atomic
replacement of `slots.json` is the commit point; files without a slot are removed only after it.
"""

import re
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec.structs import replace

from haulsense_bundle import durable
from haulsense_bundle.archive import JSON_ERRORS, read_bundle_bytes, unpack_bundle
from haulsense_bundle.contents import Bundle
from haulsense_bundle.envelope import compute_digest
from haulsense_bundle.errors import BundleRejectedError, IntegrityError, MalformedError
from haulsense_bundle.keyring import Keyring
from haulsense_bundle.paths import attach_error_path
from haulsense_bundle.retention import STORE_DIRECTORY_NAME, BundleId, RetainedBundles, list_bundle_files
from haulsense_bundle.signing import verify_signature
from haulsense_bundle.slots import INDEX_VERSION, MAX_HISTORY_ENTRIES, Slot, SlotIndex

MIN_VALID_YEAR = 2025  # an earlier date means that the clock has not been set
_SLOT_FILE_PATTERN = re.compile(r"[0-9]+-[0-9a-f]{64}\..+")


class BundleStore:
    def __init__(self, state_dir: Path) -> None:
        self.directory = state_dir / STORE_DIRECTORY_NAME
        self.keyring = Keyring(self.directory)
        self._retained_bundles = RetainedBundles(state_dir)
        self._index_path = self.directory / "slots.json"

    def read_index(self) -> SlotIndex:
        try:
            with attach_error_path(self._index_path):
                return msgspec.json.decode(self._index_path.read_bytes(), type=SlotIndex)
        except FileNotFoundError:
            return SlotIndex(INDEX_VERSION)
        except JSON_ERRORS:
            return self._rebuild_index()

    def load_bundle(self, slot: Slot) -> Bundle:
        return unpack_bundle(self.read_slot_bytes(slot))

    def read_slot_bytes(self, slot: Slot) -> bytes:
        """Read the file of `slot`. Verify it again, to detect flash corruption and revoked keys."""
        try:
            data = read_bundle_bytes(self._get_slot_path(slot))
        except OSError as error:
            raise MalformedError(f"its file cannot be read ({error.strerror})") from error
        verify_signature(
            data, [bytes.fromhex(slot.pinned_key)] if slot.pinned_key else self.keyring.read_keys()
        )
        if compute_digest(data) != slot.sha256:
            raise IntegrityError("its file was replaced by a different bundle")
        return data

    def get_slot_error(self, slot: Slot) -> str | None:
        try:
            self.load_bundle(slot)
        except BundleRejectedError as error:
            return str(error)
        return None

    def install_bundle(
        self,
        data: bytes,
        validate_models: Callable[[Bundle], object],
        trusted_keys: Collection[bytes] = (),
        allow_withdrawn: bool = False,
    ) -> SlotIndex:
        """Verify the bundle in `data` and make it the active slot.

        `validate_models` raises to reject the bundle. Non-empty `trusted_keys` override the keyring.
        """
        keyring_keys = self.keyring.read_keys()
        signer_key = verify_signature(data, trusted_keys or keyring_keys)
        bundle = unpack_bundle(data)
        validate_models(bundle)
        new_slot = Slot(
            bundle.release,
            compute_digest(data),
            pinned_key=None if signer_key in keyring_keys else signer_key.hex(),
        )

        def write_slot(slots: SlotIndex) -> SlotIndex:
            if not allow_withdrawn:
                slots.reject_withdrawn(new_slot)
            updated_slots = slots.add_slot(
                new_slot, [slot for slot in slots.entries if not self.get_slot_error(slot)]
            )
            durable.write_atomically(self._get_slot_path(new_slot), data)
            return updated_slots

        return self.update_index(write_slot)

    def update_index(self, transform: Callable[[SlotIndex], SlotIndex]) -> SlotIndex:
        with durable.lock_directory(self.directory):
            old_slots = self.read_index()
            # Files left by an interrupted install may occupy the disk space that this write needs.
            self._remove_unused_files(old_slots)
            new_slots = _finalize_index(old_slots, transform(old_slots))
            durable.write_atomically(self._index_path, msgspec.json.format(msgspec.json.encode(new_slots)))
            self._remove_unused_files(new_slots)
        return new_slots

    def _get_slot_path(self, slot: Slot) -> Path:
        return self.directory / f"{slot.name}.hsb"

    def _remove_unused_files(self, slots: SlotIndex) -> None:
        slot_names = {slot.name for slot in slots.entries}
        for path in self.directory.iterdir():
            if _SLOT_FILE_PATTERN.fullmatch(path.name) and path.name.partition(".")[0] not in slot_names:
                if bundle_id := BundleId.parse_file_name(path.name):
                    with suppress(OSError):  # e.g. unreadable events; the file stays until the next change
                        self._retained_bundles.retire_file(bundle_id, path)
                else:
                    path.unlink(missing_ok=True)
        with suppress(OSError):
            self._retained_bundles.delete_unreferenced()

    def _rebuild_index(self) -> SlotIndex:
        """Recover both slots from the bundle file names if the index is corrupt, with `on_trial` set."""
        bundle_ids = sorted(list_bundle_files(self.directory), reverse=True)
        return SlotIndex(INDEX_VERSION, tuple(Slot(*bundle_id) for bundle_id in bundle_ids[:2]), rebuilt=True)


def _finalize_index(old_slots: SlotIndex, new_slots: SlotIndex) -> SlotIndex:
    """Return `new_slots` in the current format, with its new history entries timestamped."""
    now = datetime.fromtimestamp(int(time.time()), UTC)
    new_entries = (
        replace(entry, time=now if now.year >= MIN_VALID_YEAR else None)
        for entry in new_slots.history[len(old_slots.history) :]
    )
    return replace(
        new_slots,
        version=INDEX_VERSION,
        generation=old_slots.generation + 1,
        rebuilt=False,
        history=(*old_slots.history, *new_entries)[-MAX_HISTORY_ENTRIES:],
    )
