"""The `haulsense demo` subcommand."""

from importlib.util import find_spec
from pathlib import Path

import click

from haulsense.cli.options import (
    PATH_TYPE,
    bundle_option,
    config_option,
    force_option,
    json_option,
    print_json,
)
from haulsense.cli.summary import print_summary
from haulsense.decisions import Decision
from haulsense.engine.factory import open_engine
from haulsense.files import reject_path_conflicts, validate_output
from haulsense.fleet.outputs import FLEET_REPORT, write_fleet_page
from haulsense.fleet.reader import decode_record
from haulsense.fleet.summary import summarise_records
from haulsense.records.schema import encode_record
from haulsense.replay.output_types import DRIVE_REPORT
from haulsense.replay.run import replay_frames
from haulsense_bundle.paths import is_file, path_exists
from haulsense_train.simulator.demo_fleet import generate_fleet_records
from haulsense_train.simulator.grip_drives import generate_random_drives
from haulsense_train.simulator.presets import DRIVE_PRESETS

DEFAULT_REPORT_PATH = Path("haulsense-demo.html")
FLEET_TITLE = "An invented fleet that repeats the simulated drive"
REPORT_TITLE = "A simulated drive through town, country, motorway and snow"


@click.command("demo")
@click.option(
    "--report",
    "report_path",
    type=PATH_TYPE,
    metavar="F.html",
    help=f"Output path of the report.  [default: {DEFAULT_REPORT_PATH}]",
)
@click.option(
    "--fleet-report",
    "fleet_path",
    type=PATH_TYPE,
    metavar="F.html",
    help="Output path of the fleet page.  [default: the report's, with -fleet]",
)
@click.option(
    "--seed",
    type=click.IntRange(0),
    default=0,
    show_default=True,
    help="Random seed for the truck and the road.",
)
@config_option
@bundle_option
@force_option
@json_option
def run_command(
    report_path: Path | None,
    fleet_path: Path | None,
    seed: int,
    config_path: Path | None,
    bundle_path: Path | None,
    force: bool,
    as_json: bool,
) -> None:
    """Simulate a drive on urban, suburban, expressway and snow-covered roads, and print the decisions."""
    fleet_path = fleet_path or _derive_fleet_path(report_path or DEFAULT_REPORT_PATH)
    if report_path is None and find_spec("plotly"):
        report_path = DEFAULT_REPORT_PATH
    reject_path_conflicts([config_path, bundle_path], [report_path, fleet_path])
    validate_output(report_path, DRIVE_REPORT, force)
    validate_output(fleet_path, FLEET_REPORT, force)
    engine = open_engine(bundle_path, config_path)
    decisions: list[Decision] = []
    engine.on_decision = decisions.append
    planner, duration_s = DRIVE_PRESETS["tour"]
    if not as_json:
        click.echo(f"Simulating {duration_s / 60:.0f} minutes of driving...\n")
    (drive,) = generate_random_drives(planner, [[seed]], duration_s, "full")
    result = replay_frames(drive.traffic, REPORT_TITLE, engine)
    if report_path:
        result.write_report(report_path, force=force)
    if fleet_path:
        records = generate_fleet_records(decisions, engine.models)
        fleet = summarise_records(decode_record(encode_record(record)) for record in records)
        write_fleet_page(fleet_path, fleet, FLEET_TITLE)
    if as_json:
        print_json(result.summary)
        return
    print_summary(result.summary)
    click.echo(
        f"\nOpen {report_path} for the charts."
        if report_path
        else "\nFor charts, run: pip install '.[report]'"
    )
    if fleet_path:
        click.echo(f"Open {fleet_path} for a fleet's map of slippery spots.")


def _derive_fleet_path(report_path: Path) -> Path | None:
    """Return None for a device or a pipe."""
    if report_path.is_relative_to("/dev") or (path_exists(report_path) and not is_file(report_path)):
        return None
    return report_path.with_name(f"{report_path.stem}-fleet.html")
