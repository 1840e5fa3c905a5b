"""The `haulsense simulate` subcommand."""

import csv
import io
import math
from pathlib import Path
from typing import BinaryIO

import click
import numpy as np

from haulsense.cli.options import force_option, json_option, print_json
from haulsense.decisions import Status
from haulsense.files import open_output_file
from haulsense.logs.writer import write_log
from haulsense_train.cli.simulation_files import derive_ground_truth_path, validate_simulation_outputs
from haulsense_train.simulator.dynamics import Motion
from haulsense_train.simulator.grip_drives import generate_random_drives
from haulsense_train.simulator.presets import DRIVE_PRESETS
from haulsense_train.simulator.script import RATE_HZ
from haulsense_train.simulator.sensors import BUS_PROFILES
from haulsense_train.simulator.tyres import Surface

MAX_DURATION_MINUTES = 240


@click.command("simulate")
@click.option(
    "--out",
    "output_path",
    type=click.Path(dir_okay=False, path_type=Path),
    default="haulsense-simulated.log",  # avoids overwriting a real log
    show_default=True,
    help="Output path of the log; a .gz suffix enables compression.",
)
@click.option(
    "--drive", "drive_name", type=click.Choice(list(DRIVE_PRESETS)), default="tour", show_default=True
)
@click.option(
    "--profile",
    type=click.Choice(list(BUS_PROFILES)),
    default="full",
    show_default=True,
    help="Signals available on the bus. full and hrw have HRW; full and ebs have gear, VDC2 and weight.",
)
@click.option(
    "--minutes",
    "duration_minutes",
    type=click.FloatRange(0.1, MAX_DURATION_MINUTES),
    help="Override the drive's default duration.",
)
@click.option(
    "--seed",
    type=click.IntRange(0),
    default=0,
    show_default=True,
    help="Random seed for the truck and the road.",
)
@force_option
@json_option
def run_command(
    output_path: Path,
    drive_name: str,
    profile: str,
    duration_minutes: float | None,
    seed: int,
    force: bool,
    as_json: bool,
) -> None:
    """Write a simulated drive as a candump log, and its ground truth as CSV in the same directory."""
    if duration_minutes is not None and math.isnan(duration_minutes):
        raise click.UsageError("--minutes must be a number, not NaN.")
    planner, default_duration_s = DRIVE_PRESETS[drive_name]
    ground_truth_path = derive_ground_truth_path(output_path)
    validate_simulation_outputs(output_path, ground_truth_path, force)
    with open_output_file(ground_truth_path) as ground_truth_file:
        (drive,) = generate_random_drives(
            planner, [[seed]], 60 * duration_minutes if duration_minutes else default_duration_s, profile
        )
        _write_ground_truth(ground_truth_file, drive.motion)
        write_log(output_path, drive.traffic)
    truck, distance_km = drive.script.truck, float(drive.motion["speed_ms"].sum()) / RATE_HZ / 1000
    if as_json:
        print_json(
            {
                "log": str(output_path),
                "truth": str(ground_truth_path),
                "frames": len(drive.traffic),
                "distance_km": round(distance_km, 2),
            }
        )
        return
    layout = ("electric " if drive.script.electric_drive else "") + drive.script.chassis.layout
    gears = f"{len(truck.gear_ratios)} gears" if len(truck.gear_ratios) > 1 else "1 gear"
    click.echo(
        f"A {truck.mass_kg / 1000:.0f} t {layout} with {gears} "
        f"drove {distance_km:.1f} km. Wrote {len(drive.traffic):,} frames to {output_path} "
        f"and the ground truth to {ground_truth_path}."
    )


def _write_ground_truth(file: BinaryIO, motion: Motion) -> None:
    surface_names = np.array([surface.name.lower() for surface in Surface])
    status_labels = np.array([Status(value).label for value in range(4)])
    numeric_columns = {
        "time_s": np.arange(len(motion["status"])) / RATE_HZ,
        "speed_kmh": 3.6 * motion["speed_ms"],
        "utilisation": motion["utilisation"],
        "peak_friction": motion["peak"],
    }
    columns = {name: values.astype(float).round(3) for name, values in numeric_columns.items()}
    columns["status"] = status_labels[motion["status"]]
    columns |= {f"surface_{side}": surface_names[motion[side]] for side in ("left", "right")}
    if "lateral_slip" in motion:
        columns["lateral_share"] = motion["lateral_share"].astype(float).round(3)
    text_file = io.TextIOWrapper(file, "utf-8", newline="")
    writer = csv.writer(text_file, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(zip(*(values.tolist() for values in columns.values()), strict=True))
    text_file.detach()  # flushes, so that a write error occurs before the log is replaced
