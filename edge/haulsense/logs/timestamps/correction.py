"""The streaming pipeline that corrects timestamps, and rejects a log whose time cannot be recovered."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import batched, chain

import numpy as np

from haulsense.errors import InputError
from haulsense.j1939.frames import Frame
from haulsense.j1939.layouts import Layout
from haulsense.logs.blocks import (
    MAX_STEP_BACK_US,
    MICROSECONDS_PER_SECOND,
    FrameBlock,
    Mask,
    TimestampStats,
)
from haulsense.logs.channels import build_pgn_mask, extract_pgn_bits
from haulsense.logs.timestamps.outliers import exclude_outliers
from haulsense.logs.timestamps.resolution import (
    detect_coarse_resolution,
    find_reference_key,
    interpolate_runs,
)
from haulsense.logs.timestamps.stalls import correct_stalls
from haulsense.logs.timestamps.units import UnitConverter
from haulsense.logs.timestamps.wraparound import Unwrapper

HEAD_FRAMES = 8192  # the unit and the resolution are inferred from these: 4 s of a full 250 kbit/s bus
MIN_FRAME_DURATION_US = 250  # an 8-byte frame at 500 kbit/s
MIN_CHECKED_FRAMES = 20
REMEDY = "export or record the log again, with timestamps of 10 ms resolution or better"


def correct_timestamps(
    blocks: Iterable[FrameBlock], layouts: Mapping[str, Layout], stats: TimestampStats, unwrapper: Unwrapper
) -> Iterator[FrameBlock]:
    """Yield the non-empty `blocks` with corrected timestamps, and record each correction in `stats`."""
    input_pgn_mask = build_pgn_mask(layout.pgn for layout in layouts.values())
    head, blocks = _peek_head(blocks)
    converter = UnitConverter(head, stats)
    if not head.size:
        return
    stats.resolution_us = detect_coarse_resolution(next(converter.convert_blocks([head])), input_pgn_mask)
    blocks = exclude_outliers(converter.convert_blocks(blocks), stats)
    blocks = correct_stalls(unwrapper.unwrap_blocks(blocks, stats), input_pgn_mask, stats)
    if stats.resolution_us:
        blocks = interpolate_runs(blocks, stats.resolution_us, find_reference_key(head, input_pgn_mask))
    yield from _validate_timestamps(blocks, input_pgn_mask, stats)


def correct_frame_times(
    frames: Iterable[Frame], layouts: Mapping[str, Layout], stats: TimestampStats
) -> Iterator[Frame]:
    """Apply `correct_timestamps` to `frames`. A frame that needs no correction is yielded unchanged."""
    pending: deque[tuple[int, int, Frame]] = deque()  # sequence number, original timestamp and frame

    def build_blocks() -> Iterator[FrameBlock]:
        for batch_index, batch in enumerate(batched(frames, HEAD_FRAMES, strict=False)):
            block = FrameBlock.from_frames(batch)
            sequence_numbers = np.arange(block.size, dtype=np.uint64) + batch_index * HEAD_FRAMES
            pending.extend(zip(sequence_numbers.tolist(), block.time_us.tolist(), batch, strict=True))
            yield block._replace(data=sequence_numbers)

    for block in correct_timestamps(build_blocks(), layouts, stats, Unwrapper()):
        for sequence_number, time_us in zip(block.data.tolist(), block.time_us.tolist(), strict=True):
            while pending[0][0] < sequence_number:
                pending.popleft()
            _, original_us, frame = pending.popleft()
            yield frame if time_us == original_us else (time_us / MICROSECONDS_PER_SECOND, frame[1], frame[2])


def _peek_head(blocks: Iterable[FrameBlock]) -> tuple[FrameBlock, Iterator[FrameBlock]]:
    """Return the first `HEAD_FRAMES` frames, and an iterator of all `blocks`."""
    iterator, first_blocks, frame_count = iter(blocks), [], 0
    while frame_count < HEAD_FRAMES and (block := next(iterator, None)) is not None:
        first_blocks.append(block)
        frame_count += block.size
    head = FrameBlock.concatenate([FrameBlock.allocate(0), *first_blocks]).slice_rows(0, HEAD_FRAMES)
    return head, chain(first_blocks, iterator)


def _validate_timestamps(
    blocks: Iterable[FrameBlock], input_pgn_mask: Mask, stats: TimestampStats
) -> Iterator[FrameBlock]:
    """Yield `blocks`, then raise InputError if their timestamps do not measure the elapsed time."""
    frame_count = input_count = elapsed_us = channel_count = 0
    last_us, last_channel = None, 0
    for block in blocks:
        steps_us = np.diff(block.time_us, prepend=block.time_us[0] if last_us is None else last_us)
        is_clock_step = steps_us < -MAX_STEP_BACK_US
        if is_clock_step.any():
            is_same_channel = np.diff(block.channel, prepend=last_channel) == 0
            stats.backward_step_count += int(np.count_nonzero(is_clock_step & is_same_channel))
        elapsed_us += int(steps_us.sum(where=~is_clock_step))
        frame_count += block.size
        input_count += int(np.count_nonzero(input_pgn_mask.take(extract_pgn_bits(block))))
        channel_count = max(channel_count, int(block.channel.max()) + 1)
        last_us, last_channel = int(block.time_us[-1]), int(block.channel[-1])
        yield block
    total_count = frame_count + stats.stalled_count + stats.outlier_count
    if stats.stalled_count > frame_count:
        raise InputError(
            f"timestamps are constant for {stats.stalled_count:,} of {total_count:,} frames; {REMEDY}"
        )
    if stats.outlier_count + stats.backward_step_count > max(total_count / 10, MIN_CHECKED_FRAMES):
        raise InputError(f"timestamps are not in chronological order; {REMEDY}")
    if input_count >= MIN_CHECKED_FRAMES and elapsed_us < input_count * MIN_FRAME_DURATION_US / channel_count:
        raise InputError(
            f"timestamps advance by {elapsed_us / MICROSECONDS_PER_SECOND:g} s in {total_count:,} frames, "
            f"which is impossible on a J1939 bus; {REMEDY}"
        )
