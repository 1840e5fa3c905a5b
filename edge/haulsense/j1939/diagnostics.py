"""Encodes the payloads of DM1 (active faults) and of the software identification message."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

DM1_PGN = 0xFECA
SOFTWARE_ID_PGN = 0xFEDA

NO_FAULTS_PAYLOAD = bytes.fromhex("00FF00000000FFFF")
AMBER_LAMP_STATUS = bytes.fromhex("04FF")
MAX_OCCURRENCE_COUNT = 126  # 127 encodes "not available"


class Fault(NamedTuple):
    spn: int
    fmi: int
    text: str


def encode_dm1(occurrence_counts: Mapping[Fault, int]) -> bytes:
    if not occurrence_counts:
        return NO_FAULTS_PAYLOAD
    trouble_codes = (
        bytes((spn & 0xFF, spn >> 8 & 0xFF, spn >> 16 << 5 | fmi, min(count, MAX_OCCURRENCE_COUNT)))
        for (spn, fmi, _), count in sorted(occurrence_counts.items())
    )
    return AMBER_LAMP_STATUS + b"".join(trouble_codes)


def encode_software_id(fields: Sequence[str]) -> bytes:
    return bytes((len(fields),)) + "".join(f"{field}*" for field in fields).encode("ascii")
