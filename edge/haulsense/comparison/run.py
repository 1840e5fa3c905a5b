"""Compares a set of logs, and updates their references."""

from collections.abc import Callable
from contextlib import closing, nullcontext
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Literal, NamedTuple

from haulsense.comparison.charts import ChartCollection
from haulsense.comparison.discovery import LogSet, format_name
from haulsense.comparison.log_comparison import (
    ComparisonSetup,
    LoadedBundle,
    LogOutcome,
    compare_log,
    compute_file_sha256,
)
from haulsense.comparison.references import SUFFIX, InputSettings, Origin, ReferenceDirectory
from haulsense.comparison.result import RESULT_VERSION, Comparison, LogResult, compute_totals
from haulsense.config import Config
from haulsense.engine.model_loading import load_models
from haulsense.errors import InputError, convert_bundle_errors
from haulsense.parallel.dispatch import process_logs
from haulsense.progress import ProgressCallback, ProgressFactory, ignore_progress
from haulsense_bundle.archive import BUILT_IN_BUNDLE_PATH, read_bundle_bytes, unpack_bundle
from haulsense_bundle.envelope import compute_digest


class ComparisonRun(NamedTuple):
    comparison: Comparison
    charts: ChartCollection


def load_bundle(path: Path | None) -> LoadedBundle:
    """Read and self-test the bundle at `path`, without checking its signature. None is the built-in one."""
    name = format_name(path, path.parent) if path else "the built-in bundle"
    with convert_bundle_errors(path or name):
        data = read_bundle_bytes(path or BUILT_IN_BUNDLE_PATH)
        bundle = unpack_bundle(data)
        load_models(bundle)
    sha256 = compute_digest(data)
    return LoadedBundle(Origin(version("haulsense"), name, bundle.release, sha256), bundle)


def build_input_settings(config: Config, channel: str | None) -> InputSettings:
    dbc_sha256 = compute_file_sha256(Path(config.input.dbc)) if config.input.dbc else None
    return InputSettings(channel, dbc_sha256, config.input.pins, sorted(set(config.vehicle.driven_axles)))


def compare_logs(
    logs: LogSet,
    setup: ComparisonSetup,
    references: ReferenceDirectory | None = None,
    *,
    force: bool = False,
    scheduler_address: str | None = None,
    progress: ProgressFactory = ignore_progress,
) -> ComparisonRun:
    """Compare each log. An update changes the references only if no log or reference has an error."""
    names = logs.names_by_path
    results = _check_references(references, set(names.values()), setup.is_update) if references else []
    file_paths = dict.fromkeys(filter(Path.is_file, names))
    results += [
        LogResult(name, "not a regular file, or a broken link; restore or remove it")
        for path, name in names.items()
        if path not in file_paths
    ]

    def build_function(path: Path) -> Callable[[ProgressCallback], LogOutcome]:
        reference = references.load_reference(names[path], setup.input_settings) if references else None
        return partial(compare_log, setup, path, names[path], reference)

    charts = ChartCollection()
    with (
        references.stage_update(list(names.values()), force)
        if references and setup.is_update
        else nullcontext() as update,
        closing(
            process_logs(
                file_paths, build_function, compare_log.__module__, scheduler_address, progress, "Comparing"
            )
        ) as outcomes,
    ):
        for path, outcome in outcomes:
            if isinstance(outcome, str):
                results.append(LogResult(names[path], outcome.encode(errors="replace").decode()))
                continue
            results.append(outcome.result)
            charts.add_charts(outcome.result.name, outcome.result.differences, outcome.charts)
            if update and outcome.new_reference:
                update.add_reference(outcome.result.name, outcome.new_reference)
        comparison = _build_comparison(results, logs, setup, references)
        if update and comparison.outcome == "updated":
            update.commit_references()
    return ComparisonRun(comparison, charts)


def _check_references(
    references: ReferenceDirectory, log_names: set[str], is_update: bool
) -> list[LogResult]:
    """Return an error result for each reference without a log. An update never deletes a reference."""
    approved_names = references.list_log_names()
    if not approved_names and not is_update:
        raise InputError(f"{references.path} contains no references; approve the logs with --update")
    results = [
        LogResult(
            name,
            "the reference has no log; specify the logs that were approved, "
            f"or delete {references.get_path(name)}",
        )
        for name in sorted(approved_names - log_names)
    ]
    if results and is_update:  # fail before the replay, whose results would be discarded
        raise InputError(f"{results[0].name}: {results[0].error}")
    return results


def _build_comparison(
    results: list[LogResult], logs: LogSet, setup: ComparisonSetup, references: ReferenceDirectory | None
) -> Comparison:
    results = sorted(results, key=lambda result: result.name)
    totals = compute_totals(results, setup.tolerances)
    outcome: Literal["passed", "failed", "error", "updated"] = "failed"
    if any(result.error for result in results):
        outcome = "error"
    elif setup.is_update:
        outcome = "updated"
    elif all(total.passed for total in totals.values()):
        outcome = "passed"
    return Comparison(
        RESULT_VERSION,
        outcome,
        setup.candidate.origin,
        setup.baseline.origin if setup.baseline else None,
        str(references.path).encode(errors="replace").decode() if references else None,
        setup.tolerances,
        round(sum(result.duration_s for result in results), 3),
        round(sum(result.distance_km for result in results), 3),
        totals,
        results,
        [name for name in logs.ignored_names if not name.endswith(SUFFIX)],
    )
