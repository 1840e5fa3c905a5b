"""The slot index of installed bundles and its state transitions. No I/O."""

from collections.abc import Iterable
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Final, Literal

import msgspec
from msgspec.structs import replace

from haulsense_bundle.errors import OutdatedReleaseError, WithdrawnError

INDEX_VERSION: Final = 2  # version 1 has no `history`
MAX_HISTORY_ENTRIES = 50

type Hex32Bytes = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{64}\Z")]


class Slot(msgspec.Struct, frozen=True):
    release: int
    sha256: Hex32Bytes  # excludes the signature, so re-signing does not change the bundle's identity
    on_trial: bool = True
    # Public key from `install --trust`, trusted for this bundle only.
    pinned_key: Hex32Bytes | None = msgspec.field(default=None, name="own_key")

    @property
    def name(self) -> str:
        return f"{self.release}-{self.sha256}"


class Action(StrEnum):
    INSTALLED = "installed"
    PASSED_TRIAL = "passed trial"
    FAILED_TRIAL = "failed trial"
    ROLLED_BACK = "rolled back"


class HistoryEntry(msgspec.Struct, frozen=True):
    action: Action
    release: int
    sha256: Hex32Bytes
    reason: str | None = None
    time: datetime | None = None  # set by the store; None if the gateway's clock was not set


class SlotIndex(msgspec.Struct, frozen=True):
    version: Literal[1, 2]
    # The active slot, then the fallback slot. If empty, the built-in bundle runs.
    entries: Annotated[tuple[Slot, ...], msgspec.Meta(max_length=2)] = msgspec.field(default=(), name="held")
    failed_trial: str | None = None  # reason for the automatic rollback of the last install
    generation: int = 0  # incremented on every write, so that the daemon also detects a reinstall
    rebuilt: bool = False  # True if reconstructed from the file names because the index was corrupt
    history: tuple[HistoryEntry, ...] = ()  # oldest first; transitions only append

    def reject_withdrawn(self, new_slot: Slot) -> None:
        """Raise WithdrawnError if the last history entry of `new_slot` is a rollback or a failed trial."""
        entry = next((entry for entry in reversed(self.history) if entry.sha256 == new_slot.sha256), None)
        if entry and entry.action in (Action.ROLLED_BACK, Action.FAILED_TRIAL):
            description = "was rolled back" if entry.action is Action.ROLLED_BACK else "failed its trial"
            raise WithdrawnError(
                f"release {entry.release} {description} on this gateway; "
                "train a new release, or install it again with --allow-withdrawn"
            )

    def add_slot(self, new_slot: Slot, valid_slots: list[Slot]) -> SlotIndex:
        """Return the index with `new_slot` active. `valid_slots` are the installed slots that verify."""
        if self.entries and self.entries[0].name == new_slot.name:
            entries = (replace(new_slot, on_trial=self.entries[0].on_trial), *self.entries[1:])
            return replace(self, entries=entries, failed_trial=None)
        if self.entries and new_slot.release <= self.entries[0].release:
            raise OutdatedReleaseError(
                f"release {new_slot.release} is not newer than the installed release "
                f"{self.entries[0].release}; "
                "train with a higher --release, or revert with 'haulsense bundle rollback'"
            )
        # As the fallback, prefer a slot that has passed its trial to one that is still on trial.
        entries = (new_slot, *sorted(valid_slots, key=lambda slot: slot.on_trial)[:1])
        history = self._extend_history(Action.INSTALLED, [new_slot])
        return replace(self, entries=entries, failed_trial=None, history=history)

    def remove_active_slot(self) -> SlotIndex:
        history = self._extend_history(Action.ROLLED_BACK, self.entries[:1])
        return replace(self, entries=self.entries[1:], failed_trial=None, history=history)

    def remove_all_slots(self) -> SlotIndex:
        return self.remove_active_slot().remove_active_slot()

    def mark_trial_passed(self, trial_slot: Slot) -> SlotIndex:
        entries = tuple(
            replace(slot, on_trial=False) if slot.name == trial_slot.name else slot for slot in self.entries
        )
        passed_slots = [slot for slot in self.entries if slot.name == trial_slot.name and slot.on_trial]
        return replace(self, entries=entries, history=self._extend_history(Action.PASSED_TRIAL, passed_slots))

    def mark_trial_failed(self, trial_slot: Slot, reason: str) -> SlotIndex:
        entries = tuple(slot for slot in self.entries if slot.name != trial_slot.name)
        return replace(
            self,
            entries=entries,
            failed_trial=f"release {trial_slot.release} failed its trial ({reason})",
            history=self._extend_history(Action.FAILED_TRIAL, [trial_slot], reason),
        )

    def unpin_key(self, key: bytes) -> SlotIndex:
        entries = tuple(
            replace(slot, pinned_key=None) if slot.pinned_key == key.hex() else slot for slot in self.entries
        )
        return replace(self, entries=entries)

    def _extend_history(
        self, action: Action, slots: Iterable[Slot], reason: str | None = None
    ) -> tuple[HistoryEntry, ...]:
        return *self.history, *(HistoryEntry(action, slot.release, slot.sha256, reason) for slot in slots)
