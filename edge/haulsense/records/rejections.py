"""Accumulates the time for which each signal source was rejected."""

from collections.abc import Mapping

import msgspec

from haulsense.engine.input_state import SignalSource
from haulsense.formatting import format_duration


class Rejection(msgspec.Struct):
    signal: str
    message: str
    sender: int
    start_s: float  # of the first interval
    duration_s: float  # of all intervals
    active: bool  # False once the source is accepted again, or no longer received


def format_rejection(rejection: Rejection) -> str:
    return (
        f"{rejection.signal} ({rejection.message}) from 0x{rejection.sender:02X}, "
        f"for {format_duration(rejection.duration_s)}"
    )


def format_rejection_fields(rejections: list[Rejection]) -> list[tuple[str, str]]:
    return [
        (
            "Rejected",
            f"{format_rejection(rejection)}, first at {rejection.start_s:,.1f} s"
            + ("; still rejected at the end" if rejection.active else "; ended"),
        )
        for rejection in rejections
    ]


class RejectionTracker:
    def __init__(self) -> None:
        self._rejections: dict[SignalSource, Rejection] = {}
        self._counted_until_s: dict[SignalSource, float] = {}

    def update_rejections(self, now_s: float, delays_s: Mapping[SignalSource, float]) -> None:
        """From `now_s`, the keys of `delays_s` are rejected. A new interval is backdated by its value."""
        for source, rejection in self._rejections.items():
            if rejection.active:
                rejection.duration_s += now_s - self._counted_until_s[source]
                rejection.active, self._counted_until_s[source] = source in delays_s, now_s
        for source, delay_s in delays_s.items():
            start_s = max(now_s - delay_s, self._counted_until_s.get(source, 0.0))
            rejection = self._rejections.setdefault(source, Rejection(*source, start_s, 0.0, False))
            rejection.duration_s += now_s - start_s
            rejection.active, self._counted_until_s[source] = True, now_s

    def list_rejections(self) -> list[Rejection]:
        return [
            msgspec.structs.replace(
                rejection, start_s=round(rejection.start_s, 1), duration_s=round(rejection.duration_s, 1)
            )
            for rejection in self._rejections.values()
        ]
