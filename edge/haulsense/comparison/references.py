"""Approved results: one versioned JSON file per log, with one line per event so that diffs are readable."""

import codecs
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import msgspec

from haulsense.comparison.discovery import format_name
from haulsense.comparison.outputs import SIGNAL_NAMES, DriveOutputs
from haulsense.errors import InputError, format_os_error
from haulsense.files import OutputType, open_output_file, validate_output
from haulsense_bundle.paths import attach_error_path, is_directory, is_file, path_exists

FORMAT_NAME = "haulsense reference"
FORMAT_VERSION = 1
SUFFIX = ".reference.json"
MAX_REFERENCE_BYTES = 100_000_000


class Origin(msgspec.Struct, frozen=True):
    """The software and the bundle that produced outputs."""

    software_version: str
    bundle_name: str
    bundle_release: int
    bundle_sha256: str  # of the archive without its signature

    def __str__(self) -> str:
        return (
            f"{self.bundle_name} (release {self.bundle_release}, SHA-256 {self.bundle_sha256[:12]}) "
            f"on haulsense {self.software_version}"
        )


class InputSettings(msgspec.Struct, frozen=True):
    """The settings that change what an engine reads from a log."""

    channel: str | None
    dbc_sha256: str | None
    pins: dict[str, int]
    driven_axles: list[str]


class Reference(msgspec.Struct, frozen=True):
    log_sha256: str
    settings: InputSettings
    origin: Origin
    outputs: DriveOutputs


class _Header(msgspec.Struct):
    format: str
    version: int


def encode_reference(reference: Reference) -> bytes:
    fields = msgspec.to_builtins(_Header(FORMAT_NAME, FORMAT_VERSION)) | msgspec.to_builtins(reference)
    return f"{_format_json(fields, '')}\n".encode()


def read_reference(path: Path) -> Reference:
    """Raise InputError, with the cause but no remedy, unless `path` is a valid reference."""
    if path.stat().st_size > MAX_REFERENCE_BYTES:
        raise InputError(f"{path} exceeds the limit of {MAX_REFERENCE_BYTES:,} bytes")
    with attach_error_path(path):
        content = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    try:
        header = msgspec.json.decode(content, type=_Header)
        if header != _Header(FORMAT_NAME, FORMAT_VERSION):
            raise ValueError(
                f"it is {header.format!r} version {header.version}, and this haulsense reads {FORMAT_VERSION}"
            )
        reference = msgspec.json.decode(content, type=Reference)
        _validate_order(reference.outputs)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a valid reference ({error})") from error
    return reference


REFERENCE = OutputType("a valid reference", lambda path: bool(read_reference(path)))


class ReferenceDirectory:
    def __init__(self, path: Path) -> None:
        if path_exists(path) and not is_directory(path):
            raise InputError(f"{path} is not a directory; specify the directory of the references")
        self.path = path

    def get_path(self, log_name: str) -> Path:
        return self.path / f"{log_name}{SUFFIX}"

    def list_log_names(self) -> set[str]:
        names = (format_name(path, self.path) for path in self.path.rglob(f"*{SUFFIX}"))
        return {name.removesuffix(SUFFIX) for name in names}

    def load_reference(self, log_name: str, settings: InputSettings) -> Reference | str:
        """Return the reference of `log_name`, or the reason why it is unusable."""
        path = self.get_path(log_name)
        try:
            if not is_file(path):
                return f"no reference in {self.path}; approve the log with --update"
            reference = read_reference(path)
        except InputError as error:
            return f"{error}; restore it, upgrade haulsense, or replace it with --update --force"
        except OSError as error:
            return format_os_error(error)
        for name, approved_value in msgspec.structs.asdict(reference.settings).items():
            if approved_value != getattr(settings, name):
                return (
                    f"the reference is stale: it has {name} = {approved_value}, and this run has "
                    f"{getattr(settings, name)}; use the same --config and --channel, or --update"
                )
        return reference

    @contextmanager
    def stage_update(self, log_names: list[str], force: bool) -> Iterator[StagedUpdate]:
        """Yield a staging area. References change only in its `commit_references`."""
        for path in filter(path_exists, map(self.get_path, log_names)):
            validate_output(path, REFERENCE, force)
        self.path.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=self.path) as staging_directory:
            yield StagedUpdate(self, Path(staging_directory))


class StagedUpdate:
    def __init__(self, references: ReferenceDirectory, staging_directory: Path) -> None:
        self._references, self._staging_directory = references, staging_directory
        self._targets_by_path: dict[Path, Path] = {}

    def add_reference(self, log_name: str, reference: Reference) -> None:
        path = self._staging_directory / str(len(self._targets_by_path))
        with open_output_file(path) as file:
            file.write(encode_reference(reference))
        self._targets_by_path[path] = self._references.get_path(log_name)

    def commit_references(self) -> None:
        for target in self._targets_by_path.values():
            target.parent.mkdir(parents=True, exist_ok=True)
        for path, target in self._targets_by_path.items():
            path.replace(target)


def _validate_order(outputs: DriveOutputs) -> None:
    series = [[change.time_s for change in outputs.get_changes(name)] for name in SIGNAL_NAMES]
    series.append([time_s for warning in outputs.warnings for time_s in (warning.start_s, warning.end_s)])
    if any(later < earlier for times_s in series for earlier, later in pairwise(times_s)):
        raise ValueError("its events are not in time order")


def _format_json(value: object, indent: str) -> str:
    """Indent objects, but keep each element of a list on one line."""
    inner = f"{indent}  "
    if isinstance(value, dict) and value:
        lines = (f"{inner}{_encode_line(key)}: {_format_json(item, inner)}" for key, item in value.items())
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value:
        return "[\n" + ",\n".join(inner + _encode_line(item) for item in value) + f"\n{indent}]"
    return _encode_line(value)


def _encode_line(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()
