"""Injects signal faults into simulated or logged traffic. Used by the fault sweep and by `haulsense hil`."""

from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from haulsense.errors import InputError
from haulsense.j1939.frames import GLOBAL_ADDRESS, MIN_PDU2_FORMAT
from haulsense.j1939.layouts import Layout, get_raw_limits, load_layouts
from haulsense.j1939.transport import BAM_CONTROL, CONNECTION_PGN, DATA_PGN, PACKET_BYTES
from haulsense.units import WHEELS
from haulsense_train.arrays import Array
from haulsense_train.simulator.bus import Traffic

SLOW_PERIOD_S = 1.0
ERROR_BYTE = 0xFE  # the most significant byte of J1939's error indicator
MAX_SIGNAL_BITS = 48  # with its bit offset, the raw value fits an int64 and a float64
TIME_RESOLUTION_S = 1e-6


class FaultType(StrEnum):
    ZERO = "zero"
    STUCK = "stuck"  # at the value that it had when the fault began
    SATURATED = "saturated"  # at the highest value that J1939 calls valid
    SLOW = "slow"  # its message is sent every `SLOW_PERIOD_S`
    ABSENT = "absent"  # "not available"


class SignalSelection(NamedTuple):
    """The samples of one signal from `start_s` to before `end_s`."""

    layout: Layout
    start_s: float
    end_s: float
    source_address: int | None = None  # None selects every source


class _Samples(NamedTuple):
    layout: Layout
    rows: Array  # the frame that holds each sample's first byte, in time order
    byte_indices: Array  # (sample, byte) indices into the concatenated payloads, most significant first


