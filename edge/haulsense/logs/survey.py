"""Per-channel traffic statistics: messages, senders, signal validity and bus load."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from haulsense.j1939.frames import (
    GLOBAL_ADDRESS,
    extract_destination_address,
    extract_pgn,
    extract_source_address,
)
from haulsense.j1939.layouts import Layout
from haulsense.j1939.signals import Quality, Signal
from haulsense.j1939.transport import CONNECTION_PGN, DATA_PGN, Reassembler
from haulsense.logs.blocks import MAX_STEP_BACK_US, MICROSECONDS_PER_SECOND, FrameBlock
from haulsense.logs.channels import build_pgn_mask, extract_pgn_bits

MAX_GAP_US = (
    10 * MICROSECONDS_PER_SECOND
)  # twice the longest message period; above it is a pause or clock step
# Frame overhead, including the interframe space. Bit stuffing adds about 10 % to overhead and data.
STANDARD_OVERHEAD_BITS, EXTENDED_OVERHEAD_BITS, STUFFING_FACTOR = 47, 67, 1.1
FIRST_PROPRIETARY_PGN = 0xFF00


def _is_continuous(intervals_us: NDArray[np.int64]) -> NDArray[np.bool_]:
    return (intervals_us >= -MAX_STEP_BACK_US) & (intervals_us <= MAX_GAP_US)


@dataclass
class FrameRateCounter:
    """Measures the rate of a series of frames, excluding intervals above `MAX_GAP_US`."""

    count: int = 0
    interval_count: int = 0
    duration_us: int = 0
    last_us: int | None = None

    def add_timestamps(self, times_us: NDArray[np.int64]) -> None:
        intervals_us = np.diff(times_us) if self.last_us is None else np.diff(times_us, prepend=self.last_us)
        intervals_us = intervals_us[_is_continuous(intervals_us)]
        self.count += len(times_us)
        self.interval_count += len(intervals_us)
        self.duration_us += int(intervals_us.sum())
        self.last_us = int(times_us[-1])

    @property
    def rate_hz(self) -> float | None:
        return (
            self.interval_count * MICROSECONDS_PER_SECOND / self.duration_us if self.duration_us > 0 else None
        )


@dataclass
class MessageSource:
    """Statistics of one input message from one sender. Times are those of `BusSurvey`."""

    timeout_us: int
    expired_us: int = 0  # time without an unexpired frame, up to the latest frame
    rate_counter: FrameRateCounter = field(default_factory=FrameRateCounter)
    qualities: defaultdict[str, Counter[Quality]] = field(default_factory=lambda: defaultdict(Counter))

    def add_timestamps(self, times_us: NDArray[np.int64]) -> None:
        last_us = self.rate_counter.last_us
        if last_us is None:  # the first frame is on time if it arrives within the timeout
            last_us = int(times_us[0])
            self.expired_us = last_us if last_us > self.timeout_us else 0
        self.expired_us += int(np.maximum(np.diff(times_us, prepend=last_us) - self.timeout_us, 0).sum())
        self.rate_counter.add_timestamps(times_us)

    def compute_received_share(self, duration_us: int) -> float:
        """Return the share of the survey's `duration_us` in which the latest frame had not expired."""
        final_us = max(duration_us - (self.rate_counter.last_us or 0) - self.timeout_us, 0)
        return max(1 - (self.expired_us + final_us) / duration_us, 0.0) if duration_us > 0 else 1.0


