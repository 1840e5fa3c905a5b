import pytest

from haulsense.config import Config, InputConfig
from haulsense.errors import InputError
from tests.frames import WHEEL_NAMES, build_stub_engine, collect_decisions

DBC_HEADER = 'VERSION ""\nBS_:\nBU_: Truck\nBO_ 2566852881 Custom: 8 Truck\n'  # 0x18FF1111
CAN_ID = 0x18FF1111


def build_engine_from_dbc(tmp_path, dbc_text, encoding="utf-8"):
    (tmp_path / "custom.dbc").write_text(dbc_text, encoding=encoding)
    return build_stub_engine(config=Config(input=InputConfig(dbc=str(tmp_path / "custom.dbc"))))


def format_signal_line(name, layout, unit):
    return f' SG_ {name} : {layout} [0|0] "{unit}" Truck\n'


def test_signal_is_matched_by_spn_and_unit_is_converted(tmp_path):
    spn_attributes = 'BA_DEF_ SG_ "SPN" INT 0 524287;\nBA_ "SPN" SG_ 2566852881 Speed 84;\n'
    engine = build_engine_from_dbc(
        tmp_path, DBC_HEADER + format_signal_line("Speed", "8|16@1+ (0.01,0)", "m/s") + spn_attributes
    )
    engine.feed([(0, CAN_ID, bytes.fromhex("FFD007FFFFFFFFFF"))])
    assert engine.decoder.signals["vehicle_speed_kmh"].read_value(0) == pytest.approx(72)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
def test_signed_big_endian_signal_is_decoded(tmp_path, encoding):
    engine = build_engine_from_dbc(
        tmp_path, DBC_HEADER + format_signal_line("air_temperature_c", "3|10@0- (0.25,0)", "°C"), encoding
    )
    engine.feed([(0, CAN_ID, bytes.fromhex("0FB0000000000000"))])
    assert engine.decoder.signals["air_temperature_c"].read_value(0) == -5


def test_proprietary_wheel_speeds_appear_in_adhesion_report(tmp_path):
    lines = [
        format_signal_line(f"{wheel}_kmh", f"{16 * index + 7}|16@0+ (0.01,0)", "km/h")
        for index, wheel in enumerate(WHEEL_NAMES)
    ]
    engine = build_engine_from_dbc(tmp_path, DBC_HEADER + "".join(lines))
    last_decision = collect_decisions(
        engine, [(index / 50, CAN_ID, bytes.fromhex("1388" * 4)) for index in range(30)]
    )[-1]
    assert last_decision.adhesion.wheel_speeds_kmh == pytest.approx((50,) * 4)


@pytest.mark.parametrize(
    ("dbc_text", "expected_message"),
    [
        ("time,id\n", "not a DBC"),
        (DBC_HEADER + format_signal_line("Other", "0|8@1+ (1,0)", ""), "no signal"),
        (DBC_HEADER + format_signal_line("vehicle_speed_kmh", "0|8@1+ (1,0)", "knots"), "knots"),
        (
            DBC_HEADER.replace("2566852881", "291")
            + format_signal_line("vehicle_speed_kmh", "0|8@1+ (1,0)", ""),
            "29-bit",
        ),
    ],
)
def test_invalid_dbc_raises_input_error(tmp_path, dbc_text, expected_message):
    with pytest.raises(InputError, match=expected_message):
        build_engine_from_dbc(tmp_path, dbc_text)
