import pytest

from haulsense.deployment.hosts import parse_hosts_file
from haulsense.errors import InputError


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
def test_hosts_file_permits_comments_blank_lines_and_byte_order_mark(newline):
    lines = [
        b"\xef\xbb\xbftruck-1",
        b"",
        b"# K\xf6ln",
        b"\troot@truck-2  # spare",
        b"ssh://me@[::1]:22\xc2\xa0",
    ]
    assert parse_hosts_file(newline.join(lines), "f") == ["truck-1", "root@truck-2", "ssh://me@[::1]:22"]


@pytest.mark.parametrize("line", [b"-truck", b"root@-truck", b"a b", b"a,b", b'"a"', b"a\x1b", b"k\xf6ln"])
def test_invalid_host_is_rejected_with_line_number(line):
    with pytest.raises(InputError, match=r"f, line 3: .* is not an ssh destination"):
        parse_hosts_file(b"truck-1\n\n" + line, "f")


@pytest.mark.parametrize(
    ("data", "expected_message"), [(b"# none\n\n", "lists no gateway"), ("truck-1".encode("utf-16"), "UTF-8")]
)
def test_file_without_readable_hosts_is_rejected(data, expected_message):
    with pytest.raises(InputError, match=expected_message):
        parse_hosts_file(data, "f")
