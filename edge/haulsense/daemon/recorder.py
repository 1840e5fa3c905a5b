"""Buffers recent frames, and reports each warning's event repeatedly while its frames arrive."""

import math
import struct
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from haulsense.adhesion.learned import LearnedTruck
from haulsense.daemon.frame_filter import FrameFilter
from haulsense.decisions import WARNING_STATUSES, Decision, Status
from haulsense.engine.snapshot import Snapshot, take_snapshot
from haulsense.engine.state_machine import Engine
from haulsense.inference.models import Models
from haulsense.j1939.frames import Frame

PRE_TRIGGER_S = 20.0
POST_TRIGGER_S = 10.0
MAX_WARNING_OFFSET_S = 60.0  # a warning more than this after an event's first starts a new event
FLUSH_PERIOD_S = 0.5  # with the 0.25 s task period, limits both data loss and flash writes
FRAME_STRUCT = struct.Struct("=dI9p")
MAX_SEGMENT_BYTES = 8000 * FRAME_STRUCT.size  # exceeds the capacity of a 1 Mbit/s bus


@dataclass(slots=True)
class Segment:
    """One second of frames, aligned to the engine's time grid."""

    start_s: float
    learned: LearnedTruck
    snapshot: Snapshot
    has_open_session: bool  # `snapshot` omits transport sessions, so a replay from here would lose a message
    packed_frames: bytearray = field(default_factory=bytearray)


@dataclass(slots=True)
class Event:
    index: int  # counts from 1 in each process
    segments: list[Segment]
    resume_segment: Segment
    models: Models
    first_warning_s: float
    end_s: float = math.inf
    warnings: list[Decision] = field(default_factory=list)
    next_flush_s: float = -math.inf
    is_complete: bool = False


class Recorder:
    def __init__(self, engine: Engine, on_event: Callable[[Event], None]) -> None:
        self._engine, self._on_event = engine, on_event
        self._frame_filter = FrameFilter(engine)
        self._event_count = 0
        self._segments: deque[Segment] = deque()
        self._packed_frames = bytearray()
        self._next_segment_s = -math.inf
        self._open_events: list[Event] = []
        self._previous_status = Status.NOT_AVAILABLE
        self._grid_start_s = 0.0
        self._discontinuity_s = -math.inf

    def record_frame(self, frame: Frame) -> None:
        """Buffer `frame`. Call this immediately before the engine processes it."""
        time_s, is_subscribed = frame[0], self._frame_filter.is_subscribed(frame[1])
        if not self._engine.awake:
            if not is_subscribed:
                return
            # This frame wakes the engine, which starts a new time grid.
            self._grid_start_s = self._next_segment_s = self._discontinuity_s = time_s
        if time_s >= self._next_segment_s:
            self._start_segment(self._grid_start_s + math.floor(time_s - self._grid_start_s))
        if is_subscribed:
            for selected_frame in self._frame_filter.select_frames(frame):
                if len(self._packed_frames) < MAX_SEGMENT_BYTES:
                    self._packed_frames += FRAME_STRUCT.pack(*selected_frame)

    def record_decision(self, decision: Decision) -> None:
        status, previous_status = decision.adhesion.status, self._previous_status
        self._previous_status = status
        if status not in WARNING_STATUSES:
            return
        if (
            not self._open_events
            or decision.time_s - self._open_events[-1].first_warning_s > MAX_WARNING_OFFSET_S
        ):
            segments = list(self._segments)
            candidates = [segment for segment in segments if segment.start_s > self._discontinuity_s]
            resume_segment = min(
                candidates, key=lambda segment: segment.has_open_session, default=segments[-1]
            )
            self._event_count += 1
            self._open_events.append(
                Event(self._event_count, segments, resume_segment, self._engine.models, decision.time_s)
            )
        event = self._open_events[-1]
        event.end_s = decision.time_s + POST_TRIGGER_S
        if status is not previous_status or not event.warnings:
            event.warnings.append(decision)

    def mark_discontinuity(self) -> None:
        """Mark an external change of the engine's state. A replay must start after the current segment."""
        self._discontinuity_s = self._next_segment_s - 0.5

    def flush_events(self, now_s: float) -> None:
        """Pass a copy of each event that is due to `on_event`. Every copy extends the previous one."""
        for event in self._open_events:
            event.is_complete = now_s >= event.end_s
            if event.is_complete or now_s >= event.next_flush_s:
                event.next_flush_s = now_s + FLUSH_PERIOD_S
                # The last segment is still appended to while the storage thread reads the copy.
                *segments, last_segment = event.segments
                segments.append(replace(last_segment, packed_frames=last_segment.packed_frames.copy()))
                self._on_event(replace(event, segments=segments, warnings=event.warnings.copy()))
        self._open_events = [event for event in self._open_events if not event.is_complete]

    def _start_segment(self, start_s: float) -> None:
        segment = Segment(
            start_s,
            self._engine.learned,
            take_snapshot(self._engine),
            self._frame_filter.has_open_session(start_s),
        )
        self._packed_frames, self._next_segment_s = segment.packed_frames, start_s + 1
        self._segments.append(segment)
        while self._segments[0].start_s + 1 <= start_s - PRE_TRIGGER_S:
            self._segments.popleft()
        for event in self._open_events:
            event.segments.append(segment)
