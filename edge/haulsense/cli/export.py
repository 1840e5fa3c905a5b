"""haulsense export"""

from pathlib import Path

import click

from haulsense.cli.options import PATH_TYPE, config_option, force_option
from haulsense.config import load_config
from haulsense.files import DESCRIPTOR_DIRECTORIES, open_output_file, reject_path_conflicts, validate_output
from haulsense.formatting import format_duration, sanitise_text
from haulsense.logs.writer import write_log
from haulsense.receiver.bench_log import BENCH_LOG, EXPECTED_CSV, build_bench_log, derive_expected_path
from haulsense.receiver.dbc import EXPORTED_DBC, render_dbc
from haulsense.receiver.identifiers import Addressing

MAX_ADDRESS = 253


def _parse_address(value: str) -> int:
    try:
        address = int(value, 16 if value.lower().startswith("0x") else 10)
    except ValueError:
        address = -1
    if not 0 <= address <= MAX_ADDRESS:
        raise ValueError(f"{value!r} is not an address from 0 to {MAX_ADDRESS}, such as 128 or 0x80")
    return address


address_option = click.option(
    "--address",
    type=_parse_address,
    metavar="A",
    help="Source address.  [default: node.address of --config, or 128]",
)


@click.group("export")
def run_command() -> None:
    """Write the DBC or a bench log for a receiving ECU or display."""


@run_command.command("dbc")
@click.option("--out", "path", type=PATH_TYPE, required=True, metavar="F.dbc", help="Output file.")
@address_option
@config_option
@force_option
def export_dbc(path: Path, address: int | None, config_path: Path | None, force: bool) -> None:
    """Write a DBC file of our messages, with the configured PGNs."""
    addressing = _load_addressing(config_path, address)
    reject_path_conflicts([config_path], [path])
    validate_output(path, EXPORTED_DBC, force)
    with open_output_file(path) as file:
        file.write(render_dbc(addressing))
    click.echo(sanitise_text(f"Wrote {path}, with {addressing}"), err=True)


@run_command.command("bench-log")
@click.option(
    "--out", "path", type=PATH_TYPE, required=True, metavar="F.log", help="Output file, in candump format."
)
@click.option(
    "--expected",
    "expected_path",
    type=PATH_TYPE,
    metavar="F.csv",
    help="Expected results.  [default: F.expected.csv]",
)
@address_option
@config_option
@force_option
def export_bench_log(
    path: Path, expected_path: Path | None, address: int | None, config_path: Path | None, force: bool
) -> None:
    """Write a log that tests a receiver, and its expected results.

    The log has false warnings, so play it only on a bench.
    """
    addressing = _load_addressing(config_path, address)
    validate_output(path, BENCH_LOG, force)
    if expected_path is None and path.parent in (Path("/dev"), *DESCRIPTOR_DIRECTORIES):
        raise click.UsageError(f"--out {path} needs --expected F.csv")
    expected_path = expected_path or derive_expected_path(path)
    reject_path_conflicts([config_path], [path, expected_path])
    validate_output(expected_path, EXPECTED_CSV, force)
    frames, expected_csv = build_bench_log(addressing)
    with open_output_file(expected_path) as file:
        file.write(expected_csv)
        write_log(path, frames)
    duration_text = format_duration(frames[-1][0])
    click.echo(
        sanitise_text(f"Wrote {path} ({duration_text}) and {expected_path}, with {addressing}"), err=True
    )


def _load_addressing(config_path: Path | None, address: int | None) -> Addressing:
    config = load_config(config_path)
    source_address = config.node.address if address is None else address
    return Addressing(config.output.adhesion_pgn, config.output.driving_pgn, source_address)
