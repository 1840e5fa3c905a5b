import pytest
from hypothesis import given
from hypothesis import strategies as st

from haulsense.config import Config, InputConfig
from haulsense.errors import InputError
from haulsense.j1939.frames import build_can_id
from haulsense.j1939.signals import Quality
from haulsense.j1939.transport import split_broadcast
from tests.frames import INPUT_DATABASE, build_frame, build_stub_engine


def feed_frames(frames, signal_name="vehicle_speed_kmh", config=None):
    engine = build_stub_engine(config=config)
    engine.feed(frames)
    return engine, engine.decoder.signals[signal_name]


def build_speed_frame(time_s, speed_kmh, source_address):
    return build_frame(time_s, "CCVS1", source_address, vehicle_speed_kmh=speed_kmh)


def build_torque_broadcast(start_s, torque_nm, source_address=0):
    payload = build_frame(0, "EC1", engine_reference_nm=torque_nm)[2]
    packets = split_broadcast(0xFEE3, payload)
    return [
        (start_s + index / 20, build_can_id(7, pgn, source_address), data)
        for index, (pgn, data) in enumerate(packets)
    ]


@pytest.mark.parametrize("can_id", [0x0CFEF100, 0x14FEF131, 0x18FEF1E6])
def test_decoder_accepts_any_priority_and_source_address(can_id):
    assert feed_frames([(0, can_id, bytes.fromhex("FF8057FFFFFFFFFF"))])[1].read_value(0) == 87.5


def test_decoder_ignores_other_data_page():
    assert (
        feed_frames([(0, 0x19FEF100, bytes.fromhex("FF8057FFFFFFFFFF"))])[1].get_quality(0)
        is Quality.NEVER_HEARD
    )


@pytest.mark.parametrize(
    ("data", "read_time_s", "expected_quality"),
    [
        ("FFFFFAFFFFFFFFFF", 0, Quality.VALID),
        ("FF8057", 0, Quality.VALID),
        ("FF00FEFFFFFFFFFF", 0, Quality.ERROR),
        ("FF00FFFFFFFFFFFF", 0, Quality.NOT_AVAILABLE),
        ("FF80", 0, Quality.NOT_AVAILABLE),
        ("FF8057FFFFFFFFFF", 0.4, Quality.STALE),
    ],
)
def test_signal_returns_value_only_if_valid_and_unexpired(data, read_time_s, expected_quality):
    engine, signal = feed_frames([(0, 0x18FEF100, bytes.fromhex(data))])
    assert signal.get_quality(read_time_s) is expected_quality
    assert (signal.read_value(read_time_s) is not None) == (expected_quality is Quality.VALID)
    assert engine.decoder.malformed_counts["short frame"] == (len(data) < 16)


@pytest.mark.parametrize(
    ("can_id", "name"), [(0x18F00503, "current_gear"), (0x18FEF500, "air_temperature_c")]
)
def test_signal_rejects_zero_payload_from_ecu_startup(can_id, name):
    assert feed_frames([(0, can_id, bytes(8))], name)[1].read_value(0) is None


def test_signal_keeps_selected_source_until_timeout():
    engine, signal = feed_frames(
        [build_frame(0, "CCVS1", 0x31), build_speed_frame(0, 50, 0x00), build_speed_frame(0, 52, 0x17)]
    )
    assert (signal.read_value(0), signal.source_address) == (50, 0x00)
    engine.feed([build_speed_frame(0.2, 53, 0x17)])
    assert signal.read_value(0.2) == 50
    assert (signal.read_value(0.4), signal.source_address) == (53, 0x17)
    engine.feed([build_speed_frame(0.45, 51, 0x00)])
    assert signal.read_value(0.45) == 53


def test_pinned_signal_does_not_fail_over():
    config = Config(input=InputConfig(pins={"vehicle_speed_kmh": 0x17}))
    engine, signal = feed_frames(
        [build_speed_frame(0, 50, 0x00), build_speed_frame(0, 52, 0x17)], config=config
    )
    assert signal.read_value(0) == 52
    engine.feed([build_speed_frame(1, 50, 0x00)])
    assert signal.read_value(1) is None


def test_unknown_pinned_signal_error_suggests_closest_match():
    with pytest.raises(InputError, match=r"'vehicle_speed'.*'vehicle_speed_kmh'"):
        build_stub_engine(config=Config(input=InputConfig(pins={"vehicle_speed": 0})))


def test_interleaved_broadcasts_are_reassembled():
    frames = sorted(build_torque_broadcast(0, 2400) + build_torque_broadcast(0.01, 1800, source_address=1))
    assert feed_frames(frames, "engine_reference_nm")[1].read_values_by_source(1) == {0: 2400, 1: 1800}


@pytest.mark.parametrize("packet_order", [(0, 1, 1, 3, 4), (0, 1, 3, 4), (0, 2, 1, 3, 4)])
def test_out_of_sequence_broadcast_is_dropped_and_counted(packet_order):
    packets = build_torque_broadcast(0, 2400)
    frames = [(index / 20, *packets[packet_index][1:]) for index, packet_index in enumerate(packet_order)]
    engine, signal = feed_frames(frames, "engine_reference_nm")
    assert signal.read_value(0.3) is None
    assert engine.decoder.malformed_counts.total() == 1


def test_broadcast_is_dropped_after_packet_timeout():
    *initial_packets, (_, can_id, data) = build_torque_broadcast(0, 2400)
    assert (
        feed_frames([*initial_packets, (1.0, can_id, data)], "engine_reference_nm")[1].read_value(1) is None
    )


@given(st.sampled_from(INPUT_DATABASE.messages), st.binary(min_size=28, max_size=28))
def test_decoded_values_match_cantools(message, data):
    data, signals = data[: message.length], build_stub_engine().decoder.signals
    for name, expected in message.decode(data, decode_choices=False).items():
        layout = message.get_signal_by_name(name)
        is_in_range = layout.minimum - layout.scale / 2 <= expected <= layout.maximum + layout.scale / 2
        assert signals[name].decode_value(data) == (pytest.approx(expected) if is_in_range else None)
