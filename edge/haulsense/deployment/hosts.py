"""Parses and validates lists of ssh destinations."""

import re

from haulsense.errors import InputError

MAX_HOSTS_FILE_BYTES = 10_000_000
# ssh would parse a user or host name that starts with "-" as an option.
_HOST_PATTERN = re.compile(r"""(?!-|.*(?:@|//)-)[^\s,;"'#]+""")


def validate_host(host: str, location: str = "") -> str:
    if not (host.isprintable() and _HOST_PATTERN.fullmatch(host)):
        raise InputError(
            f"{location}{host[:80]!r} is not an ssh destination; specify one NAME, USER@NAME or "
            "ssh://USER@NAME:PORT, without a leading '-'"
        )
    return host


def parse_hosts_file(data: bytes, file_name: str) -> list[str]:
    """Return the hosts in `data`, one per line. "#" starts a comment."""
    if len(data) > MAX_HOSTS_FILE_BYTES or b"\0" in data:
        raise InputError(f"{file_name} is not a hosts file; save it as UTF-8 text with one gateway per line")
    # A comment may be in any encoding. In a host, an undecodable byte fails `validate_host`.
    lines = (line.decode("utf-8-sig", "surrogateescape") for line in data.splitlines())
    hosts = [
        validate_host(host, f"{file_name}, line {line_number}: ")
        for line_number, line in enumerate(lines, 1)
        if (host := line.partition("#")[0].strip())
    ]
    if not hosts:
        raise InputError(f"{file_name} lists no gateway; add one ssh destination per line")
    return hosts
