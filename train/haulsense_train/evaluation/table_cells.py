"""Table cell formatting, shared by the terminal output and the HTML report."""

from haulsense_train.results import Table


def is_numeric_column(table: Table, column_index: int) -> bool:
    return not any(isinstance(row[column_index], str) for row in table.rows)


def format_cell(cell: str | float | None) -> str:
    return "-" if cell is None else cell if isinstance(cell, str) else f"{cell:,}"
