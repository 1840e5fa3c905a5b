"""Formats the result for the terminal and for the page. A heading that starts with ">" marks a number."""

from datetime import datetime

from haulsense.decisions import Cycle
from haulsense.fleet.spots import Spot
from haulsense.fleet.summary import Fleet, ReleaseSummary, TruckSummary
from haulsense.formatting import format_share

MAX_NOTE_COUNT = 10
CYCLE_LABELS = [cycle.label for cycle in Cycle if cycle < Cycle.ERROR]
TRUCK_HEADINGS = (
    "Truck",
    ">km",
    ">Urb/sub/exp/mix %",
    ">Warnings",
    ">Per 1,000 km",
    "Last warning, UTC",
    ">Release",
    "Last contact, UTC",
    "Health",
)
RELEASE_HEADINGS = (">Release", ">Trucks", ">km", ">Warnings", ">Per 1,000 km")
SPOT_HEADINGS = ("Spot", ">Trucks", ">Warnings", "Worst status", "Last warning, UTC")
MIN_AVAILABLE_SHARE = 0.9  # below this, few warnings are no evidence of good adhesion


def format_overview_fields(fleet: Fleet) -> list[tuple[str, str]]:
    statistics, trucks, spots = fleet.input, fleet.trucks, fleet.spots
    truck_counts = {
        "not healthy": sum(truck.healthy is False for truck in trucks),
        "with a likely sensor fault": sum(truck.likely_sensor_fault for truck in trucks),
    }
    notes = statistics.notes[:MAX_NOTE_COUNT]
    if omitted_count := len(statistics.notes) - len(notes):
        notes.append(f"and {omitted_count:,} more, which --json lists")
    return [
        (
            "Trucks",
            ", ".join(
                [f"{len(trucks):,}", *(f"{count:,} {text}" for text, count in truck_counts.items() if count)]
            ),
        ),
        ("Distance", f"{_format_number(sum(truck.distance_km for truck in trucks))} km"),
        ("Warnings", f"{sum(truck.warning_count for truck in trucks):,}"),
        (
            "Spots",
            f"{spots.confirmed_count:,} from several trucks, {len(spots) - spots.confirmed_count:,} from one",
        ),
        (
            "Records",
            f"{statistics.record_count:,}"
            + f", without {statistics.duplicate_count:,} repeated" * bool(statistics.duplicate_count),
        ),
        *(("Note", note) for note in notes),
    ]


def format_truck_cells(truck: TruckSummary) -> list[str]:
    shares = "/".join(f"{100 * truck.cycle_shares.get(label, 0):.0f}" for label in CYCLE_LABELS)
    return [
        truck.truck,
        _format_number(truck.distance_km),
        shares if truck.cycle_shares else "-",
        f"{truck.warning_count:,}",
        _format_number(truck.warnings_per_1000_km),
        _format_time(truck.last_warning) if truck.warning_count else "-",
        "-" if truck.release is None else str(truck.release),
        _format_time(truck.last_contact),
        "; ".join(list_truck_problems(truck)) or ("healthy" if truck.healthy else "unknown"),
    ]


def list_truck_problems(truck: TruckSummary) -> list[str]:
    problems = list(truck.faults or ["not healthy"] * (truck.healthy is False))
    if truck.likely_sensor_fault:
        problems.insert(
            0, f"likely sensor fault: alone at {truck.unconfirmed_spot_count:,} of {truck.spot_count:,} spots"
        )
    if truck.available_share is not None and truck.available_share < MIN_AVAILABLE_SHARE:
        problems.append(f"adhesion available for {format_share(truck.available_share)}")
    if truck.dropped_count:
        problems.append(f"{truck.dropped_count:,} records dropped")
    return problems


def format_release_cells(release: ReleaseSummary) -> list[str]:
    return [
        str(release.release),
        f"{release.truck_count:,}",
        _format_number(release.distance_km),
        f"{release.warning_count:,}",
        _format_number(release.warnings_per_1000_km),
    ]


def format_spot_cells(spot: Spot) -> list[str]:
    return [
        f"{spot.latitude:.4f}, {spot.longitude:.4f}",
        f"{spot.truck_count:,}",
        f"{spot.warning_count:,}",
        "likely sensor fault" if spot.likely_sensor_fault else spot.worst_status,
        _format_time(spot.last_time),
    ]


def _format_number(value: float | None) -> str:
    return "-" if value is None else f"{value:,.1f}"


def _format_time(time: datetime | None) -> str:
    return f"{time:%Y-%m-%d %H:%M}" if time else "clock not set"
