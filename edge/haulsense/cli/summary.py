"""Prints the summary of a replay."""

import click

from haulsense.cli.terminal import print_fields, print_table
from haulsense.formatting import format_quantities, sanitise_text
from haulsense.replay.summary import WARNING_HEADINGS, Summary, format_summary_fields, format_warning_cells

MAX_WARNINGS_SHOWN = 20


def print_summary(summary: Summary) -> None:
    fields = format_summary_fields(summary)
    if learned := ", ".join(f"{label} {text}" for label, text in format_quantities(summary.learned) if text):
        fields.append(("Learned", learned))
    if malformed := ", ".join(f"{reason} ({count:,})" for reason, count in summary.malformed.items()):
        fields.append(("Malformed", malformed))
    click.secho(sanitise_text(summary.title), bold=True)
    print_fields(fields + [("Note", note) for note in summary.notes])
    if summary.warnings:
        click.echo()
        print_table(WARNING_HEADINGS, map(format_warning_cells, summary.warnings[:MAX_WARNINGS_SHOWN]))
    if (omitted_count := len(summary.warnings) - MAX_WARNINGS_SHOWN) > 0:
        click.echo(f"and {omitted_count:,} more, which the report and --json list")
