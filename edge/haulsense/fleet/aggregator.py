"""Accumulates records in any order. It keeps a hash of each, and a row for each warning with a position."""

from array import array
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from haulsense.fleet.reader import FleetRecord, InputStatistics
from haulsense.fleet.totals import RateTotals, TruckTotals
from haulsense.fleet.warning_table import UNDATED_S, WarningTable
from haulsense.records.schema import RECORD_KINDS
from haulsense.records.session import MAX_TIME_S, MIN_LOG_TIME_S


@dataclass(slots=True)
class _SessionClock:
    """Dates the records that a session made before its clock was set, from a later health record."""

    anchor: tuple[float, float] | None = None  # a monotonic time, and its Unix time
    last_monotonic_s: float = UNDATED_S
    last_warning_s: float = UNDATED_S
    warning_indices: array[int] = field(default_factory=lambda: array("q"))
    warning_times_s: array[float] = field(default_factory=lambda: array("d"))


class FleetAggregator:
    def __init__(self) -> None:
        self.statistics, self.warnings = InputStatistics(), WarningTable()
        self.trucks: dict[str, TruckTotals] = {}
        self.releases: defaultdict[int, RateTotals] = defaultdict(RateTotals)
        self.unlocated_count = self.unknown_kind_count = 0
        self._record_hashes: set[int] = set()
        self._truncated_records: dict[int, FleetRecord] = {}
        self._clocks: defaultdict[tuple[str, str], _SessionClock] = defaultdict(_SessionClock)

    def add_records(self, records: Iterable[FleetRecord]) -> None:
        record_hashes, statistics = self._record_hashes, self.statistics
        for record in records:
            record_hash = hash((record.truck, record.id or repr(record)))
            if record_hash in record_hashes:
                statistics.duplicate_count += 1
            elif record.truncated:  # `watch` may have printed the complete record just before a crash
                statistics.duplicate_count += record_hash in self._truncated_records
                self._truncated_records[record_hash] = record
            else:
                record_hashes.add(record_hash)
                self._count_record(record)

    def finish_input(self) -> None:
        """Call once, after the last record."""
        for record_hash, record in self._truncated_records.items():
            if record_hash in self._record_hashes:
                self.statistics.duplicate_count += 1
            else:
                self._count_record(record)
        self._record_hashes, self._truncated_records = set(), {}
        for (truck, _), clock in self._clocks.items():
            if clock.anchor:
                origin_s, totals = clock.anchor[1] - clock.anchor[0], self.trucks[truck]
                totals.last_contact_s = max(totals.last_contact_s, origin_s + clock.last_monotonic_s)
                totals.last_warning_s = max(totals.last_warning_s, origin_s + clock.last_warning_s)
                for index, monotonic_s in zip(clock.warning_indices, clock.warning_times_s, strict=True):
                    self.warnings.set_time(index, origin_s + monotonic_s)
        self._clocks.clear()

    def _count_record(self, record: FleetRecord) -> None:
        self.statistics.record_count += 1
        if (truck := self.trucks.get(record.truck)) is None:
            truck = self.trucks[record.truck] = TruckTotals(len(self.trucks))
        time_s = record.time.timestamp() if record.time else UNDATED_S
        if not MIN_LOG_TIME_S <= time_s < MAX_TIME_S:
            time_s = UNDATED_S
        truck.last_contact_s = max(truck.last_contact_s, time_s + record.duration_s)
        row_index = None
        match record.kind:
            case "warning":
                truck.warning_count += 1
                truck.last_warning_s = max(truck.last_warning_s, time_s)
                if record.latitude is None or record.longitude is None:
                    self.unlocated_count += 1
                else:
                    row_index = self.warnings.add_warning(record, time_s, truck.index)
            case "low_grip":
                truck.low_grip_count += 1
            case "trip":
                truck.add_trip(record)
                self._add_trip_to_rates(record, truck)
            case "health":
                truck.add_health(record, time_s)
            case kind if kind not in RECORD_KINDS:
                self.unknown_kind_count += 1
        if record.monotonic_s is not None:
            self._update_clock(record, record.monotonic_s, time_s, row_index)

    def _add_trip_to_rates(self, trip: FleetRecord, truck: TruckTotals) -> None:
        if trip.available_share == 0:  # no warning was possible
            return
        if trip.releases is None:
            truck.uncounted_km += trip.distance_km
        for part in trip.releases or ():
            for totals in truck.rate, self.releases[part.release]:
                totals.distance_km += part.distance_km
                totals.warning_count += part.warning_count
                totals.trucks.add(trip.truck)

    def _update_clock(
        self, record: FleetRecord, monotonic_s: float, time_s: float, row_index: int | None
    ) -> None:
        clock = self._clocks[record.truck, record.id.rpartition("-")[0]]
        if time_s != UNDATED_S:
            clock.anchor = max(clock.anchor or (monotonic_s, time_s), (monotonic_s, time_s))
            return
        clock.last_monotonic_s = max(clock.last_monotonic_s, monotonic_s + record.duration_s)
        if record.kind == "warning":
            clock.last_warning_s = max(clock.last_warning_s, monotonic_s)
        if row_index is not None:
            clock.warning_indices.append(row_index)
            clock.warning_times_s.append(monotonic_s)
