"""haulsense fleet"""

from itertools import islice
from pathlib import Path

import click

from haulsense.cli.options import PATH_TYPE, force_option, json_option
from haulsense.cli.terminal import print_fields, print_table, show_progress
from haulsense.files import reject_path_conflicts, validate_output
from haulsense.fleet import outputs, tables
from haulsense.fleet.reader import list_record_files
from haulsense.fleet.summary import Fleet, summarise_files

MAX_SPOTS_SHOWN = 10


@click.command("fleet")
@click.argument("paths", nargs=-1, required=True, type=PATH_TYPE, metavar="RECORDS...")
@click.option(
    "--report", type=PATH_TYPE, metavar="F.html", help="Write a page with a map. It needs no network."
)
@click.option("--geojson", type=PATH_TYPE, metavar="F", help="Write the slippery spots as GeoJSON points.")
@force_option
@json_option
def run_command(
    paths: tuple[Path, ...], report: Path | None, geojson: Path | None, force: bool, as_json: bool
) -> None:
    """Summarise many trucks' records, and find the slippery spots.

    RECORDS are files or directories, optionally gzipped, from watch, replay --records or mosquitto_sub.
    - is standard input. Duplicates and order have no effect.
    """
    files = list_record_files(paths, outputs.is_fleet_output)
    reject_path_conflicts(files, [report, geojson])
    validate_output(report, outputs.FLEET_REPORT, force)
    validate_output(geojson, outputs.SPOT_GEOJSON, force)
    with show_progress("Reading", None, " records") as advance:
        fleet = summarise_files(files, advance)
    if report:
        outputs.write_fleet_page(report, fleet)
    if geojson:
        outputs.write_geojson(geojson, fleet)
    if as_json:
        for chunk in outputs.iter_json_chunks(fleet):
            click.echo(chunk, nl=False)
    else:
        _print_fleet(fleet)


def _print_fleet(fleet: Fleet) -> None:
    print_fields(tables.format_overview_fields(fleet))
    for headings, rows in (
        (tables.TRUCK_HEADINGS, list(map(tables.format_truck_cells, fleet.trucks))),
        (tables.RELEASE_HEADINGS, list(map(tables.format_release_cells, fleet.releases))),
        (tables.SPOT_HEADINGS, list(map(tables.format_spot_cells, islice(fleet.spots, MAX_SPOTS_SHOWN)))),
    ):
        if rows:
            click.echo()
            print_table(headings, rows)
    if (omitted_count := len(fleet.spots) - MAX_SPOTS_SHOWN) > 0:
        click.echo(f"and {omitted_count:,} more, which --report, --geojson and --json list")
