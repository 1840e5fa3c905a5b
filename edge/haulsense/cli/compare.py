"""haulsense compare"""

import math
import time
from pathlib import Path

import click

from haulsense.cli.junit_command import JunitCommand
from haulsense.cli.options import (
    PATH_TYPE,
    bundle_option,
    config_option,
    force_option,
    json_option,
    log_channel_option,
    print_json,
)
from haulsense.cli.terminal import print_fields, print_table, show_progress
from haulsense.comparison import text
from haulsense.comparison.charts import rank_difference
from haulsense.comparison.differences import Kind, Tolerances
from haulsense.comparison.discovery import find_logs, reject_outputs_among_logs
from haulsense.comparison.junit_suite import COMMAND, JUNIT_XML, build_junit_suite
from haulsense.comparison.log_comparison import ComparisonSetup
from haulsense.comparison.page import COMPARISON_REPORT, write_report
from haulsense.comparison.references import ReferenceDirectory
from haulsense.comparison.result import Comparison
from haulsense.comparison.run import build_input_settings, compare_logs, load_bundle
from haulsense.config import load_config
from haulsense.errors import CheckFailedError, InputError
from haulsense.files import reject_path_conflicts, validate_output
from haulsense.formatting import sanitise_text
from haulsense.j1939.layouts import load_layouts
from haulsense.junit import record_junit_errors, write_junit

MAX_ROWS_SHOWN = 30
DEFAULT_TOLERANCES = Tolerances()


def _parse_limit(value: str) -> float:
    limit = click.FLOAT(value)
    if not 0 <= limit < math.inf:  # also rejects NaN, which click.FloatRange accepts
        raise ValueError(f"{value} is not a finite number of at least 0")
    return limit


def _parse_allowance(value: str) -> tuple[Kind, float]:
    kind, separator, rate = value.partition("=")
    if kind not in Kind or not separator:
        raise ValueError(f"{value!r} is not KIND=N, with a KIND of {', '.join(Kind)}")
    return Kind(kind), _parse_limit(rate)


