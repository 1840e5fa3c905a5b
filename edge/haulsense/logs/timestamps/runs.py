"""Finds runs: consecutive frames that share a timestamp."""

import numpy as np
from numpy.typing import NDArray

from haulsense.logs.blocks import FrameBlock, Mask, Timestamps
from haulsense.logs.channels import extract_pgn_bits

MAX_RUN_FRAMES = 100_000  # bounds the buffers

type Indices = NDArray[np.intp]


def find_run_starts(times_us: Timestamps, max_step_us: int = 0) -> Indices:
    return np.flatnonzero(np.append(True, np.abs(np.diff(times_us)) > max_step_us))


def find_input_frames(block: FrameBlock, input_pgn_mask: Mask) -> Indices:
    return np.flatnonzero(block.extended & input_pgn_mask[extract_pgn_bits(block)])


def count_run_messages(block: FrameBlock, starts: Indices, input_pgn_mask: Mask) -> tuple[Indices, Indices]:
    """Return the run index and the frame count of each distinct input message in each run."""
    indices = find_input_frames(block, input_pgn_mask)
    run_indices = np.searchsorted(starts, indices, "right") - 1
    keys, counts = np.unique_counts(run_indices << 40 | block.message_keys[indices])
    return keys >> 40, counts
