"""Writes events as NUMBER-DATE-STATUS.log.gz and .json files, while their frames arrive.

Each write appends a complete gzip member, so the log is a valid file after every write.
"""

import logging
import time
import zlib
from dataclasses import dataclass
from pathlib import Path

import msgspec

from haulsense.config import Config
from haulsense.daemon.event_quota import EventQuota
from haulsense.daemon.permissions import PRIVATE_DIRECTORY_MODE, PRIVATE_FILE_MODE
from haulsense.daemon.recorder import FRAME_STRUCT, Event
from haulsense.engine.event_context import EVENT_FORMAT, EventContext, RecordedWarning
from haulsense.engine.snapshot import encode_infinities
from haulsense.logs.writer import GZIP_LEVEL, format_candump_lines
from haulsense_bundle import durable
from haulsense_bundle.paths import is_file
from haulsense_bundle.retention import BundleId, RetainedBundles

GZIP_WINDOW_BITS = 31
LOG_SUFFIX, CONTEXT_SUFFIX = ".log.gz", ".json"
MAX_OPEN_EVENTS = 8  # bounds the entries of events whose final write was dropped

log = logging.getLogger(__name__)


@dataclass(slots=True)
class _Progress:
    """The part of one event that is on disk."""

    sequence_number: int
    origin_s: float  # fixed for the event, because the wall clock can step
    file_stem: str = ""
    packed_bytes: int = 0
    log_bytes: int = 0
    warning_count: int = 0
    context_bytes: int = 0


class EventWriter:
    """Writes only on the storage thread."""

    def __init__(self, directory: Path, config: Config) -> None:
        self._directory, self._config = directory, config
        self._quota = EventQuota(directory, config.recorder.quota_mb)
        self._retained_bundles = RetainedBundles(directory.parent)
        self._progress_by_index: dict[int, _Progress] = {}
        self._recent_events: dict[str, tuple[float, float]] = {}  # the time range by file name prefix

    def find_event_name(self, warning_s: float) -> str | None:
        """Return the prefix of the files that record the warning at `warning_s`. Thread-safe."""
        for name, (first_warning_s, end_s) in reversed(self._recent_events.items()):
            if first_warning_s <= warning_s <= end_s:
                return name
        return None

    def write_event(self, event: Event, origin_s: float) -> None:
        """Write the part of `event` that is not on disk yet, which includes that of failed calls.

        `origin_s` is the offset from monotonic time to Unix time.
        """
        durable.create_directory(self._directory, PRIVATE_DIRECTORY_MODE)
        if event.index not in self._progress_by_index:
            self._progress_by_index[event.index] = _Progress(self._quota.allocate_sequence_number(), origin_s)
            if len(self._progress_by_index) > MAX_OPEN_EVENTS:
                del self._progress_by_index[min(self._progress_by_index)]
        progress = self._progress_by_index[event.index]
        self._write_files(event, progress)
        recent_events = self._recent_events | {
            _format_name(event, progress): (event.first_warning_s, event.end_s)
        }
        self._recent_events = dict(list(recent_events.items())[-MAX_OPEN_EVENTS:])
        if event.is_complete:
            del self._progress_by_index[event.index]
            log.info("recorded %s", self._directory / f"{progress.file_stem}{LOG_SUFFIX}")
        # Written from memory, because a rollback may already have deleted the slot's file.
        bundle_id = BundleId(event.models.release, event.models.sha256)
        self._retained_bundles.add_bundle(bundle_id, event.models.bundle_bytes)
        if event.is_complete:  # the quota may have evicted the last event of another bundle
            self._retained_bundles.delete_unreferenced(bundle_id)

    def _write_files(self, event: Event, progress: _Progress) -> None:
        self._update_file_stem(event, progress)
        log_path, context_path = (
            self._directory / f"{progress.file_stem}{suffix}" for suffix in (LOG_SUFFIX, CONTEXT_SUFFIX)
        )
        # A collector may have moved the files of the open event. They are then written again in full.
        if not is_file(log_path) or log_path.stat().st_size < progress.log_bytes:
            progress.packed_bytes = progress.log_bytes = 0
        member, packed_bytes = _encode_new_frames(event, progress)
        is_context_current = progress.warning_count == len(event.warnings) and is_file(context_path)
        context = b"" if is_context_current else _encode_context(event, self._config, progress.origin_s)
        # The previous context occupies space until the new one replaces it.
        file_sizes = (progress.log_bytes + len(member), progress.context_bytes, len(context))
        self._quota.reserve_space(progress.sequence_number, (log_path, context_path), file_sizes)
        if not progress.log_bytes:
            durable.write_atomically(log_path, member, PRIVATE_FILE_MODE)
        elif member:
            durable.append_at_offset(log_path, member, progress.log_bytes)
        progress.packed_bytes, progress.log_bytes = packed_bytes, progress.log_bytes + len(member)
        if context:
            durable.write_atomically(context_path, context, PRIVATE_FILE_MODE)
            progress.warning_count, progress.context_bytes = len(event.warnings), len(context)

    def _update_file_stem(self, event: Event, progress: _Progress) -> None:
        """Name the files after the highest status so far."""
        max_status = max(warning.adhesion.status for warning in event.warnings)
        file_stem = f"{_format_name(event, progress)}-{max_status.label.replace(' ', '-')}"
        if progress.file_stem not in ("", file_stem):
            for suffix in LOG_SUFFIX, CONTEXT_SUFFIX:
                if is_file(path := self._directory / f"{progress.file_stem}{suffix}"):
                    path.rename(self._directory / f"{file_stem}{suffix}")
        progress.file_stem = file_stem


def _format_name(event: Event, progress: _Progress) -> str:
    """Return the part of the file names that does not change with the status."""
    date = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(progress.origin_s + event.first_warning_s))
    return f"{progress.sequence_number:06}-{date}"


def _encode_new_frames(event: Event, progress: _Progress) -> tuple[bytes, int]:
    """Return a gzip member of the frames after `progress`, or b"" if none, and the new `packed_bytes`."""
    compressor = zlib.compressobj(GZIP_LEVEL, wbits=GZIP_WINDOW_BITS)
    chunks, offset = [], 0
    for segment in event.segments:
        if packed_frames := segment.packed_frames[max(progress.packed_bytes - offset, 0) :]:
            frames = FRAME_STRUCT.iter_unpack(packed_frames)
            chunks.append(compressor.compress(format_candump_lines(frames, origin_s=progress.origin_s)))
        offset += len(segment.packed_frames)
    return b"".join(chunks) + compressor.flush() if chunks else b"", offset


def _encode_context(event: Event, config: Config, origin_s: float) -> bytes:
    warnings = [
        RecordedWarning(round(origin_s + time_s, 6), report.status.label, report.wheel.label)
        for time_s, report, _ in event.warnings
    ]
    resume_segment, origin_us = event.resume_segment, round(origin_s * 1e6)
    context = EventContext(
        EVENT_FORMAT,
        event.models.release,
        warnings,
        config,
        origin_us,
        resume_segment.start_s,
        resume_segment.learned,
        encode_infinities(resume_segment.snapshot),
        event.models.sha256,
    )
    document = msgspec.to_builtins(context)
    # A replay opens no connection, and the settings of one may contain credentials.
    del document["config"]["bus"], document["config"]["output"]["bus"]
    del document["config"]["fleet"], document["config"]["gpsd"], document["config"]["mqtt"]
    return msgspec.json.format(msgspec.json.encode(document)) + b"\n"
