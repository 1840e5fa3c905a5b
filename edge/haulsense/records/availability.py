"""The share of the moving time in which the adhesion status was available, and the reasons for the rest."""

from collections import defaultdict

import msgspec

from haulsense.decisions import Unavailability
from haulsense.formatting import format_duration, format_share

MIN_NOTED_S = 1.0  # a shorter interval is the engine's startup, or a few lost frames


class Availability(msgspec.Struct, frozen=True):
    moving_s: float | None  # None if no speed was received
    available_share: float | None  # of `moving_s`; None without moving time
    unavailable_s: dict[str, float]  # moving time by reason
    slip_only_s: float  # moving time with a status, but without engine torque
    no_cycle_input_s: float  # moving time without a speed that the cycle recogniser can use
    no_speed_s: float  # time without any speed signal

    @property
    def has_gaps(self) -> bool:
        return sum(self.unavailable_s.values()) >= min(MIN_NOTED_S, (self.moving_s or MIN_NOTED_S) / 10)


class AvailabilityCounter:
    """An interval without any speed counts as moving time, unless a standstill precedes or follows it."""

    def __init__(self) -> None:
        self._moving_s: defaultdict[Unavailability | None, float] = defaultdict(float)
        self._pending_s: defaultdict[Unavailability | None, float] = defaultdict(float)  # without a speed
        self._pending_awake_s = self._slip_only_s = self._no_cycle_input_s = self._no_speed_s = 0.0
        self._was_moving: bool | None = None

    def add_interval(
        self,
        duration_s: float,
        awake_s: float,
        is_moving: bool | None,
        reason: Unavailability | None,
        has_torque: bool,
        has_cycle_input: bool,
    ) -> None:
        """`awake_s` is the part of `duration_s` in which the engine ran. `reason` is None if available."""
        if is_moving is None:
            self._pending_s[reason] += duration_s
            self._pending_awake_s += awake_s
            return
        self._flush_pending(is_moving)
        self._was_moving = is_moving
        if is_moving:
            self._moving_s[reason] += duration_s
            if reason is None and not has_torque:
                self._slip_only_s += duration_s
            if not has_cycle_input:
                self._no_cycle_input_s += duration_s

    def compute_availability(self) -> Availability:
        """Call once, at the end of the drive."""
        self._flush_pending(None)
        moving_s = sum(self._moving_s.values())
        return Availability(
            moving_s=None if self._was_moving is None else round(moving_s, 1),
            available_share=round(self._moving_s[None] / moving_s, 4) if round(moving_s, 1) else None,
            unavailable_s={
                reason.value: duration_s
                for reason in Unavailability
                if (duration_s := round(self._moving_s[reason], 1))
            },
            slip_only_s=round(self._slip_only_s, 1),
            no_cycle_input_s=round(self._no_cycle_input_s, 1),
            no_speed_s=round(self._no_speed_s, 1),
        )

    def _flush_pending(self, is_moving: bool | None) -> None:
        neighbours = (self._was_moving, is_moving)
        is_parked = neighbours == (False, False)  # a silent bus between two standstills is ignition off
        self._no_speed_s += self._pending_awake_s if is_parked else sum(self._pending_s.values())
        if True in neighbours and False not in neighbours:
            for reason, duration_s in self._pending_s.items():
                self._moving_s[reason] += duration_s
                self._no_cycle_input_s += duration_s
        self._pending_s.clear()
        self._pending_awake_s = 0.0


def format_availability(availability: Availability) -> str:
    if availability.moving_s is None:
        return "unknown: no speed signal was received, so the moving time is unknown"
    if availability.available_share is None:
        parts = ["no moving time"]
    else:
        parts = [
            f"adhesion status available for {_format_available_share(availability)} "
            f"({format_duration(availability.moving_s)})"
        ]
    parts += [
        f"{reason} for {format_duration(duration_s)}"
        for reason, duration_s in availability.unavailable_s.items()
    ]
    return "; ".join(filter(None, [*parts, format_slip_only(availability), _format_no_speed(availability)]))


def list_caveats(availability: Availability) -> list[str]:
    """Return the reasons for which an absence of warnings is no evidence of good adhesion."""
    caveats = [format_gaps(availability), format_slip_only(availability), _format_no_speed(availability)]
    if availability.moving_s == 0:
        caveats.insert(0, "no motion was detected")
    return list(filter(None, caveats))


def format_gaps(availability: Availability) -> str | None:
    if not availability.has_gaps:
        return None
    return f"the status was available for only {_format_available_share(availability)}"


def format_slip_only(availability: Availability) -> str | None:
    if availability.slip_only_s < MIN_NOTED_S:
        return None
    duration_text = format_duration(availability.slip_only_s)
    return f"without engine torque, the status rests on slip alone for {duration_text}"


def _format_no_speed(availability: Availability) -> str | None:
    if availability.no_speed_s < MIN_NOTED_S:
        return None
    return f"no speed signal was received for {format_duration(availability.no_speed_s)}"


def _format_available_share(availability: Availability) -> str:
    share = min(availability.available_share or 0.0, 0.99 if availability.has_gaps else 1.0)
    return f"{format_share(share)} of the moving time"
