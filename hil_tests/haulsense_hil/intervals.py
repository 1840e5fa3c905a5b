"""Operations on time intervals of a drive."""

from collections.abc import Iterable

type Interval = tuple[float, float]  # (start_s, end_s)


def subtract_intervals(interval: Interval, exclusions: Iterable[Interval]) -> list[Interval]:
    """Return the parts of `interval` outside all `exclusions`, in chronological order."""
    cursor_s, limit_s = interval
    segments = []
    for exclusion_start_s, exclusion_end_s in sorted(exclusions):
        segments.append((cursor_s, min(exclusion_start_s, limit_s)))
        cursor_s = max(cursor_s, exclusion_end_s)
    return [(start_s, end_s) for start_s, end_s in (*segments, (cursor_s, limit_s)) if start_s < end_s]


def contains_time(intervals: Iterable[Interval], time_s: float) -> bool:
    return any(start_s <= time_s <= end_s for start_s, end_s in intervals)


def format_interval(interval: Interval) -> str:
    return f"{interval[0]:g} and {interval[1]:g} s"
