"""Protocol conformance checks for every scenario: periods, counters, CRCs and J1939 network management."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from haulsense.j1939.address_claim import NULL_ADDRESS, REQUEST_PGN
from haulsense.j1939.diagnostics import SOFTWARE_ID_PGN
from haulsense.j1939.node import ACKNOWLEDGEMENT_PGN
from haulsense.j1939.transport import CONNECTION_PGN, DATA_PGN
from haulsense.messages import compute_crc8
from haulsense_hil import intervals
from haulsense_hil.intervals import Interval
from haulsense_hil.player import AddressContention, Recording
from haulsense_hil.results import Check, build_check, build_failure
from haulsense_hil.scenario import Flood, Limits
from haulsense_hil.stimulus import Stimulus
from haulsense_hil.transcript import GatewayMessage, select_messages

PERIODS_S = {"adhesion": 0.1, "driving": 1.0, "DM1": 1.0}
CRC_PROTECTED_MESSAGES = ("adhesion", "driving")
PERIOD_TOLERANCE = 0.2  # relative, for the median gap; `limits.jitter_s` bounds individual gaps
BROADCAST_DURATION_S = 0.25  # a multi-packet DM1 is complete only after its last packet
POST_CLAIM_DELAY_S = 0.25
PROTOCOL_PGNS = {REQUEST_PGN, ACKNOWLEDGEMENT_PGN, SOFTWARE_ID_PGN, CONNECTION_PGN, DATA_PGN}
BUS_LOAD_WINDOW_S = 5.0
FRAME_DURATION_S = 135 / 250_000  # 8 data bytes with typical bit stuffing, at 250 kbit/s
MAX_BUS_LOAD = 0.02
MAX_COUNTER_SKIP_RATIO = 0.1
TIME_RESOLUTION_S = 1e-6


@dataclass(frozen=True)
class ConformanceChecker:
    recording: Recording
    transcript: Sequence[GatewayMessage]
    active_intervals: Sequence[Interval]
    response_delays_s: Mapping[float, float]  # by request time
    stimulus: Stimulus
    slack_s: float

    def run_checks(self) -> list[Check]:
        timing_check = self._check_rig_timing()
        if not any(message.name in CRC_PROTECTED_MESSAGES for message in self.transcript):
            detail = "no message received; check the gateway's --transmit option, bit rate and PGNs"
            return [Check("gateway is heard", "failed", detail), timing_check]
        return [
            *(self._check_period(message_name) for message_name in PERIODS_S),
            self._check_counters(),
            self._check_crcs(),
            self._check_address_claims(),
            *(self._check_contention(contention) for contention in self.recording.contentions),
            *self._check_request_floods(),
            self._check_responses(),
            self._check_allowed_pgns(),
            self._check_bus_load(),
            timing_check,
        ]

    @property
    def limits(self) -> Limits:
        return self.stimulus.scenario.limits

    @property
    def _jitter_s(self) -> float:
        return self.limits.jitter_s + self.slack_s + TIME_RESOLUTION_S

    def _group_by_interval(self, message_name: str) -> list[list[GatewayMessage]]:
        """Return the messages named `message_name`, as one list per item of `active_intervals`."""
        messages = [message for message in self.transcript if message.name == message_name]
        return [select_messages(messages, interval) for interval in self.active_intervals]

    def _check_period(self, message_name: str) -> Check:
        check_name, period_s = f"{message_name} period", PERIODS_S[message_name]
        groups = self._group_by_interval(message_name)
        if not groups:
            return Check(
                check_name, "skipped", "the drive has no interval in which the gateway must transmit"
            )
        gaps = [
            (current_s - previous_s, previous_s)
            for (start_s, end_s), group in zip(self.active_intervals, groups, strict=True)
            for previous_s, current_s in pairwise((start_s, *(message.time_s for message in group), end_s))
        ]
        max_gap_s, gap_start_s = max(gaps)
        limit_s = period_s + self._jitter_s + (BROADCAST_DURATION_S if message_name == "DM1" else 0)
        # A stalled gateway drops a frame instead of sending it late, so slack allows one extra period.
        limit_s += period_s if self.slack_s else 0
        if max_gap_s > limit_s:
            detail = f"gap of {max_gap_s * 1000:.0f} ms after {gap_start_s:.2f} s; all gaps start"
            return build_failure(check_name, detail, [start_s for gap_s, start_s in gaps if gap_s > limit_s])
        if not any(groups):
            return Check(check_name, "skipped", "the gateway must transmit for less than one period")
        # A changed value is sent immediately, so measure the period only between unchanged messages.
        gaps_s = [
            third.time_s - second.time_s
            for group in groups
            for first, second, third in zip(group, group[1:], group[2:], strict=False)
            if first.states == second.states == third.states
        ]
        max_gap_detail = f"maximum {max_gap_s * 1000:.0f} ms"
        if not gaps_s:
            return Check(check_name, "passed", max_gap_detail)
        median_gap_s = median(gaps_s)
        # The error that `slack_s` adds to the median decreases with the number of gaps.
        passed = abs(median_gap_s - period_s) <= PERIOD_TOLERANCE * period_s + self.slack_s / len(gaps_s)
        return build_check(check_name, passed, f"median {median_gap_s * 1000:.0f} ms, {max_gap_detail}")

    def _check_counters(self) -> Check:
        pairs = [
            pair
            for message_name in CRC_PROTECTED_MESSAGES
            for group in self._group_by_interval(message_name)
            for pair in pairwise(message for message in group if len(message.data) == 8)
        ]
        if not pairs:
            return Check("counters", "skipped", "no two consecutive messages were due")
        skips = [
            (current, lost_count)
            for previous, current in pairs
            if (lost_count := (current.data[6] - previous.data[6] - 1) & 0xF)
        ]
        is_skip_ratio_allowed = len(skips) <= MAX_COUNTER_SKIP_RATIO * len(pairs)
        violations = [
            message
            for message, lost_count in skips
            if not is_skip_ratio_allowed or lost_count > math.ceil(self.slack_s / PERIODS_S[message.name])
        ]
        detail = f"{len(pairs) - len(skips)} of {len(pairs)} increments were 1"
        return _check_no_violations("counters", violations, detail)

    def _check_crcs(self) -> Check:
        protected_messages = [
            message for message in self.transcript if message.name in CRC_PROTECTED_MESSAGES
        ]
        violations = [
            message
            for message in protected_messages
            if len(message.data) != 8 or compute_crc8(message.data[:7]) != message.data[7]
        ]
        return _check_no_violations("CRCs", violations, f"{len(protected_messages)} frames")

    def _check_address_claims(self) -> Check:
        # Keyed by (source address, link session index), because a link drop invalidates a claim.
        claim_times_s: dict[tuple[int, int], float] = {}
        violations = []
        for message in self.transcript:
            claim_key = message.source_address, bisect_right(self.recording.link_up_times_s, message.time_s)
            if message.name == "claim":
                claim_times_s.setdefault(claim_key, message.time_s)
            elif message.source_address != NULL_ADDRESS and (
                message.time_s - claim_times_s.get(claim_key, math.inf) < POST_CLAIM_DELAY_S - self._jitter_s
            ):
                violations.append(message)
        addresses = ", ".join(str(address) for address, _ in claim_times_s)
        return _check_no_violations("claims an address, then waits", violations, f"claimed {addresses}")

    def _check_contention(self, contention: AddressContention) -> Check:
        time_s, address, competitor_wins = contention
        check_name = "yields to a lower NAME" if competitor_wins else "defends against a higher NAME"
        if address is None:
            return Check(check_name, "failed", f"the gateway had no source address at {time_s:.2f} s")
        subsequent_messages = select_messages(self.transcript, (time_s, math.inf))
        own_messages = [message for message in subsequent_messages if message.source_address == address]
        if competitor_wins:
            violations = [message for message in own_messages if message.time_s > time_s + self._jitter_s]
            # Silence alone does not show that the gateway received the claim.
            deadline_s = time_s + self.limits.start_s + self.slack_s
            if violations or any(
                message.name == "claim" and message.source_address != address and message.time_s <= deadline_s
                for message in subsequent_messages
            ):
                return _check_no_violations(check_name, violations, f"released address {address}")
            if deadline_s > self.stimulus.interval[1]:
                return Check(check_name, "skipped", "the drive ends before the gateway must resume")
            return Check(check_name, "failed", f"claimed no other address after {time_s:.2f} s")
        deadline_s = time_s + self.limits.answer_s + self.slack_s
        has_reclaimed = any(
            message.name == "claim" and message.time_s <= deadline_s for message in own_messages
        )
        detail = f"{'claimed' if has_reclaimed else 'did not claim'} {address} again after {time_s:.2f} s"
        return build_check(check_name, has_reclaimed, detail)

    def _check_request_floods(self) -> list[Check]:
        """Return a failure for each flood that sent nothing, because the gateway's address was unknown."""
        return [
            Check(
                f"request flood between {intervals.format_interval(fault.between_s)}",
                "failed",
                "the gateway had no source address yet, so no request was sent; start the flood later",
            )
            for fault in self.stimulus.scenario.fault
            if isinstance(fault, Flood)
            and fault.of == "requests"
            and not any(
                fault.between_s[0] <= time_s <= fault.between_s[1] + self.slack_s
                for time_s in self.recording.flood_request_times_s
            )
        ]

    def _check_responses(self) -> Check:
        check_name, delays_s = "answers requests", self.response_delays_s
        if not (request_times_s := [time_s for time_s, _ in self.recording.probes]):
            return Check(check_name, "skipped", "no request was sent")
        limit_s = self.limits.answer_s + self.slack_s
        if late_times_s := [time_s for time_s in request_times_s if delays_s.get(time_s, math.inf) > limit_s]:
            detail = (
                f"no response within {limit_s * 1000:.0f} ms to "
                f"{len(late_times_s)} of {len(request_times_s)} requests"
            )
            return build_failure(check_name, detail, late_times_s)
        timing = "" if self.recording.is_offline else f", maximum {max(delays_s.values()) * 1000:.1f} ms"
        return Check(check_name, "passed", f"{len(request_times_s)} requests{timing}")

    def _check_allowed_pgns(self) -> Check:
        violations = [
            message
            for message in self.transcript
            if message.name == "any" and message.pgn not in PROTOCOL_PGNS
        ]
        return _check_no_violations(
            "sends only its own messages", violations, f"{len(self.transcript)} messages"
        )

    def _check_bus_load(self) -> Check:
        times_s = [message.time_s for message in self.transcript if len(message.data) <= 8]
        max_frame_count, start_s = max(
            (bisect_left(times_s, time_s + BUS_LOAD_WINDOW_S) - index, time_s)
            for index, time_s in enumerate(times_s)
        )
        bus_load = max_frame_count * FRAME_DURATION_S / (BUS_LOAD_WINDOW_S + self.slack_s)
        if bus_load < MAX_BUS_LOAD:
            return Check("bus load", "passed", f"at most {bus_load:.1%} of 250 kbit/s")
        window_times_s = times_s[bisect_left(times_s, start_s) :][:max_frame_count]
        return build_failure("bus load", f"{bus_load:.1%} of 250 kbit/s", window_times_s)

    def _check_rig_timing(self) -> Check:
        if self.recording.is_offline:
            return Check("rig kept time", "skipped", "requires a real bus")
        lag_s = self.recording.max_lag_s
        passed = lag_s <= self._jitter_s
        hint = "" if passed else "; reduce the host load or increase --slack"
        return build_check("rig kept time", passed, f"maximum lag {lag_s * 1000:.0f} ms{hint}")


def _check_no_violations(check_name: str, violations: Sequence[GatewayMessage], pass_detail: str) -> Check:
    if violations:
        message = violations[0]
        detail = (
            f"violations: {len(violations)}, the first PGN {message.pgn:04X} from {message.source_address},"
        )
        return build_failure(check_name, detail, sorted(message.time_s for message in violations))
    return Check(check_name, "passed", pass_detail)
