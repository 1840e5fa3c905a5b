"""Signal faults. cantools decodes the results, independently of the code that injects them."""

import cantools
import numpy as np
import pytest

from haulsense.config import Config, InputConfig
from haulsense.errors import InputError
from haulsense.j1939.frames import build_can_id
from haulsense.j1939.transport import split_broadcast
from haulsense_hil import injection
from haulsense_hil.rig import Rig
from tests.frames import INPUT_DATABASE, build_frame
from tests.hil.bench_data import write_scenario

# A big-endian signed signal that replaces SPN 84, and a signal that spans two packets of a broadcast.
USER_DBC = """VERSION ""
BO_ 2566856705 Motion: 8 Truck
 SG_ RoadSpeed : 5|14@0- (0.01,0) [0|0] "m/s" Vector__XXX
 SG_ Level : 16|8@1+ (1,0) [0|0] "" Vector__XXX
BO_ 2566856961 Long: 10 Truck
 SG_ Straddling : 48|16@1+ (1,0) [0|0] "" Vector__XXX
 SG_ Level : 0|8@1+ (1,0) [0|0] "" Vector__XXX
BA_DEF_ SG_ "SPN" INT 0 524287;
BA_ "SPN" SG_ 2566856705 RoadSpeed 84;
"""
USER_DATABASE = cantools.database.load_string(USER_DBC)
MOTION_CAN_ID, LONG_PGN = 0x18FF2001, 0xFF21


def build_speed_frames(duration_s=4):
    """Return CCVS1 at 10 Hz from addresses 0 and 17, with speeds of 0 and 100 km/h plus the frame's index."""
    return [
        build_frame(index / 10, "CCVS1", address, vehicle_speed_kmh=offset_kmh + index % 100, brake_switch=1)
        for index in range(10 * duration_s)
        for address, offset_kmh in ((0, 0), (17, 100))
    ]


def inject_fault(directory, fault_toml, frames, signal="vehicle_speed_kmh", between_s=(0.95, 1.25)):
    (directory / "user.dbc").write_text(USER_DBC)
    uses_dbc = frames[0][1] & 0xFFFF00 != 0xFEF100
    config = Config(input=InputConfig(str(directory / "user.dbc") if uses_dbc else None))
    fault_toml = f'[[fault]]\nsignals = ["{signal}"]\nbetween_s = {list(between_s)}\n{fault_toml}'
    faulty_frames = list(
        Rig(config).load_stimulus(write_scenario(directory, fault_toml, frames)).read_frames()
    )
    assert [(round(time_s, 3), can_id, len(data)) for time_s, can_id, data in faulty_frames] == [
        (round(time_s, 3), can_id, len(data)) for time_s, can_id, data in frames
    ]
    return faulty_frames


def decode_speeds_kmh(frames, address):
    return [
        INPUT_DATABASE.decode_message("CCVS1", data)["vehicle_speed_kmh"]
        for _, can_id, data in frames
        if can_id & 0xFF == address
    ]


@pytest.mark.parametrize(
    ("fault_toml", "expected_kmh"),
    [
        ('kind = "override"\nvalue = 60', [60, 60, 60]),
        ('kind = "override"\nvalue = "not available"', [0xFFFF / 256] * 3),
        ('kind = "error"', [0xFE00 / 256] * 3),
        ('kind = "scale"\nfactor = 1.5', [15, 16.5, 18]),
        ('kind = "scale"\nfactor = 100', [0xFAFF / 256] * 3),
        ('kind = "offset"\nvalue = -10.5', [0, 0.5, 1.5]),
        ('kind = "delay"\ndelay_s = 0.3', [7, 8, 9]),
        ('kind = "delay"\ndelay_s = 1.1', [0, 0, 1]),
    ],
)
def test_fault_changes_only_selected_signal_source_and_interval(tmp_path, fault_toml, expected_kmh):
    frames = build_speed_frames()
    faulty_frames = inject_fault(tmp_path, f"{fault_toml}\nsource_address = 0", frames)
    assert decode_speeds_kmh(faulty_frames, 0) == [*range(10), *expected_kmh, *range(13, 40)]
    assert decode_speeds_kmh(faulty_frames, 17) == decode_speeds_kmh(frames, 17)
    assert {data[:1] + data[3:] for _, _, data in faulty_frames} == {frames[0][2][:1] + frames[0][2][3:]}


def test_delay_uses_each_sources_own_history_beyond_the_context(tmp_path, monkeypatch):
    monkeypatch.setattr(injection, "CONTEXT_S", 0.5)
    frames = inject_fault(
        tmp_path, 'kind = "delay"\ndelay_s = 2', build_speed_frames(8), between_s=(4.95, 5.05)
    )
    assert [decode_speeds_kmh(frames, address)[49:52] for address in (0, 17)] == [
        [49, 30, 51],
        [149, 130, 151],
    ]


