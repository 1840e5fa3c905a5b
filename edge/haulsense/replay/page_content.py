"""Converts a replay to the JSON-serialisable content of the report."""

import numpy as np

from haulsense.decisions import Cycle, Mode, Status
from haulsense.formatting import format_quantities
from haulsense.logs.signal_health import HEADINGS, SignalHealth, format_signal_rows, list_missing_messages
from haulsense.replay.summary import (
    WARNING_HEADINGS,
    Summary,
    format_summary_fields,
    format_warning_cells,
    format_warning_counts,
)
from haulsense.replay.trace import COLUMNS, Trace


def build_page_content(summary: Summary, trace: Trace, health: list[SignalHealth]) -> dict[str, object]:
    rows = trace.compact_rows()
    return {
        "summary": format_summary_fields(summary) + [("Note", note) for note in summary.notes],
        "labels": {
            enum_type.__name__.lower(): {int(member): member.label for member in enum_type}
            for enum_type in (Status, Cycle, Mode)
        },
        "duration_s": summary.duration_s,
        "step_s": max(trace.step_s),
        "series": {
            name: np.round(column, 2 if name.endswith("_kmh") else 3).tolist()
            for name, column in zip(COLUMNS, rows.T, strict=True)
        },
        "warnings": {
            "headings": WARNING_HEADINGS,
            "rows": [format_warning_cells(warning) for warning in summary.warnings],
            "empty_caption": f"Warnings: {format_warning_counts(summary)}.",
        },
        "learned": [
            (label.capitalize(), text or "not learned") for label, text in format_quantities(summary.learned)
        ],
        "signals": {"headings": HEADINGS, "rows": format_signal_rows(health)},
        "health": [
            ("Not received", ", ".join(list_missing_messages(health)) or "none"),
            (
                "Malformed",
                ", ".join(f"{reason} ({count:,})" for reason, count in summary.malformed.items()) or "none",
            ),
        ],
    }
