"""Safety interlock: blocks transmission on a vehicle bus, whose ECUs would act on the replayed speeds."""

import time

import can

from haulsense.errors import InputError
from haulsense.j1939.frames import extract_pgn, extract_source_address

MONITOR_DURATION_S = 1.5  # engine and brake controllers transmit at 1 Hz or faster
GATEWAY_SLEEP_TIMEOUT_S = 8.0
CONTROLLER_BY_ADDRESS = {
    0x00: "an engine",
    0x01: "an engine",
    0x0B: "a brake",
    0x0C: "a brake",
    0x0D: "a brake",
}
CONTROLLER_BY_PGN = {
    0xF004: "an engine",  # EEC1
    0xF003: "an engine",  # EEC2
    0xF001: "a brake",  # EBC1
    0xFEBF: "a brake",  # EBC2
    0xFE6E: "a brake",  # HRW
}


def reject_vehicle_frame(message: can.Message) -> None:
    """Raise InputError if `message` has the PGN or source address of an engine or brake controller."""
    if message.is_extended_id and not message.is_error_frame:
        can_id = message.arbitration_id
        controller_type = CONTROLLER_BY_PGN.get(extract_pgn(can_id)) or CONTROLLER_BY_ADDRESS.get(
            extract_source_address(can_id)
        )
        if controller_type:
            raise InputError(
                f"{controller_type} controller is active on this bus (frame {can_id:08X}), "
                "so playback is blocked; connect the gateway to an isolated bench bus"
            )


def verify_bench_bus(bus: can.BusABC, adhesion_pgn: int) -> None:
    """Monitor `bus` for vehicle traffic, and wait for the gateway to sleep after the previous scenario."""
    start_s = time.monotonic()
    deadline_s = start_s + MONITOR_DURATION_S
    while (remaining_s := deadline_s - time.monotonic()) > 0:
        message = bus.recv(remaining_s)
        if message is None:
            continue
        # A vehicle at another bit rate produces only error frames; a non-J1939 vehicle, 11-bit frames.
        if message.is_error_frame or not message.is_extended_id:
            raise InputError(
                f"this bus carries {'error' if message.is_error_frame else '11-bit'} frames and may be a "
                "vehicle bus, so playback is blocked; check the bit rate and the connected nodes"
            )
        reject_vehicle_frame(message)
        if extract_pgn(message.arbitration_id) == adhesion_pgn:
            deadline_s = min(time.monotonic() + MONITOR_DURATION_S, start_s + GATEWAY_SLEEP_TIMEOUT_S)
