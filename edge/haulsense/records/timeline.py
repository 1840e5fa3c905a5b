"""Aggregates decisions incrementally: time in each state, distance and warnings."""

import math
from collections import defaultdict
from collections.abc import Sequence

import msgspec

from haulsense.decisions import WARNING_STATUSES, Cycle, Decision, Mode, Status
from haulsense.engine.state_machine import MAX_STEP_BACK_S
from haulsense.messages import ADHESION_PERIOD_S

WARNING_MERGE_GAP_S = 1.0  # warnings separated by at most this interval are merged
MAX_PAUSE_S = 3600.0  # a longer gap (clock step, overnight stop) would dominate a chart's time axis
COMPRESSED_PAUSE_S = 10.0


def compress_clock_step(step_s: float) -> float | None:
    """Return the drive time that replaces `step_s` between two decisions, or None if it is no clock step."""
    if -MAX_STEP_BACK_S / 2 < step_s <= MAX_PAUSE_S:
        return None
    return COMPRESSED_PAUSE_S if step_s > 0 else 2 * WARNING_MERGE_GAP_S


class GripWarning(msgspec.Struct):
    """A continuous warning interval, with the values at its maximum severity."""

    start_s: float  # drive time
    duration_s: float
    log_time_s: float
    status: str
    wheel: str
    cause: str
    slip: float | None
    friction_in_use: float | None
    peak_friction: float | None
    speed_kmh: float | None


class Timeline:
    """Tracks drive time, which starts at the first frame and is monotonic across clock steps and pauses."""

    def __init__(self) -> None:
        self.warnings: list[GripWarning] = []
        self.clock_step_count = 0
        self.drive_s = self.distance_km = self.top_speed_kmh = 0.0
        self._duration_by_state_s: defaultdict[tuple[Status, Cycle, Mode], float] = defaultdict(float)
        self._state = (Status.NOT_AVAILABLE, Cycle.NOT_AVAILABLE, Mode.NOT_AVAILABLE)
        self._offset_s = 0.0
        self._last_warning_s = -math.inf
        self._max_severity = (Status.NORMAL, 0.0)

    @property
    def has_open_warning(self) -> bool:
        """True if a later decision can still extend the last warning."""
        return self.drive_s - self._last_warning_s <= WARNING_MERGE_GAP_S

    def add_decisions(
        self, decisions: Sequence[Decision], first_frame_s: float, origin_s: float
    ) -> list[float]:
        """Add `decisions` and return their drive times. `origin_s` is log time minus engine time."""
        times_s = []
        durations_s = self._duration_by_state_s
        last_s, state, distance_kmh_s, top_speed_kmh = self.drive_s, self._state, 0.0, self.top_speed_kmh
        for decision in decisions:
            time_s, adhesion, driving = decision
            now_s = time_s - first_frame_s + self._offset_s
            step_s = now_s - last_s
            if not 0 <= step_s <= 2 * ADHESION_PERIOD_S:
                now_s, step_s = self._handle_time_gap(last_s, step_s), 0.0
            durations_s[state] += step_s
            if speed_kmh := driving.speed_kmh:
                distance_kmh_s += speed_kmh * step_s
                if speed_kmh > top_speed_kmh:
                    top_speed_kmh = speed_kmh
            state, last_s = (adhesion.status, driving.cycle, driving.mode), now_s
            if adhesion.status in WARNING_STATUSES:
                self._record_warning(decision, now_s, origin_s)
            times_s.append(now_s)
        self.drive_s, self._state, self.top_speed_kmh = last_s, state, top_speed_kmh
        self.distance_km += distance_kmh_s / 3600
        return times_s

    def get_durations_s(self, enum_type: type[Status] | type[Cycle] | type[Mode]) -> dict[str, float]:
        index = (Status, Cycle, Mode).index(enum_type)
        totals_s = {
            value.label: sum(
                duration_s for state, duration_s in self._duration_by_state_s.items() if state[index] is value
            )
            for value in enum_type
        }
        return {label: round(duration_s, 3) for label, duration_s in totals_s.items() if duration_s}

    def _handle_time_gap(self, last_s: float, step_s: float) -> float:
        if (gap_s := compress_clock_step(step_s)) is None:
            return last_s + max(step_s, 0.0)
        self.clock_step_count += 1
        self._offset_s += gap_s - step_s
        return last_s + gap_s

    def _record_warning(self, decision: Decision, now_s: float, origin_s: float) -> None:
        time_s, report, driving = decision
        severity = (report.status, abs(report.slip or 0.0))
        is_new = now_s - self._last_warning_s > WARNING_MERGE_GAP_S
        if is_new or severity > self._max_severity:
            previous = None if is_new else self.warnings.pop()
            values = (report.slip, report.friction_in_use, report.peak_friction, driving.speed_kmh)
            self._max_severity = severity
            self.warnings.append(
                GripWarning(
                    previous.start_s if previous else round(now_s, 3),
                    0.0,
                    previous.log_time_s if previous else round(origin_s + time_s, 6),
                    report.status.label,
                    report.wheel.label,
                    report.cause.label,
                    *(None if value is None else round(value, 3) for value in values),
                )
            )
        self._last_warning_s = now_s
        self.warnings[-1].duration_s = round(now_s + ADHESION_PERIOD_S - self.warnings[-1].start_s, 3)
