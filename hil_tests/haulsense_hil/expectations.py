"""Evaluates the gateway's messages against a scenario's expectations. None passes without evidence."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from statistics import fmean

from haulsense.comparison.outputs import NOT_AVAILABLE, UNAVAILABLE_LABELS
from haulsense.engine.state_machine import BUS_SILENCE_TIMEOUT_S
from haulsense.records.timeline import WARNING_MERGE_GAP_S
from haulsense_hil import intervals
from haulsense_hil.conformance import PERIODS_S
from haulsense_hil.intervals import Interval
from haulsense_hil.patterns import Pattern
from haulsense_hil.results import Check, build_failure
from haulsense_hil.scenario import CompetingClaim, Expectation, Scenario
from haulsense_hil.transcript import GatewayMessage

MAX_LISTED_VALUES = 5


def evaluate_expectation(
    expectation: Expectation,
    scenario: Scenario,
    transcript: Sequence[GatewayMessage],
    drive_interval: Interval,
    slack_s: float,
) -> Check:
    pattern, name = expectation.pattern, _format_expectation(expectation)
    windows = intervals.subtract_intervals(expectation.between_s or drive_interval, expectation.except_s)
    # `slack_s` extends the windows in which something must happen, and delays the start of the others.
    extended_windows = [(start_s, end_s + slack_s) for start_s, end_s in windows]
    reduced_windows = [(start_s + slack_s, end_s) for start_s, end_s in windows if start_s + slack_s < end_s]
    has_upper_bound = expectation.always or expectation.never or expectation.at_most is not None
    windows = reduced_windows if has_upper_bound else extended_windows
    if not windows:
        cause = "--slack" if extended_windows else "`except_s`"
        return Check(name, "failed", f"nothing was checked: {cause} leaves no part of the window")
    messages = _select_messages(pattern, transcript, windows)
    if reason := _find_missing_evidence(expectation, transcript, messages):
        return Check(name, "failed", f"nothing was checked: {reason}")
    if expectation.never or expectation.at_most is not None:
        # An injected fault may make a state unavailable for a whole window, but not for the whole run.
        evidence = transcript if _has_fault_in_windows(scenario, windows) else messages
        if key := _find_unavailable_state(pattern, evidence):
            detail = f"{key} was never available; expect that with `always`, or use another drive"
            return Check(name, "failed", f"nothing was checked: {detail}")
    if has_upper_bound and expectation.between_s and pattern.fields:
        start_s = next(message.time_s for message in transcript if pattern.applies_to(message))
        is_mostly_missed = start_s > fmean(expectation.between_s)
        # Only a drive that is played from 0 s cannot start earlier, so only it may miss part of a window.
        can_start_earlier = scenario.drive.between_s and scenario.drive.between_s[0] > 0
        is_start_missed = start_s - windows[0][0] > PERIODS_S[pattern.message_name]
        if is_mostly_missed or (can_start_earlier and is_start_missed):
            part = "most" if is_mostly_missed else "part"
            detail = f"{part} of the window precedes the first such message, at {start_s:.2f} s"
            return Check(name, "failed", f"{detail}; start the drive earlier")
    if expectation.sometime:
        return _check_sometime(name, pattern, messages)
    if expectation.after:
        return _check_sequence(name, expectation, transcript, windows, slack_s)
    if expectation.count:
        extended_messages = _select_messages(pattern, transcript, extended_windows)
        return _check_count(name, expectation, messages, extended_messages)
    violations = [
        message for message in messages if pattern.matches_message(message) == bool(expectation.never)
    ]
    if violations:
        detail = (
            f"{pattern.format_message(violations[0])} at {violations[0].time_s:.2f} s; "
            f"{len(violations)} of {len(messages)} messages violate it,"
        )
        return build_failure(name, detail, [message.time_s for message in violations])
    is_first_late = messages and messages[0].time_s - windows[0][0] > 2 * PERIODS_S.get(
        pattern.message_name, math.inf
    )
    note = f", the first at {messages[0].time_s:.2f} s" if is_first_late else ""
    return Check(name, "passed", f"{len(messages)} messages{note}")


def _select_messages(
    pattern: Pattern, transcript: Sequence[GatewayMessage], windows: Sequence[Interval]
) -> list[GatewayMessage]:
    return [
        message
        for message in transcript
        if pattern.applies_to(message) and intervals.contains_time(windows, message.time_s)
    ]


def _find_missing_evidence(
    expectation: Expectation, transcript: Sequence[GatewayMessage], messages: Sequence[GatewayMessage]
) -> str | None:
    """Return why `messages`, those in the window, cannot decide `expectation`, or None if they can."""
    pattern = expectation.pattern
    if not transcript:
        return "no message was received from the gateway"
    if not pattern.fields and (expectation.never or expectation.count):
        return None  # the absence of messages is itself the observation
    if not messages:
        first_s = next((message.time_s for message in transcript if pattern.applies_to(message)), None)
        note = "" if first_s is None else f"; the first of the run was at {first_s:.2f} s"
        return f"no such message was received in the window{note}"
    for key in pattern.fields:
        if all(message.read_field(key) is None for message in messages):
            return f"{key} was not available in any of {len(messages)} messages"
    return None


def _has_fault_in_windows(scenario: Scenario, windows: Sequence[Interval]) -> bool:
    return any(
        fault.between_s[0] < end_s and start_s < fault.between_s[1]
        for fault in scenario.fault
        if not isinstance(fault, CompetingClaim)
        for start_s, end_s in windows
    )


def _find_unavailable_state(pattern: Pattern, messages: Sequence[GatewayMessage]) -> str | None:
    """Return a state that `pattern` needs in order to match, and that none of `messages` has available."""
    expected_labels = {
        key: pattern.fields[key] for key in ("status", "cycle", "mode") if key in pattern.fields
    }
    if pattern.wheel or pattern.cause:
        expected_labels.setdefault("status", "warning")
    # The status "error" also has a wheel, which names the faulty sensor.
    unavailable_labels = {NOT_AVAILABLE} if pattern.wheel and not pattern.status else UNAVAILABLE_LABELS
    for key, expected_label in expected_labels.items():
        labels = {message.read_field(key) for message in messages if pattern.applies_to(message)}
        if expected_label not in UNAVAILABLE_LABELS and labels <= unavailable_labels:
            return key
    return None


def _check_sometime(name: str, pattern: Pattern, messages: Sequence[GatewayMessage]) -> Check:
    if first_match := next(filter(pattern.matches_message, messages), None):
        return Check(name, "passed", f"at {first_match.time_s:.2f} s")
    values = list(dict.fromkeys(map(pattern.format_message, messages)))
    if len(values) > MAX_LISTED_VALUES:
        values[MAX_LISTED_VALUES:] = [f"and {len(values) - MAX_LISTED_VALUES} other values"]
    return build_failure(
        name, f"received only {'; '.join(values)},", [message.time_s for message in messages]
    )


def _check_count(
    name: str,
    expectation: Expectation,
    messages: Sequence[GatewayMessage],
    extended_messages: Sequence[GatewayMessage],
) -> Check:
    """Test `at_most` on `messages`, and `at_least` on `extended_messages`, which include the slack."""
    times_s, extended_times_s = (
        [each[index].time_s for index in _find_event_indices(expectation.pattern, each)]
        for each in (messages, extended_messages)
    )
    if expectation.at_most is not None and len(times_s) > expectation.at_most:
        return build_failure(name, f"counted {len(times_s)}", times_s)
    if len(extended_times_s) < (expectation.at_least or 0):
        return build_failure(name, f"counted {len(extended_times_s)}", extended_times_s)
    return Check(name, "passed", f"counted {len(extended_times_s)}")


def _check_sequence(
    name: str,
    expectation: Expectation,
    transcript: Sequence[GatewayMessage],
    windows: Sequence[Interval],
    slack_s: float,
) -> Check:
    assert expectation.then is not None
    assert expectation.within_s is not None
    response_indices = [
        index for index, message in enumerate(transcript) if expectation.then.matches_message(message)
    ]
    delays = []  # (trigger time, delay)
    for index in _find_event_indices(expectation.pattern, transcript):
        if intervals.contains_time(windows, time_s := transcript[index].time_s):
            position = bisect_right(response_indices, index)
            has_response = position < len(response_indices)
            response_s = transcript[response_indices[position]].time_s if has_response else math.inf
            delays.append((time_s, round(response_s - time_s, 6)))
    if not delays:
        return Check(name, "failed", f"nothing was checked: {expectation.after} did not begin in the window")
    if late_times_s := [time_s for time_s, delay_s in delays if delay_s > expectation.within_s + slack_s]:
        detail = f"{len(late_times_s)} of {len(delays)} events were not followed in time,"
        return build_failure(name, detail, late_times_s)
    return Check(name, "passed", f"events: {len(delays)}; maximum {max(delay for _, delay in delays):.2f} s")


def _find_event_indices(pattern: Pattern, messages: Sequence[GatewayMessage]) -> list[int]:
    """Return the index of each event's first message. Matches merge into events as `replay`'s warnings do.

    Without fields in `pattern`, each message is an event.
    """
    indices, last_match_s, is_interrupted = [], -math.inf, False
    for index, message in enumerate(messages):
        if pattern.matches_message(message):
            max_gap_s = WARNING_MERGE_GAP_S if is_interrupted else BUS_SILENCE_TIMEOUT_S
            if not pattern.fields or message.time_s - last_match_s > max_gap_s:
                indices.append(index)
            last_match_s, is_interrupted = message.time_s, False
        elif pattern.applies_to(message):
            is_interrupted = True
    return indices


def _format_expectation(expectation: Expectation) -> str:
    clauses = [f"{expectation.quantifier}: {expectation.pattern}"]
    if expectation.at_least is not None:
        clauses.append(f"at least {expectation.at_least}")
    if expectation.at_most is not None:
        clauses.append(f"at most {expectation.at_most}")
    if expectation.then:
        clauses.append(f"then {expectation.then} within {expectation.within_s:g} s")
    if expectation.between_s:
        clauses.append(f"between {intervals.format_interval(expectation.between_s)}")
    if expectation.except_s:
        clauses.append(
            "except " + ", ".join(f"{start_s:g}-{end_s:g}" for start_s, end_s in expectation.except_s) + " s"
        )
    return " ".join(clauses)
