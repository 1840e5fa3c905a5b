"""Converts a comparison to a JUnit suite with one test case per log."""

from haulsense.comparison.result import Comparison, LogResult
from haulsense.comparison.text import format_baseline, format_difference_cells, format_log_summary
from haulsense.junit import JunitCase, JunitSuite, Outcome, build_junit_type

COMMAND = "haulsense compare"
JUNIT_XML = build_junit_type(COMMAND)


def build_junit_suite(comparison: Comparison, duration_s: float) -> JunitSuite:
    properties = {
        "software_version": comparison.candidate.software_version,
        "bundle": comparison.candidate.bundle_name,
        "bundle_release": comparison.candidate.bundle_release,
        "bundle_sha256": comparison.candidate.bundle_sha256,
        "baseline": format_baseline(comparison),
        "distance_km": comparison.distance_km,
    }
    return JunitSuite(
        COMMAND, [_build_case(comparison, log) for log in comparison.logs], duration_s, properties
    )


def _build_case(comparison: Comparison, log: LogResult) -> JunitCase:
    outcome: Outcome = "passed"
    if log.error:
        outcome = "error"
    elif comparison.outcome == "updated":
        outcome = "skipped"  # an approval checks nothing
    elif any(map(comparison.is_failure, log.differences)):
        outcome = "failed"
    lines = [
        "at {} s for {} s: {}; baseline: {}; candidate: {}; {}".format(
            *format_difference_cells(comparison, difference)
        )
        for difference in log.differences
    ]
    return JunitCase(log.name, outcome, format_log_summary(log), "\n".join(lines + log.notes))