def test_noise_has_requested_deviation_and_depends_on_seed(tmp_path):
    frames = build_speed_frames(40)
    first, repeated, other = (
        decode_speeds_kmh(
            inject_fault(tmp_path, f'kind = "noise"\nstd = 2\nseed = {seed}', frames, between_s=(0, 40)), 17
        )
        for seed in (1, 1, 2)
    )
    assert first == repeated != other
    assert np.std(np.subtract(first, decode_speeds_kmh(frames, 17))) == pytest.approx(2, rel=0.15)


def test_offset_preserves_indicators_and_short_frames(tmp_path):
    frames = build_speed_frames()
    unchanged_payloads = [b"\xff" * 8, b"\xff\x00\xfe" + b"\xff" * 5, b"\x00\x01", b""]
    frames[20:24] = [(*frame[:2], data) for frame, data in zip(frames[20:], unchanged_payloads, strict=False)]
    faulty_frames = inject_fault(tmp_path, 'kind = "offset"\nvalue = -5', frames)
    assert [frame[2] for frame in faulty_frames[20:24]] == unchanged_payloads


@pytest.mark.parametrize(
    ("signal", "offset", "expected_ms"),
    [("RoadSpeed", -25, -5), ("Motion.RoadSpeed", 1, 21), ("vehicle_speed_kmh", 36, 30)],
)
def test_big_endian_signed_signal_of_user_dbc_uses_unit_of_its_name(tmp_path, signal, offset, expected_ms):
    data = USER_DATABASE.encode_message("Motion", {"RoadSpeed": 20, "Level": 7}, padding=True)
    frames = [(index / 10, MOTION_CAN_ID, data) for index in range(40)]
    faulty_data = inject_fault(tmp_path, f'kind = "offset"\nvalue = {offset}', frames, signal)[10][2]
    assert USER_DATABASE.decode_message("Motion", faulty_data) == {"RoadSpeed": expected_ms, "Level": 7}
    assert faulty_data[0] >> 6 == data[0] >> 6 == 3


def test_signal_across_packets_of_interleaved_broadcasts(tmp_path):
    def build_broadcasts(values_by_address):
        return sorted(
            (start_s + index / 20, build_can_id(7, pgn, address), data)
            for start_s, values in enumerate(values_by_address)
            for address, value in values.items()
            for index, (pgn, data) in enumerate(
                split_broadcast(LONG_PGN, bytes(6) + value.to_bytes(2, "little") + bytes(2))
            )
        )

    frames = build_broadcasts([{1: 200, 2: 300}] * 4)
    del frames[14:16]  # the third broadcasts lose their first packet, and the last their second
    del frames[-2:]
    faulty_frames = inject_fault(tmp_path, 'kind = "scale"\nfactor = 2', frames, "Straddling", (0.5, 4))
    expected_frames = build_broadcasts([{1: 200, 2: 300}, {1: 400, 2: 600}]) + frames[12:]
    assert [frame[2] for frame in faulty_frames] == [frame[2] for frame in expected_frames]


@pytest.mark.parametrize(
    ("fault_toml", "signal", "expected_message"),
    [
        ('kind = "error"', "vehicle_speed", "closest match is 'vehicle_speed_kmh'"),
        ('kind = "error"', "rear_left_kmh", "changes no value of rear_left_kmh"),
        ('kind = "error"\nsource_address = 5', "vehicle_speed_kmh", "from address 5"),
        ('kind = "scale"\nfactor = 1', "vehicle_speed_kmh", "no effect"),
        ('kind = "offset"\nvalue = 1', "cruise_active", "no effect"),
        ('kind = "delay"\ndelay_s = 1', "brake_switch", "no effect"),
        ('kind = "override"\nvalue = 300', "vehicle_speed_kmh", "range is 0 to 250.996"),
        ('kind = "override"\nvalue = nan', "vehicle_speed_kmh", "value"),
        ('kind = "scale"\nvalue = 2', "vehicle_speed_kmh", "unknown field `value`"),
    ],
)
def test_invalid_or_ineffective_fault_is_rejected(tmp_path, fault_toml, signal, expected_message):
    with pytest.raises(InputError, match=f"scenario.toml.*{expected_message}"):
        inject_fault(tmp_path, fault_toml, build_speed_frames(), signal)


@pytest.mark.parametrize(
    ("signal", "expected_message"), [("Level", "Motion.Level"), ("RoadSpeed", "is signed")]
)
def test_ambiguous_name_and_signed_error_are_rejected(tmp_path, signal, expected_message):
    with pytest.raises(InputError, match=expected_message):
        inject_fault(
            tmp_path, 'kind = "error"', [(index, MOTION_CAN_ID, bytes(8)) for index in range(4)], signal
        )
