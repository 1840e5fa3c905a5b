"""Running totals for one truck and for one bundle release."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

from haulsense.fleet.reader import FleetRecord


@dataclass(slots=True)
class RateTotals:
    """Warnings and distance from the same trips, so that a trip that has not ended distorts no rate."""

    distance_km: float = 0.0
    warning_count: int = 0
    trucks: set[str] = field(default_factory=set)

    def compute_rate(self) -> float | None:
        """Return the warnings per 1,000 km."""
        return round(1000 * self.warning_count / self.distance_km, 2) if self.distance_km else None


@dataclass(slots=True)
class TruckTotals:
    index: int
    trip_count: int = 0
    distance_km: float = 0.0
    cycle_km: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    moving_s: float = 0.0
    available_s: float = 0.0
    warning_count: int = 0
    low_grip_count: int = 0
    rate: RateTotals = field(default_factory=RateTotals)
    uncounted_km: float = 0.0  # of trips without `releases`, which a back end's export may omit
    last_contact_s: float = -math.inf
    last_warning_s: float = -math.inf
    health: FleetRecord | None = None
    health_order: tuple[float, float, str] = (-math.inf, -math.inf, "")

    def compute_rate(self) -> float | None:
        if self.uncounted_km:
            return RateTotals(self.distance_km, self.warning_count).compute_rate()
        return self.rate.compute_rate()

    def add_trip(self, trip: FleetRecord) -> None:
        self.trip_count += 1
        self.distance_km += trip.distance_km
        for cycle, distance_km in (trip.cycle_km or {}).items():
            self.cycle_km[cycle] += distance_km
        self.moving_s += trip.moving_s
        self.available_s += trip.moving_s * (trip.available_share or 0.0)

    def add_health(self, health: FleetRecord, time_s: float) -> None:
        if (order := (time_s, health.monotonic_s or 0.0, health.id)) > self.health_order:
            self.health, self.health_order = health, order
