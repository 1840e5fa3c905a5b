"""Test data: a short drive and a conformant gateway recording, which tests mutate."""

from haulsense.config import Config
from haulsense.decisions import AdhesionReport, Cause, DrivingReport, Status, Wheel
from haulsense.logs.writer import write_log
from haulsense.messages import encode_adhesion, encode_driving
from haulsense_hil.player import FIRST_PROBE_PGN, Recording
from haulsense_hil.rig import Rig

HRW_CAN_ID, EEC1_CAN_ID, TSC1_CAN_ID, XBR_CAN_ID = 0x08FE6E0B, 0x0CF00400, 0x0C000003, 0x0C040B2A
ADHESION_CAN_ID, DRIVING_CAN_ID, DM1_CAN_ID, CLAIM_CAN_ID, NACK_CAN_ID = (
    0x0CFF7080,
    0x18FF7180,
    0x18FECA80,
    0x18EEFF80,
    0x18E8FF80,
)
NO_FAULT_DM1_PAYLOAD = bytes.fromhex("00FF00000000FFFF")


def build_vehicle_frames(duration_s=10):
    """Return HRW and EEC1 frames for `duration_s`, at a 20 ms period with a unique payload per period."""
    return [
        (tick / 50, can_id, tick.to_bytes(8, "little"))
        for tick in range(round(duration_s * 50) + 1)
        for can_id in (HRW_CAN_ID, EEC1_CAN_ID)
    ]


def write_scenario(directory, scenario_toml="", frames=None, drive_toml="", top_level_toml=""):
    write_log(
        directory / "drive.log",
        [(1e9 + time_s, can_id, data) for time_s, can_id, data in frames or build_vehicle_frames()],
    )
    path = directory / "scenario.toml"
    path.write_text(
        f'version = 1\n{top_level_toml}\n[drive]\nlog = "drive.log"\n{drive_toml}\n{scenario_toml}'
    )
    return path


def build_conformant_recording(warning_interval_s=(0, 0), period_s=0.1):
    received_frames = [(1.25, CLAIM_CAN_ID, bytes(range(8)))]
    for counter in range(round(8.5 / period_s)):
        time_s = 1.503 + counter * period_s
        is_slipping = warning_interval_s[0] <= time_s < warning_interval_s[1]
        report = (
            AdhesionReport(Status.MINOR_FAULT, Wheel.REAR_LEFT, Cause.DRIVE, 0.2, 0.3, 0.4, 0.8)
            if is_slipping
            else AdhesionReport(Status.NORMAL)
        )
        received_frames.append((time_s, ADHESION_CAN_ID, encode_adhesion(report, counter)))
    for counter in range(9):
        received_frames += [
            (1.55 + counter, DRIVING_CAN_ID, encode_driving(DrivingReport(), 1, counter)),
            (1.56 + counter, DM1_CAN_ID, NO_FAULT_DM1_PAYLOAD),
        ]
    received_frames.append(
        (4.002, NACK_CAN_ID, bytes.fromhex("01FFFFFFFA") + FIRST_PROBE_PGN.to_bytes(3, "little"))
    )
    return Recording(sorted(received_frames), build_vehicle_frames(), [(4.0, FIRST_PROBE_PGN)])


def evaluate_recording(directory, recording, scenario_toml="", slack_s=0.0):
    rig = Rig(Config(), slack_s)
    recording.received_frames.sort()
    return rig.evaluate_recording(
        "scenario", rig.load_stimulus(write_scenario(directory, scenario_toml)), recording
    )


def get_failed_check_names(result):
    return [check.name for check in result.filter_checks("failed")]
