"""Excludes frames whose timestamp is inconsistent with the timestamps of the adjacent frames."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from haulsense.logs.blocks import FrameBlock, Mask, Timestamps, TimestampStats

MAX_REORDER_US = 250_000  # a timestamp that is further ahead makes the engine's signals time out
MAX_STEP_INTERVAL_US = 10_000_000  # limit for a frame next to a backward step, where the bus may be slow
MEDIAN_FRAMES = 3  # on each side; tolerates two consecutive outliers
CONTEXT_FRAMES = 32
MIN_FRAMES = 8
# The first or last frame is an outlier if its interval exceeds both this minimum and this multiple of
# the longest interval in `CONTEXT_FRAMES`. A bus that shuts down slows gradually.
MIN_EDGE_GAP_US, EDGE_GAP_FACTOR = 2_000_000, 10


def exclude_outliers(
    blocks: Iterable[FrameBlock], stats: TimestampStats, check_edge_gaps: bool = True
) -> Iterator[FrameBlock]:
    """Yield `blocks` without outliers. With `check_edge_gaps` False, only out-of-order frames qualify."""
    buffer, start = FrameBlock.allocate(0), 0  # rows before `start` were yielded, and are context only

    def filter_buffer(stop: int) -> Iterator[FrameBlock]:
        is_outlier = _find_channel_outliers(buffer, check_edge_gaps)[start:stop]
        stats.outlier_count += int(np.count_nonzero(is_outlier))
        if not is_outlier.all():
            yield buffer.slice_rows(start, stop).filter_rows(~is_outlier)

    for block in blocks:
        buffer = FrameBlock.concatenate([buffer, block])
        if (stop := buffer.size - CONTEXT_FRAMES) >= start + CONTEXT_FRAMES:
            yield from filter_buffer(stop)
            buffer, start = buffer.slice_rows(stop - CONTEXT_FRAMES), CONTEXT_FRAMES
    yield from filter_buffer(buffer.size)


def _find_channel_outliers(block: FrameBlock, check_edge_gaps: bool) -> Mask:
    """Channels may have separate clocks, so an outlier must also be one within its own channel."""
    is_outlier = _find_outliers(block.time_us, check_edge_gaps)
    for channel in np.unique(block.channel[is_outlier]).tolist():
        indices = np.flatnonzero(block.channel == channel)
        if len(indices) < MIN_FRAMES:
            is_far = np.abs(np.diff(block.time_us[indices])) > MIN_EDGE_GAP_US
            is_outlier[indices] &= np.append(True, is_far) & np.append(is_far, True)
        elif len(indices) < block.size:
            is_outlier[indices] &= _find_outliers(block.time_us[indices], check_edge_gaps)
    return is_outlier


def _find_outliers(times_us: Timestamps, check_edge_gaps: bool) -> Mask:
    is_outlier, steps_us = np.zeros(len(times_us), np.bool_), np.diff(times_us)
    if len(times_us) < MIN_FRAMES:
        return is_outlier
    if steps_us.min() < -MAX_REORDER_US:
        windows = sliding_window_view(np.pad(times_us, MEDIAN_FRAMES, "reflect"), MEDIAN_FRAMES)
        medians_us = np.sort(windows)[:, MEDIAN_FRAMES // 2]
        before_us, after_us = medians_us[: len(times_us)], medians_us[MEDIAN_FRAMES + 1 :]
        error_us = np.maximum(
            times_us - np.maximum(before_us, after_us), np.minimum(before_us, after_us) - times_us
        )
        is_backward_step = after_us < before_us - MAX_REORDER_US
        is_outlier = error_us > np.where(is_backward_step, MAX_STEP_INTERVAL_US, MAX_REORDER_US)
        is_outlier[[0, -1]] &= steps_us[[0, -1]] < -MAX_REORDER_US
    if check_edge_gaps:
        for index, inward_steps_us in ((0, steps_us), (-1, steps_us[::-1])):
            limit_us = EDGE_GAP_FACTOR * int(np.abs(inward_steps_us[1:CONTEXT_FRAMES]).max())
            is_outlier[index] |= int(inward_steps_us[0]) > max(limit_us, MIN_EDGE_GAP_US)
    return is_outlier
