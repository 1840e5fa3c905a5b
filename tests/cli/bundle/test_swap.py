"""Tests hot swapping of bundles in a daemon process that is receiving bus traffic."""

import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from itertools import groupby, pairwise

import can
import numpy as np

from haulsense.adhesion.learned import LearnedTruck
from haulsense.daemon.status_socket import query_health
from haulsense.engine.truck_state import TruckIdentity, TruckState, encode_truck_state
from haulsense.j1939.frames import build_can_id, extract_pgn
from haulsense.j1939.transport import split_broadcast
from haulsense.messages import ADHESION_PGN, DRIVING_PGN
from haulsense_train.simulator.bus import encode_traffic
from tests.bundle.builders import get_startup_status

MAX_GAP_S = 0.15
MAX_ATTEMPTS = 3  # host load causes sporadic stalls; a stall caused by the swap occurs on every attempt
VIN, VIN_PGN = "TESTTRUCK00000001", 0xFEEC
WHEELBASE_M = 5.43  # unobservable in straight-line driving, so the estimate stays constant
SPEED_SIGNALS = ("vehicle_speed_kmh", "front_left_kmh", "front_right_kmh", "rear_left_kmh", "rear_right_kmh")


def build_constant_speed_frames():
    signals = {name: np.full(300, 70.0) for name in SPEED_SIGNALS}
    frames = list(encode_traffic(signals, 1, {"CCVS1": 0.1, "HRW": 0.02}, np.random.default_rng(0)))
    vin_packets = split_broadcast(VIN_PGN, f"{VIN}*".encode())
    return sorted(
        frames
        + [
            (0.5 + index * 0.05, build_can_id(7, pgn, 0), data)
            for index, (pgn, data) in enumerate(vin_packets)
        ]
    )


@contextmanager
def play_drive(bus):
    """Play frames to `bus` in a thread, and yield the list that collects the daemon's messages."""
    received_messages, stop_event = [], threading.Event()

    def play_frames(frames):
        start_s = time.monotonic()
        for time_s, can_id, data in frames:
            while message := bus.recv(max(start_s + time_s - time.monotonic(), 0)):
                received_messages.append(message)
            if stop_event.is_set():
                return
            bus.send(can.Message(arbitration_id=can_id, data=data))

    player_thread = threading.Thread(target=play_frames, args=[build_constant_speed_frames()])
    player_thread.start()
    try:
        yield received_messages
    finally:
        stop_event.set()
        player_thread.join()


def filter_by_pgn(pgn, received_messages):
    return [message for message in received_messages if extract_pgn(message.arbitration_id) == pgn]


def extract_releases(received_messages):
    release_numbers = (
        int.from_bytes(message.data[2:6], "little")
        for message in filter_by_pgn(DRIVING_PGN, received_messages)
    )
    return [release for release, _ in groupby(release_numbers)]


def wait_for_releases(expected_releases, received_messages):
    deadline_s = time.monotonic() + 30
    while extract_releases(received_messages) != expected_releases:
        assert time.monotonic() < deadline_s, extract_releases(received_messages)
        time.sleep(0.05)


def measure_max_gap_during_swaps_s(state_dir, daemon_factory):
    """Return the maximum interval between adhesion messages over two installs and a rollback."""
    state_dir.mkdir()
    truck_state = TruckState(TruckIdentity({0: VIN}), LearnedTruck(wheelbase_m=WHEELBASE_M))
    (state_dir / "truck.json").write_bytes(encode_truck_state(truck_state))
    daemon, bus = daemon_factory(state_dir)
    expected_releases = [query_health(state_dir)["bundle"]["release"]]
    with play_drive(bus) as received_messages:
        wait_for_releases(expected_releases, received_messages)
        assert query_health(state_dir)["learned"]["wheelbase_m"] == WHEELBASE_M
        # Delete the state file, so that the learned state can only come from the running engine.
        (state_dir / "truck.json").unlink()
        start_index = len(received_messages)
        for arguments, release in (
            ("install 41.hsb --trust fleet.pub", 41),
            ("install 42.hsb --trust fleet.pub", 42),
            ("rollback", 41),
        ):
            command = [
                "nice",
                sys.executable,
                "-m",
                "haulsense",
                "bundle",
                *arguments.split(),
                "--state-dir",
                state_dir,
            ]
            assert f"The daemon runs installed release {release}." in subprocess.check_output(
                command, text=True
            )
            expected_releases.append(release)
            wait_for_releases(expected_releases, received_messages)
            assert query_health(state_dir)["learned"]["wheelbase_m"] == WHEELBASE_M
    daemon.terminate()
    assert daemon.wait() == 0
    messages = filter_by_pgn(ADHESION_PGN, received_messages[start_index:])
    assert {(current.data[6] - previous.data[6]) % 16 for previous, current in pairwise(messages)} == {1}
    return max(current.timestamp - previous.timestamp for previous, current in pairwise(messages))


def test_hot_swap_preserves_message_period_and_learned_state(bundle_signer, tmp_path, daemon_factory):
    bundle_signer(41, 42)
    gaps_s = []
    while len(gaps_s) < MAX_ATTEMPTS and min(gaps_s, default=1) > MAX_GAP_S:
        gaps_s.append(measure_max_gap_during_swaps_s(tmp_path / f"state-{len(gaps_s)}", daemon_factory))
    print("maximum gap per attempt, ms:", [round(gap_s * 1000) for gap_s in gaps_s])
    assert min(gaps_s) <= MAX_GAP_S


def test_daemon_killed_during_trial_restarts_with_previous_bundle(
    cli, bundle_signer, tmp_path, daemon_factory
):
    bundle_signer(41, 42)
    cli("bundle install 41.hsb --trust fleet.pub")
    daemon, _ = daemon_factory(tmp_path / "state")
    assert cli("bundle install 42.hsb --trust fleet.pub --json").json["running"]["release"] == 42
    daemon.kill()
    daemon.wait()
    assert get_startup_status(tmp_path / "state").release == 41
    assert "Rolled back: release 42 failed its trial" in cli("bundle show").stdout
