import shutil
import sqlite3
from contextlib import closing

import pytest

from haulsense.daemon.telemetry.record_queue import MAX_STAGED_COUNT, QUEUE_FILE_NAME, Entry, RecordQueue


def build_entries(numbers):
    return [Entry("warning", b"%400d" % number) for number in numbers]


def store_entries(queue, numbers, open_numbers=()):
    queue.stage_entries(build_entries(numbers), build_entries(open_numbers))
    queue.commit_changes()
    return queue


def read_numbers(queue, max_count=10_000):
    return [int(entry.payload) for entry in queue.read_batch(max_count)]


def test_restart_keeps_undelivered_and_open_records_and_erases_delivered_ones(tmp_path):
    queue = store_entries(RecordQueue(tmp_path, 1), [111, 222, 333], [444])
    queue.mark_delivered(queue.read_batch(2))
    assert read_numbers(queue) == [333]
    queue.commit_changes()
    assert read_numbers(store_entries(RecordQueue(tmp_path, 1), [555])) == [333, 444, 555]
    assert not any(b" 222" in path.read_bytes() for path in tmp_path.iterdir())


def test_full_queue_drops_oldest_records_and_counts_them_across_restarts(tmp_path):
    for start in range(0, 1000, 100):
        queue = store_entries(RecordQueue(tmp_path, 0.2), range(start, start + 100))
    assert 500 < queue.dropped_count == 1000 - queue.queued_count < 700
    assert read_numbers(queue) == list(range(queue.dropped_count, 1000))
    assert (tmp_path / QUEUE_FILE_NAME).stat().st_size < 260_000


def test_unwritable_records_are_bounded_delivered_and_written_later(tmp_path):
    queue = RecordQueue(tmp_path / "state", 5)
    with pytest.raises(FileNotFoundError):
        store_entries(queue, range(MAX_STAGED_COUNT + 5))
    assert read_numbers(queue, 2) == [5, 6]
    queue.mark_delivered(queue.read_batch(2))
    (tmp_path / "state").mkdir()
    queue.commit_changes()
    assert (read_numbers(queue), queue.dropped_count) == (list(range(7, MAX_STAGED_COUNT + 5)), 5)


def test_corrupt_file_is_moved_and_its_records_count_as_dropped(tmp_path):
    queue = store_entries(RecordQueue(tmp_path, 1), [1, 2])
    queue.mark_delivered(queue.read_batch(1))
    queue.commit_changes()
    (tmp_path / QUEUE_FILE_NAME).write_bytes(b"x" * 5000)
    with pytest.raises(OSError, match="not a database"):
        store_entries(queue, [3])
    queue.commit_changes()
    assert (read_numbers(queue), queue.dropped_count) == ([3], 1)
    assert (tmp_path / "records.corrupt").read_bytes() == b"x" * 5000


def test_queue_of_later_version_is_not_modified(tmp_path):
    store_entries(RecordQueue(tmp_path, 1), [1])
    with closing(sqlite3.connect(tmp_path / QUEUE_FILE_NAME)) as database:
        database.execute("PRAGMA user_version = 2")
    backup_path = shutil.copy(tmp_path / QUEUE_FILE_NAME, tmp_path / "backup")
    with pytest.raises(OSError, match="version 2 exceeds 1; upgrade"):
        store_entries(RecordQueue(tmp_path, 1), [2])
    assert (tmp_path / QUEUE_FILE_NAME).read_bytes() == backup_path.read_bytes()
