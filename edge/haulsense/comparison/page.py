"""Writes the comparison as one HTML file without scripts, so that a CI server's viewer can show it."""

from collections.abc import Iterable, Iterator, Sequence
from html import escape
from importlib.resources import files
from itertools import islice
from pathlib import Path
from string import Template

from haulsense.comparison.charts import MAX_CHARTS, ChartCollection
from haulsense.comparison.result import Comparison, LogResult
from haulsense.comparison.text import (
    DIFFERENCE_HEADINGS,
    TOTAL_HEADINGS,
    format_difference_cells,
    format_log_summary,
    format_outcome,
    format_summary_fields,
    format_total_rows,
)
from haulsense.files import OutputType, open_output_file, read_prefix

MAX_OPEN_CHARTS = 20
GENERATOR_TAG = b'<meta name="generator" content="haulsense compare">'
COMPARISON_REPORT = OutputType(
    "a report from haulsense compare", lambda path: GENERATOR_TAG in read_prefix(path).splitlines()[:8]
)


def write_report(path: Path, comparison: Comparison, collection: ChartCollection) -> None:
    charts = collection.get_charts()
    open_keys = set(islice(charts, MAX_OPEN_CHARTS))
    fields = format_summary_fields(comparison)
    if sum(total.count for total in comparison.totals.values()) > len(charts):
        fields.append(("Note", f"only the {MAX_CHARTS:,} most important differences have a chart"))
    if charts and comparison.reference_directory:
        fields.append(
            ("Note", "references hold no speed, slip or friction, so those lines are the candidate's")
        )
    logs = sorted(
        comparison.logs,
        key=lambda log: (
            not log.error,
            not any(map(comparison.is_failure, log.differences)),
            not log.differences,
        ),
    )
    total_rows = format_total_rows(comparison)
    resources = files(__package__)
    page = Template((resources / "page.html").read_text(encoding="utf-8")).substitute(
        style="".join(
            (directory / "page.css").read_text(encoding="utf-8")
            for directory in (files("haulsense.report"), resources)
        ),
        outcome=comparison.outcome,
        outcome_text=escape(format_outcome(comparison)),
        summary="".join(f"<dt>{name}</dt><dd>{escape(text)}</dd>" for name, text in fields),
        totals=_render_totals(total_rows) if total_rows else "",
        logs="\n".join("".join(_render_log(comparison, log, charts, open_keys)) for log in logs),
    )
    with open_output_file(path) as file:
        file.write(page.encode())


def _render_totals(rows: Iterable[Sequence[str]]) -> str:
    head = _render_cells("th", TOTAL_HEADINGS, [heading.removeprefix(">") for heading in TOTAL_HEADINGS])
    body = "".join(f"<tr>{_render_cells('td', TOTAL_HEADINGS, row)}</tr>" for row in rows)
    return f'<section class="wide"><table id="totals"><tr>{head}</tr>{body}</table></section>'


def _render_log(
    comparison: Comparison,
    log: LogResult,
    charts: dict[tuple[str, int], str],
    open_keys: set[tuple[str, int]],
) -> Iterator[str]:
    yield f'<section class="log{" error" * bool(log.error)}">'
    yield f"<h2>{escape(log.name)} <small>{escape(format_log_summary(log))}</small></h2>"
    yield from (f'<p class="note">Note: {escape(note)}</p>' for note in log.notes)
    if log.differences:
        headings = [heading.removeprefix(">") for heading in DIFFERENCE_HEADINGS]
        yield f'<div class="row heading">{_render_cells("span", DIFFERENCE_HEADINGS, headings)}</div>'
    for index, difference in enumerate(log.differences):
        cells = _render_cells("span", DIFFERENCE_HEADINGS, format_difference_cells(comparison, difference))
        if chart := charts.get((log.name, index)):
            open_attribute = " open" * ((log.name, index) in open_keys)
            yield f'<details{open_attribute}><summary class="row">{cells}</summary>{chart}</details>\n'
        else:
            yield f'<div class="row">{cells}</div>\n'
    yield "</section>"


def _render_cells(tag: str, headings: Sequence[str], cells: Sequence[str]) -> str:
    """A heading that starts with ">" marks a numeric column."""
    elements = []
    for heading, cell in zip(headings, cells, strict=True):
        css_class = "number" if heading.startswith(">") else "failure" if cell == "FAILED" else "text"
        elements.append(f'<{tag} class="{css_class}">{escape(cell)}</{tag}>')
    return "".join(elements)
