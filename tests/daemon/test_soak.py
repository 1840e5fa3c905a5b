import gc
import logging
import random
import sys
from collections import deque

import pytest

from haulsense.daemon.telemetry import record_queue
from haulsense.j1939.frames import extract_pgn, extract_source_address
from tests.daemon.harness import generate_drive

ALLOWED_PGNS = {0xFF70, 0xFF71, 0xFECA, 0xFEDA, 0xEE00, 0xEA00, 0xE800, 0xEC00, 0xEB00}
NETWORK_PGNS = (0xEE00, 0xEA00, 0xEC00, 0xEB00, 0xE800)
REQUESTED_PGNS = (0xEE00, 0xFECA, 0xFEDA, 0xFEEC, 0x0000, 0x0400)


def mutate_frame(rng, can_id, data):
    match rng.randrange(12):
        case 0:
            return rng.getrandbits(29), rng.randbytes(rng.randint(0, 8))
        case 1:
            return can_id ^ 1 << rng.randrange(29), data
        case 2 | 3:
            return can_id, (int.from_bytes(data) ^ 1 << rng.randrange(64)).to_bytes(8)
        case 4:
            return can_id, data[: rng.randrange(8)]
        case 5:
            return can_id, rng.choice((rng.randbytes(8), bytes(8), b"\xfe" * 8, b"\xff" * 8))
        case 6:
            source_address = (
                rng.randrange(128, 159) if rng.random() < 0.003 else rng.choice((0, 11, 249, 254, 255))
            )
            pgn_with_destination = rng.choice(NETWORK_PGNS) | rng.choice((255, rng.randrange(128, 159)))
            requested_pgn_bytes = rng.choice(REQUESTED_PGNS).to_bytes(3, "little")
            payloads = (
                requested_pgn_bytes,
                b"\x20\x09\x00\x02\xff" + requested_pgn_bytes,
                b"\x10" + rng.randbytes(7),
                rng.randbytes(8),
            )
            return 6 << 26 | pgn_with_destination << 8 | source_address, rng.choice(payloads)
    return can_id, data


@pytest.mark.parametrize("mutation_count", [60_000, pytest.param(1_000_000, marks=pytest.mark.soak)])
def test_fuzzed_frames_raise_no_exception_and_output_stays_on_allow_list(harness, mutation_count):
    rng, valid_frames, total_mutated_count = random.Random(6), generate_drive(20, (12,)), 0
    harness.bus._matches_filters = lambda can_id: True  # simulates an interface without filters
    while total_mutated_count < mutation_count:
        start_s = harness.now_s + rng.choice((0, 0, 6))
        fuzzed_frames = [
            (start_s + offset_s, *mutate_frame(rng, *id_and_data))
            for offset_s, *id_and_data in valid_frames
            for _ in range(3)
        ]
        mutated_count = sum(
            frame[1:] != valid_frames[index // 3][1:] for index, frame in enumerate(fuzzed_frames)
        )
        harness.clock_steps[:] = [(start_s + 10, rng.uniform(-1e4, 1e4))]
        assert harness.run_until(fuzzed_frames[-1][0], fuzzed_frames).health["version"] == 1
        total_mutated_count += mutated_count
    assert {extract_pgn(can_id) for _, can_id, _ in harness.bus.sent_frames} <= ALLOWED_PGNS
    assert {0xFF70, 0xE800, 0xEC00} <= {extract_pgn(can_id) for _, can_id, _ in harness.bus.sent_frames}
    assert {data[5:] for _, _, data in harness.bus.get_sent_frames(0xEC00) if data[0] == 32} <= {
        b"\xca\xfe\0",
        b"\xda\xfe\0",
    }
    assert {extract_source_address(can_id) for _, can_id, _ in harness.bus.sent_frames} <= {
        *range(128, 159),
        254,
    }
    assert "cannot write" not in str(harness.health["problems"])


@pytest.mark.parametrize("duration_h", [0.5, pytest.param(24, marks=pytest.mark.soak)])
def test_memory_usage_does_not_grow(harness_factory, monkeypatch, duration_h):
    """Repeat a 120 s cycle of driving, one warning with its recorded event, and sleep."""
    harness, cycle_frames, block_counts = (
        harness_factory(recorder={"quota_mb": 1}),
        generate_drive(110, (40,)),
        [],
    )
    monkeypatch.setattr(logging.root, "handlers", [logging.NullHandler()])  # pytest's handlers retain records
    monkeypatch.setattr(record_queue, "PRAGMA_SCRIPT", "PRAGMA synchronous = OFF")  # saves minutes of fsync
    harness.bus.sent_frames = deque(maxlen=100)
    cycle_count = round(duration_h * 30)
    for cycle_index in range(cycle_count):
        harness.run_until(
            (cycle_index + 1) * 120,
            [(cycle_index * 120 + offset_s, *id_and_data) for offset_s, *id_and_data in cycle_frames],
        )
        if cycle_index in (cycle_count // 3, cycle_count - 1):
            gc.collect()
            block_counts.append(sys.getallocatedblocks())
    print(f"allocated blocks after a third and at the end: {block_counts}")
    assert harness.health["counters"]["events"] >= cycle_count
    assert block_counts[1] - block_counts[0] < 2000  # a leak of one object a second is 57,000 in 16 hours
