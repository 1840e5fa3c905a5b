"""Streams records from files and directories: JSON lines, and the output formats of mosquitto_sub."""

import gzip
import sys
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta

from haulsense.errors import InputError
from haulsense.files import open_decompressed
from haulsense.progress import ProgressCallback
from haulsense.records.schema import RECORD_VERSION, Latitude, Longitude, ReleaseTotals
from haulsense_bundle.paths import attach_error_path, is_directory, is_file

STDIN_PATH = Path("-")
MAX_LINE_BYTES = 65_536
RECORD_PREFIX = b'{"kind":'
DECODE_ERRORS = (ValueError, RecursionError)

type Quantity = Annotated[float, Meta(ge=0, le=1e9)]


class FleetRecord(msgspec.Struct, gc=False):
    """The fields that `fleet` reads from any kind. A kind that a later release adds is only a contact."""

    version: int
    kind: str
    truck: Annotated[str, Meta(min_length=1)]
    time: Annotated[datetime, Meta(tz=True)] | None
    id: str = ""
    monotonic_s: Annotated[float, Meta(ge=-1e9, le=1e10)] | None = None
    truncated: bool = False
    duration_s: Quantity = 0.0
    release: int | None = None
    status: str = ""
    wheel: str = ""
    latitude: Latitude | None = None
    longitude: Longitude | None = None
    peak_friction: float | None = None
    distance_km: Quantity = 0.0
    cycle_km: dict[str, Quantity] | None = None
    moving_s: Quantity = 0.0
    available_share: Annotated[float, Meta(ge=0, le=1)] | None = None
    releases: list[ReleaseTotals] | None = None
    healthy: bool | None = None
    faults: list[str] | None = None
    software_version: str | None = None
    bundle_sha256: str | None = None
    dropped_count: int = 0


class _Envelope(msgspec.Struct):
    """A line of `mosquitto_sub -F %j` or `-F %J`."""

    payload: msgspec.Raw


decode_record = msgspec.json.Decoder(FleetRecord, strict=False).decode


class InputStatistics(msgspec.Struct):
    record_count: int = 0  # without duplicates
    duplicate_count: int = 0
    skipped_line_count: int = 0
    notes: list[str] = []


def list_record_files(paths: Sequence[Path], is_excluded: Callable[[Path], bool]) -> list[Path]:
    """Replace each directory with the files below it, except hidden ones and those that are excluded."""
    files = []
    for path in paths:
        if not is_directory(path):
            files.append(path)
            continue
        for directory, subdirectory_names, file_names in path.walk(on_error=_raise_error):
            subdirectory_names[:] = sorted(name for name in subdirectory_names if not name.startswith("."))
            candidates = (directory / name for name in sorted(file_names) if not name.startswith("."))
            files += [each for each in candidates if is_file(each) and not is_excluded(each)]
    return files


def _raise_error(error: OSError) -> None:
    raise error


def iter_records(path: Path, statistics: InputStatistics, advance: ProgressCallback) -> Iterator[FleetRecord]:
    """Yield the records of `path`, and add its skipped lines to `statistics`."""
    skipped_counts: Counter[str] = Counter()
    first_errors: dict[str, str] = {}
    source = nullcontext(sys.stdin.buffer) if path == STDIN_PATH else open_decompressed(path)
    with attach_error_path(path), source as file:
        try:
            for line_number, line in enumerate(iter(partial(file.readline, MAX_LINE_BYTES), b""), 1):
                try:
                    records = [decode_record(line)]
                except DECODE_ERRORS:
                    records, error = _decode_irregular_line(line)
                    if error:
                        reason = "invalid" if line.endswith(b"\n") else "truncated"
                        skipped_counts[reason] += 1
                        first_errors.setdefault(reason, f"line {line_number}: {error}")
                for record in records:
                    if record.version != RECORD_VERSION:
                        raise InputError(
                            f"{path}: line {line_number} has record version {record.version}, "
                            f"and this release reads version {RECORD_VERSION}; upgrade haulsense"
                        )
                    yield record
                if not line_number % 1000:
                    advance(1000)
        except EOFError, zlib.error, gzip.BadGzipFile:
            statistics.notes.append(f"{path}: the compressed data is truncated or corrupt")
    statistics.skipped_line_count += skipped_counts.total()
    statistics.notes += [
        f"{path}: skipped {count:,} {reason} line{'s' * (count > 1)} ({first_errors[reason]})"
        for reason, count in skipped_counts.items()
    ]


def _decode_irregular_line(line: bytes) -> tuple[list[FleetRecord], str | None]:
    """Return the records of a line that is not a bare record, and the error in its other content."""
    if not line.strip():
        return [], None
    if (start_index := line.find(b"{")) < 0:
        return [], "no JSON object"
    text = line[start_index:]  # drops a byte order mark, or the topic of `mosquitto_sub -v`
    try:
        return [decode_record(text)], None
    except DECODE_ERRORS as error:
        message = str(error)
    try:
        payload = bytes(msgspec.json.decode(text, type=_Envelope).payload)
        is_quoted = payload.startswith(b'"')
        return [decode_record(msgspec.json.decode(payload, type=str) if is_quoted else payload)], None
    except DECODE_ERRORS:
        pass
    # Appending to a file without a final line break joins two records.
    records, parts = [], text.split(RECORD_PREFIX)[1:]
    for part in parts if len(parts) > 1 or not text.startswith(RECORD_PREFIX) else ():
        try:
            records.append(decode_record(RECORD_PREFIX + part[: part.rfind(b"}") + 1]))
        except DECODE_ERRORS:
            continue
    return records, None if len(records) == len(parts) > 1 else message
