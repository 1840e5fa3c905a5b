"""Finds the differences between two `DriveOutputs`. No I/O."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from enum import StrEnum
from heapq import merge
from itertools import groupby
from typing import NamedTuple

import msgspec

from haulsense.comparison.outputs import (
    NOT_AVAILABLE,
    SIGNAL_NAMES,
    UNAVAILABLE_LABELS,
    Change,
    DriveOutputs,
    SignalName,
    WarningInterval,
)
from haulsense.decisions import Mode
from haulsense.messages import ADHESION_PERIOD_S

MAX_MATCH_GAP_S = 1.0  # warnings that are further apart are different events
AVAILABLE = "available"
DEGRADED_LABELS = UNAVAILABLE_LABELS | {Mode.LOW_GRIP.label}


class Kind(StrEnum):
    REMOVED = "removed"
    ADDED = "added"
    SEVERITY = "severity"
    LATER = "later"
    EARLIER = "earlier"
    SHORTER = "shorter"
    LONGER = "longer"
    ATTRIBUTION = "attribution"
    AVAILABILITY = "availability"
    CYCLE = "cycle"
    MODE = "mode"


INTERVAL_KINDS: dict[SignalName, Kind] = {"status": Kind.AVAILABILITY, "cycle": Kind.CYCLE, "mode": Kind.MODE}


class Tolerances(msgspec.Struct, frozen=True):
    onset_s: float = 0.2  # two message periods
    duration_s: float = 1.0
    transition_s: float = 5.0
    allowed_per_1000_km: dict[Kind, float] = {}  # of the differences that exceed the limits above


class Difference(msgspec.Struct, frozen=True):
    kind: Kind
    start_s: float  # drive time
    duration_s: float  # of the interval, or from the start of the first warning to the end of the last
    log_time_s: float
    baseline: str
    candidate: str
    shift_s: float | None  # candidate minus baseline, for an onset or a duration
    within_tolerance: bool


def find_differences(
    baseline: DriveOutputs, candidate: DriveOutputs, tolerances: Tolerances
) -> list[Difference]:
    differences = [
        difference
        for pair in _match_warnings(baseline.warnings, candidate.warnings)
        for difference in _compare_warnings(*pair, (baseline.status, candidate.status), tolerances)
    ]
    for signal_name in SIGNAL_NAMES:
        differences += _compare_signal(signal_name, baseline, candidate, tolerances.transition_s)
    return sorted(differences, key=lambda difference: difference.start_s)


def _match_warnings(
    baseline: Sequence[WarningInterval], candidate: Sequence[WarningInterval]
) -> Iterator[tuple[WarningInterval | None, WarningInterval | None]]:
    """Pair warnings one to one, in the order of `_rank_pair`. An unmatched warning is paired with None."""
    pairs: list[tuple[WarningInterval, WarningInterval]] = []
    for old in baseline:
        start = bisect_left(candidate, old.start_s - MAX_MATCH_GAP_S, key=lambda warning: warning.end_s)
        stop = bisect_right(candidate, old.end_s + MAX_MATCH_GAP_S, key=lambda warning: warning.start_s)
        pairs += ((old, new) for new in candidate[start:stop])
    pairs.sort(key=lambda pair: _rank_pair(*pair))
    removed, added = dict.fromkeys(baseline), dict.fromkeys(candidate)  # ordered sets
    for old, new in pairs:
        if old in removed and new in added:
            del removed[old], added[new]
            yield old, new
    yield from ((old, None) for old in removed)
    yield from ((None, new) for new in added)


def _rank_pair(old: WarningInterval, new: WarningInterval) -> tuple[bool, float]:
    """Rank overlapping warnings first, then by onset, so that the first part of a split warning matches."""
    return max(old.start_s, new.start_s) >= min(old.end_s, new.end_s), abs(new.start_s - old.start_s)


def _compare_warnings(
    old: WarningInterval | None,
    new: WarningInterval | None,
    status_changes: tuple[Sequence[Change], Sequence[Change]],
    tolerances: Tolerances,
) -> Iterator[Difference]:
    warnings = [warning for warning in (old, new) if warning]
    first = min(warnings, key=lambda warning: warning.start_s)
    duration_s = round(max(warning.end_s for warning in warnings) - first.start_s, 3)

    def build_difference(kind: Kind, shift_s: float | None = None, tolerance_s: float = 0.0) -> Difference:
        is_tolerated = shift_s is not None and abs(shift_s) <= tolerance_s
        labels = _format_warning(old), _format_warning(new)
        return Difference(kind, first.start_s, duration_s, first.log_time_s, *labels, shift_s, is_tolerated)

    if old is None or new is None:
        yield build_difference(Kind.ADDED if old is None else Kind.REMOVED)
        return
    if old.status != new.status:
        yield build_difference(Kind.SEVERITY)
    if (old.wheel, old.cause) != (new.wheel, new.cause):
        yield build_difference(Kind.ATTRIBUTION)
    shifts_s = [round(new.start_s - old.start_s, 3)]
    if old.status == new.status:  # an early symptom must not hide a late fault
        old_peak_s, new_peak_s = map(_find_peak_time_s, (old, new), status_changes, strict=True)
        shifts_s.append(round(new_peak_s - old_peak_s, 3))
    for kind, shift_s in ((Kind.LATER, max(0.0, *shifts_s)), (Kind.EARLIER, min(0.0, *shifts_s))):
        if shift_s:
            yield build_difference(kind, shift_s, tolerances.onset_s)
    # Only the part of a change in duration that the onset does not explain.
    end_shift_s, growth_s = round(new.end_s - old.end_s, 3), round(new.duration_s - old.duration_s, 3)
    if end_shift_s * growth_s > 0:
        shift_s = min(end_shift_s, growth_s, key=abs)
        yield build_difference(Kind.LONGER if shift_s > 0 else Kind.SHORTER, shift_s, tolerances.duration_s)


def _find_peak_time_s(warning: WarningInterval, changes: Sequence[Change]) -> float:
    """Return the time at which `warning` first has its maximum status."""
    start = bisect_left(changes, warning.start_s, key=lambda change: change.time_s)
    stop = bisect_left(changes, warning.end_s, key=lambda change: change.time_s)
    return next(
        (change.time_s for change in changes[start:stop] if change.label == warning.status), warning.start_s
    )


def _format_warning(warning: WarningInterval | None) -> str:
    if warning is None:
        return "no warning"
    return ", ".join(
        label for label in (warning.status, warning.wheel, warning.cause) if label != NOT_AVAILABLE
    )


class _Segment(NamedTuple):
    """Starts at `change`, and lasts until the next segment."""

    change: Change
    baseline: str
    candidate: str


def _compare_signal(
    signal_name: SignalName, baseline: DriveOutputs, candidate: DriveOutputs, tolerance_s: float
) -> Iterator[Difference]:
    """Yield each interval with unequal labels. Only a shifted transition can be within `tolerance_s`."""
    end_s = max(baseline.duration_s, candidate.duration_s) + ADHESION_PERIOD_S
    segments = _merge_changes(*(_list_changes(side, signal_name, end_s) for side in (baseline, candidate)))
    # Each run is a list of consecutive segments. Runs with equal and with unequal labels alternate.
    runs = [list(run) for _, run in groupby(segments, lambda segment: segment.baseline == segment.candidate)]
    for index in range(1, len(runs), 2):
        run, next_segment = runs[index], runs[index + 1][0] if index + 1 < len(runs) else None
        start = run[0].change
        duration_s = round((next_segment.change.time_s if next_segment else end_s) - start.time_s, 3)
        previous_label, labels = runs[index - 1][-1].baseline, {run[0].baseline, run[0].candidate}
        if next_segment:
            is_same_transition = labels == {previous_label, next_segment.baseline}
        else:  # the log ends before the other side can follow, which is not assumed for a degraded state
            is_same_transition = previous_label in labels and DEGRADED_LABELS.isdisjoint(
                labels - {previous_label}
            )
        yield Difference(
            INTERVAL_KINDS[signal_name],
            start.time_s,
            duration_s,
            start.log_time_s,
            ", ".join(dict.fromkeys(segment.baseline for segment in run)),
            ", ".join(dict.fromkeys(segment.candidate for segment in run)),
            None,
            len(run) == 1 and is_same_transition and duration_s <= tolerance_s,
        )


def _list_changes(outputs: DriveOutputs, signal_name: SignalName, end_s: float) -> list[Change]:
    changes = outputs.get_changes(signal_name)
    if signal_name == "status":  # the warnings cover the differences between available statuses
        changes = [
            change
            if change.label in UNAVAILABLE_LABELS
            else Change(change.time_s, change.log_time_s, AVAILABLE)
            for change in changes
        ]
    stop_s = outputs.duration_s + ADHESION_PERIOD_S
    if changes and stop_s < end_s - ADHESION_PERIOD_S:  # this side stopped sending before the other
        last = changes[-1]
        return [*changes, Change(round(stop_s, 3), last.log_time_s + stop_s - last.time_s, NOT_AVAILABLE)]
    return changes


def _merge_changes(baseline: Sequence[Change], candidate: Sequence[Change]) -> list[_Segment]:
    labels = [NOT_AVAILABLE, NOT_AVAILABLE]
    segments = [_Segment(Change(0.0, 0.0, NOT_AVAILABLE), *labels)]
    events = merge(
        ((0, change) for change in baseline),
        ((1, change) for change in candidate),
        key=lambda event: event[1].time_s,
    )
    for _, simultaneous_events in groupby(events, lambda event: event[1].time_s):
        for side, change in simultaneous_events:
            labels[side] = change.label
        if tuple(labels) != segments[-1][1:]:
            segments.append(_Segment(change, *labels))
    return segments
