"""Gateway latency measured on the bus, including the delays of the adapter and the rig."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from haulsense.decisions import WARNING_STATUSES, Status
from haulsense.j1939.frames import extract_pgn
from haulsense.j1939.node import ACKNOWLEDGEMENT_PGN
from haulsense_hil.player import PROBE_PGN_COUNT, Recording
from haulsense_hil.results import Latency
from haulsense_hil.stimulus import PROBE_PERIOD_S
from haulsense_hil.transcript import GatewayMessage

NACK_CONTROL_BYTE = b"\x01"


def measure_response_delays_s(
    recording: Recording, transcript: Sequence[GatewayMessage]
) -> dict[float, float]:
    """Return the delay from each probe to the NACK for its PGN, by request time. Omit unanswered probes."""
    nack_times_s = defaultdict(list)
    for message in transcript:
        if message.pgn == ACKNOWLEDGEMENT_PGN and message.data.startswith(NACK_CONTROL_BYTE):
            nack_times_s[int.from_bytes(message.data[5:8], "little")].append(message.time_s)
    delays_s = {}
    for request_time_s, pgn in recording.probes:
        index = bisect_left(nack_times_s[pgn], request_time_s)
        pgn_reuse_time_s = request_time_s + (PROBE_PGN_COUNT - 1) * PROBE_PERIOD_S
        if index < len(nack_times_s[pgn]) and nack_times_s[pgn][index] < pgn_reuse_time_s:
            delays_s[request_time_s] = nack_times_s[pgn][index] - request_time_s
    return delays_s


def measure_warning_delays_s(
    recording: Recording,
    transcript: Sequence[GatewayMessage],
    wheel_pgns: Sequence[int],
    response_delay_s: float,
) -> list[float]:
    """Return the delay from the latest frame of the fastest wheel-speed PGN to each warning level increase.

    The frame that triggered a warning is not observable on the bus. If `response_delay_s` exceeds half
    the wheel-speed period, the delays would be underestimated, so the result is empty.
    """
    send_times_by_pgn_s = (
        [frame[0] for frame in recording.sent_frames if extract_pgn(frame[1]) == pgn] for pgn in wheel_pgns
    )
    wheel_times_s = max(send_times_by_pgn_s, key=len)
    if (
        len(wheel_times_s) < 2
        or response_delay_s
        > median(current_s - previous_s for previous_s, current_s in pairwise(wheel_times_s)) / 2
    ):
        return []
    levels = [
        (message.time_s, _get_warning_level(message)) for message in transcript if message.name == "adhesion"
    ]
    return [
        time_s - wheel_times_s[bisect_right(wheel_times_s, time_s) - 1]
        for (_, previous_level), (time_s, level) in pairwise(levels)
        if level > previous_level and time_s >= wheel_times_s[0]
    ]


def summarise_delays(delays_s: Sequence[float]) -> Latency:
    return Latency(len(delays_s), round(median(delays_s) * 1000, 2), round(max(delays_s) * 1000, 2))


def _get_warning_level(message: GatewayMessage) -> int:
    status = message.data[0] & 0xF if message.data else Status.NOT_AVAILABLE
    return status if status in WARNING_STATUSES else Status.NORMAL
