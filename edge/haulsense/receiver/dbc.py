"""Exports dbc/haulsense.dbc with other identifiers."""

import re
from importlib.resources import files
from pathlib import Path

from haulsense.files import OutputType, read_prefix
from haulsense.receiver.identifiers import Addressing

EXTENDED_FLAG = 1 << 31  # marks a 29-bit identifier in a DBC file
ADDRESSING_PATTERN = re.compile(rb"PGNs 0x(\w{4}) and 0x(\w{4}) and source address (\d+)")


def render_dbc(addressing: Addressing) -> bytes:
    """Substitute in the text, because a round trip through cantools would reorder and drop attributes."""
    default = Addressing()
    replacements = {str(default): str(addressing)} | {
        str(old | EXTENDED_FLAG): str(new | EXTENDED_FLAG)
        for old, new in zip(default.build_can_ids(), addressing.build_can_ids(), strict=True)
    }
    template = (files("haulsense_dbc") / "haulsense.dbc").read_text(encoding="ascii")
    return re.sub("|".join(replacements), lambda match: replacements[match[0]], template).encode()


def _is_unedited_export(path: Path) -> bool:
    content = read_prefix(path)
    match = ADDRESSING_PATTERN.search(content)
    return bool(
        match and content == render_dbc(Addressing(int(match[1], 16), int(match[2], 16), int(match[3])))
    )


EXPORTED_DBC = OutputType("an unedited DBC file from haulsense export", _is_unedited_export)
