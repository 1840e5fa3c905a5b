"""Tables and progress bars."""

import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

import click

from haulsense.formatting import sanitise_text
from haulsense.progress import ProgressCallback

PROGRESS_DELAY_S = 0.5  # no bar for jobs shorter than this


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print `rows` in aligned columns. A heading that starts with ">" right-aligns its column."""
    lines = [[heading.removeprefix(">") for heading in headings]]
    lines += [[sanitise_text(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, cells)) for cells in zip(*lines, strict=True)]
    for index, line in enumerate(lines):
        cells = [
            cell.rjust(width) if heading.startswith(">") else cell.ljust(width)
            for cell, width, heading in zip(line, widths, headings, strict=True)
        ]
        click.secho("  ".join(cells).rstrip(), bold=index == 0 or None)


def print_fields(fields: Sequence[tuple[str, str]]) -> None:
    """Print (name, text) `fields`. On a terminal, long text wraps within its column."""
    indent = max((len(name) for name, _ in fields), default=0) + 2
    width = max(shutil.get_terminal_size().columns, 2 * indent) if sys.stdout.isatty() else sys.maxsize
    for name, text in fields:
        lines = textwrap.wrap(
            sanitise_text(text), width - indent, break_on_hyphens=False, break_long_words=False
        )
        click.echo(name.ljust(indent) + f"\n{' ' * indent}".join(lines))


@contextmanager
def show_progress(description: str, total: float | None, unit: str = "") -> Iterator[ProgressCallback]:
    """Yield `advance(amount)`, which updates a progress bar on standard error if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda amount: None
        return
    from tqdm import tqdm

    use_unit_scale = unit == "B" or (total or 0) >= 10_000
    with tqdm(
        desc=description,
        total=total,
        unit=unit,
        unit_scale=use_unit_scale,
        leave=False,
        delay=PROGRESS_DELAY_S,
    ) as bar:
        yield bar.update
