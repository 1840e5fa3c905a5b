"""Formats a comparison for the terminal, the report and JUnit."""

from haulsense.comparison.differences import Difference, Kind
from haulsense.comparison.result import Comparison, LogResult
from haulsense.formatting import format_duration

KIND_LABELS = {
    Kind.REMOVED: "warning removed",
    Kind.ADDED: "warning added",
    Kind.SEVERITY: "severity changed",
    Kind.LATER: "warning later",
    Kind.EARLIER: "warning earlier",
    Kind.SHORTER: "warning shorter",
    Kind.LONGER: "warning longer",
    Kind.ATTRIBUTION: "wheel or cause changed",
    Kind.AVAILABILITY: "availability differs",
    Kind.CYCLE: "cycle differs",
    Kind.MODE: "mode differs",
}
TOTAL_HEADINGS = (
    "Difference",
    ">Count",
    ">Per 1,000 km",
    ">Time",
    ">Per 1,000 km",
    ">Outside tolerance",
    "Result",
)
DIFFERENCE_HEADINGS = (">At, s", ">For, s", "Difference", "Baseline", "Candidate", "Result")
MAX_NAMES_SHOWN = 5


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def format_summary_fields(comparison: Comparison) -> list[tuple[str, str]]:
    logs = [log for log in comparison.logs if not log.error]
    duration_text = format_duration(comparison.duration_s)
    fields = [
        ("Candidate", str(comparison.candidate)),
        ("Baseline", format_baseline(comparison)),
        ("Logs", f"{len(logs):,}, with {duration_text} and {comparison.distance_km:,.2f} km"),
        (
            "Warnings",
            f"{sum(log.baseline_warning_count for log in logs):,} from the baseline, "
            f"{sum(log.candidate_warning_count for log in logs):,} from the candidate",
        ),
    ]
    if comparison.ignored_files:
        fields.append(("Not logs", _format_names(comparison.ignored_files, ", ")))
    if comparison.baseline and comparison.baseline.bundle_sha256 == comparison.candidate.bundle_sha256:
        fields.append(("Note", "the candidate and the baseline are the same bundle; see --bundle"))
    return fields


def format_baseline(comparison: Comparison) -> str:
    if comparison.baseline:
        return str(comparison.baseline)
    origins = list(dict.fromkeys(str(log.baseline) for log in comparison.logs if log.baseline))
    suffix = f", from {_format_names(origins, '; ')}" if origins else ""
    return f"the references in {comparison.reference_directory}{suffix}"


def format_outcome(comparison: Comparison) -> str:
    differences = [difference for log in comparison.logs for difference in log.differences]
    differences_text = format_count(len(differences), "difference")
    match comparison.outcome:
        case "error":
            first, *others = (log for log in comparison.logs if log.error)
            suffix = f" (and {format_count(len(others), 'more error')})" if others else ""
            return f"{first.name}: {first.error}{suffix}"
        case "updated":
            logs_text = format_count(len(comparison.logs), "log")
            return f"approved {logs_text}, with {differences_text}, in {comparison.reference_directory}"
        case "failed":
            return f"{sum(map(comparison.is_failure, differences)):,} of {differences_text} outside tolerance"
        case "passed":
            return f"{differences_text}, within tolerance or allowed" if differences else "no differences"


def format_total_rows(comparison: Comparison) -> list[list[str]]:
    return [
        [
            KIND_LABELS[kind],
            f"{total.count:,}",
            "-" if total.per_1000_km is None else f"{total.per_1000_km:,.1f}",
            _format_optional_duration(total.duration_s),
            _format_optional_duration(total.duration_s_per_1000_km),
            f"{total.outside_tolerance_count:,}",
            _format_result(comparison, not total.outside_tolerance_count, total.passed),
        ]
        for kind, total in comparison.totals.items()
        if total.count
    ]


def format_difference_cells(comparison: Comparison, difference: Difference) -> list[str]:
    shift_text = "" if difference.shift_s is None else f" by {abs(difference.shift_s):g} s"
    return [
        f"{difference.start_s:.1f}",
        f"{difference.duration_s:.1f}",
        KIND_LABELS[difference.kind] + shift_text,
        difference.baseline,
        difference.candidate,
        _format_result(comparison, difference.within_tolerance, not comparison.is_failure(difference)),
    ]


def format_log_summary(log: LogResult) -> str:
    return log.error or (
        f"{format_duration(log.duration_s)}, {log.distance_km:,.2f} km, "
        f"{format_count(len(log.differences), 'difference')}"
    )


def _format_result(comparison: Comparison, is_within_tolerance: bool, has_passed: bool) -> str:
    if is_within_tolerance:
        return "tolerated"
    return "approved" if comparison.outcome == "updated" else "allowed" if has_passed else "FAILED"


def _format_optional_duration(duration_s: float | None) -> str:
    return "-" if duration_s is None else format_duration(duration_s)


def _format_names(names: list[str], separator: str) -> str:
    omitted_count = len(names) - MAX_NAMES_SHOWN
    return separator.join(names[:MAX_NAMES_SHOWN]) + (
        f" and {omitted_count:,} more" if omitted_count > 0 else ""
    )
