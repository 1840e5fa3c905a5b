"""Formats decisions as CSV, one row per adhesion message. An empty cell means "not available"."""

from collections.abc import Sequence
from functools import cache

from haulsense.decisions import Cause, Decision, Status, Wheel

HEADER = (
    b"time_s,drive_s,speed_kmh,cycle,cycle_confidence,mode,status,wheel,cause,slip,friction_in_use,"
    b"peak_friction,peak_friction_confidence,front_left_kmh,front_right_kmh,rear_left_kmh,rear_right_kmh\n"
)


def format_csv_rows(decisions: Sequence[Decision], drive_times_s: Sequence[float], origin_s: float) -> bytes:
    rows = []
    last_driving, driving_cells = None, ""
    for (time_s, adhesion, driving), drive_s in zip(decisions, drive_times_s, strict=True):
        status, wheel, cause, slip, friction_in_use, peak_friction, peak_confidence, wheels_kmh, _ = adhesion
        if driving is not last_driving:
            cycle, mode, cycle_confidence, speed_kmh = last_driving = driving
            driving_cells = (
                f"{_format_cell(speed_kmh)},{cycle.label},{_format_cell(cycle_confidence)},{mode.label}"
            )
        wheel_cells = "%.2f,%.2f,%.2f,%.2f" % wheels_kmh[:4] if wheels_kmh else ",,,"  # noqa: UP031
        rows.append(
            f"{origin_s + time_s:.6f},{drive_s:.3f},{driving_cells},{_format_labels(status, wheel, cause)},"
            f"{_format_cell(slip)},{_format_cell(friction_in_use)},{_format_cell(peak_friction)},{_format_cell(peak_confidence)},{wheel_cells}\n"
        )
    return "".join(rows).encode()


@cache
def _format_labels(status: Status, wheel: Wheel, cause: Cause) -> str:
    return ",".join(
        [status.label, *("" if member.name == "NOT_AVAILABLE" else member.label for member in (wheel, cause))]
    )


def _format_cell(value: float | None) -> str:
    return "" if value is None else f"{value:.4f}"
