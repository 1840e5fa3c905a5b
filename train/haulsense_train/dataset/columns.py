"""Builds Arrow columns that share memory, so that writing a long drive allocates almost none.

They are built from buffers, because `pyarrow.array` imports pandas if it is installed (55 MB).
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa

from haulsense_train.arrays import Array

CHUNK_ROWS = 16_384


def wrap_numbers(values: Array) -> pa.Array:
    """Return a view of the integers or floats `values`, in which NaN is null."""
    buffers = [np.packbits(~np.isnan(values), bitorder="little"), np.ascontiguousarray(values)]
    return pa.Array.from_buffers(
        pa.from_numpy_dtype(values.dtype), len(values), list(map(pa.py_buffer, buffers))
    )


def repeat_value(value: str | bool | None, data_type: pa.DataType, row_count: int) -> pa.ChunkedArray:
    return pa.chunked_array(_slice_chunks(_build_constant_chunk(value, data_type), row_count), data_type)


def decode_names(codes: Array, names: Sequence[str]) -> pa.ChunkedArray:
    """Return `names[code]` for each of `codes`, or null for a code that is not an index of `names`."""
    chunks_by_code = {code: _build_constant_chunk(name, pa.string()) for code, name in enumerate(names)}
    null_chunk, chunks = _build_constant_chunk(None, pa.string()), []
    for start, stop in pairwise([0, *(np.flatnonzero(codes[1:] != codes[:-1]) + 1).tolist(), len(codes)]):
        chunks += _slice_chunks(chunks_by_code.get(codes[start], null_chunk), stop - start)
    return pa.chunked_array(chunks, pa.string())


def _slice_chunks(chunk: pa.Array, row_count: int) -> list[pa.Array]:
    return [chunk.slice(0, row_count - start) for start in range(0, row_count, CHUNK_ROWS)]


def _build_constant_chunk(value: str | bool | None, data_type: pa.DataType) -> pa.Array:
    if value is None:
        return pa.nulls(CHUNK_ROWS, data_type)
    if isinstance(value, str):
        offsets = np.arange(CHUNK_ROWS + 1, dtype=np.int32) * len(value.encode())
        buffers = [offsets.tobytes(), value.encode() * CHUNK_ROWS]
    else:
        buffers = [np.packbits(np.full(CHUNK_ROWS, value)).tobytes()]
    return pa.Array.from_buffers(data_type, CHUNK_ROWS, [None, *map(pa.py_buffer, buffers)])