@click.command("compare", cls=JunitCommand, context_settings={"show_default": True})
@click.argument("log_arguments", nargs=-1, required=True, type=PATH_TYPE, metavar="LOGS...")
@bundle_option
@click.option(
    "--baseline",
    "baseline_path",
    type=PATH_TYPE,
    metavar="A.hsb",
    help="Baseline bundle, instead of the built-in one.",
)
@click.option(
    "--reference", "reference_path", type=PATH_TYPE, metavar="DIR", help="Approved results, as the baseline."
)
@click.option(
    "--update", "is_update", is_flag=True, help="Approve the current results, and store them in --reference."
)
@click.option(
    "--onset-tolerance",
    "onset_s",
    type=_parse_limit,
    default=DEFAULT_TOLERANCES.onset_s,
    metavar="S",
    help="Seconds by which a warning may be earlier or later.",
)
@click.option(
    "--duration-tolerance",
    "duration_s",
    type=_parse_limit,
    default=DEFAULT_TOLERANCES.duration_s,
    metavar="S",
    help="Seconds by which a warning may be longer or shorter.",
)
@click.option(
    "--transition-tolerance",
    "transition_s",
    type=_parse_limit,
    default=DEFAULT_TOLERANCES.transition_s,
    metavar="S",
    help="Seconds by which a change of cycle, mode or availability may move.",
)
@click.option(
    "--allow",
    "allowances",
    type=_parse_allowance,
    multiple=True,
    metavar="KIND=N",
    help=f"Allow N differences per 1,000 km outside those tolerances. Repeatable. Kinds: {', '.join(Kind)}.",
)
@click.option("--allow-no-adhesion", is_flag=True, help="Accept logs in which only the cycle is available.")
@click.option(
    "--report",
    "report_path",
    type=PATH_TYPE,
    metavar="F.html",
    help="Write an HTML report with a chart of each difference.",
)
@click.option(
    "--junit", "junit_path", type=PATH_TYPE, metavar="F.xml", help="Write JUnit XML, with one test per log."
)
@click.option(
    "--scheduler",
    "scheduler_address",
    metavar="ADDRESS",
    help="Run on this Dask cluster, instead of on all local cores.",
)
@log_channel_option
@config_option
@force_option
@json_option
def run_command(
    log_arguments: tuple[Path, ...],
    bundle_path: Path | None,
    baseline_path: Path | None,
    reference_path: Path | None,
    is_update: bool,
    onset_s: float,
    duration_s: float,
    transition_s: float,
    allowances: tuple[tuple[Kind, float], ...],
    allow_no_adhesion: bool,
    report_path: Path | None,
    junit_path: Path | None,
    scheduler_address: str | None,
    channel: str | None,
    config_path: Path | None,
    force: bool,
    as_json: bool,
) -> None:
    """List what a candidate bundle, or this software, changes on recorded logs.

    LOGS are files or directories, and each file is one drive. The exit status is 0 within tolerance,
    1 outside it, and 2 if any log or reference could not be compared.
    """
    start_s = time.monotonic()
    input_paths = [*log_arguments, bundle_path, baseline_path, config_path]
    reject_path_conflicts(input_paths, [junit_path])
    reject_outputs_among_logs(log_arguments, [junit_path])
    validate_output(junit_path, JUNIT_XML, force)
    with record_junit_errors(junit_path, COMMAND):
        if baseline_path and reference_path:
            raise click.UsageError("--baseline and --reference are alternatives; specify one")
        if is_update and not reference_path:
            raise click.UsageError("--update needs --reference DIR")
        logs, config = find_logs(log_arguments), load_config(config_path)
        dbc_path = Path(config.input.dbc) if config.input.dbc else None
        reject_path_conflicts([*input_paths, dbc_path, *logs.names_by_path], [junit_path, report_path])
        reject_outputs_among_logs(log_arguments, [report_path])
        validate_output(report_path, COMPARISON_REPORT, force)
        setup = ComparisonSetup(
            candidate=load_bundle(bundle_path),
            baseline=None if reference_path else load_bundle(baseline_path),
            config=config,
            layouts=load_layouts(dbc_path),
            input_settings=build_input_settings(config, channel),
            tolerances=Tolerances(onset_s, duration_s, transition_s, dict(allowances)),
            is_update=is_update,
            has_charts=report_path is not None,
            requires_adhesion=not allow_no_adhesion,
        )
        comparison, charts = compare_logs(
            logs,
            setup,
            ReferenceDirectory(reference_path) if reference_path else None,
            force=force,
            scheduler_address=scheduler_address,
            progress=show_progress,
        )
        if report_path:
            write_report(report_path, comparison, charts)
        (print_json if as_json else _print_comparison)(comparison)
        if junit_path:
            write_junit(junit_path, COMMAND, [build_junit_suite(comparison, time.monotonic() - start_s)])
    outcome_text = sanitise_text(text.format_outcome(comparison))
    if comparison.outcome == "error":
        raise InputError(f"no reference was changed. {outcome_text}" if is_update else outcome_text)
    if comparison.outcome == "failed":
        raise CheckFailedError(outcome_text)
    if not as_json:
        click.echo(f"\n{comparison.outcome.capitalize()}: {outcome_text}")


def _print_comparison(comparison: Comparison) -> None:
    errors = [("Error", f"{log.name}: {log.error}") for log in comparison.logs if log.error]
    notes = [("Note", f"{log.name}: {note}") for log in comparison.logs for note in log.notes]
    print_fields(text.format_summary_fields(comparison) + errors[:MAX_ROWS_SHOWN] + notes[:MAX_ROWS_SHOWN])
    _print_omitted_count(max(len(errors) - MAX_ROWS_SHOWN, 0) + max(len(notes) - MAX_ROWS_SHOWN, 0))
    entries = [(log.name, difference) for log in comparison.logs for difference in log.differences]
    if not entries:
        return
    click.echo()
    print_table(text.TOTAL_HEADINGS, text.format_total_rows(comparison))
    click.echo()
    entries.sort(key=lambda entry: (not comparison.is_failure(entry[1]), rank_difference(entry[1])))
    print_table(
        ("Log", *text.DIFFERENCE_HEADINGS),
        (
            [name, *text.format_difference_cells(comparison, difference)]
            for name, difference in entries[:MAX_ROWS_SHOWN]
        ),
    )
    _print_omitted_count(len(entries) - MAX_ROWS_SHOWN)


def _print_omitted_count(omitted_count: int) -> None:
    if omitted_count > 0:
        click.echo(f"and {omitted_count:,} more, which --report and --json list")
