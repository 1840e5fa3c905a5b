"""The J1939 address claim procedure: address selection, claim and contention."""

import math
from enum import StrEnum

from haulsense.j1939.frames import Frame, build_can_id

CLAIM_PGN = 0xEE00
REQUEST_PGN = 0xEA00
DEFAULT_PRIORITY = 6
NULL_ADDRESS = 254
DYNAMIC_ADDRESSES = range(128, 159)  # many addresses from 159 to 247 are preassigned on trucks
UNSPECIFIED_FUNCTION = 255

DISCOVERY_TIMEOUT_S = 1.25
CLAIM_TIMEOUT_S = 0.25
MAX_CANNOT_CLAIM_DELAY_MS = 153
CONFLICT_WINDOW_S = 15.0  # exceeds the period of a low-rate message


class ClaimState(StrEnum):
    OFF = "off"
    LISTENING = "listening"
    CLAIMING = "claiming"
    CLAIMED = "claimed"
    CANNOT_CLAIM = "cannot claim"


def build_node_name(identity: int, manufacturer: int) -> int:
    """Return the 64-bit NAME of an arbitrary-address-capable ECU, with instances and industry group 0."""
    return 1 << 63 | UNSPECIFIED_FUNCTION << 40 | manufacturer << 21 | identity


class AddressClaim:
    def __init__(self, name: int, preferred_address: int, transmit_queue: list[Frame]) -> None:
        self.name = name
        self.state = ClaimState.OFF
        self.address = preferred_address  # usable only in state CLAIMED
        self.used_addresses: set[int] = set()
        self.deadline_s = math.inf
        self._transmit_queue = transmit_queue
        self._reclaim_time_s = -math.inf

    def start_claim(self, now_s: float) -> None:
        self.used_addresses.clear()
        self.state, self.deadline_s = ClaimState.LISTENING, now_s + DISCOVERY_TIMEOUT_S
        can_id = build_can_id(DEFAULT_PRIORITY, REQUEST_PGN, NULL_ADDRESS)
        self._transmit_queue.append((now_s, can_id, CLAIM_PGN.to_bytes(3, "little")))

    def stop_claim(self) -> None:
        self.state, self.deadline_s = ClaimState.OFF, math.inf

    def run_timer(self, now_s: float) -> None:
        if now_s < self.deadline_s:
            return
        self.deadline_s = math.inf
        if self.state is ClaimState.LISTENING:
            self._claim_free_address(now_s)
        elif self.state is ClaimState.CLAIMING:
            self.state = ClaimState.CLAIMED
        else:
            self._send_claim(now_s, NULL_ADDRESS)

    def is_own_address(self, address: int) -> bool:
        return address == self.address and self.state in (ClaimState.CLAIMING, ClaimState.CLAIMED)

    def handle_claim(self, now_s: float, source_address: int, name: int) -> None:
        if name == self.name:
            return
        if not self.is_own_address(source_address):
            self.used_addresses.add(source_address)
        elif self.name < name:
            self._send_claim(now_s, self.address)
        else:
            self._release_address(now_s)

    def handle_traffic(self, now_s: float, source_address: int) -> None:
        """Repeat the claim if another ECU sends from `address`, and release it if the conflict persists.

        Many ECUs never send an address claim.
        """
        elapsed_s = now_s - self._reclaim_time_s
        if not self.is_own_address(source_address):
            self.used_addresses.add(source_address)
        elif self.state is ClaimState.CLAIMING or CLAIM_TIMEOUT_S < elapsed_s <= CONFLICT_WINDOW_S:
            self._release_address(now_s)
        elif elapsed_s > CONFLICT_WINDOW_S:
            self._reclaim_time_s = now_s
            self._send_claim(now_s, self.address)

    def handle_request(self, now_s: float) -> None:
        if self.state is ClaimState.CANNOT_CLAIM:
            self._schedule_cannot_claim(now_s)
        elif self.is_own_address(self.address):
            self._send_claim(now_s, self.address)

    def _release_address(self, now_s: float) -> None:
        self.used_addresses.add(self.address)
        self._claim_free_address(now_s)

    def _claim_free_address(self, now_s: float) -> None:
        candidates = (self.address, *DYNAMIC_ADDRESSES)
        free_address = next((address for address in candidates if address not in self.used_addresses), None)
        self._reclaim_time_s, self.deadline_s = -math.inf, math.inf
        if free_address is None:
            self._schedule_cannot_claim(now_s)
            return
        self.address, self.state, self.deadline_s = free_address, ClaimState.CLAIMING, now_s + CLAIM_TIMEOUT_S
        self._send_claim(now_s, free_address)

    def _schedule_cannot_claim(self, now_s: float) -> None:
        # Every node without an address sends from NULL_ADDRESS. A delay derived from NAME avoids collisions.
        delay_s = self.name % (MAX_CANNOT_CLAIM_DELAY_MS + 1) / 1000
        self.state, self.deadline_s = ClaimState.CANNOT_CLAIM, min(self.deadline_s, now_s + delay_s)

    def _send_claim(self, now_s: float, source_address: int) -> None:
        can_id = build_can_id(DEFAULT_PRIORITY, CLAIM_PGN, source_address)
        self._transmit_queue.append((now_s, can_id, self.name.to_bytes(8, "little")))
