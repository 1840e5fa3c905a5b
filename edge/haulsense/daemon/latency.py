"""Warning latency, from the arrival of the wheel-speed frame to the write to the bus."""

from collections import deque

import msgspec

MAX_SAMPLE_COUNT = 1000


class LatencySummary(msgspec.Struct, frozen=True):
    warning_count: int = msgspec.field(name="warnings")
    median_ms: float
    p99_ms: float
    max_ms: float


class LatencyTracker:
    def __init__(self) -> None:
        self._latencies_s: deque[float] = deque(maxlen=MAX_SAMPLE_COUNT)

    def add_sample(self, latency_s: float) -> None:
        self._latencies_s.append(latency_s)

    def compute_summary(self) -> LatencySummary | None:
        latencies_ms = [round(latency_s * 1000, 3) for latency_s in sorted(self._latencies_s)]
        sample_count = len(latencies_ms)
        if not sample_count:
            return None
        return LatencySummary(
            sample_count,
            latencies_ms[sample_count // 2],
            latencies_ms[sample_count * 99 // 100],
            latencies_ms[-1],
        )
