"""Causal selection of the channel that carries the truck's signals."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from haulsense.j1939.frames import MIN_PDU2_FORMAT
from haulsense.j1939.layouts import Layout
from haulsense.logs.blocks import FrameBlock

# A channel's score is the sum over the distinct input PGNs received on it.
WHEEL_SIGNALS = ("rear_left_kmh", "rear_left_relative_kmh")
WHEEL_SCORE, SPEED_SCORE, OTHER_SCORE = 20, 3, 1
SWITCH_SCORE_MARGIN = 2  # exceeds the margin that duplicated traffic gains by being logged first
RECEIVE_TIMEOUT_US = 2_000_000

PGN_COUNT = 1 << 18


def build_pgn_mask(pgns: Iterable[int]) -> NDArray[np.bool_]:
    """Return a table, indexed by `extract_pgn_bits`, that is True for `pgns` at any destination address."""
    mask = np.zeros(PGN_COUNT, np.bool_)
    for pgn in pgns:
        mask[pgn : pgn + (1 if pgn >> 8 & 0xFF >= MIN_PDU2_FORMAT else 256)] = True
    return mask


def extract_pgn_bits(block: FrameBlock) -> NDArray[np.integer]:
    return block.can_id >> 8 & PGN_COUNT - 1


class ChannelSelector:
    """Keeps the selected channel until another has a higher score or `RECEIVE_TIMEOUT_US` expires."""

    def __init__(self, layouts: Mapping[str, Layout]) -> None:
        self._score_by_pgn = {layout.pgn: OTHER_SCORE for layout in layouts.values()}
        self._score_by_pgn |= {
            layout.pgn: SPEED_SCORE for layout in layouts.values() if layout.unit == "km/h"
        }
        self._score_by_pgn |= {layouts[name].pgn: WHEEL_SCORE for name in WHEEL_SIGNALS}
        self._input_pgn_mask = build_pgn_mask(self._score_by_pgn)
        self._pgn_scores_by_channel: defaultdict[int, dict[int, int]] = defaultdict(dict)
        self._scores: defaultdict[int, int] = defaultdict(int)
        self._timer_start_us = 0
        self._timer_running = False
        self.selected_channel: int | None = None

    def reset_scores(self) -> None:
        """Clear the scores, because channel names may differ in the next file."""
        self._pgn_scores_by_channel.clear()
        self._scores.clear()

    def select_frames(self, block: FrameBlock) -> FrameBlock:
        """Return the frames of `block` whose channel was the selected one at their arrival."""
        if self.selected_channel is None:
            self.selected_channel = int(block.channel[0])
        pgns = extract_pgn_bits(block)
        indices = np.flatnonzero(self._input_pgn_mask[pgns])
        if (block.channel[indices] == self.selected_channel).all():
            for pgn in np.unique(pgns[indices]).tolist():
                self._add_pgn_score(self.selected_channel, pgn)
            self._timer_running &= not len(indices)
            return block.filter_rows(block.channel == self.selected_channel)
        selected = np.full(block.size, self.selected_channel, np.uint8)
        columns = (indices, block.time_us[indices], block.channel[indices], pgns[indices])
        for index, time_us, channel, pgn in zip(*(column.tolist() for column in columns), strict=True):
            if pgn not in self._pgn_scores_by_channel[channel]:
                self._add_pgn_score(channel, pgn)
            if channel == self.selected_channel:
                self._timer_running = False
            elif self._should_switch(channel, self.selected_channel, time_us):
                selected[index:] = self.selected_channel = channel
                self._timer_running = False
        return block.filter_rows(block.channel == selected)

    def _add_pgn_score(self, channel: int, pgn: int) -> None:
        self._pgn_scores_by_channel[channel][pgn] = self._score_by_pgn.get(pgn, 0)
        self._scores[channel] = sum(self._pgn_scores_by_channel[channel].values())

    def _should_switch(self, candidate: int, selected: int, time_us: int) -> bool:
        if not self._timer_running:
            self._timer_running, self._timer_start_us = True, time_us
        margin = self._scores[candidate] - self._scores[selected]
        return (
            margin >= SWITCH_SCORE_MARGIN
            or not self._scores[selected]
            or time_us - self._timer_start_us > RECEIVE_TIMEOUT_US
        )
