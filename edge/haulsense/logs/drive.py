"""Reads one or more logs of any format as a single drive."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from haulsense.errors import InputError
from haulsense.files import AnyPath
from haulsense.j1939.frames import Frame
from haulsense.j1939.layouts import Layout, load_layouts
from haulsense.logs.blocks import EARLIEST_DATE_US, MAX_STEP_BACK_US, FrameBlock, ReadStats
from haulsense.logs.channels import ChannelSelector, build_pgn_mask, extract_pgn_bits
from haulsense.logs.coverage import Coverage
from haulsense.logs.formats import EmptyLogError, read_blocks
from haulsense.logs.source import STDIN_PATH, read_chunks
from haulsense.logs.timestamps.correction import correct_timestamps
from haulsense.logs.timestamps.wraparound import Unwrapper
from haulsense_bundle.paths import is_directory, is_file, path_exists


@dataclass
class LogFile:
    path: Path
    stats: ReadStats
    format: str = ""
    frame_count: int = 0
    overlap_count: int = 0  # frames in an interval that an earlier file covers
    empty_reason: str | None = None  # set if the file contains no frames

    @property
    def name(self) -> str:
        if self.path == STDIN_PATH:
            return "standard input"
        return str(self.path).encode(errors="replace").decode()

    def iter_blocks(
        self, advance: Callable[[int], object], layouts: Mapping[str, Layout], unwrapper: Unwrapper
    ) -> Iterator[FrameBlock]:
        try:
            yield from correct_timestamps(
                self._read_blocks(advance), layouts, self.stats.timestamps, unwrapper
            )
        except EmptyLogError as error:
            self.empty_reason = str(error)
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from error

    def _read_blocks(self, advance: Callable[[int], object]) -> Iterator[FrameBlock]:
        self.format, blocks = read_blocks(read_chunks(self.path, self.stats, advance), self.stats)
        for block in blocks:
            if block.size:
                self.frame_count += block.size
                yield block
        if not self.frame_count and not self.stats.other_frames.total():
            reasons = "".join(
                f"; {count:,} skipped: {reason}" for reason, count in self.stats.skipped.items()
            )
            raise (InputError if reasons else EmptyLogError)(
                f"this {self.format} log contains no frames{reasons}"
            )


class Drive:
    """Iterable of the truck's 29-bit data frames. The statistics attributes are valid after iteration."""

    def __init__(
        self,
        paths: Sequence[Path],
        pgns: Iterable[int] | None,
        channel: str | None,
        layouts: Mapping[str, Layout],
    ) -> None:
        self.paths = paths
        self.advance: Callable[[int], object] = lambda byte_count: None
        self._pgn_mask = None if pgns is None else build_pgn_mask(pgns)
        self._requested_channel, self._layouts = channel, layouts
        self._reset()

    def _reset(self) -> None:
        self.files: list[LogFile] = []
        self.channels: list[str] = []
        self.frames_by_channel: Counter[str] = Counter()
        self.start_us = self.end_us = 0  # first and last frame, of any type and channel
        self._selector = ChannelSelector(self._layouts)

    @property
    def stored_bytes(self) -> int | None:
        """Total size reported through `advance`, or None if a log is not a regular file."""
        return (
            sum(path.stat().st_size for path in self.paths)
            if all(map(_is_regular_file, self.paths))
            else None
        )

    @property
    def channel_number(self) -> int:
        """Index of the selected channel in `channels`."""
        if self._requested_channel in self.channels:
            return self.channels.index(self._requested_channel)
        return self._selector.selected_channel or 0

    @property
    def channel(self) -> str | None:
        return self.channels[self.channel_number] if self.channels else None

    def __iter__(self) -> Iterator[Frame]:
        return chain.from_iterable(self.select_frames(block).iter_frames() for block in self.iter_blocks())

    def select_frames(self, block: FrameBlock) -> FrameBlock:
        """Return the subscribed frames on the selected channel. Pass each block once, in order."""
        is_subscribed = (
            block.extended
            if self._pgn_mask is None
            else block.extended & self._pgn_mask[extract_pgn_bits(block)]
        )
        if self._requested_channel is None:
            block = block.filter_rows(is_subscribed)
            return self._selector.select_frames(block) if block.size else block
        is_requested = np.array([name == self._requested_channel for name in self.channels])
        return block.filter_rows(is_subscribed & is_requested[block.channel])

    def iter_blocks(self) -> Iterator[FrameBlock]:
        """Yield every data frame of every channel, in the time base of the first file."""
        self._reset()
        paths, has_absolute_times = _sort_by_start_time(self.paths, self._layouts)
        coverage, unwrapper = Coverage(), Unwrapper()
        for path in paths:
            file = LogFile(path, ReadStats(self.channels))
            # Without dates, a counter that wraps around continues from one part to the next.
            if has_absolute_times or (self.files and self.files[-1].stats.origin_us):
                unwrapper = Unwrapper()
            self.files.append(file)
            self._selector.reset_scores()
            blocks = self._align_blocks(file, file.iter_blocks(self.advance, self._layouts, unwrapper))
            for block in self._exclude_overlap(file, blocks, coverage) if has_absolute_times else blocks:
                if not self.frames_by_channel:
                    self.start_us = int(block.time_us[0])
                self.end_us = int(block.time_us[-1])
                frame_counts = np.bincount(block.channel).tolist()
                self.frames_by_channel += Counter(dict(zip(self.channels, frame_counts, strict=False)))
                yield block
        if all(file.empty_reason for file in self.files):
            raise InputError(f"{self.files[0].name}: {self.files[0].empty_reason}")
        if self._requested_channel is not None and self._requested_channel not in self.channels:
            available = ", ".join(self.channels) or "none"
            raise InputError(
                f"no frames on channel {self._requested_channel}; available channels: {available}"
            )

    def _align_blocks(self, file: LogFile, blocks: Iterable[FrameBlock]) -> Iterator[FrameBlock]:
        for block in blocks:
            first_file = next(log_file for log_file in self.files if log_file.frame_count)
            offset_us = file.stats.origin_us - first_file.stats.origin_us
            yield block._replace(time_us=block.time_us + offset_us) if offset_us else block

    def _exclude_overlap(
        self, file: LogFile, blocks: Iterable[FrameBlock], coverage: Coverage
    ) -> Iterator[FrameBlock]:
        """Exclude the frames in the `coverage` of earlier files, unless `file` continues the previous one."""
        coverage.start_file()
        has_overlap = None
        for block in blocks:
            if has_overlap is None:
                # A rescaled file may keep a wrong start time, which is no evidence of an overlap.
                is_rescaled = file.stats.timestamps.scale_exponent != 0
                has_overlap = block.time_us[0] < self.end_us - MAX_STEP_BACK_US and not is_rescaled
            if has_overlap:
                is_covered = coverage.find_covered(block.time_us)
                file.overlap_count += int(is_covered.sum())
                block = block.filter_rows(~is_covered)
            if block.size:
                coverage.add_timestamps(block.time_us)
                yield block


