"""Handles a clock that stops: interpolates if it resumes at the correct time, and excludes otherwise."""

from collections.abc import Iterable, Iterator

import numpy as np

from haulsense.logs.blocks import FrameBlock, Mask, TimestampStats
from haulsense.logs.timestamps.runs import MAX_RUN_FRAMES, count_run_messages, find_run_starts

MIN_PERIOD_US, MAX_PERIOD_US = 5_000, 140_000  # of a truck's most frequent input message
# Repeats of one message in a run, beyond those that the resolution explains. A logger that starts
# writes its queued frames at once, so a shorter run that cannot be interpolated is kept as it is.
MIN_INTERPOLATED_REPEATS, MIN_EXCLUDED_REPEATS = 20, 100


def correct_stalls(
    blocks: Iterable[FrameBlock], input_pgn_mask: Mask, stats: TimestampStats
) -> Iterator[FrameBlock]:
    buffer, excluded_us = FrameBlock.allocate(0), None
    for block in blocks:
        if excluded_us is not None:
            excluded_count = _count_leading(block.time_us == excluded_us)
            stats.stalled_count += excluded_count
            if excluded_count == block.size:
                continue
            block, excluded_us = block.slice_rows(excluded_count), None
        buffer = FrameBlock.concatenate([buffer, block])
        last_us = int(buffer.time_us[-1])
        # The last run may continue in the next block.
        stop = buffer.size - _count_leading(buffer.time_us[::-1] == last_us)
        yield from _correct_runs(buffer.slice_rows(0, stop), last_us, input_pgn_mask, stats)
        buffer = buffer.slice_rows(stop)
        if buffer.size > MAX_RUN_FRAMES:
            stats.stalled_count += buffer.size
            buffer, excluded_us = FrameBlock.allocate(0), last_us
    if buffer.size:
        yield from _correct_runs(buffer, int(buffer.time_us[-1]), input_pgn_mask, stats)


def _count_leading(mask: Mask) -> int:
    return len(mask) if mask.all() else int(mask.argmin())


def _correct_runs(
    block: FrameBlock, next_us: int, input_pgn_mask: Mask, stats: TimestampStats
) -> Iterator[FrameBlock]:
    """Correct `block`, which holds complete runs and is followed by the timestamp `next_us`."""
    times_us = block.time_us
    if (times_us[MIN_INTERPOLATED_REPEATS:] == times_us[:-MIN_INTERPOLATED_REPEATS]).any():
        starts = find_run_starts(times_us)
        lengths, gaps_us = np.diff(starts, append=block.size), np.diff(times_us[starts], append=next_us)
        repeats = np.zeros(len(starts), np.intp)
        np.maximum.at(repeats, *count_run_messages(block, starts, input_pgn_mask))
        excess_repeats = repeats - stats.resolution_us // MIN_PERIOD_US
        is_interpolated = (
            (excess_repeats > MIN_INTERPOLATED_REPEATS)
            & (gaps_us >= repeats * MIN_PERIOD_US)
            & (gaps_us <= repeats * MAX_PERIOD_US)
        )
        is_excluded = (excess_repeats > MIN_EXCLUDED_REPEATS) & ~is_interpolated
        stats.interpolated_count += int(lengths[is_interpolated].sum())
        stats.stalled_count += int(lengths[is_excluded].sum())
        intervals_us = np.repeat(gaps_us // lengths * is_interpolated, lengths)
        times_us = times_us + intervals_us * (np.arange(block.size) - np.repeat(starts, lengths))
        block = block._replace(time_us=times_us).filter_rows(~np.repeat(is_excluded, lengths))
    if block.size:
        yield block
