"""Records of an invented fleet: the decisions of one simulated drive, repeated on several roads."""

import math
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from haulsense.decisions import Decision
from haulsense.inference.models import Models
from haulsense.messages import ADHESION_PERIOD_S
from haulsense.records.builder import DecisionSample, GatewayHealth, RecordBuilder
from haulsense.records.schema import Record
from haulsense.records.session import Session

START_TIME_S = datetime(2027, 1, 5, 4, 30, tzinfo=UTC).timestamp()
DEPARTURE_INTERVAL_S = 1500.0
KM_PER_DEGREE = 111.2
DEPOT_LATITUDE, DEPOT_LONGITUDE = 61.12, 10.47


class Route(NamedTuple):
    truck: str
    bearing_degrees: float  # from the depot


# Truck 107 warns on roads on which no other truck does, as a truck with a faulty sensor would.
ROUTES = (
    *(Route(f"truck-{number}", 320) for number in (101, 102, 103, 104)),
    *(Route(f"truck-{number}", 75) for number in (105, 106)),
    *(Route("truck-107", bearing_degrees) for bearing_degrees in (130, 190, 245)),
)


def generate_fleet_records(decisions: Sequence[Decision], models: Models) -> Iterator[Record]:
    for index, route in enumerate(ROUTES):
        records: list[Record] = []
        session = Session(route.truck, f"demo{index}", START_TIME_S + index * DEPARTURE_INTERVAL_S)
        builder, distance_km = RecordBuilder(session, records.append), 0.0
        builder.add_health(0.0, GatewayHealth([], models.release, models.sha256), is_monotonic=False)
        for decision in decisions:
            distance_km += (decision.driving.speed_kmh or 0.0) * ADHESION_PERIOD_S / 3600
            builder.positions.add_fix(decision.time_s, *_compute_position(route, distance_km))
            builder.add_sample(DecisionSample(decision, decision.time_s, models.release))
        builder.close_intervals(math.inf)
        yield from records


def _compute_position(route: Route, distance_km: float) -> tuple[float, float]:
    bearing_rad, distance_degrees = math.radians(route.bearing_degrees), distance_km / KM_PER_DEGREE
    return (
        DEPOT_LATITUDE + distance_degrees * math.cos(bearing_rad),
        DEPOT_LONGITUDE + distance_degrees * math.sin(bearing_rad) / math.cos(math.radians(DEPOT_LATITUDE)),
    )
