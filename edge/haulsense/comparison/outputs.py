"""What is compared: an engine's warnings and state changes on one drive. References store these structs."""

from collections.abc import Sequence
from typing import Annotated, Literal

import msgspec

from haulsense.decisions import Cycle, Decision, Mode, Status
from haulsense.records.timeline import Timeline

NOT_AVAILABLE = Status.NOT_AVAILABLE.label
UNAVAILABLE_LABELS = frozenset({NOT_AVAILABLE, Status.ERROR.label})

type SignalName = Literal["status", "cycle", "mode"]
type NonNegative = Annotated[float, msgspec.Meta(ge=0)]

SIGNAL_NAMES: tuple[SignalName, ...] = ("status", "cycle", "mode")


class WarningInterval(msgspec.Struct, frozen=True):
    """A warning as `replay` lists it, with the labels at its maximum severity."""

    start_s: NonNegative  # drive time
    duration_s: NonNegative
    log_time_s: float
    status: str
    wheel: str
    cause: str

    @property
    def end_s(self) -> float:
        return self.start_s + self.duration_s


class Change(msgspec.Struct, frozen=True):
    time_s: NonNegative  # drive time
    log_time_s: float
    label: str


class DriveOutputs(msgspec.Struct, frozen=True):
    duration_s: NonNegative
    distance_km: NonNegative
    warnings: list[WarningInterval]
    # Each signal is "not available" before its first change.
    status: list[Change]
    cycle: list[Change]
    mode: list[Change]

    def get_changes(self, signal_name: SignalName) -> list[Change]:
        return (self.status, self.cycle, self.mode)[SIGNAL_NAMES.index(signal_name)]

    def has_available_value(self, signal_name: SignalName) -> bool:
        return any(change.label not in UNAVAILABLE_LABELS for change in self.get_changes(signal_name))


class OutputRecorder:
    """Reduces decisions to `DriveOutputs`, without keeping the decisions."""

    def __init__(self) -> None:
        self._timeline = Timeline()
        self._state = (Status.NOT_AVAILABLE, Cycle.NOT_AVAILABLE, Mode.NOT_AVAILABLE)
        self._changes: tuple[list[Change], list[Change], list[Change]] = ([], [], [])

    def add_decisions(self, decisions: Sequence[Decision], origin_s: float) -> list[float]:
        """Return the drive times of `decisions`, whose times count from the log time `origin_s`."""
        times_s = self._timeline.add_decisions(decisions, 0.0, origin_s)
        for decision, drive_s in zip(decisions, times_s, strict=True):
            state = (decision.adhesion.status, decision.driving.cycle, decision.driving.mode)
            if state != self._state:
                log_time_s = round(origin_s + decision.time_s, 6)
                for changes, previous, value in zip(self._changes, self._state, state, strict=True):
                    if value != previous:
                        changes.append(Change(round(drive_s, 3), log_time_s, value.label))
                self._state = state
        return times_s

    def build_outputs(self) -> DriveOutputs:
        timeline = self._timeline
        warnings = msgspec.convert(timeline.warnings, list[WarningInterval], from_attributes=True)
        return DriveOutputs(
            round(timeline.drive_s, 3), round(timeline.distance_km, 3), warnings, *self._changes
        )
