"""The state of an open warning, low-grip interval and trip, and its conversion to a record."""

from collections import defaultdict
from dataclasses import dataclass, field

from msgspec.structs import replace

from haulsense.decisions import Cycle, Decision
from haulsense.engine.input_state import MOVING_KMH
from haulsense.records.position import Position
from haulsense.records.schema import LowGripRecord, ReleaseTotals, TripRecord, WarningRecord
from haulsense.records.session import Session
from haulsense.records.timeline import GripWarning


@dataclass(slots=True)
class OpenWarning:
    record_id: str
    start_s: float
    position: Position
    release: int

    def build_record(
        self, session: Session, values: GripWarning, event_name: str | None, truncated: bool
    ) -> WarningRecord:
        return WarningRecord(
            **session.build_header(self.start_s, self.record_id),
            duration_s=values.duration_s,
            status=values.status,
            wheel=values.wheel,
            cause=values.cause,
            speed_kmh=values.speed_kmh,
            slip=values.slip,
            friction_in_use=values.friction_in_use,
            peak_friction=values.peak_friction,
            latitude=self.position.latitude,
            longitude=self.position.longitude,
            release=self.release,
            event=event_name,
            truncated=truncated,
        )


@dataclass(slots=True)
class OpenLowGrip:
    record_id: str
    start_s: float
    position: Position
    duration_s: float = 0.0
    distance_km: float = 0.0
    min_peak_friction: float | None = None

    def add_step(self, decision: Decision, step_s: float, distance_km: float) -> None:
        self.duration_s += step_s
        self.distance_km += distance_km
        if (friction := decision.adhesion.peak_friction) is not None:
            self.min_peak_friction = min(round(friction, 3), self.min_peak_friction or friction)

    def build_record(self, session: Session, truncated: bool) -> LowGripRecord:
        return LowGripRecord(
            **session.build_header(self.start_s, self.record_id),
            duration_s=round(self.duration_s, 1),
            distance_km=round(self.distance_km, 3),
            min_peak_friction=self.min_peak_friction,
            latitude=self.position.latitude,
            longitude=self.position.longitude,
            truncated=truncated,
        )


@dataclass(slots=True)
class OpenTrip:
    record_id: str
    start_s: float
    duration_s: float = 0.0  # includes the silent intervals, which the other times exclude
    moving_s: float = 0.0
    available_s: float = 0.0
    cycle_km: defaultdict[Cycle, float] = field(default_factory=lambda: defaultdict(float))
    cycle_s: defaultdict[Cycle, float] = field(default_factory=lambda: defaultdict(float))
    totals_by_release: dict[int, ReleaseTotals] = field(default_factory=dict)

    @property
    def has_motion(self) -> bool:
        """False while the ECUs are merely awake, which is no trip."""
        return self.moving_s > 0 or any(totals.warning_count for totals in self.totals_by_release.values())

    def get_release_totals(self, release: int) -> ReleaseTotals:
        return self.totals_by_release.setdefault(release, ReleaseTotals(release))

    def add_step(self, decision: Decision, step_s: float, distance_km: float, release: int) -> None:
        _, adhesion, driving = decision
        self.cycle_s[driving.cycle] += step_s
        self.cycle_km[driving.cycle] += distance_km
        self.get_release_totals(release).distance_km += distance_km
        if max(driving.speed_kmh or 0.0, (adhesion.wheel_speeds_kmh or (0.0,))[0]) > MOVING_KMH:
            self.moving_s += step_s
            if adhesion.reason is None:
                self.available_s += step_s

    def build_record(self, session: Session, truncated: bool) -> TripRecord:
        releases = self.totals_by_release.values()
        return TripRecord(
            **session.build_header(self.start_s, self.record_id),
            duration_s=round(self.duration_s, 1),
            moving_s=round(self.moving_s, 1),
            distance_km=round(sum(self.cycle_km.values(), 0.0), 3),
            cycle_km={cycle.label: round(total_km, 3) for cycle, total_km in sorted(self.cycle_km.items())},
            cycle_s={cycle.label: round(total_s, 1) for cycle, total_s in sorted(self.cycle_s.items())},
            available_share=round(self.available_s / self.moving_s, 3) if self.moving_s else None,
            warning_count=sum(totals.warning_count for totals in releases),
            releases=[replace(totals, distance_km=round(totals.distance_km, 3)) for totals in releases],
            truncated=truncated,
        )
