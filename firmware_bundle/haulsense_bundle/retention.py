"""Retains each bundle that a recorded event refers to, independently of the slots.

The recorder's quota bounds the number of events, and so the number of retained bundles.
"""

import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple, Self

import msgspec

from haulsense_bundle import durable
from haulsense_bundle.archive import JSON_ERRORS
from haulsense_bundle.paths import is_directory, is_file

STORE_DIRECTORY_NAME, RETAINED_DIRECTORY_NAME, EVENTS_DIRECTORY_NAME = "bundles", "retained", "events"
_BUNDLE_FILE_PATTERN = re.compile(r"([0-9]+)-([0-9a-f]{64})\.hsb")


class BundleId(NamedTuple):
    release: int
    sha256: str

    @classmethod
    def parse_file_name(cls, file_name: str) -> Self | None:
        match = _BUNDLE_FILE_PATTERN.fullmatch(file_name)
        return cls(int(match[1]), match[2]) if match else None

    @property
    def file_name(self) -> str:
        return f"{self.release}-{self.sha256}.hsb"


class BundleReference(msgspec.Struct, frozen=True):
    """The fields of an event's .json file that identify its bundle."""

    release: int
    bundle_sha256: str | None = None  # absent in event format 1

    def matches_bundle(self, bundle_id: BundleId) -> bool:
        return self.release == bundle_id.release and self.bundle_sha256 in (None, bundle_id.sha256)


def list_bundle_files(directory: Path) -> dict[BundleId, Path]:
    """Return the files in `directory` that are named RELEASE-SHA256.hsb."""
    paths = directory.iterdir() if is_directory(directory) else ()
    return {bundle_id: path for path in paths if (bundle_id := BundleId.parse_file_name(path.name))}


class RetainedBundles:
    def __init__(self, state_dir: Path) -> None:
        self.directory = state_dir / STORE_DIRECTORY_NAME / RETAINED_DIRECTORY_NAME
        self._events_directory = state_dir / EVENTS_DIRECTORY_NAME

    def add_bundle(self, bundle_id: BundleId, data: bytes) -> None:
        """Store `data` if absent. Write the event first, or `delete_unreferenced` can delete the file."""
        if not is_file(path := self.directory / bundle_id.file_name):
            with durable.lock_directory(self.directory):
                durable.write_atomically(path, data)

    def retire_file(self, bundle_id: BundleId, path: Path) -> None:
        """Move the file of a vacated slot here if an event refers to it, and delete it otherwise."""
        target_path = self.directory / bundle_id.file_name
        # An existing copy takes precedence, because the slot's file may be corrupt.
        if is_file(target_path) or self._find_unreferenced([bundle_id]):
            path.unlink(missing_ok=True)
        else:
            with durable.lock_directory(self.directory):
                path.replace(target_path)
                durable.sync_directory(self.directory)

    def delete_unreferenced(self, referenced_id: BundleId | None = None) -> None:
        """Delete the bundles without an event. If only `referenced_id` is retained, no event is read."""
        if bundle_ids := [key for key in list_bundle_files(self.directory) if key != referenced_id]:
            with durable.lock_directory(self.directory):
                for bundle_id in self._find_unreferenced(bundle_ids):
                    (self.directory / bundle_id.file_name).unlink(missing_ok=True)

    def _find_unreferenced(self, bundle_ids: Collection[BundleId]) -> list[BundleId]:
        unreferenced_ids = list(bundle_ids)
        for path in self._events_directory.iterdir() if is_directory(self._events_directory) else ():
            if path.suffix != ".json":
                continue
            try:
                reference = msgspec.json.decode(path.read_bytes(), type=BundleReference)
            except FileNotFoundError:  # the recorder renamed the event, so its reference is unknown
                return []
            except JSON_ERRORS:  # an event that cannot be decoded cannot be replayed
                continue
            unreferenced_ids = [key for key in unreferenced_ids if not reference.matches_bundle(key)]
            if not unreferenced_ids:
                break
        return unreferenced_ids
