"""Saves a run's frames as a candump log, with one channel for each direction."""

import heapq
import re
from collections.abc import Iterable
from itertools import batched, groupby
from operator import itemgetter
from pathlib import Path

from haulsense.files import OutputType, read_prefix
from haulsense.j1939.frames import Frame
from haulsense.logs.writer import BATCH_FRAMES, format_candump_lines, open_output

FIRST_LINE_PATTERN = re.compile(rb"\(\d+\.\d{6}\) (played|received) [0-9A-F]{8}#")
FRAME_LOG = OutputType(
    "a log from haulsense hil", lambda path: bool(FIRST_LINE_PATTERN.match(read_prefix(path)))
)


def write_frame_log(path: Path, played_frames: Iterable[Frame], received_frames: Iterable[Frame]) -> None:
    entries = heapq.merge(
        ((frame, "played") for frame in played_frames),
        ((frame, "received") for frame in received_frames),
        key=lambda entry: entry[0][0],
    )
    with open_output(path) as write:
        for batch in batched(entries, BATCH_FRAMES, strict=False):
            runs = groupby(batch, itemgetter(1))
            write(b"".join(format_candump_lines(map(itemgetter(0), run), channel) for channel, run in runs))
