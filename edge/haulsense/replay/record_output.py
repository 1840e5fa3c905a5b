"""Writes the records that the daemon would have made."""

import hashlib
import math
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from haulsense.decisions import Decision
from haulsense.engine.state_machine import BUS_SILENCE_TIMEOUT_S, Engine
from haulsense.j1939.frames import Frame
from haulsense.records.builder import DecisionSample, GatewayHealth, RecordBuilder
from haulsense.records.rejections import Rejection
from haulsense.records.schema import encode_record
from haulsense.records.session import Session

DEFAULT_TRUCK = "replay"
SESSION_PREFIX = "replay"
HASHED_FRAME_COUNT = 1000  # distinguishes logs whose times start at 0


class RecordOptions(NamedTuple):
    path: Path
    truck: str = DEFAULT_TRUCK


class RecordOutput:
    def __init__(self, engine: Engine, options: RecordOptions, write: Callable[[bytes], object]) -> None:
        self._engine, self._options = engine, options
        self._builder = RecordBuilder(
            Session(options.truck, ""), lambda record: write(encode_record(record) + b"\n")
        )

    def tap_frames(self, frames: Iterable[Frame], origin_s: float) -> Iterator[Frame]:
        """Yield `frames`, and read each position just before the engine receives the next frame."""
        session, receive_frame = self._builder.session, self._builder.positions.receive_frame
        session.origin_s, frames = origin_s, iter(frames)
        if not session.session_id and (first_frames := list(islice(frames, HASHED_FRAME_COUNT))):
            # A repeated replay has the same identifiers, so `fleet` counts the drive once.
            content = repr((self._options.truck, self._engine.models.sha256, origin_s, first_frames))
            session.session_id = SESSION_PREFIX + hashlib.sha256(content.encode()).hexdigest()[:16]
            frames = chain(first_frames, frames)
        for frame in frames:
            receive_frame(frame)
            yield frame

    def add_decision(self, decision: Decision) -> None:
        engine = self._engine
        self._builder.add_sample(DecisionSample(decision, engine.received_s, engine.models.release))

    def finish_drive(self, rejections: list[Rejection]) -> None:
        """Treat the log's end as the start of bus silence. This advances the engine."""
        engine, end_s = self._engine, self._engine.received_s
        if end_s == -math.inf:
            return
        user_callback, engine.on_decision = engine.on_decision, self.add_decision
        engine.tick(end_s + 2 * BUS_SILENCE_TIMEOUT_S)
        engine.on_decision = user_callback
        self._builder.close_intervals(math.inf)
        faults = [f"{rejection.signal} implausible" for rejection in rejections if rejection.active]
        health = GatewayHealth(faults, engine.models.release, engine.models.sha256)
        self._builder.add_health(end_s, health, is_monotonic=False)