class BusSurvey:
    """Its time counts from the first frame, and excludes pauses and clock steps."""

    def __init__(self, layouts: Mapping[str, Layout]) -> None:
        self.layouts = layouts
        self.rate_counter = FrameRateCounter()
        self.bit_count = 0.0
        self.addresses: set[int] = set()
        self.proprietary_senders: defaultdict[int, set[int]] = defaultdict(set)  # senders by PGN
        self.sources: dict[tuple[int, int], MessageSource] = {}  # by PGN and sender
        self.malformed: Counter[str] = Counter()
        self._signals: defaultdict[int, list[Signal]] = defaultdict(list)
        for layout in layouts.values():
            self._signals[layout.pgn].append(Signal(layout))
        self._input_pgn_mask = build_pgn_mask(self._signals)
        self._transport_pgn_mask = build_pgn_mask((CONNECTION_PGN, DATA_PGN))
        self._reassembler = Reassembler(self.malformed)

    def add_block(self, block: FrameBlock) -> None:
        counter = self.rate_counter
        steps_us = np.diff(
            block.time_us, prepend=block.time_us[0] if counter.last_us is None else counter.last_us
        )
        survey_times_us = counter.duration_us + np.cumsum(steps_us * _is_continuous(steps_us))
        counter.add_timestamps(block.time_us)
        block = block._replace(time_us=survey_times_us)
        overhead_bits = np.where(block.extended, EXTENDED_OVERHEAD_BITS, STANDARD_OVERHEAD_BITS)
        self.bit_count += STUFFING_FACTOR * (int(overhead_bits.sum()) + 8 * int(block.length.sum()))
        block = block.filter_rows(block.extended)
        for can_id in np.unique(block.can_id).tolist():
            self.addresses.add(extract_source_address(can_id))
            if extract_pgn(can_id) >> 8 == FIRST_PROPRIETARY_PGN >> 8:
                self.proprietary_senders[extract_pgn(can_id)].add(extract_source_address(can_id))
        self._add_broadcasts(block.filter_rows(self._transport_pgn_mask[extract_pgn_bits(block)]))
        block = block.filter_rows(self._input_pgn_mask[extract_pgn_bits(block)])
        ids_without_priority = block.can_id & 0x3FFFFFF
        for can_id in np.unique(ids_without_priority).tolist():
            self._add_frames(
                extract_pgn(can_id),
                extract_source_address(can_id),
                block.filter_rows(ids_without_priority == can_id),
            )

    def _get_or_create_source(self, pgn: int, sender: int) -> MessageSource:
        if (pgn, sender) not in self.sources:
            timeout_s = max(signal.timeout_s for signal in self._signals[pgn])
            self.sources[pgn, sender] = MessageSource(round(timeout_s * MICROSECONDS_PER_SECOND))
        return self.sources[pgn, sender]

    def _add_frames(self, pgn: int, sender: int, frames: FrameBlock) -> None:
        source = self._get_or_create_source(pgn, sender)
        source.add_timestamps(frames.time_us)
        for signal in self._signals[pgn]:
            byte_slice, qualities = signal.layout.byte_slice, source.qualities[signal.layout.name]
            data = frames.data[frames.length >= byte_slice.stop]
            qualities[Quality.NOT_AVAILABLE] += frames.size - len(data)
            # Classifying each unique value once is much faster than classifying each frame.
            signal_mask = bytearray(8)
            signal_mask[byte_slice] = b"\xff" * len(signal_mask[byte_slice])
            values, counts = np.unique(data & np.frombuffer(signal_mask, np.uint64), return_counts=True)
            for value, count in zip(values.view("V8").tolist(), counts.tolist(), strict=True):
                qualities[signal.classify_payload(value)] += count

    def _add_broadcasts(self, block: FrameBlock) -> None:
        for time_s, can_id, data in block.iter_frames():
            sender = extract_source_address(can_id)
            if extract_destination_address(can_id) != GLOBAL_ADDRESS:
                continue
            if extract_pgn(can_id) == CONNECTION_PGN:
                self._reassembler.start_session(time_s, sender, data)
            elif (message := self._reassembler.add_packet(time_s, sender, data)) and message[
                0
            ] in self._signals:
                source = self._get_or_create_source(message[0], sender)
                source.add_timestamps(np.array([round(time_s * MICROSECONDS_PER_SECOND)]))
                for signal in self._signals[message[0]]:
                    source.qualities[signal.layout.name][signal.classify_payload(message[1])] += 1


class ChannelSurveys:
    """One `BusSurvey` per channel, because the selected channel is known only at the end of the log."""

    def __init__(self, layouts: Mapping[str, Layout]) -> None:
        self._by_channel: defaultdict[int, BusSurvey] = defaultdict(lambda: BusSurvey(layouts))

    def add_block(self, block: FrameBlock) -> None:
        for channel in np.flatnonzero(np.bincount(block.channel)).tolist():
            self._by_channel[channel].add_block(block.filter_rows(block.channel == channel))

    def get_survey(self, channel: int) -> BusSurvey:
        return self._by_channel[channel]
