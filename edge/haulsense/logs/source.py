"""Reads a log's bytes from a file or standard input, handling gzip and truncation."""

import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext, suppress
from itertools import chain
from pathlib import Path

from haulsense.files import GZIP_MAGIC
from haulsense.logs.blocks import ReadStats
from haulsense_bundle.paths import attach_error_path

STDIN_PATH = Path("-")
READ_BUFFER_BYTES = 1 << 16
CHUNK_BYTES = 1 << 19  # amortises numpy's per-call overhead, and fits in the CPU cache
PREALLOCATION_BYTES = 16 * CHUNK_BYTES
GZIP_FORMAT, ZLIB_FORMAT = 16 + zlib.MAX_WBITS, zlib.MAX_WBITS


def read_chunks(path: Path, stats: ReadStats, advance: Callable[[int], object]) -> Iterator[bytes]:
    """Yield the decompressed content of `path`, calling `advance` with the count of raw bytes read."""
    # Freeing one large block raises glibc's mmap threshold, which avoids page faults on every chunk.
    bytes(PREALLOCATION_BYTES)
    buffers = _read_raw_buffers(path, advance)
    first_buffer = next(buffers, b"")
    buffers = chain([first_buffer], buffers)
    try:
        yield from join_chunks(
            decompress(buffers, GZIP_FORMAT) if first_buffer.startswith(GZIP_MAGIC) else buffers
        )
    except EOFError:
        stats.truncated = True


def _read_raw_buffers(path: Path, advance: Callable[[int], object]) -> Iterator[bytes]:
    with (
        attach_error_path(path),
        nullcontext(sys.stdin.buffer) if path == STDIN_PATH else path.open("rb") as file,
    ):
        while buffer := file.read(READ_BUFFER_BYTES):
            advance(len(buffer))
            yield buffer


def join_chunks(buffers: Iterable[bytes]) -> Iterator[bytes]:
    """Join `buffers` into chunks of about `CHUNK_BYTES`. On EOFError, flush pending data and re-raise."""
    pending, size = [], 0
    try:
        for buffer in buffers:
            pending.append(buffer)
            size += len(buffer)
            if size >= CHUNK_BYTES:
                yield b"".join(pending)
                pending, size = [], 0
    except EOFError:
        yield b"".join(pending)
        raise
    yield b"".join(pending)


def decompress(buffers: Iterable[bytes], wbits: int) -> Iterator[bytes]:
    """Yield decompressed data. On truncation or corruption, yield the valid prefix and raise EOFError.

    Zero padding from a power loss would decompress to copies of earlier frames. Trailing zeros are
    therefore deferred until non-zero data follows or they complete the checksum.
    """
    decompressor, zero_count = zlib.decompressobj(wbits), 0
    with suppress(zlib.error):
        for buffer in buffers:
            stripped = buffer.rstrip(b"\0")
            compressed = bytes(min(zero_count, CHUNK_BYTES)) + stripped if stripped else b""
            zero_count = len(buffer) - len(stripped) + (0 if stripped else zero_count)
            while compressed := compressed.lstrip(b"\0") if decompressor.eof else compressed:
                if decompressor.eof:
                    decompressor = zlib.decompressobj(wbits)
                yield decompressor.decompress(compressed, CHUNK_BYTES)
                compressed = decompressor.unused_data if decompressor.eof else decompressor.unconsumed_tail
        final_output = decompressor.decompress(bytes(min(zero_count, READ_BUFFER_BYTES)), CHUNK_BYTES)
        if decompressor.eof or not zero_count:
            yield final_output
        if decompressor.eof:
            return
    raise EOFError
