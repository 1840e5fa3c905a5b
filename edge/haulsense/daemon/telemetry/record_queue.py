"""The bounded queue of undelivered records, in an SQLite file.

One transaction appends the complete records and replaces the open ones. After a crash, each interval is
therefore either complete or truncated. Records that cannot be written stay in memory, and are delivered
from there.
"""

import logging
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from haulsense.daemon.permissions import PRIVATE_FILE_MODE
from haulsense.errors import InputError
from haulsense_bundle import durable

QUEUE_FILE_NAME = "records.sqlite3"
QUEUE_VERSION = 1
MAX_STAGED_COUNT = 2000  # about 1 MB
CREATE_SCRIPT = f"""
    BEGIN;
    CREATE TABLE queue (sequence INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT, payload BLOB);
    CREATE TABLE open_records (kind TEXT, payload BLOB);
    CREATE TABLE counters AS SELECT 0 AS dropped_count;
    PRAGMA user_version = {QUEUE_VERSION};
    COMMIT;
"""
# secure_delete erases the positions in delivered records.
PRAGMA_SCRIPT = "PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON"
USED_BYTES_QUERY = """
    SELECT (page_count - freelist_count) * page_size
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size
"""
CORRUPTION_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)

log = logging.getLogger(__name__)


class Entry(NamedTuple):
    kind: str
    payload: bytes
    sequence: int = 0  # 0 until it is on disk


