import pytest

from haulsense.decisions import AdhesionReport, Cause, Cycle, DrivingReport, Mode, Status, Wheel
from haulsense.messages import compute_crc8, encode_adhesion, encode_driving
from tests.frames import DBC_DIRECTORY, OUTPUT_DATABASE

WARNING_REPORT = AdhesionReport(Status.MINOR_FAULT, Wheel.REAR_LEFT, Cause.DRIVE, 0.12, 0.2, 0.22, 0.8)
HIGHWAY_REPORT = DrivingReport(Cycle.EXPRESSWAY, Mode.HIGHWAY, 0.96)


def decode_message(message_name, data):
    values = OUTPUT_DATABASE.get_message_by_name(message_name).decode(data)
    return {name: getattr(value, "name", value) for name, value in values.items()}


def test_crc_matches_standard_check_value():
    assert compute_crc8(b"123456789") == 0x4B


def test_adhesion_message_decodes_with_cantools():
    data = encode_adhesion(WARNING_REPORT, 21)
    assert decode_message("HaulsenseAdhesion", data) == {
        "status": "minor fault",
        "wheel": "rear left",
        "cause": "drive",
        "slip": pytest.approx(12),
        "friction_in_use": pytest.approx(0.2),
        "peak_friction": pytest.approx(0.22),
        "confidence": pytest.approx(80),
        "counter": 5,
        "crc": compute_crc8(data[:7]),
    }


def test_driving_message_decodes_with_cantools():
    values = decode_message("HaulsenseDriving", encode_driving(HIGHWAY_REPORT, 70_000, 0))
    assert (values["cycle"], values["mode"], values["release"]) == ("expressway", "highway", 70_000)


def test_default_report_encodes_as_not_available():
    values = decode_message("HaulsenseAdhesion", encode_adhesion(AdhesionReport(), 0))
    assert {value for name, value in values.items() if name not in ("counter", "crc")} == {"not available"}


def test_out_of_range_value_saturates_below_error_codes():
    assert encode_adhesion(WARNING_REPORT._replace(slip=-3.0, friction_in_use=9.0), 0)[2:4] == bytes(
        [250, 250]
    )


def test_documented_test_vectors_match_encoder_output():
    documentation = (DBC_DIRECTORY.parent / "docs/messages.md").read_text()
    for data in (
        encode_adhesion(WARNING_REPORT, 5),
        encode_adhesion(AdhesionReport(), 0),
        encode_driving(HIGHWAY_REPORT, 1, 0),
    ):
        assert data.hex(" ").upper() in documentation
