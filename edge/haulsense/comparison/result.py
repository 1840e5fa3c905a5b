"""The result of a comparison, as `compare --json` prints it."""

from collections.abc import Sequence
from typing import Literal

import msgspec

from haulsense.comparison.differences import INTERVAL_KINDS, Difference, Kind, Tolerances
from haulsense.comparison.references import Origin

RESULT_VERSION = 1


class LogResult(msgspec.Struct, frozen=True):
    name: str
    error: str | None = None  # set if the log was not compared
    baseline: Origin | None = None  # None also for a log that --update approves without a usable reference
    duration_s: float = 0.0
    distance_km: float = 0.0
    baseline_warning_count: int = 0
    candidate_warning_count: int = 0
    differences: list[Difference] = []
    notes: list[str] = []


class Total(msgspec.Struct, frozen=True):
    count: int
    per_1000_km: float | None  # None if the distance is 0
    duration_s: float | None  # None for the kinds that concern warnings
    duration_s_per_1000_km: float | None
    outside_tolerance_count: int
    passed: bool


class Comparison(msgspec.Struct, frozen=True):
    version: int
    outcome: Literal["passed", "failed", "error", "updated"]
    candidate: Origin
    baseline: Origin | None  # None with references, because each has its own
    reference_directory: str | None
    tolerances: Tolerances
    duration_s: float
    distance_km: float
    totals: dict[Kind, Total]
    logs: list[LogResult]
    ignored_files: list[str]

    def is_failure(self, difference: Difference) -> bool:
        return not difference.within_tolerance and not self.totals[difference.kind].passed


def compute_totals(logs: Sequence[LogResult], tolerances: Tolerances) -> dict[Kind, Total]:
    distance_km = sum(log.distance_km for log in logs)

    def compute_rate(value: float | None) -> float | None:
        return round(1000 * value / distance_km, 3) if distance_km and value is not None else None

    totals = {}
    for kind in Kind:
        differences = [
            difference for log in logs for difference in log.differences if difference.kind is kind
        ]
        outside_count = sum(not difference.within_tolerance for difference in differences)
        duration_s = None
        if kind in INTERVAL_KINDS.values():
            duration_s = round(sum(difference.duration_s for difference in differences), 3)
        totals[kind] = Total(
            len(differences),
            compute_rate(len(differences)),
            duration_s,
            compute_rate(duration_s),
            outside_count,
            outside_count <= tolerances.allowed_per_1000_km.get(kind, 0.0) * distance_km / 1000,
        )
    return totals
