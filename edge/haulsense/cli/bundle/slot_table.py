"""Summary of the slot store, printed by `show`, `install` and `rollback`."""

import click

from haulsense.cli.terminal import print_table
from haulsense.deployment.responses import SlotSummary, StoreSummary
from haulsense.formatting import format_digest, sanitise_text
from haulsense_bundle.archive import BUILT_IN_BUNDLE_PATH, read_bundle_bytes, unpack_bundle
from haulsense_bundle.envelope import compute_digest
from haulsense_bundle.slots import HistoryEntry
from haulsense_bundle.store import BundleStore


def read_store_summary(store: BundleStore) -> StoreSummary:
    slots, built_in_bytes = store.read_index(), read_bundle_bytes(BUILT_IN_BUNDLE_PATH)
    bundles = [
        SlotSummary(role, slot.release, slot.on_trial, store.get_slot_error(slot), slot.sha256)
        for role, slot in zip(("active", "previous"), slots.entries, strict=False)
    ]
    bundles.append(
        SlotSummary("built-in", unpack_bundle(built_in_bytes).release, sha256=compute_digest(built_in_bytes))
    )
    return StoreSummary(
        str(store.directory.parent), bundles, slots.failed_trial, str(BUILT_IN_BUNDLE_PATH), [*slots.history]
    )


def print_store_summary(summary: StoreSummary) -> None:
    rows = [
        (entry.slot, entry.release, format_digest(entry.sha256 or "unknown"), format_slot_state(entry))
        for entry in summary.bundles
    ]
    print_table(("Slot", ">Release", "SHA-256 prefix", "State"), rows)
    if summary.failed_trial:
        click.echo(f"Rolled back: {sanitise_text(summary.failed_trial)}")


def print_history(history: list[HistoryEntry]) -> None:
    rows = [
        (format_entry_time(entry), entry.release, format_digest(entry.sha256), format_action(entry))
        for entry in history
    ]
    print_table(("Time", ">Release", "SHA-256 prefix", "History"), rows)


def format_slot_state(slot: SlotSummary) -> str:
    return slot.problem or ("on trial" if slot.on_trial else "good")


def format_entry_time(entry: HistoryEntry) -> str:
    return f"{entry.time:%Y-%m-%d %H:%M:%S %Z}" if entry.time else "clock not set"


def format_action(entry: HistoryEntry) -> str:
    return f"{entry.action} ({entry.reason})" if entry.reason else entry.action
