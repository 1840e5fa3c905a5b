"""Accounts for the disk space of recorded events, and evicts the oldest to meet the quota.

Events are ordered by sequence number and not by date, because the wall clock can step.
"""

import errno
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

EVENT_FILE_PATTERN = re.compile(r"([0-9]{6,})-[0-9]{8}T[0-9]{6}Z-[a-z-]+\.(log\.gz|json)")
BLOCK_BYTES = 4096


class EventQuota:
    def __init__(self, directory: Path, quota_mb: float) -> None:
        self._directory, self._quota_bytes = directory, quota_mb * 1e6
        self._paths_by_sequence: dict[int, list[Path]] = {}
        self._bytes_by_sequence: Counter[int] = Counter()
        self._last_sequence_number = 0

    def allocate_sequence_number(self) -> int:
        """Return the number of a new event. Only this scans the directory, so that an append is cheap."""
        self._paths_by_sequence, self._bytes_by_sequence = {}, Counter()
        for path in self._directory.iterdir():
            if match := EVENT_FILE_PATTERN.fullmatch(path.name):
                with suppress(FileNotFoundError):  # a collector may be moving the files
                    self._bytes_by_sequence[int(match[1])] += _round_up_to_block(path.stat().st_size)
                    self._paths_by_sequence.setdefault(int(match[1]), []).append(path)
        self._last_sequence_number = max([self._last_sequence_number, *self._paths_by_sequence]) + 1
        return self._last_sequence_number

    def reserve_space(self, sequence_number: int, paths: Sequence[Path], file_sizes: Iterable[int]) -> None:
        """Evict older events until the event's files, `paths`, can grow to `file_sizes` bytes."""
        event_bytes = sum(map(_round_up_to_block, file_sizes))
        newer_bytes = sum(
            size for number, size in self._bytes_by_sequence.items() if number > sequence_number
        )
        if event_bytes + newer_bytes > self._quota_bytes:
            raise OSError(errno.EDQUOT, "the event's size exceeds recorder.quota_mb", str(paths[0]))
        self._paths_by_sequence[sequence_number] = list(paths)
        self._bytes_by_sequence[sequence_number] = event_bytes
        excess_bytes = self._bytes_by_sequence.total() - self._quota_bytes
        for oldest_number in sorted(self._paths_by_sequence):
            if excess_bytes <= 0:
                break
            for path in self._paths_by_sequence[oldest_number]:
                path.unlink(missing_ok=True)
            del self._paths_by_sequence[oldest_number]
            excess_bytes -= self._bytes_by_sequence.pop(oldest_number)


def _round_up_to_block(size_bytes: int) -> int:
    return -(-size_bytes // BLOCK_BYTES) * BLOCK_BYTES
