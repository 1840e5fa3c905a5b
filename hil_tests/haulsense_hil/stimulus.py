"""Converts a drive and its faults into a time-ordered sequence of rig steps."""

import heapq
import math
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from operator import itemgetter

from haulsense.errors import InputError
from haulsense.j1939.frames import Frame, build_can_id
from haulsense_hil import intervals
from haulsense_hil.injection import FaultInjector
from haulsense_hil.intervals import Interval
from haulsense_hil.scenario import CompetingClaim, Flood, LinkDrop, Scenario

RIG_ADDRESS = 0xFA  # J1939 off-board service tool #2
NOISE_CAN_ID = build_can_id(7, 0xFFFE, RIG_ADDRESS)
PROBE_PERIOD_S = 0.97  # sweeps the phase relative to the gateway's transmit periods
MIN_SILENCE_S = 1.0
MAX_REAL_TIME_DURATION_S = 3600
MAX_REAL_TIME_FRAMES = 3_000_000  # all are kept in memory, because reading a log would delay playback
MAX_CACHED_FRAMES = 500_000  # offline, a longer drive is read again during playback


class Action(Enum):
    """A step that is not a fixed frame: it depends on the gateway's address or controls the link."""

    PROBE = auto()
    REQUEST = auto()
    WINNING_CLAIM = auto()
    LOSING_CLAIM = auto()
    LINK_DOWN = auto()
    LINK_UP = auto()


type Step = Frame | tuple[float, Action]


@dataclass(frozen=True)
class Stimulus:
    scenario: Scenario
    interval: Interval
    silences: Sequence[Interval]  # without vehicle frames, including the time before the first
    read_frames: Callable[[], Iterable[Frame]]  # vehicle frames, with the faults applied

    def compute_active_intervals(self, slack_s: float) -> list[Interval]:
        """Return the intervals in which the gateway is required to transmit."""
        limits = self.scenario.limits
        exempt_intervals = [(start_s, end_s + limits.start_s) for start_s, end_s in self.silences]
        for fault in self.scenario.fault:
            if isinstance(fault, LinkDrop):
                exempt_intervals.append((fault.between_s[0], fault.between_s[1] + limits.reconnect_s))
            elif isinstance(fault, CompetingClaim) and fault.wins:
                exempt_intervals.append((fault.at_s, fault.at_s + limits.start_s))
        return intervals.subtract_intervals(
            self.interval, [(start_s, end_s + slack_s) for start_s, end_s in exempt_intervals]
        )

    def generate_steps(self, slack_s: float) -> Iterator[Step]:
        step_streams: list[Iterable[Step]] = [self.read_frames()]
        request_flood_intervals = []  # a gateway may drop probes during a request flood
        for fault in self.scenario.fault:
            if isinstance(fault, Flood):
                step_streams.append(_generate_flood_steps(fault))
                if fault.of == "requests":
                    request_flood_intervals.append((fault.between_s[0], fault.between_s[1] + 1 + slack_s))
            elif isinstance(fault, LinkDrop):
                step_streams.append(
                    [(fault.between_s[0], Action.LINK_DOWN), (fault.between_s[1], Action.LINK_UP)]
                )
            elif isinstance(fault, CompetingClaim):
                step_streams.append(
                    [(fault.at_s, Action.WINNING_CLAIM if fault.wins else Action.LOSING_CLAIM)]
                )
        for active_interval in self.compute_active_intervals(slack_s):
            for start_s, end_s in intervals.subtract_intervals(active_interval, request_flood_intervals):
                last_probe_s = end_s - self.scenario.limits.answer_s - slack_s
                step_streams.append(
                    [
                        (time_s, Action.PROBE)
                        for time_s in _generate_periodic_times(PROBE_PERIOD_S, (start_s, last_probe_s))
                    ]
                )
        return heapq.merge(*step_streams, key=itemgetter(0))


def build_stimulus(
    scenario: Scenario,
    read_drive: Callable[[], Iterable[Frame]],
    injector: FaultInjector,
    is_real_time: bool,
) -> Stimulus:
    """Read the whole drive once, to validate the scenario against it."""
    interval = (math.inf, -math.inf)

    def measure_drive() -> Iterator[Frame]:
        nonlocal interval
        frames = iter(read_drive())
        yield (first_frame := next(frames))
        last_frame = first_frame
        for index, last_frame in enumerate(frames, 1):
            if is_real_time and (
                index == MAX_REAL_TIME_FRAMES or last_frame[0] - first_frame[0] > MAX_REAL_TIME_DURATION_S
            ):
                raise InputError(
                    f"the drive exceeds the real-time limit of {MAX_REAL_TIME_DURATION_S} s or "
                    f"{MAX_REAL_TIME_FRAMES:,} frames; select an interval with `between_s`, or use --offline"
                )
            yield last_frame
        interval = first_frame[0], last_frame[0]
        _validate_windows(scenario, interval)

    cached_frames: list[Frame] = []
    silences, previous_s, is_cached = [], -math.inf, True
    for frame in injector.inject_faults(measure_drive()):
        if frame[0] - previous_s > MIN_SILENCE_S:
            silences.append((previous_s, frame[0]))
        previous_s = frame[0]
        if is_cached:
            cached_frames.append(frame)
            if not is_real_time and len(cached_frames) > MAX_CACHED_FRAMES:
                cached_frames, is_cached = [], False
    if interval[1] - previous_s > MIN_SILENCE_S:
        silences.append((previous_s, interval[1]))
    return Stimulus(
        scenario,
        interval,
        silences,
        lambda: cached_frames if is_cached else injector.inject_faults(read_drive()),
    )


def _generate_flood_steps(flood: Flood) -> Iterator[Step]:
    rng = random.Random(0)
    for time_s in _generate_periodic_times(1 / flood.frames_per_s, flood.between_s):
        yield (time_s, Action.REQUEST) if flood.of == "requests" else (time_s, NOISE_CAN_ID, rng.randbytes(8))


def _generate_periodic_times(period_s: float, interval: Interval) -> Iterator[float]:
    return (
        interval[0] + index * period_s for index in range(math.ceil((interval[1] - interval[0]) / period_s))
    )


def _validate_windows(scenario: Scenario, interval: Interval) -> None:
    """Raise InputError for a window outside `interval`, because its check would pass vacuously."""
    windows = [
        (fault.at_s, fault.at_s) if isinstance(fault, CompetingClaim) else fault.between_s
        for fault in scenario.fault
    ]
    windows += [expectation.between_s for expectation in scenario.expect if expectation.between_s]
    for start_s, end_s in windows:
        if start_s < math.floor(interval[0]) or start_s >= interval[1] or end_s > math.ceil(interval[1]):
            raise InputError(
                f"the window [{start_s:g}, {end_s:g}] is outside the drive, "
                f"which runs from {interval[0]:.1f} to {interval[1]:.1f} s"
            )