def inject_signal_fault(
    traffic: Traffic, name: str, fault: FaultType, start_s: float, end_s: float
) -> Traffic:
    layout = load_layouts()[name]
    selection = SignalSelection(layout, start_s, end_s)
    samples = _find_samples(traffic, selection)
    if not len(rows := samples.rows):
        return traffic
    if fault is FaultType.SLOW:
        period_s = max(SLOW_PERIOD_S, 4 * layout.period_s)
        _, first_indices = np.unique(traffic.times_s[rows] // period_s, return_index=True)
        columns = (traffic.times_s, traffic.can_ids, traffic.payloads)
        return Traffic(*(np.delete(column, np.delete(rows, first_indices)) for column in columns))
    raw = {
        FaultType.ZERO: round(-layout.offset / layout.scale),
        FaultType.STUCK: int(_read_raw(traffic, samples)[0]),
        FaultType.SATURATED: _get_valid_range(layout)[1] if layout.mask >= 0xFF else 1,
        FaultType.ABSENT: layout.mask,
    }[fault]
    return _write_raw(traffic, samples, raw)


def transform_wheel_speeds(
    traffic: Traffic, transform: Callable[[Array, Array], Array], start_s: float, end_s: float
) -> Traffic:
    """Simulate a sensor fault: apply `transform(times_s, speeds_kmh)` to all four wheels in HRW and EBC2."""
    layouts = load_layouts()
    for suffix in "kmh", "relative_kmh":
        axle, *wheels = (
            _find_samples(traffic, SignalSelection(layouts[name], start_s, end_s))
            for name in ("front_axle_kmh", *(f"{wheel}_{suffix}" for wheel in WHEELS))
        )
        if not len(times_s := traffic.times_s[wheels[0].rows]):
            continue
        speeds_kmh = np.stack([_read_values(traffic, wheel) for wheel in wheels], axis=1)
        if suffix == "kmh":
            speeds_kmh = transform(times_s, speeds_kmh)
        else:
            speeds_kmh = transform(times_s, speeds_kmh + _read_values(traffic, axle)[:, None])
            axle_kmh = speeds_kmh[:, :2].mean(axis=1)
            traffic, speeds_kmh = _write_values(traffic, axle, axle_kmh), speeds_kmh - axle_kmh[:, None]
        for wheel, values in zip(wheels, speeds_kmh.T, strict=True):
            traffic = _write_values(traffic, wheel, values)
    return traffic


def override_signal(traffic: Traffic, selection: SignalSelection, value: float | str) -> Traffic:
    """Set the signal to `value`: a number in the signal's unit, "error" or "not available"."""
    return _write_raw(traffic, _find_samples(traffic, selection), _encode_value(selection.layout, value))


def transform_signal(
    traffic: Traffic, selection: SignalSelection, transform: Callable[[Array], Array]
) -> Traffic:
    """Apply `transform` to the valid values. Results saturate, so that none becomes an indicator."""
    samples = _find_samples(traffic, selection)
    raw, (min_raw, max_raw) = _read_raw(traffic, samples), _get_valid_range(selection.layout)
    samples = _filter_samples(samples, (raw >= min_raw) & (raw <= max_raw))
    return _write_values(traffic, samples, transform(_read_values(traffic, samples)))


def delay_signal(traffic: Traffic, selection: SignalSelection, delay_s: float) -> Traffic:
    """Give each sample the value that its source had sent `delay_s` earlier, or else its first value."""
    samples = _find_samples(traffic, selection._replace(start_s=-np.inf))
    raw, times_s = _read_raw(traffic, samples), traffic.times_s[samples.rows]
    addresses = traffic.can_ids[samples.rows] & 0xFF
    for address in np.unique(addresses):
        indices = np.flatnonzero(addresses == address)
        delayed_times_s = times_s[indices] - delay_s + TIME_RESOLUTION_S
        earlier_counts = np.searchsorted(times_s[indices], delayed_times_s, side="right")
        raw[indices] = raw[indices][np.maximum(earlier_counts - 1, 0)]
    is_selected = times_s >= selection.start_s
    return _write_raw(traffic, _filter_samples(samples, is_selected), raw[is_selected])


def _get_valid_range(layout: Layout) -> tuple[int, int]:
    """Return J1939's raw range. A fault may exceed the narrower range of plausible values in the DBC."""
    return get_raw_limits(layout.mask.bit_length(), layout.sign_bit)[:2]


def _encode_value(layout: Layout, value: float | str) -> int:
    bit_count = layout.mask.bit_length()
    if isinstance(value, str):
        if layout.first_unavailable_raw > layout.mask:
            raise InputError(f"{layout.name} is signed or has one bit, so it cannot encode {value!r}")
        error_raw = ERROR_BYTE << bit_count - 8 if bit_count >= 8 else layout.mask - 1
        return error_raw if value == "error" else layout.mask
    raw_range = _get_valid_range(layout)
    if not raw_range[0] <= (raw := round((value - layout.offset) / layout.scale)) <= raw_range[1]:
        minimum, maximum = sorted(limit * layout.scale + layout.offset for limit in raw_range)
        raise InputError(f"{layout.name} cannot encode {value:g}; its range is {minimum:g} to {maximum:g}")
    return raw


def _find_samples(traffic: Traffic, selection: SignalSelection) -> _Samples:
    layout, start_s, end_s, source_address = selection
    if layout.mask.bit_length() > MAX_SIGNAL_BITS:
        raise InputError(f"{layout.name} exceeds the limit of {MAX_SIGNAL_BITS} bits for a signal fault")
    offsets = np.arange(layout.byte_slice.start, layout.byte_slice.stop)
    pgn_mask = 0x3FFFF if layout.pgn >> 8 & 0xFF >= MIN_PDU2_FORMAT else 0x3FF00
    frame_rows = np.flatnonzero((traffic.can_ids >> 8 & pgn_mask == layout.pgn) & (offsets[-1] < 8))
    byte_indices = np.concatenate(
        [8 * frame_rows[:, None] + offsets, _find_broadcast_bytes(traffic, layout.pgn, offsets)]
    )
    byte_indices = byte_indices[np.argsort(byte_indices[:, 0])]
    rows = byte_indices[:, 0] // 8
    is_selected = (traffic.times_s[rows] >= start_s) & (traffic.times_s[rows] < end_s)
    if source_address is not None:
        is_selected &= traffic.can_ids[rows] & 0xFF == source_address
    samples = _Samples(layout, rows, byte_indices if layout.byte_order == "big" else byte_indices[:, ::-1])
    return _filter_samples(samples, is_selected)


def _find_broadcast_bytes(traffic: Traffic, pgn: int, offsets: Array) -> Array:
    """Return the indices of the bytes at `offsets` in each broadcast of `pgn`. They may span two packets."""
    identifiers = traffic.can_ids >> 8 & 0x3FFFF
    is_packet = identifiers == DATA_PGN | GLOBAL_ADDRESS
    rows = np.flatnonzero(is_packet | (identifiers == CONNECTION_PGN | GLOBAL_ADDRESS))
    rows = rows[np.argsort(traffic.can_ids[rows] & 0xFF, kind="stable")]  # sources interleave their sessions
    words, addresses = traffic.payloads[rows].view("<u8"), traffic.can_ids[rows] & 0xFF
    control_bytes, sizes_bytes = words & 0xFF, words >> 8 & 0xFFFF
    sequence_numbers = 1 + offsets // PACKET_BYTES
    starts = np.flatnonzero(
        ~is_packet[rows] & (control_bytes == BAM_CONTROL) & (words >> 40 == pgn) & (sizes_bytes > offsets[-1])
    )
    starts = starts[starts + sequence_numbers[-1] < len(rows)][:, None]
    packets = starts + sequence_numbers
    is_intact = (
        is_packet[rows[packets]]
        & (addresses[packets] == addresses[starts])
        & (control_bytes[packets] == sequence_numbers)
    )
    return np.asarray(8 * rows[packets[is_intact.all(axis=1)]] + 1 + offsets % PACKET_BYTES)


def _filter_samples(samples: _Samples, mask: Array) -> _Samples:
    return _Samples(samples.layout, samples.rows[mask], samples.byte_indices[mask])


def _get_byte_shifts(samples: _Samples) -> Array:
    return 8 * np.arange(samples.byte_indices.shape[1])[::-1]


def _read_raw(traffic: Traffic, samples: _Samples) -> Array:
    layout, payload_bytes = samples.layout, np.ascontiguousarray(traffic.payloads).view(np.uint8)
    words = (payload_bytes[samples.byte_indices].astype(np.int64) << _get_byte_shifts(samples)).sum(axis=1)
    return np.asarray((words >> layout.shift & layout.mask ^ layout.sign_bit) - layout.sign_bit)


def _write_raw(traffic: Traffic, samples: _Samples, raw: Array | int) -> Traffic:
    layout, payloads = samples.layout, traffic.payloads.copy()
    changed_bits = ((_read_raw(traffic, samples) ^ raw) & layout.mask) << layout.shift
    changed_bytes = changed_bits[:, None] >> _get_byte_shifts(samples) & 0xFF
    payloads.view(np.uint8)[samples.byte_indices] ^= changed_bytes.astype(np.uint8)
    return Traffic(traffic.times_s, traffic.can_ids, payloads)


def _read_values(traffic: Traffic, samples: _Samples) -> Array:
    return _read_raw(traffic, samples) * samples.layout.scale + samples.layout.offset


def _write_values(traffic: Traffic, samples: _Samples, values: Array) -> Traffic:
    layout = samples.layout
    raw = np.clip(np.rint((values - layout.offset) / layout.scale), *_get_valid_range(layout))
    return _write_raw(traffic, samples, raw.astype(np.int64))
