"""Drives the record builder from the daemon's loop. It never waits for the disk or the network."""

import math
import os
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from haulsense.bus.timebase import Timebase
from haulsense.config import FleetConfig
from haulsense.daemon.storage import Storage
from haulsense.daemon.telemetry.record_queue import Entry, RecordQueue
from haulsense.daemon.telemetry.truck_id import derive_truck_id
from haulsense.decisions import Decision
from haulsense.engine.state_machine import Engine
from haulsense.records.builder import DecisionSample, GatewayHealth, RecordBuilder
from haulsense.records.schema import Record, encode_record
from haulsense.records.session import Session

MIN_WALL_TIME_S = datetime(2026, 1, 1, tzinfo=UTC).timestamp()  # this software is newer
TRIP_CHECKPOINT_PERIOD_S = 10.0  # limits both the distance that a power cut loses, and flash writes
WARNING_CHECKPOINT_PERIOD_S = 0.5
WRITE_RETRY_PERIOD_S = 5.0
HEALTH_PERIOD_S = 3600.0
MIN_HEALTH_INTERVAL_S = 10.0  # limits the records from an intermittent fault
WRITE_JOB_NAME = "the record queue"


class Telemetry:
    def __init__(
        self, engine: Engine, config: FleetConfig, state_dir: Path, storage: Storage, timebase: Timebase
    ) -> None:
        self.on_payload: Callable[[bytes], None] = lambda payload: None
        self.get_delivery_state: Callable[[], str] = lambda: "no broker is configured"
        self.session = Session(
            config.truck or derive_truck_id(state_dir), os.urandom(8).hex(), min_time_s=MIN_WALL_TIME_S
        )
        self.builder = RecordBuilder(self.session, self._handle_record)
        self.queue = RecordQueue(state_dir, config.quota_mb)
        self.pending_samples: list[DecisionSample] = []
        self._engine, self._storage, self._timebase = engine, storage, timebase
        self._complete_entries: list[Entry] = []
        self._recovered_payloads: list[bytes] = []
        self._health_payloads: list[bytes] = []
        self._reported_health: tuple[GatewayHealth, bool] | None = None
        self._last_health_s = self._last_checkpoint_s = self._last_write_s = -math.inf
        self._update_origin()
        with suppress(OSError):  # the first write retries, and reports the error
            self._recovered_payloads = self.queue.recover_records()

    def list_initial_payloads(self) -> list[bytes]:
        """Return the records for a new `watch` client: those recovered at the start, and the last health."""
        return self._recovered_payloads + self._health_payloads

    def buffer_decision(self, decision: Decision) -> None:
        """Defer the work to `process_samples`, because the decision's frame has not been sent yet."""
        engine = self._engine
        self.pending_samples.append(DecisionSample(decision, engine.received_s, engine.models.release))

    def process_samples(self) -> None:
        self._update_origin()
        for sample in self.pending_samples:
            self.builder.add_sample(sample)
        self.pending_samples.clear()
        if self._complete_entries:
            self._store_records(self._timebase.clock())

    def run_periodic_tasks(self, input_time_s: float, health: GatewayHealth) -> None:
        """`input_time_s` is the time up to which the engine has processed its input."""
        now_s = self._timebase.clock()
        self._update_origin()
        self.builder.advance_time(input_time_s)
        self._update_health(now_s, health)
        period_s = WARNING_CHECKPOINT_PERIOD_S if self.builder.has_open_warning else TRIP_CHECKPOINT_PERIOD_S
        if self._complete_entries or now_s - self._last_checkpoint_s >= period_s:
            self._store_records(now_s)
        else:
            self._submit_write(now_s)

    def close(self, input_time_s: float) -> None:
        self.process_samples()
        self.builder.close_intervals(input_time_s)
        self._stage_records()
        self._storage.submit_write(WRITE_JOB_NAME, self.queue.commit_changes, is_final=True)

    def _update_origin(self) -> None:
        self.session.origin_s = -self._timebase.wall_offset_s

    def _update_health(self, now_s: float, health: GatewayHealth) -> None:
        # A change of `dropped_count` causes no record, because that record would drop another.
        state, elapsed_s = (health, self.session.is_clock_set(now_s)), now_s - self._last_health_s
        if elapsed_s >= (HEALTH_PERIOD_S if state == self._reported_health else MIN_HEALTH_INTERVAL_S):
            self._reported_health, self._last_health_s = state, now_s
            health = health._replace(dropped_count=self.queue.dropped_count)
            self.builder.add_health(now_s, health, is_monotonic=True)
            self._health_payloads = [self._complete_entries[-1].payload]

    def _handle_record(self, record: Record) -> None:
        entry = _build_entry(record)
        self.on_payload(entry.payload)
        self._complete_entries.append(entry)

    def _store_records(self, now_s: float) -> None:
        if self._stage_records():  # otherwise the next interval is saved as soon as it opens
            self._last_checkpoint_s = now_s
        self._submit_write(now_s)

    def _stage_records(self) -> bool:
        """Return True if an interval is open."""
        open_entries = [_build_entry(record) for record in self.builder.list_open_records()]
        self.queue.stage_entries(self._complete_entries, open_entries)
        self._complete_entries = []
        return bool(open_entries)

    def _submit_write(self, now_s: float) -> None:
        is_failing = WRITE_JOB_NAME in self._storage.errors
        if (
            self.queue.has_changes
            and not self._storage.has_pending_job(WRITE_JOB_NAME)
            and not (is_failing and now_s - self._last_write_s < WRITE_RETRY_PERIOD_S)
        ):
            self._last_write_s = now_s
            self._storage.submit_write(WRITE_JOB_NAME, self.queue.commit_changes)


def _build_entry(record: Record) -> Entry:
    return Entry(record.kind, encode_record(record))