def to_paths(logs: AnyPath | Sequence[AnyPath]) -> list[Path]:
    return [Path(logs)] if isinstance(logs, str | os.PathLike) else [Path(log) for log in logs]


def open_drive(
    logs: AnyPath | Sequence[AnyPath],
    pgns: Iterable[int] | None = None,
    channel: str | None = None,
    layouts: Mapping[str, Layout] | None = None,
) -> Drive:
    """Open `logs` as one stream of frames, in the time base of the logs.

    `pgns` restricts the stream to those PGNs, which is much faster than filtering afterwards. If
    `channel` is None, the channel with the signals of `layouts` is selected. "-" is standard input.
    """
    paths = to_paths(logs)
    if not paths:
        raise InputError("specify at least one log")
    for path in paths:
        if is_directory(path):
            raise InputError(f"{path} is a directory; specify the log files in it")
        if path != STDIN_PATH and not path_exists(path):
            raise InputError(f"{path}: no such file")
    for path, count in Counter(path.resolve() for path in paths).items():
        if count > 1:
            raise InputError(f"{path.name} is specified twice; specify each log once")
    return Drive(paths, pgns, channel, layouts or load_layouts())


def _is_regular_file(path: Path) -> bool:
    return path != STDIN_PATH and is_file(path)


def _sort_by_start_time(paths: Sequence[Path], layouts: Mapping[str, Layout]) -> tuple[Sequence[Path], bool]:
    """Sort `paths` by first timestamp if all are absolute; otherwise keep their order.

    A shell glob sorts "part10" before "part2". The second result is True if `paths` were sorted.
    """
    if len(paths) == 1 or not all(map(_is_regular_file, paths)):
        return paths, False
    start_times_us = {}
    for path in paths:
        file = LogFile(path, ReadStats())
        first_block = next(file.iter_blocks(lambda byte_count: None, layouts, Unwrapper()), None)
        if file.stats.timestamps.wraparound_period_us and not file.stats.origin_us:
            return paths, False
        start_times_us[path] = (
            file.stats.origin_us + int(first_block.time_us[0]) if first_block else EARLIEST_DATE_US
        )
    if min(start_times_us.values()) < EARLIEST_DATE_US:
        return paths, False
    return sorted(paths, key=start_times_us.__getitem__), True
