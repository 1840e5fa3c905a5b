"""Marker files that detect a daemon crash while a bundle is on trial.

A marker is an empty file, so it can be created on a full disk. Its name includes the boot ID, because
the gateway can lose power at any time and a power loss must not count as a crash.
"""

from pathlib import Path

from haulsense_bundle.paths import path_exists
from haulsense_bundle.slots import Slot

BOOT_ID_PATH = Path("/proc/sys/kernel/random/boot_id")


class TrialMarkers:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._boot_id = BOOT_ID_PATH.read_text().strip() if path_exists(BOOT_ID_PATH) else "unknown"

    def has_marker(self, slot: Slot) -> bool:
        return path_exists(self._get_marker_path(slot))

    def create_marker(self, slot: Slot) -> None:
        self.delete_markers(slot)
        self._get_marker_path(slot).touch()

    def delete_markers(self, slot: Slot) -> None:
        for marker_path in self._directory.glob(f"{slot.name}.*.running"):
            marker_path.unlink(missing_ok=True)

    def _get_marker_path(self, slot: Slot) -> Path:
        return self._directory / f"{slot.name}.{self._boot_id}.running"