class RecordQueue:
    """Thread-safe. `commit_changes`, `recover_records` and `read_batch` do I/O, and the others never wait."""

    def __init__(self, state_dir: Path, quota_mb: float) -> None:
        self.has_changes = False
        self.has_deliverable_entries = threading.Event()
        self._path, self._quota_bytes = state_dir / QUEUE_FILE_NAME, quota_mb * 1e6
        self._lock = threading.Lock()  # guards the fields below, and is never held during I/O
        self._staged_entries: list[Entry] = []
        self._open_entries: Sequence[Entry] = ()
        self._stored_count = self._stored_dropped_count = self._staged_dropped_count = 0
        self._delivered_sequence = 0
        self._is_recovered = self._is_write_failing = False

    @property
    def queued_count(self) -> int:
        return self._stored_count + len(self._staged_entries)

    @property
    def dropped_count(self) -> int:
        return self._stored_dropped_count + self._staged_dropped_count

    def recover_records(self) -> list[bytes]:
        """Enqueue and return the records that were open when the previous daemon died."""
        with self._open_transaction() as database:
            payloads = [payload for (payload,) in database.execute("SELECT payload FROM open_records")]
            database.execute("INSERT INTO queue (kind, payload) SELECT kind, payload FROM open_records")
            database.execute("DELETE FROM open_records")
            self._stored_count, self._stored_dropped_count = _read_counts(database)
        self._is_recovered = True
        return payloads

    def stage_entries(self, complete_entries: Sequence[Entry], open_entries: Sequence[Entry]) -> None:
        with self._lock:
            if complete_entries or open_entries != self._open_entries:
                self._staged_entries += complete_entries
                self._staged_dropped_count += max(len(self._staged_entries) - MAX_STAGED_COUNT, 0)
                del self._staged_entries[:-MAX_STAGED_COUNT]
                self._open_entries, self.has_changes = open_entries, True

    def commit_changes(self) -> None:
        """Write the staged changes. After an OSError they remain staged."""
        with self._lock:
            if not self.has_changes:
                return
            entries, open_entries = self._staged_entries.copy(), self._open_entries
            dropped_count, self.has_changes = self._staged_dropped_count, False
        try:
            if not self._is_recovered:
                self.recover_records()
            counts = self._write_changes(entries, open_entries, dropped_count)
        except OSError:
            self.has_changes = self._is_write_failing = True
            raise
        else:
            with self._lock:
                self._remove_staged_entries(entries)
                self._staged_dropped_count -= dropped_count
                (self._stored_count, self._stored_dropped_count), self._is_write_failing = counts, False
        finally:
            self.has_deliverable_entries.set()

    def read_batch(self, max_count: int) -> list[Entry]:
        """Return the oldest entries that `mark_delivered` has not received."""
        try:
            entries = read_entries(self._path, self._delivered_sequence, max_count)
        except InputError:  # the next commit reports the cause, or replaces a corrupt file
            entries = []
        with self._lock:
            return entries or (self._staged_entries[:max_count] if self._is_write_failing else [])

    def mark_delivered(self, entries: Sequence[Entry]) -> None:
        with self._lock:
            self._remove_staged_entries(entries)
            self._delivered_sequence = max(self._delivered_sequence, entries[-1].sequence)
            self.has_changes = True

    def _remove_staged_entries(self, entries: Sequence[Entry]) -> None:
        removed_entries = set(entries)
        self._staged_entries = [entry for entry in self._staged_entries if entry not in removed_entries]

    def _write_changes(
        self, entries: Sequence[Entry], open_entries: Sequence[Entry], dropped_count: int
    ) -> tuple[int, int]:
        with self._open_transaction() as database:
            database.execute("DELETE FROM queue WHERE sequence <= ?", (self._delivered_sequence,))
            database.executemany("INSERT INTO queue VALUES (NULL, ?, ?)", (entry[:2] for entry in entries))
            database.execute("DELETE FROM open_records")
            database.executemany(
                "INSERT INTO open_records VALUES (?, ?)", (each[:2] for each in open_entries)
            )
            while (
                database.execute(USED_BYTES_QUERY).fetchone()[0] > self._quota_bytes
                and database.execute(
                    "DELETE FROM queue WHERE sequence = (SELECT min(sequence) FROM queue)"
                ).rowcount
            ):
                dropped_count += 1
            database.execute("UPDATE counters SET dropped_count = dropped_count + ?", (dropped_count,))
            return _read_counts(database)

    @contextmanager
    def _open_transaction(self) -> Iterator[sqlite3.Connection]:
        if not self._path.exists():
            self._path.touch(PRIVATE_FILE_MODE)  # SQLite copies the mode to its journal
            durable.sync_directory(self._path.parent)
            self._delivered_sequence = 0
        try:
            with closing(sqlite3.connect(self._path, isolation_level="IMMEDIATE")) as database:
                version = _read_version(database)
                database.executescript(PRAGMA_SCRIPT)
                if not version:
                    database.executescript(CREATE_SCRIPT)
                with database:
                    yield database
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in CORRUPTION_CODES:
                corrupt_path = self._path.replace(self._path.with_suffix(".corrupt"))
                log.error("the record queue is corrupt, and was moved to %s", corrupt_path)
                with self._lock:
                    self._staged_dropped_count += self._stored_count + self._stored_dropped_count
                    self._stored_count = self._stored_dropped_count = 0
            raise OSError(f"{self._path}: {error}") from error


def read_entries(path: Path, after_sequence: int = 0, max_count: int = -1) -> list[Entry]:
    """Return entries of the queue file `path`, oldest first. A `max_count` of -1 selects all."""
    query = "SELECT kind, payload, sequence FROM queue WHERE sequence > ? ORDER BY sequence LIMIT ?"
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=rw", uri=True)) as database:
            rows = database.execute(query, (after_sequence, max_count)) if _read_version(database) else ()
            return [Entry(*row) for row in rows]
    except sqlite3.Error as error:
        raise InputError(f"cannot read {path}: {error}") from error


def _read_version(database: sqlite3.Connection) -> int:
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    if version > QUEUE_VERSION:
        raise sqlite3.NotSupportedError(f"its version {version} exceeds {QUEUE_VERSION}; upgrade haulsense")
    return version


def _read_counts(database: sqlite3.Connection) -> tuple[int, int]:
    """Return the numbers of queued and dropped records. Sequences are contiguous, which avoids a scan."""
    counts: tuple[int, int] = database.execute(
        "SELECT coalesce((SELECT max(sequence) FROM queue) - (SELECT min(sequence) FROM queue) + 1, 0),"
        " dropped_count FROM counters"
    ).fetchone()
    return counts
