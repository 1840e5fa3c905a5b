"""Writes frames in the `candump -l` format."""

import gzip
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from itertools import islice
from pathlib import Path

from haulsense.files import open_decompressed, open_output_file
from haulsense.j1939.frames import Frame

BATCH_FRAMES = 8192
GZIP_LEVEL = 4  # nearly the compression ratio of level 9, and several times faster
MAX_LINE_BYTES = 400
LINE_PATTERN = re.compile(rb"\((-?\d+\.\d{6})\) can0 ([0-9A-F]{8})#([0-9A-F]{16})\n")


def format_candump_lines(frames: Iterable[Frame], channel: str = "can0", origin_s: float = 0.0) -> bytes:
    lines = [
        f"({origin_s + time_s:.6f}) {channel} {can_id:08X}#{data.hex().upper()}\n"
        for time_s, can_id, data in frames
    ]
    return "".join(lines).encode()


def iter_written_frames(path: Path) -> Iterator[Frame]:
    """Yield the frames of `path`. Raise ValueError at a line that is not an 8-byte frame in our format."""
    with open_decompressed(path) as file:
        while line := file.readline(MAX_LINE_BYTES):
            if (match := LINE_PATTERN.fullmatch(line)) is None:
                raise ValueError(f"{path} has a line that `format_candump_lines` does not produce")
            yield float(match[1]), int(match[2], 16), bytes.fromhex(match[3])


@contextmanager
def open_output(path: Path) -> Iterator[Callable[[bytes], object]]:
    """Yield a `write` function for `path`. A .gz path is compressed with mtime 0, for reproducibility."""
    use_gzip = path.suffix.lower() == ".gz"
    with (
        open_output_file(path) as file,
        gzip.GzipFile("", "wb", GZIP_LEVEL, file, mtime=0) if use_gzip else nullcontext(file) as stream,
    ):
        yield stream.write


def write_log(path: Path, frames: Iterable[Frame], channel: str = "can0") -> None:
    frame_iterator = iter(frames)
    with open_output(path) as write:
        while lines := format_candump_lines(islice(frame_iterator, BATCH_FRAMES), channel):
            write(lines)
