"""Interpolates timestamps whose resolution is too coarse for the J1939 message periods."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from haulsense.logs.blocks import FrameBlock, Mask, Timestamps
from haulsense.logs.timestamps.runs import (
    MAX_RUN_FRAMES,
    Indices,
    count_run_messages,
    find_input_frames,
    find_run_starts,
)

# Finer timestamps resolve HRW's period of 20 ms. With coarser ones, interpolation is too inaccurate.
MIN_RESOLUTION_US, MAX_RESOLUTION_US = 25_000, 10_000_000
MAX_BATCH_STEP_US = 100  # shorter than a frame on the bus: a host timestamps a batch of frames on receipt
MIN_REPEAT_SHARE = 0.1  # of the input frames that repeat a message within one run
MIN_REPEAT_COUNT = 8
FRAME_PHASE = 1e-4  # added per frame, so that time advances without the reference message too


def detect_coarse_resolution(head: FrameBlock, input_pgn_mask: Mask) -> int:
    """Return the resolution in microseconds if it is too coarse for the periods in `head`, else 0."""
    steps_us = np.diff(head.time_us)
    steps_us = steps_us[steps_us > MAX_BATCH_STEP_US]
    resolution_us = int(np.median(steps_us)) if len(steps_us) else 0
    if not MIN_RESOLUTION_US <= resolution_us <= MAX_RESOLUTION_US:
        return 0
    _, counts = count_run_messages(head, find_run_starts(head.time_us, MAX_BATCH_STEP_US), input_pgn_mask)
    repeat_count = counts.sum() - len(counts)
    return resolution_us if repeat_count >= max(MIN_REPEAT_SHARE * counts.sum(), MIN_REPEAT_COUNT) else 0


def find_reference_key(head: FrameBlock, input_pgn_mask: Mask) -> int:
    """Return the message key of the most frequent input message in `head`."""
    keys, counts = np.unique_counts(head.message_keys[find_input_frames(head, input_pgn_mask)])
    return int(keys[counts.argmax()])


def interpolate_runs(
    blocks: Iterable[FrameBlock], resolution_us: int, reference_key: int
) -> Iterator[FrameBlock]:
    """Distribute each run over the interval up to the next, so that `reference_key` is periodic."""
    buffer, start = FrameBlock.allocate(0), 0  # rows before `start` were yielded, and are context only
    for block in chain(blocks, [None]):
        buffer = buffer if block is None else FrameBlock.concatenate([buffer, block])
        if buffer.size == start:
            continue
        times_us = _clamp_reordering(buffer.time_us, resolution_us)
        starts = find_run_starts(times_us, MAX_BATCH_STEP_US)
        # A run's times depend on the complete runs before and after it.
        if block is None or (len(starts) < 4 and buffer.size > 3 * MAX_RUN_FRAMES):
            context_start = stop = buffer.size
        elif len(starts) >= 4:
            context_start, stop = starts[-3:-1].tolist()
        else:
            continue
        interpolated_us = _interpolate_times(
            times_us, _compute_phases(buffer, reference_key), starts, resolution_us
        )
        yield buffer._replace(time_us=interpolated_us).slice_rows(start, stop)
        buffer, start = buffer._replace(time_us=times_us).slice_rows(context_start), stop - context_start


def _compute_phases(block: FrameBlock, reference_key: int) -> NDArray[np.float64]:
    """Return the elapsed periods of the reference message at each frame, and after the last frame."""
    indices = np.arange(block.size + 1)
    knots = np.concatenate([[-1], np.flatnonzero(block.message_keys == reference_key), [block.size + 1]])
    return np.asarray(np.interp(indices, knots, np.arange(len(knots))) + FRAME_PHASE * indices)


def _interpolate_times(
    times_us: Timestamps, phases: NDArray[np.float64], starts: Indices, resolution_us: int
) -> Timestamps:
    start_times_us, spans = times_us[starts], np.diff(phases[starts], append=phases[-1])
    steps_us = np.diff(start_times_us, append=start_times_us[-1])
    has_next = (steps_us > 0) & (steps_us < 1.9 * resolution_us)
    has_previous = np.roll(has_next, 1)
    widths_us = np.where(has_next, steps_us, resolution_us)
    # A run at the start or end of a recording is partial, so it takes the rate of the adjacent run.
    is_first, is_last = has_next & ~has_previous, has_previous & ~has_next
    full_spans = np.maximum(spans, np.select([is_first, is_last], [np.roll(spans, -1), np.roll(spans, 1)]))
    start_phases = phases[starts] - (full_spans - spans) * is_first
    run_indices = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(times_us)))
    fractions = (phases[:-1] - start_phases[run_indices]) / full_spans[run_indices]
    offsets_us = np.rint(fractions * widths_us[run_indices]).astype(np.int64)
    return np.asarray(start_times_us[run_indices] + offsets_us)


def _clamp_reordering(times_us: Timestamps, resolution_us: int) -> Timestamps:
    """Assign reordered frames to the current run. Backward steps above `resolution_us` are preserved."""
    steps_us = np.diff(times_us, prepend=times_us[0])
    offsets_us = np.cumsum(np.where(steps_us < -resolution_us - MAX_BATCH_STEP_US, steps_us, 0))
    return np.asarray(np.maximum.accumulate(times_us - offsets_us) + offsets_us)
