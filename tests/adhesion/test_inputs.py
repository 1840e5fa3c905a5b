import pytest

from haulsense.adhesion.inputs import InputReader, SlowInputs
from haulsense.j1939.decoder import Decoder
from haulsense.j1939.layouts import load_layouts
from tests.adhesion.builders import build_inputs
from tests.attributes import get_attributes
from tests.frames import build_ebc2_frame, build_frame, build_hrw_frame, store_frame

LAYOUTS = load_layouts()


def build_reader(*frames):
    """Return a reader that has received `frames`, and the mailbox of the last one."""
    decoder = Decoder(LAYOUTS)
    for frame in frames:
        mailbox = store_frame(decoder, frame)
    return InputReader(decoder.signals), mailbox


@pytest.mark.parametrize(
    ("message_name", "signal_name", "value", "expected"),
    [
        ("CCVS1", "vehicle_speed_kmh", 50, build_inputs(vehicle_speed_kmh=50)),
        ("CCVS1", "brake_switch", 0, build_inputs()),
        ("CCVS1", "brake_switch", 1, build_inputs(brake_pressed=True)),
        ("EBC1", "ebs_brake_switch", 1, build_inputs(brake_pressed=True)),
        ("EBC1", "abs_active", 1, build_inputs(abs_active=True)),
        ("EBC1", "asr_engine_active", 1, build_inputs(asr_active=True)),
        ("EBC1", "asr_brake_active", 1, build_inputs(asr_active=True)),
        ("VDC2", "yaw_rate_rad_s", 0.08, build_inputs(yaw_rate_rad_s=pytest.approx(0.08))),
        ("VDC2", "longitudinal_accel_ms2", -2, build_inputs(accelerometer_ms2=pytest.approx(-2))),
        ("EEC1", "engine_torque_pct", 40, build_inputs(engine_torque_pct=40)),
        ("EEC1", "engine_speed_rpm", 1200, build_inputs(engine_speed_rpm=1200)),
        ("ETC1", "shifting", 1, build_inputs(shifting=True)),
        ("ERC1", "retarder_torque_pct", -30, build_inputs(retarder_torque_pct={15: -30})),
    ],
)
def test_fast_input_is_read_from_its_signal(message_name, signal_name, value, expected):
    reader, _ = build_reader(build_frame(0, message_name, **{signal_name: value}))
    assert get_attributes(reader.read_fast_inputs(0)) == get_attributes(expected)


def test_slow_inputs_are_read_from_their_signals():
    reader, _ = build_reader(
        build_frame(0, "EC1", engine_reference_nm=2400),
        build_frame(0, "EEC3", friction_torque_pct=9),
        build_frame(0, "RC", retarder_reference_nm=3200, retarder_location=4),
        build_frame(0, "AMB", air_temperature_c=-5),
        build_frame(0, "CVW", combination_mass_kg=31_000),
    )
    assert reader.read_slow_inputs(0) == SlowInputs(2400, 9, {15: 3200}, {15: 4}, -5, 31_000)


def test_hrw_speeds_are_in_wheel_order():
    reader, mailbox = build_reader(build_hrw_frame(0, 50, 51, 52, 53))
    assert reader.read_hrw_speeds(mailbox) == (50, 51, 52, 53)


@pytest.mark.parametrize(
    ("speeds_kmh", "saturation"),
    [
        ((50, 51, 52, 54), 0),
        ((0, 0, 0, 0), 0),
        ((20, 20, 50, 22), 1),
        ((20, 20, 22, 50), 1),
        ((60, 60, 36, 36), -1),
        ((50, 50, 50, 22), -1),
    ],
    ids=str,
)
def test_ebc2_speeds_are_absolute_and_extended_beyond_saturation(speeds_kmh, saturation):
    vehicle_frame = build_frame(0, "CCVS1", vehicle_speed_kmh=36)
    reader, mailbox = build_reader(vehicle_frame, build_ebc2_frame(0, *speeds_kmh))
    assert reader.read_ebc2_speeds(mailbox) == (speeds_kmh, saturation)


def test_unsaturated_ebc2_speeds_ignore_the_vehicle_speed():
    vehicle_frame = build_frame(0, "CCVS1", vehicle_speed_kmh=60)
    reader, mailbox = build_reader(vehicle_frame, build_ebc2_frame(0, 20, 20, 27.75, 27.75))
    assert reader.read_ebc2_speeds(mailbox) == ((20, 20, 27.75, 27.75), 0)


def test_all_zero_ebc2_payload_is_rejected():
    reader, mailbox = build_reader((0, 0x18FEBF0B, bytes(8)))
    assert reader.read_ebc2_speeds(mailbox) is None


def test_incomplete_wheel_speeds_are_rejected():
    reader, mailbox = build_reader(build_frame(0, "HRW", front_left_kmh=50))
    assert reader.read_hrw_speeds(mailbox) is None
    reader, mailbox = build_reader(build_frame(0, "EBC2", front_axle_kmh=50))
    assert reader.read_ebc2_speeds(mailbox) is None


@pytest.mark.parametrize(("second_axle_kmh", "expected_kmh"), [((24, 27), (3, 5)), ((24,), None), ((), None)])
def test_second_axle_excess_is_relative_to_the_first_rear_axle(second_axle_kmh, expected_kmh):
    reader, _ = build_reader(build_ebc2_frame(0, 20, 20, 21, 22, *second_axle_kmh))
    assert reader.read_second_axle_excess_kmh(0) == expected_kmh


@pytest.mark.parametrize("wheel", range(4))
def test_error_indicator_identifies_the_wheel(wheel):
    hrw_frame, ebc2_frame = build_hrw_frame(0, *[50] * 4), build_ebc2_frame(0, *[50] * 4)
    for (time_s, can_id, data), byte_index in (hrw_frame, 2 * wheel + 1), (ebc2_frame, 2 + wheel):
        reader, mailbox = build_reader((time_s, can_id, data))
        assert reader.find_wheel_with_error(0) is None
        mailbox.data = data[:byte_index] + b"\xfe" + data[byte_index + 1 :]
        assert reader.find_wheel_with_error(0) == wheel


@pytest.mark.parametrize(
    ("engine_values", "expected_pct"),
    [
        ({"engine_torque_pct": 40, "engine_speed_rpm": 1200}, None),
        ({"engine_torque_pct": 40}, 60),
        ({"engine_speed_rpm": 1200}, 60),
    ],
    ids=str,
)
def test_accelerator_is_read_only_without_a_drive_force(engine_values, expected_pct):
    reader, _ = build_reader(
        build_frame(0, "EEC1", **engine_values), build_frame(0, "EEC2", accelerator_pct=60)
    )
    assert reader.read_fast_inputs(0).accelerator_pct == expected_pct


@pytest.mark.parametrize(
    ("signal_name", "expected_wheel"),
    [("front_left_kmh", 15), ("front_axle_kmh", 15), ("rear_left_relative_kmh", 2)],
)
def test_rejected_speed_identifies_the_wheel_or_the_whole_message(signal_name, expected_wheel):
    decoder = Decoder(LAYOUTS)
    for frame in build_hrw_frame(0, *[50] * 4), build_ebc2_frame(0, *[50] * 4):
        mailbox = store_frame(decoder, frame)
    decoder.signals[signal_name].set_rejected(mailbox.source_address, True)
    assert InputReader(decoder.signals).find_wheel_with_error(0) == expected_wheel
