"""The result of `fleet`."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from haulsense.decisions import Cycle
from haulsense.errors import InputError
from haulsense.fleet.aggregator import FleetAggregator
from haulsense.fleet.reader import FleetRecord, InputStatistics, iter_records
from haulsense.fleet.sensor_faults import flag_sensor_faults
from haulsense.fleet.spots import SpotTable, convert_time
from haulsense.fleet.totals import TruckTotals
from haulsense.progress import ProgressCallback


class TruckSummary(msgspec.Struct, frozen=True):
    truck: str
    distance_km: float
    trip_count: int
    cycle_shares: dict[str, float]  # of the distance with a recognised cycle
    available_share: float | None
    warning_count: int
    warnings_per_1000_km: float | None
    low_grip_count: int
    spot_count: int
    unconfirmed_spot_count: int
    likely_sensor_fault: bool
    last_warning: datetime | None
    last_contact: datetime | None
    healthy: bool | None = None  # this field and the following are from the latest health record
    faults: list[str] = []
    release: int | None = None
    bundle_sha256: str | None = None
    software_version: str | None = None
    dropped_count: int = 0


class ReleaseSummary(msgspec.Struct, frozen=True):
    release: int
    truck_count: int
    distance_km: float
    warning_count: int
    warnings_per_1000_km: float | None


class Fleet(NamedTuple):
    input: InputStatistics
    trucks: list[TruckSummary]
    releases: list[ReleaseSummary]
    spots: SpotTable


def summarise_files(paths: Sequence[Path], advance: ProgressCallback) -> Fleet:
    aggregator = FleetAggregator()
    for path in paths:
        aggregator.add_records(iter_records(path, aggregator.statistics, advance))
    return _build_fleet(aggregator)


def summarise_records(records: Iterable[FleetRecord]) -> Fleet:
    aggregator = FleetAggregator()
    aggregator.add_records(records)
    return _build_fleet(aggregator)


def _build_fleet(aggregator: FleetAggregator) -> Fleet:
    aggregator.finish_input()
    statistics, trucks = aggregator.statistics, aggregator.trucks
    if not trucks:
        cause = f"; {statistics.notes[0]}" if statistics.notes else ""
        raise InputError(
            f"no records were found{cause}; pass UTF-8 output of watch, replay --records or mosquitto_sub"
        )
    if count := aggregator.unlocated_count:
        statistics.notes.append(f"the spots omit {count:,} warning{'s' * (count > 1)} without a position")
    if count := aggregator.unknown_kind_count:
        statistics.notes.append(f"ignored {count:,} record{'s' * (count > 1)} of an unknown kind")
    spots = SpotTable(aggregator.warnings.sort_rows(), list(trucks))
    spot_counts, unconfirmed_counts = spots.count_spots_by_truck()
    distances_km = np.array([totals.rate.distance_km + totals.uncounted_km for totals in trucks.values()])
    flags = flag_sensor_faults(spot_counts, unconfirmed_counts, distances_km)
    spots.flagged_trucks = {name for name, totals in trucks.items() if flags[totals.index]}
    return Fleet(
        statistics,
        [
            _summarise_truck(
                name,
                totals,
                spot_counts.item(totals.index),
                unconfirmed_counts.item(totals.index),
                name in spots.flagged_trucks,
            )
            for name, totals in sorted(trucks.items())
        ],
        [
            ReleaseSummary(
                release,
                len(totals.trucks),
                round(totals.distance_km, 3),
                totals.warning_count,
                totals.compute_rate(),
            )
            for release, totals in sorted(aggregator.releases.items())
        ],
        spots,
    )


def _summarise_truck(
    name: str, totals: TruckTotals, spot_count: int, unconfirmed_count: int, is_flagged: bool
) -> TruckSummary:
    cycle_km = {
        cycle.label: distance_km
        for cycle in Cycle
        if cycle < Cycle.ERROR and (distance_km := totals.cycle_km.get(cycle.label))
    }
    summary = TruckSummary(
        truck=name,
        distance_km=round(totals.distance_km, 3),
        trip_count=totals.trip_count,
        cycle_shares={
            label: round(part_km / sum(cycle_km.values()), 3) for label, part_km in cycle_km.items()
        },
        available_share=round(totals.available_s / totals.moving_s, 3) if totals.moving_s else None,
        warning_count=totals.warning_count,
        warnings_per_1000_km=totals.compute_rate(),
        low_grip_count=totals.low_grip_count,
        spot_count=spot_count,
        unconfirmed_spot_count=unconfirmed_count,
        likely_sensor_fault=is_flagged,
        last_warning=convert_time(totals.last_warning_s),
        last_contact=convert_time(totals.last_contact_s),
    )
    if (health := totals.health) is None:
        return summary
    return msgspec.structs.replace(
        summary,
        healthy=health.healthy,
        faults=health.faults or [],
        release=health.release,
        bundle_sha256=health.bundle_sha256,
        software_version=health.software_version,
        dropped_count=health.dropped_count,
    )
