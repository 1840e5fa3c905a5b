"""Builds the records of a drive from its decisions, for the daemon and for `replay`. It does no I/O."""

import math
from collections.abc import Callable
from importlib.metadata import version
from typing import NamedTuple

from haulsense.decisions import Decision, Mode
from haulsense.messages import ADHESION_PERIOD_S
from haulsense.records.intervals import OpenLowGrip, OpenTrip, OpenWarning
from haulsense.records.position import PositionTracker
from haulsense.records.schema import HealthRecord, ModeRecord, Record, WarningRecord, WarningStartRecord
from haulsense.records.session import Session
from haulsense.records.timeline import Timeline

TRIP_TIMEOUT_S = 300.0
MAX_STEP_S = 2 * ADHESION_PERIOD_S  # after a longer interval between decisions, the engine has restarted
ACTIVE_INPUT_AGE_S = 1.0  # stopping with more recent input truncates the trip


class DecisionSample(NamedTuple):
    decision: Decision
    received_s: float  # the time of the engine's latest input frame
    release: int


class GatewayHealth(NamedTuple):
    faults: list[str]
    release: int
    bundle_sha256: str
    on_trial: bool = False
    dropped_count: int = 0


class RecordBuilder:
    """Passes each complete record to `on_record`. All times are engine times."""

    def __init__(self, session: Session, on_record: Callable[[Record], object]) -> None:
        self.session, self.positions = session, PositionTracker()
        self.find_event_name: Callable[[float], str | None] = lambda start_s: None
        self._on_record = on_record
        self._software_version = version("haulsense")
        self._timeline = Timeline()
        self._warning: OpenWarning | None = None
        self._low_grip: OpenLowGrip | None = None
        self._trip: OpenTrip | None = None
        self._mode = Mode.NOT_AVAILABLE
        # The engine outputs decisions for 5 s after its last input. A trip omits those that no frame follows.
        self._unconfirmed_samples: list[DecisionSample] = []
        self._confirmed_s = self._received_s = -math.inf

    @property
    def has_open_warning(self) -> bool:
        return self._warning is not None

    def add_sample(self, sample: DecisionSample) -> None:
        time_s, samples = sample.decision.time_s, self._unconfirmed_samples
        if samples and sample.received_s != self._received_s:
            if 0 <= time_s - samples[-1].decision.time_s <= MAX_STEP_S:
                for confirmed_sample in samples:
                    self._extend_trip(confirmed_sample)
            samples.clear()
        self.advance_time(time_s)
        if self._trip is None:
            self._trip, self._confirmed_s = OpenTrip(self.session.allocate_id(), time_s), time_s
        self._received_s = sample.received_s
        samples.append(sample)
        self._update_warning(sample, self._trip)

    def advance_time(self, time_s: float) -> None:
        """End the trip after `TRIP_TIMEOUT_S` without input, or after a backward clock step of that size."""
        if self._trip and abs(time_s - self._received_s) >= TRIP_TIMEOUT_S:
            self.close_intervals(time_s)

    def close_intervals(self, time_s: float) -> None:
        """Output all open intervals. They are truncated if the bus is still active at `time_s`."""
        for record in self.list_open_records(truncated=abs(time_s - self._received_s) < ACTIVE_INPUT_AGE_S):
            self._on_record(record)
        self._warning = self._low_grip = self._trip = None
        self._timeline, self._mode = Timeline(), Mode.NOT_AVAILABLE
        self._unconfirmed_samples.clear()

    def list_open_records(self, truncated: bool = True) -> list[Record]:
        """Return the open intervals as they are now, with the identifiers that their final records have."""
        records: list[Record] = []
        if self._warning:
            records.append(self._build_warning_record(self._warning, truncated))
        if self._low_grip:
            records.append(self._low_grip.build_record(self.session, truncated))
        if self._trip and self._trip.has_motion:
            records.append(self._trip.build_record(self.session, truncated))
        return records

    def add_health(self, time_s: float, health: GatewayHealth, is_monotonic: bool) -> None:
        """If `time_s` `is_monotonic`, the record lets a reader date the session's undated records."""
        header = self.session.build_header(time_s)
        if is_monotonic:
            header["monotonic_s"] = round(time_s, 3)
        self._on_record(
            HealthRecord(
                **header,
                healthy=not health.faults,
                software_version=self._software_version,
                **health._asdict(),
            )
        )

    def _update_warning(self, sample: DecisionSample, trip: OpenTrip) -> None:
        timeline, time_s = self._timeline, sample.decision.time_s
        timeline.add_decisions((sample.decision,), trip.start_s, 0.0)
        if self._warning and (len(timeline.warnings) > 1 or not timeline.has_open_warning):
            self._on_record(self._build_warning_record(self._warning, truncated=False))
            self._warning = None
            del timeline.warnings[0]
        if timeline.warnings and not self._warning:
            position, values = self.positions.get_position(time_s), timeline.warnings[0]
            self._warning = OpenWarning(self.session.allocate_id(), time_s, position, sample.release)
            trip.get_release_totals(sample.release).warning_count += 1
            self._on_record(
                WarningStartRecord(
                    **self.session.build_header(time_s),
                    warning_id=self._warning.record_id,
                    status=values.status,
                    wheel=values.wheel,
                    cause=values.cause,
                    speed_kmh=values.speed_kmh,
                )
            )

    def _build_warning_record(self, warning: OpenWarning, truncated: bool) -> WarningRecord:
        event_name = self.find_event_name(warning.start_s)
        return warning.build_record(self.session, self._timeline.warnings[0], event_name, truncated)

    def _extend_trip(self, sample: DecisionSample) -> None:
        assert self._trip
        decision = sample.decision
        elapsed_s, self._confirmed_s = max(decision.time_s - self._confirmed_s, 0.0), decision.time_s
        step_s = elapsed_s if elapsed_s <= MAX_STEP_S else 0.0
        distance_km = (decision.driving.speed_kmh or 0.0) * step_s / 3600
        self._trip.duration_s += elapsed_s
        self._trip.add_step(decision, step_s, distance_km, sample.release)
        if self._low_grip:
            self._low_grip.add_step(decision, elapsed_s, distance_km)
        self._update_mode(decision)

    def _update_mode(self, decision: Decision) -> None:
        time_s, _, driving = decision
        if self._low_grip and driving.mode is not Mode.LOW_GRIP:
            self._on_record(self._low_grip.build_record(self.session, truncated=False))
            self._low_grip = None
        elif not self._low_grip and driving.mode is Mode.LOW_GRIP:
            position = self.positions.get_position(time_s)
            self._low_grip = OpenLowGrip(self.session.allocate_id(), time_s, position)
        if driving.mode not in (self._mode, Mode.NOT_AVAILABLE):
            self._on_record(
                ModeRecord(
                    **self.session.build_header(time_s),
                    mode=driving.mode.label,
                    previous_mode=self._mode.label,
                    cycle=driving.cycle.label,
                )
            )
            self._mode = driving.mode
