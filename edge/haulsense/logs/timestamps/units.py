"""Infers the unit of a log's timestamps from the periods of well-known J1939 messages."""

from collections.abc import Iterable, Iterator
from statistics import median
from typing import NamedTuple

import numpy as np

from haulsense.logs.blocks import EARLIEST_DATE_US, LATEST_DATE_US, FrameBlock, Timestamps, TimestampStats
from haulsense.logs.channels import build_pgn_mask, extract_pgn_bits

PERIOD_RANGES_MS = {
    0xFEF1: (100, 100),  # CCVS1
    0xF001: (100, 100),  # EBC1
    0xF000: (100, 100),  # ERC1
    0xF005: (100, 100),  # ETC2
    0xFEF2: (100, 100),  # LFE
    0xFE6E: (20, 20),  # HRW
    0xFE6C: (20, 50),  # TCO1
    0xFEBF: (20, 100),  # EBC2
    0xF003: (20, 100),  # EEC2
    0xF002: (10, 50),  # ETC1
    0xF004: (10, 100),  # EEC1
    0xF009: (10, 100),  # VDC2
}
PERIOD_TOLERANCE = 1.4
# Timestamps are used as written inside this range. Gateways forward some of the messages at 1 Hz.
MIN_PERIOD_US, MAX_PERIOD_US = 4_000, 1_500_000
MAX_INTERVAL_US = 2_500_000  # after scaling; excludes a clock that stalls
MIN_INTERVAL_COUNT = 8
MIN_DELTA_DECREASE_SHARE = 0.05  # absolute timestamps rarely decrease
MIN_MESSAGE_COUNT = 5  # to question a unit that gives possible periods
# Multiples of 3 come first, so that a tie selects seconds, milliseconds, microseconds or nanoseconds.
EXPONENTS = sorted(range(-9, 10), key=lambda exponent: (exponent % 3 != 0, abs(exponent)))

_REFERENCE_PGN_MASK = build_pgn_mask(PERIOD_RANGES_MS)


class _MessagePeriod(NamedTuple):
    pgn: int
    period_us: float  # the mean, which is valid for coarse timestamps too
    max_interval_us: int

    def is_nominal(self, scale: float) -> bool:
        min_ms, max_ms = PERIOD_RANGES_MS[self.pgn]
        return (
            min_ms / PERIOD_TOLERANCE <= self.period_us * scale / 1000 <= max_ms * PERIOD_TOLERANCE
            and self.max_interval_us * scale <= MAX_INTERVAL_US
        )


class UnitConverter:
    """Converts timestamps that are deltas, or are in the wrong unit, as inferred from the frames `head`."""

    def __init__(self, head: FrameBlock, stats: TimestampStats) -> None:
        self._stats, self._anchor_us = stats, 0
        periods = _measure_periods(head)
        if not periods or _compute_nominal_share(periods, 0) > 0.5:
            return
        if _has_deltas(head):
            stats.has_deltas = True
            return
        periods_us = [period.period_us for period in periods]
        exponent = max(EXPONENTS, key=lambda candidate: _compute_nominal_share(periods, candidate))
        # Equal periods, such as 10 s for every message, may be from a logger that subsamples.
        has_distinct_periods = max(periods_us) > PERIOD_TOLERANCE * min(periods_us)
        if min(periods_us) >= MIN_PERIOD_US and median(periods_us) <= MAX_PERIOD_US:
            # A unit of 100 ms and a logger that keeps every tenth frame give the same periods.
            if (
                has_distinct_periods
                and len(periods) >= MIN_MESSAGE_COUNT
                and _compute_nominal_share(periods, exponent) == 1
            ):
                stats.implausible_period_us = median(periods_us)
        elif _compute_nominal_share(periods, exponent) > 0.5 and (exponent % 3 == 0 or has_distinct_periods):
            stats.scale_exponent = exponent
            first_us = int(np.sort(head.time_us[:5])[2])
            # A valid date is kept: only the offsets from it have the wrong unit.
            if EARLIEST_DATE_US <= first_us <= LATEST_DATE_US or first_us * 10.0**exponent > LATEST_DATE_US:
                self._anchor_us = first_us
        elif not MIN_PERIOD_US <= median(periods_us) <= MAX_PERIOD_US:
            stats.implausible_period_us = median(periods_us)

    def convert_blocks(self, blocks: Iterable[FrameBlock]) -> Iterator[FrameBlock]:
        exponent, elapsed_us = self._stats.scale_exponent, 0
        for block in blocks:
            times_us = block.time_us
            if self._stats.has_deltas:
                times_us = elapsed_us + np.cumsum(times_us)
                elapsed_us = int(times_us[-1])
            elif exponent:
                offsets_us, factor = times_us - self._anchor_us, 10 ** abs(exponent)
                times_us = self._anchor_us + (
                    offsets_us * factor if exponent > 0 else (offsets_us + factor // 2) // factor
                )
            yield block._replace(time_us=times_us)


def _has_deltas(head: FrameBlock) -> bool:
    if np.mean(np.diff(head.time_us) < 0) < MIN_DELTA_DECREASE_SHARE:
        return False
    return _compute_nominal_share(_measure_periods(head._replace(time_us=np.cumsum(head.time_us))), 0) > 0.5


def _compute_nominal_share(periods: list[_MessagePeriod], exponent: int) -> float:
    return sum(period.is_nominal(10.0**exponent) for period in periods) / max(len(periods), 1)


def _measure_periods(block: FrameBlock) -> list[_MessagePeriod]:
    """Return the period of each reference message, per channel and sender."""
    block = block.filter_rows(block.extended & _REFERENCE_PGN_MASK[extract_pgn_bits(block)])
    keys, periods = block.message_keys, []
    for key, count in zip(*np.unique_counts(keys), strict=True):
        if count > MIN_INTERVAL_COUNT:
            indices = np.flatnonzero(keys == key)
            intervals_us = np.diff(block.time_us[indices])
            if max_interval_us := _find_max_regular_interval(intervals_us):
                period_us = float(np.minimum(intervals_us[intervals_us >= 0], max_interval_us).mean())
                periods.append(_MessagePeriod(int(key >> 8 & 0xFFFF), period_us, max_interval_us))
    return periods


def _find_max_regular_interval(intervals_us: Timestamps) -> int:
    """Return the longest interval, ignoring the few that are pauses or outliers; 0 if none is positive."""
    positive_us = np.sort(intervals_us[intervals_us > 0])
    return int(positive_us[max(len(positive_us) * 99 // 100 - 3, 0)]) if len(positive_us) else 0
