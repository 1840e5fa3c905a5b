"""Scenario results and their conversion to JUnit suites."""

from collections.abc import Sequence
from typing import Literal

import msgspec
from msgspec.structs import asdict

from haulsense.junit import JunitCase, JunitSuite, build_junit_type

COMMAND_NAME = "haulsense hil"
JUNIT_XML = build_junit_type(COMMAND_NAME)
MAX_RUN_GAP_S = 0.25  # a detail lists frames that are this close as one interval
MAX_LISTED_RUNS = 5


class Check(msgspec.Struct, frozen=True):
    name: str
    verdict: Literal["passed", "failed", "skipped"]
    detail: str
    times_s: list[float] = []  # of the offending frames


class Latency(msgspec.Struct, frozen=True):
    samples: int
    median_ms: float
    worst_ms: float


class GatewayIdentity(msgspec.Struct, frozen=True):
    """What was tested. None means unknown: an external gateway reports only `software` and `release`."""

    software: str | None = None
    release: int | None = None
    bundle: str | None = None
    bundle_sha256: str | None = None  # without the signature

    def __str__(self) -> str:
        release = "unknown" if self.release is None else self.release
        bundle = f" ({self.bundle}, SHA-256 {self.bundle_sha256[:12]})" if self.bundle_sha256 else ""
        return f"{self.software or 'unknown software'}, bundle release {release}{bundle}"


class ScenarioResult(msgspec.Struct, frozen=True):
    scenario: str
    checks: list[Check]
    duration_s: float = 0.0
    latency: dict[str, Latency] = {}
    daemon_log: str = ""  # empty for an external gateway
    gateway: GatewayIdentity = GatewayIdentity()
    offline: bool = False
    log: str | None = None  # the path of the saved frames

    @property
    def passed(self) -> bool:
        return bool(self.filter_checks("passed")) and not self.filter_checks("failed")

    def filter_checks(self, verdict: str) -> list[Check]:
        return [check for check in self.checks if check.verdict == verdict]

    def assert_passed(self) -> None:
        """Raise AssertionError, which lists the failed checks, unless the scenario passed."""
        __tracebackhide__ = True  # pytest then reports the caller's line
        if not self.passed:
            checks = self.filter_checks("failed") or self.filter_checks("skipped")
            lines = [f"{check.verdict}: {check.name}: {check.detail}" for check in checks]
            raise AssertionError("\n".join([f"{self.scenario} did not pass on {self.gateway}", *lines]))


def build_check(name: str, passed: bool, detail: str) -> Check:
    return Check(name, "passed" if passed else "failed", detail)


def build_failure(name: str, detail: str, times_s: Sequence[float]) -> Check:
    """Return a failed check, whose detail ends with a summary of the chronological `times_s`."""
    runs: list[list[float]] = []
    for time_s in times_s:
        if runs and time_s - runs[-1][-1] <= MAX_RUN_GAP_S:
            runs[-1][1:] = [time_s]
        else:
            runs.append([time_s])
    listed_runs = ", ".join(" to ".join(f"{time_s:.3f}" for time_s in run) for run in runs[:MAX_LISTED_RUNS])
    if runs:
        detail += f" at {listed_runs} s" + (
            f", and until {times_s[-1]:.3f} s" if runs[MAX_LISTED_RUNS:] else ""
        )
    return Check(name, "failed", detail, [round(time_s, 6) for time_s in times_s])


def build_junit_suite(result: ScenarioResult) -> JunitSuite:
    """Return a suite with one test case per check."""
    properties = asdict(result.gateway) | {"offline": str(result.offline).lower(), "log": result.log}
    for kind, latency in result.latency.items():
        properties |= {f"{kind}_latency_{statistic}": value for statistic, value in asdict(latency).items()}
    cases = [
        JunitCase(
            check.name,
            check.verdict,
            check.detail,
            f"Times in s: {' '.join(f'{time_s:.6f}' for time_s in check.times_s)}" if check.times_s else "",
        )
        for check in result.checks
    ]
    known_properties = {name: value for name, value in properties.items() if value is not None}
    return JunitSuite(result.scenario, cases, result.duration_s, known_properties, result.daemon_log)
