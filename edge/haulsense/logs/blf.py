"""Reader for Vector BLF: compressed containers of objects, some of which are CAN frames."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from haulsense.errors import InputError
from haulsense.logs.blocks import (
    ERROR_FRAME,
    FD_FRAME,
    MAX_EXTENDED_ID,
    MICROSECONDS_PER_SECOND,
    REMOTE_FRAME,
    FrameBlock,
    ReadStats,
)
from haulsense.logs.source import ZLIB_FORMAT, decompress, join_chunks

MAGIC = b"LOGG"
OBJECT_SIGNATURE = b"LOBJ"
MAX_OBJECT_BYTES = 1 << 24  # Vector's tools write 128 kB containers
CORRUPT_DATA = "damaged data"

CONTAINER_TYPE, UNCOMPRESSED = 10, 0
CLASSIC_TYPES, FD_TYPE, FD64_TYPE, ERROR_TYPES = (1, 86), 100, 101, (2, 73, 104)
TIME_UNIT_10_US = 1  # object flag; otherwise timestamps are in nanoseconds

_FILE_HEADER = struct.Struct("<4xL8xQ16x8H")  # header size, file size, start date
_OBJECT_HEADER = struct.Struct("<4s4xLL")  # signature, size, type
_CONTAINER_BYTES = 32
_MAX_READ_BYTES = 128  # from the object's offset to the end of its eighth data byte


def read_blf(chunks: Iterator[bytes], stats: ReadStats) -> Iterator[FrameBlock]:
    stream = _ChunkStream(chunks)
    header = stream.read(_FILE_HEADER.size)
    if len(header) < _FILE_HEADER.size:
        stats.truncated = True
        return
    header_bytes, file_bytes, year, month, _, day, *time_of_day, millisecond = _FILE_HEADER.unpack(header)
    start_us = 0
    with suppress(ValueError):
        start_time = datetime(year, month, day, time_of_day[0], time_of_day[1], time_of_day[2], tzinfo=UTC)
        start_us = int(start_time.timestamp()) * MICROSECONDS_PER_SECOND + millisecond * 1000
    stream.read(min(max(header_bytes - len(header), 0), MAX_OBJECT_BYTES))
    remainder = b""
    for content in join_chunks(_read_containers(stream, stats)):
        content = remainder + content
        offsets, end_offset = _find_complete_objects(content, stats)
        remainder = content[end_offset:]
        block = _decode_frames(np.frombuffer(content + bytes(_MAX_READ_BYTES), np.uint8), offsets, stats)
        yield block._replace(time_us=block.time_us + start_us)
    stats.truncated |= bool(remainder.strip(b"\0")) or stream.position < file_bytes


class _ChunkStream:
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._buffer = chunks, bytearray()
        self.position = 0

    def peek(self, size: int) -> bytes:
        while len(self._buffer) < size and (chunk := next(self._chunks, None)) is not None:
            self._buffer += chunk
        return bytes(self._buffer[:size])

    def read(self, size: int) -> bytes:
        data = self.peek(size)
        del self._buffer[:size]
        self.position += len(data)
        return data

    def has_zero_tail(self) -> bool:
        """Return True if the next bytes are all zero and exceed an object's padding (4 bytes)."""
        lookahead = self.peek(4096)
        return len(lookahead) > 4 and not lookahead.strip(b"\0")

    def seek_object(self) -> bool:
        """Advance to the next `OBJECT_SIGNATURE`. Return True if non-zero bytes were skipped."""
        is_corrupt = False
        while (lookahead := self.peek(4096)) and not lookahead.startswith(OBJECT_SIGNATURE):
            offset = lookahead.find(OBJECT_SIGNATURE)
            is_corrupt |= bool(self.read(offset if offset > 0 else max(len(lookahead) - 3, 1)).strip(b"\0"))
        return is_corrupt


def _read_containers(stream: _ChunkStream, stats: ReadStats) -> Iterator[bytes]:
    """Yield the decompressed payload of each container."""
    while True:
        is_corrupt = stream.seek_object()
        header = stream.peek(_CONTAINER_BYTES)
        if len(header) < _CONTAINER_BYTES:
            stats.truncated |= is_corrupt or bool(header)
            return
        _, size, object_type = _OBJECT_HEADER.unpack_from(header)
        if is_corrupt:
            stats.skipped[CORRUPT_DATA] += 1
        if not _CONTAINER_BYTES <= size <= MAX_OBJECT_BYTES:
            stream.read(len(OBJECT_SIGNATURE))
        elif object_type != CONTAINER_TYPE:  # early BLF versions have no containers
            yield stream.read(size)
        elif header[16] == UNCOMPRESSED:
            payload = stream.read(size)[_CONTAINER_BYTES:]
            yield payload.rstrip(b"\0") if stream.has_zero_tail() else payload
        else:
            yield _decompress_container(stream.read(size)[_CONTAINER_BYTES:], stream, stats)


