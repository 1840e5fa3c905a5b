"""Recognises the configuration templates and the bundles that the subcommands write."""

import re
import zlib
from pathlib import Path

from haulsense.files import OutputType, read_prefix
from haulsense_bundle.archive import read_bundle
from haulsense_bundle.errors import BundleRejectedError

# 0.1.0 wrote no checksum, so a setting other than the default may be an edit.
TEMPLATE_0_1_0_PATTERN = re.compile(
    rb"""# Written by haulsense inspect\. Every setting is described in docs/configuration\.md\.
version = 1
(
\[bus]
interface = "\S+"
channel = "\S+"
bitrate = \d+
)?
\[input\.pins]
# A sender is chosen for each signal, with fail-over\. Pin one only to rule out the rest\.
(# \w+ = 0x\w\w  # or 0x\w\w(, 0x\w\w)*
)*
\[vehicle]
driven_axles = \["rear"]  # check this: the bus does not tell

\[output]
transmit = false
adhesion_pgn = 0xFF70
driving_pgn = 0xFF71

\[node]
address = 0x80
"""
)


def append_checksum(template: bytes) -> bytes:
    """Append the comment by which `CONFIG_TEMPLATE` distinguishes an unedited template from settings."""
    return template + b"\n# Checksum %08x: inspect replaces this file only if unedited.\n" % zlib.crc32(
        template
    )


def _is_unedited_template(path: Path) -> bool:
    content = read_prefix(path)
    template = content.rpartition(b"\n# Checksum ")[0]
    return content == append_checksum(template) or bool(TEMPLATE_0_1_0_PATTERN.fullmatch(content))


def _is_bundle(path: Path) -> bool:
    try:
        read_bundle(path)
    except BundleRejectedError:
        return False
    return True


CONFIG_TEMPLATE = OutputType("an unedited template from haulsense inspect", _is_unedited_template)
BUNDLE = OutputType("a haulsense bundle", _is_bundle)
