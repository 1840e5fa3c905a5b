import json
import threading

import can
import pytest

from haulsense.config import load_config
from haulsense.j1939.frames import build_can_id
from haulsense.j1939.transport import split_broadcast
from tests.cli.runner import invoke_cli
from tests.logs.builders import build_truck_frames, save_log

TRUCK_FRAMES = build_truck_frames(10)
EC1_FRAMES = [
    (TRUCK_FRAMES[-1][0] + index / 20, build_can_id(7, pgn, 0), data)
    for index, (pgn, data) in enumerate(split_broadcast(0xFEE3, bytes(19) + b"\xc4\x09" + bytes(7)))
]


def drop_pgn(pgn, keep_every=None):
    counter = iter(range(1, 10**6))
    return [
        frame
        for frame in TRUCK_FRAMES
        if frame[1] >> 8 & 0xFFFF != pgn or (keep_every and next(counter) % keep_every == 0)
    ]


def run_inspect(capsys, tmp_path, frames, *options):
    exit_status, stdout, _ = invoke_cli(
        capsys, "inspect", save_log(tmp_path, "log", frames), "--json", *options
    )
    assert exit_status == 0
    return json.loads(stdout)


@pytest.mark.parametrize(
    ("frames", "adhesion", "cycle", "expected_text"),
    [
        (TRUCK_FRAMES + EC1_FRAMES, "yes", "yes", "mass (CVW)"),
        (TRUCK_FRAMES, "partly", "yes", "reference torque (EC1)"),
        (drop_pgn(0xFE6E), "no", "yes", "fewer than four wheels"),
        (drop_pgn(0xFE6E, keep_every=50), "no", "yes", "rate is too low"),
        (drop_pgn(0xFEF1), "partly", "no", "no valid speed"),
        ([(time_s, can_id, b"\xff" * 8) for time_s, can_id, _ in TRUCK_FRAMES], "no", "no", "not available"),
    ],
    ids=["all", "no reference", "FMS", "slow HRW", "no speed", "all 0xFF"],
)
def test_inspect_reports_capabilities_and_missing_inputs(
    frames, adhesion, cycle, expected_text, capsys, tmp_path
):
    result = run_inspect(capsys, tmp_path, frames)
    assert (result["adhesion"]["works"], result["cycle"]["works"]) == (adhesion, cycle)
    assert expected_text in str([result["adhesion"], result["cycle"]])


def test_inspect_reports_sender_statistics_and_bus_load(capsys, tmp_path):
    payloads = [b"\xff" * 8, b"\xff\x00\xfe" + bytes(5), b"\xff", bytes(8)]
    second_sender_frames = [(1.7e9 + index / 2, 0x0CFEF131, payloads[index % 4]) for index in range(20)]
    result = run_inspect(capsys, tmp_path, sorted(TRUCK_FRAMES + second_sender_frames))
    (speed,) = (signal for signal in result["signals"] if signal["name"] == "vehicle_speed_kmh")
    expected_share = pytest.approx(0.25 * 0.35 / 0.5, abs=0.002)  # each value expires after 0.35 s of 0.5 s
    assert speed["senders"] == [
        {"address": 0, "messages": 100, "rate_hz": 10, "valid_share": 1, "error_share": 0},
        {"address": 0x31, "messages": 20, "rate_hz": 2, "valid_share": expected_share, "error_share": 0.25},
    ]
    assert result["bit_rate_in_use"] == pytest.approx(162 * 144, rel=0.01)


def test_config_template_resolves_all_conflicts(capsys, tmp_path):
    frames = TRUCK_FRAMES + [(TRUCK_FRAMES[-1][0], can_id, bytes(8)) for can_id in (0x18FF7080, 0x18FF7281)]
    result = run_inspect(capsys, tmp_path, frames, "--write-config", tmp_path / "truck.toml")
    assert [conflict["setting"] for conflict in result["clashes"]] == ["address", "adhesion_pgn"]
    config = load_config(tmp_path / "truck.toml")
    assert (config.node.address, config.output.adhesion_pgn, config.output.transmit) == (0x82, 0xFF73, False)
    assert run_inspect(capsys, tmp_path, frames, "--config", tmp_path / "truck.toml")["clashes"] == []
    exit_status, stdout, _ = invoke_cli(capsys, "inspect", tmp_path / "drive.log")
    assert exit_status == 0
    assert "set output.adhesion_pgn = 0xFF73" in stdout


def test_inspect_does_not_overwrite_existing_config(capsys, tmp_path):
    config_path = tmp_path / "existing.toml"
    config_path.write_text("# existing")
    assert (
        invoke_cli(capsys, "inspect", save_log(tmp_path, "log", TRUCK_FRAMES), "--write-config", config_path)[
            0
        ]
        == 2
    )
    assert config_path.read_text() == "# existing"


def test_inspect_does_not_transmit_on_live_bus(capsys):
    stop_event = threading.Event()
    with can.Bus("inspected", "virtual") as bus:

        def send_frames():
            while not stop_event.wait(0.01):
                bus.send(can.Message(arbitration_id=0x18FEF100, data=bytes(8)))

        sender_thread = threading.Thread(target=send_frames)
        sender_thread.start()
        try:
            live_options = ["--interface", "virtual", "--channel", "inspected", "--seconds", 1]
            exit_status, stdout, _ = invoke_cli(capsys, "inspect", *live_options)
        finally:
            stop_event.set()
            sender_thread.join()
        assert bus.recv(0) is None
    assert exit_status == 0
    assert "speed from CCVS1" in stdout
    assert "no moving time" in stdout


def test_inspect_fails_when_no_frame_is_received(capsys):
    exit_status, _, stderr = invoke_cli(
        capsys, "inspect", "--interface", "virtual", "--channel", "idle", "--seconds", 0.1
    )
    assert exit_status == 2
    assert "no J1939 frame received" in stderr
