import math

import pytest

from haulsense.errors import InputError
from haulsense_train.labels import Label, read_labels

STATUSES = ["normal", "minor fault"]


def parse_label_text(tmp_path, text):
    (tmp_path / "labels.csv").write_bytes(text.encode())
    return read_labels(tmp_path / "labels.csv", "status", STATUSES)


@pytest.mark.parametrize(
    "text",
    [
        "log,start,end,status\nday/a.log,,,normal\nday/a.log,90.5,3723,minor fault\n",
        "\ufeffTrack day;;\r\nStatus;Log;End;Start;Who\r\nNormal;day\\a.log;;\r\n;;;\r\n"
        "MINOR_FAULT;day\\a.log;1:02:03;00:01:30,5;x\r\n",
    ],
)
def test_read_labels_accepts_csv_dialects(tmp_path, text):
    log_path = tmp_path / "day" / "a.log"
    assert [label[:4] for label in parse_label_text(tmp_path, text)] == [
        (log_path, 0, math.inf, "normal"),
        (log_path, 90.5, 3723, "minor fault"),
    ]


@pytest.mark.parametrize("delimiter", ";\t")
def test_thousands_point_is_ambiguous_unless_delimiter_is_comma(delimiter, tmp_path):
    text = "log,start,end,status\na,0.125,1.200,normal\n"
    assert parse_label_text(tmp_path, text) == [Label(tmp_path / "a", 0.125, 1.2, "normal", 2)]
    with pytest.raises(InputError, match=r"line 2, end: 1\.200 is ambiguous; write 1200 or 1\.2000"):
        parse_label_text(tmp_path, text.replace(",", delimiter))


@pytest.mark.parametrize(
    ("row", "expected_message"),
    [
        ("a,12:30,,normal", "line 2, start: write '12:30' as h:mm:ss"),
        ("a,5,5,normal", r"end \(5 s\) must be greater than start \(5 s\)"),
        ("a,-1,,normal", "before the log's first frame"),
        ("a,,,fine", "'fine' is not one of normal, minor fault"),
        (",,,normal", "specify a log path"),
        ("", "no rows"),
    ],
)
def test_read_labels_rejects_invalid_row(tmp_path, row, expected_message):
    with pytest.raises(InputError, match=expected_message):
        parse_label_text(tmp_path, f"log,start,end,status\n{row}\n")