def _decompress_container(compressed: bytes, stream: _ChunkStream, stats: ReadStats) -> bytes:
    """Decompress a container. Return b"" on a checksum error, unless it is a truncated last container."""
    content = bytearray()
    with suppress(EOFError):
        for chunk in decompress([compressed], ZLIB_FORMAT):
            content += chunk
            if len(content) > MAX_OBJECT_BYTES:
                raise InputError(f"container size exceeds the limit of {MAX_OBJECT_BYTES:,} bytes")
        return bytes(content)
    if stream.peek(4096).strip(b"\0"):
        stats.skipped[CORRUPT_DATA] += 1
        return b""
    stats.truncated = True
    return bytes(content)


def _read_column(content: NDArray[np.uint8], offsets: NDArray[np.intp], dtype: str) -> NDArray[Any]:
    """Read the little-endian `dtype` value at each of `offsets`."""
    windows: NDArray[Any] = sliding_window_view(content, np.dtype(dtype).itemsize).view(dtype)
    return windows[:, 0][offsets]


def _find_complete_objects(content: bytes, stats: ReadStats) -> tuple[NDArray[np.intp], int]:
    """Return the offsets of the complete objects, and the offset of the incomplete remainder."""
    data = np.frombuffer(content + bytes(_MAX_READ_BYTES), np.uint8)
    offsets = np.flatnonzero(data[: len(content)] == OBJECT_SIGNATURE[0])
    offsets = offsets[_read_column(data, offsets, "<u4") == int.from_bytes(OBJECT_SIGNATURE, "little")]
    sizes = _read_column(data, offsets + 8, "<u4")
    is_valid = (sizes >= _OBJECT_HEADER.size) & (sizes <= MAX_OBJECT_BYTES)
    is_valid |= offsets + _OBJECT_HEADER.size > len(content)
    offsets, end_offsets = offsets[is_valid], (offsets + np.maximum(sizes, _OBJECT_HEADER.size))[is_valid]
    if (end_offsets[:-1] > offsets[1:]).any():  # a payload contains `OBJECT_SIGNATURE`
        kept_indices, end = [], 0
        for index, (start, stop) in enumerate(zip(offsets.tolist(), end_offsets.tolist(), strict=True)):
            if start >= end:
                kept_indices.append(index)
                end = stop
        offsets, end_offsets = offsets[kept_indices], end_offsets[kept_indices]
    if gap_count := int(np.count_nonzero(offsets - np.append(0, end_offsets[:-1]) >= 8)):
        stats.skipped[CORRUPT_DATA] += gap_count
    if len(offsets) and end_offsets[-1] > len(content):
        return offsets[:-1], int(offsets[-1])
    return offsets, max(int(end_offsets[-1]) if len(offsets) else 0, len(content) - _OBJECT_HEADER.size)


def _decode_frames(content: NDArray[np.uint8], offsets: NDArray[np.intp], stats: ReadStats) -> FrameBlock:
    object_types = _read_column(content, offsets + 12, "<u4")
    stats.other_frames[ERROR_FRAME] += int(np.isin(object_types, ERROR_TYPES).sum())
    is_frame = np.isin(object_types, (*CLASSIC_TYPES, FD_TYPE, FD64_TYPE))
    offsets, object_types = offsets[is_frame], object_types[is_frame]
    body_offsets = offsets + np.minimum(_read_column(content, offsets + 4, "<u2"), 64)
    is_fd_object, is_fd64_object = object_types == FD_TYPE, object_types == FD64_TYPE
    data_offsets = body_offsets + np.where(is_fd64_object, 40, np.where(is_fd_object, 20, 8))
    length = np.minimum(content[body_offsets + np.where(is_fd64_object, 1, 3)], 8)
    flags64 = _read_column(content, body_offsets + 12, "<u4")
    is_remote = np.where(is_fd64_object, flags64 & 0x10, content[body_offsets + 2] & 0x80) != 0
    is_fd_frame = (
        np.where(is_fd64_object, flags64 & 0x1000, is_fd_object & (content[body_offsets + 13] & 1)) != 0
    )
    is_truncated = (
        ~is_remote
        & ~is_fd_frame
        & (data_offsets + length > offsets + _read_column(content, offsets + 8, "<u4"))
    )
    stats.other_frames[REMOTE_FRAME] += int((is_remote & ~is_fd_frame).sum())
    stats.other_frames[FD_FRAME] += int(is_fd_frame.sum())
    if is_truncated.any():
        stats.skipped[CORRUPT_DATA] += int(is_truncated.sum())
    timestamps = _read_column(content, offsets + 24, "<i8")
    can_id = _read_column(content, body_offsets + 4, "<u4")
    return FrameBlock(
        np.where(content[offsets + 16] == TIME_UNIT_10_US, timestamps * 10, (timestamps + 500) // 1000),
        can_id & MAX_EXTENDED_ID,
        can_id >> 31 == 1,
        length,
        _read_column(content, data_offsets, "<u8"),
        stats.get_channel_indices(content[body_offsets]),
    ).filter_rows(~(is_remote | is_fd_frame | is_truncated))
