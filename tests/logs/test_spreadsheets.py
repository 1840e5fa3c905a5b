import pytest

from haulsense.errors import InputError
from haulsense.logs.spreadsheets import parse_number, read_spreadsheet


@pytest.mark.parametrize(
    "text",
    [
        "start_s,label\n1.5,urban\n",
        '\ufeffMy drive;\r\n;\r\nStart s;Label\r\n1,5;"urban"\r\n;\r\n',
        'label, start_s\nurban, "1,5"',
        "start_s\tlabel\tremark\n1.5\turban\n",
    ],
)
def test_read_spreadsheet_accepts_csv_variants(text, tmp_path):
    (tmp_path / "a.csv").write_bytes(text.encode())
    ((_, row),) = read_spreadsheet(tmp_path / "a.csv", ["start_s", "label"])
    assert (parse_number(row["start_s"], "here"), row["label"]) == (1.5, "urban")


@pytest.mark.parametrize(
    ("text", "cause"),
    [("begin,label\n", "no header"), ("start_s,label\n1,5,urban\n", "line 2: more cells than columns")],
)
def test_read_spreadsheet_rejects_missing_header_and_extra_cells(text, cause, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        list(read_spreadsheet(tmp_path / "a.csv", ["start_s", "label"]))


@pytest.mark.parametrize("cell", ["1,234", "1.234,5", "nan", "1e999", ""])
def test_parse_number_rejects_ambiguous_and_invalid_values(cell):
    with pytest.raises(InputError, match="line 3"):
        parse_number(cell, "line 3")
