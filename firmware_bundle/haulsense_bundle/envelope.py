"""The signature line appended to the archive of a signed bundle.

Its length is fixed (`SIGNATURE_LINE_BYTES`), so it can be located and verified before the archive is parsed.
"""

import hashlib
import re
from typing import NamedTuple

from haulsense_bundle.errors import MalformedError

_SIGNATURE_LINE_PATTERN = re.compile(rb"\nhaulsense-ed25519 ([0-9a-f]{64}) ([0-9a-f]{128})\n")
SIGNATURE_LINE_BYTES = 213
_ZIP_END_RECORD_MAGIC, _ZIP_END_RECORD_BYTES = b"PK\x05\x06", 22


class Signature(NamedTuple):
    public_key: bytes
    value: bytes


def attach_signature(archive: bytes, signature: Signature) -> bytes:
    return archive + f"\nhaulsense-ed25519 {signature.public_key.hex()} {signature.value.hex()}\n".encode()


def split_signature(data: bytes) -> tuple[bytes, Signature | None]:
    """Split `data` into the archive and its unverified signature, which is None if `data` is unsigned."""
    if match := _SIGNATURE_LINE_PATTERN.fullmatch(data[-SIGNATURE_LINE_BYTES:]):
        return data[:-SIGNATURE_LINE_BYTES], Signature(
            *(bytes.fromhex(group.decode()) for group in match.groups())
        )
    if not data[-_ZIP_END_RECORD_BYTES:].startswith(_ZIP_END_RECORD_MAGIC):
        raise MalformedError("it is not a bundle, or its trailer is corrupt or truncated; copy it again")
    return data, None


def compute_digest(data: bytes) -> str:
    """Return the SHA-256 that identifies a bundle. It excludes the signature, so signing preserves it."""
    return hashlib.sha256(split_signature(data)[0]).hexdigest()
