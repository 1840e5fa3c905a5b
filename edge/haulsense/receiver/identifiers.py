"""The CAN identifiers of our messages, for the configured PGNs and a source address."""

from typing import NamedTuple

from haulsense.j1939.address_claim import DEFAULT_PRIORITY
from haulsense.j1939.diagnostics import DM1_PGN
from haulsense.j1939.frames import build_can_id
from haulsense.messages import ADHESION_PGN, ADHESION_PRIORITY, DEFAULT_ADDRESS, DRIVING_PGN, DRIVING_PRIORITY


class Addressing(NamedTuple):
    adhesion_pgn: int = ADHESION_PGN
    driving_pgn: int = DRIVING_PGN
    source_address: int = DEFAULT_ADDRESS

    def __str__(self) -> str:
        return (
            f"PGNs 0x{self.adhesion_pgn:04X} and 0x{self.driving_pgn:04X} "
            f"and source address {self.source_address}"
        )

    def build_can_ids(self) -> tuple[int, int, int]:
        """Return the identifiers of the adhesion message, the driving message and DM1."""
        return (
            build_can_id(ADHESION_PRIORITY, self.adhesion_pgn, self.source_address),
            build_can_id(DRIVING_PRIORITY, self.driving_pgn, self.source_address),
            build_can_id(DEFAULT_PRIORITY, DM1_PGN, self.source_address),
        )
