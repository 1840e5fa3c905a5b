"""Compares one log. This runs in a worker, so its arguments and its result are picklable."""

import hashlib
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from haulsense.comparison.charts import MAX_CHARTS, ChartSource, rank_difference, render_chart
from haulsense.comparison.differences import Tolerances, find_differences
from haulsense.comparison.outputs import DriveOutputs, OutputRecorder
from haulsense.comparison.references import InputSettings, Origin, Reference
from haulsense.comparison.result import LogResult
from haulsense.comparison.samples import SampleSpool
from haulsense.config import Config
from haulsense.decisions import Decision
from haulsense.engine.model_loading import load_models
from haulsense.engine.state_machine import Engine
from haulsense.errors import InputError
from haulsense.j1939.frames import Frame
from haulsense.j1939.layouts import Layout
from haulsense.logs.blocks import MICROSECONDS_PER_SECOND
from haulsense.logs.drive import open_drive
from haulsense.logs.statistics import collect_statistics
from haulsense.progress import ProgressCallback
from haulsense_bundle.contents import Bundle
from haulsense_bundle.paths import attach_error_path

CHANGED_LOG = "the log changed since its reference was approved; restore it, or approve it with --update"


class LoadedBundle(NamedTuple):
    origin: Origin
    contents: Bundle


@dataclass(frozen=True)
class ComparisonSetup:
    candidate: LoadedBundle
    baseline: LoadedBundle | None  # None with references
    config: Config
    layouts: dict[str, Layout]
    input_settings: InputSettings
    tolerances: Tolerances
    is_update: bool
    has_charts: bool
    requires_adhesion: bool


class LogOutcome(NamedTuple):
    result: LogResult
    charts: dict[int, str]  # SVG by index in `result.differences`
    new_reference: Reference | None


def compare_log(
    setup: ComparisonSetup,
    path: Path,
    name: str,
    reference: Reference | str | None,
    advance: ProgressCallback,
) -> LogOutcome:
    """`reference` is None with a baseline bundle, and a str if the log has no usable reference."""
    log_sha256 = "" if reference is None else compute_file_sha256(path)
    if isinstance(reference, Reference) and reference.log_sha256 != log_sha256:
        reference = CHANGED_LOG
    if isinstance(reference, str) and not setup.is_update:
        raise InputError(reference)
    with ExitStack() as stack:
        runs = [_EngineRun(bundle, setup, stack) for bundle in (setup.candidate, setup.baseline) if bundle]
        notes = _replay_log(path, setup, runs, advance)
        candidate, baseline, baseline_origin = runs[0].build_source(), None, None
        if setup.baseline:
            baseline, baseline_origin = runs[1].build_source(), setup.baseline.origin
        elif isinstance(reference, Reference):
            baseline, baseline_origin = ChartSource(reference.outputs, None), reference.origin
        outputs = candidate.outputs
        notes += _check_coverage(
            [outputs, baseline.outputs] if baseline and not setup.is_update else [outputs], setup
        )
        differences = find_differences(baseline.outputs, outputs, setup.tolerances) if baseline else []
        charts = {}
        if baseline and setup.has_charts:
            indices = sorted(range(len(differences)), key=lambda index: rank_difference(differences[index]))
            charts = {
                index: render_chart(differences[index], baseline, candidate) for index in indices[:MAX_CHARTS]
            }
    baseline_outputs = baseline.outputs if baseline else outputs
    result = LogResult(
        name,
        baseline=baseline_origin,
        duration_s=max(outputs.duration_s, baseline_outputs.duration_s),
        distance_km=max(outputs.distance_km, baseline_outputs.distance_km),
        baseline_warning_count=len(baseline_outputs.warnings) if baseline else 0,
        candidate_warning_count=len(outputs.warnings),
        differences=differences,
        notes=notes if baseline else ["new or changed, so there is no reference to compare with", *notes],
    )
    new_reference = Reference(log_sha256, setup.input_settings, setup.candidate.origin, outputs)
    return LogOutcome(result, charts, new_reference if setup.is_update else None)


def compute_file_sha256(path: Path) -> str:
    with attach_error_path(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class _EngineRun:
    def __init__(self, bundle: LoadedBundle, setup: ComparisonSetup, stack: ExitStack) -> None:
        # Loaded for each log, because the threads of a Dask worker cannot share an interpreter.
        self.engine = Engine(load_models(bundle.contents), setup.config, setup.layouts)
        self._recorder = OutputRecorder()
        self._spool = SampleSpool(stack.enter_context(tempfile.TemporaryFile())) if setup.has_charts else None  # noqa: SIM115

    def feed_frames(self, frames: list[Frame], origin_s: float) -> None:
        decisions: list[Decision] = []
        self.engine.on_decision = decisions.append
        self.engine.feed(frames)
        times_s = self._recorder.add_decisions(decisions, origin_s)
        if self._spool:
            self._spool.add_decisions(decisions, times_s)

    def build_source(self) -> ChartSource:
        return ChartSource(self._recorder.build_outputs(), self._spool)


def _replay_log(
    path: Path, setup: ComparisonSetup, runs: list[_EngineRun], advance: ProgressCallback
) -> list[str]:
    """Parse `path` once for all `runs`, and return the reader's notes."""
    drive = open_drive(path, runs[0].engine.decoder.wanted_pgns, setup.input_settings.channel, setup.layouts)
    drive.advance = advance
    for block in drive.iter_blocks():
        frames = list(drive.select_frames(block).iter_frames(drive.start_us))
        for run in runs:
            run.feed_frames(frames, drive.start_us / MICROSECONDS_PER_SECOND)
    return [note.removeprefix(f"{drive.files[0].name}: ") for note in collect_statistics(drive).notes]


def _check_coverage(sides: list[DriveOutputs], setup: ComparisonSetup) -> list[str]:
    """Raise InputError if the comparison would pass only for lack of output. Otherwise return notes."""
    has_cycle = any(outputs.has_available_value("cycle") for outputs in sides)
    if any(outputs.has_available_value("status") for outputs in sides):
        return [] if has_cycle else ["the cycle was never available"]
    if not has_cycle:
        raise InputError(
            "neither adhesion nor the cycle was ever available; see 'haulsense inspect', or remove the log"
        )
    if setup.requires_adhesion:
        raise InputError(
            "adhesion was never available; see 'haulsense inspect', "
            "or use --allow-no-adhesion for a truck without wheel speeds"
        )
    return ["adhesion was never available, so only the cycle and the mode were compared"]
