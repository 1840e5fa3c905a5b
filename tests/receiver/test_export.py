import csv
from pathlib import Path

import can
import cantools
import pytest

import haulsense
from haulsense.daemon import faults
from haulsense.j1939.diagnostics import encode_dm1
from haulsense.messages import compute_crc8
from tests.cli.runner import invoke_cli
from tests.frames import DBC_DIRECTORY, OUTPUT_DATABASE

DM1 = OUTPUT_DATABASE.get_message_by_name("HaulsenseDM1")


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_default_export_equals_the_repository_file(capsys):
    invoke_cli(capsys, "export", "dbc", "--out", "a.dbc")
    assert Path("a.dbc").read_bytes() == (DBC_DIRECTORY / "haulsense.dbc").read_bytes()


@pytest.mark.parametrize(
    ("options", "address"), [((), 0x85), (("--address", "0x90"), 0x90), (("--address", 0), 0)]
)
def test_exports_use_the_configured_pgns_and_the_address(capsys, options, address):
    Path("c.toml").write_text("node.address = 0x85\n[output]\nadhesion_pgn = 0xFF71\ndriving_pgn = 0xFF70")
    for subcommand, path in ("dbc", "a.dbc"), ("bench-log", "a.log"):
        assert invoke_cli(capsys, "export", subcommand, "--config", "c.toml", *options, "--out", path)[0] == 0
    database = cantools.database.load_file("a.dbc")
    expected_ids = [can_id | address for can_id in (0x0CFF7100, 0x18FF7000, 0x18FECA00)]
    assert [message.frame_id for message in database.messages] == expected_ids
    assert [message.cycle_time for message in database.messages] == [100, 1000, 1000]
    first = next(iter(can.LogReader("a.log")))
    assert database.decode_message(first.arbitration_id, first.data)["status"] == "normal"
    assert {frame.arbitration_id for frame in can.LogReader("a.log")} == set(expected_ids[:2])


@pytest.mark.parametrize(
    ("subcommand", "path", "edited_path"),
    [("dbc", "a.dbc", "a.dbc"), ("bench-log", "a.log", "a.log"), ("bench-log", "a.log.gz", "a.expected.csv")],
)
def test_export_replaces_only_an_unedited_export(capsys, subcommand, path, edited_path):
    arguments = ("export", subcommand, "--out", path)
    assert invoke_cli(capsys, *arguments, "--address", 200)[0] == invoke_cli(capsys, *arguments)[0] == 0
    edited_content = Path(edited_path).read_bytes() + b"\n"
    Path(edited_path).write_bytes(edited_content)
    assert invoke_cli(capsys, *arguments)[0] == 2
    assert Path(edited_path).read_bytes() == edited_content
    assert invoke_cli(capsys, *arguments, "--force")[0] == 0


@pytest.mark.parametrize("address", ["254", "-1", "80h"])
def test_invalid_address_is_rejected(capsys, address):
    exit_status, _, stderr = invoke_cli(capsys, "export", "dbc", "--out", "a.dbc", f"--address={address}")
    assert exit_status == 2
    assert "from 0 to 253" in stderr


def test_dbc_decodes_each_fault_of_the_daemon():
    assert DM1.decode(encode_dm1({}))["spn_low"] == "no fault"
    for fault in {*faults.MISSING_FAULTS.values(), faults.BUNDLE_FALLBACK, *faults.WHEEL_FAULTS.values()}:
        values = DM1.decode(encode_dm1({fault: 3}).ljust(8, b"\xff"))
        assert values["spn_low"].value + 65536 * values["spn_high"] == fault.spn
        assert (values["spn_low"].name, values["fmi"].value) == (fault.text, fault.fmi)
        assert (values["amber_warning_lamp"], values["red_stop_lamp"], values["occurrence_count"]) == (
            "on",
            "off",
            3,
        )


def test_bench_log_has_every_value_and_python_decodes_it_as_expected(capsys):
    invoke_cli(capsys, "export", "bench-log", "--out", "a.log")
    rows = list(csv.DictReader(Path("a.expected.csv").read_text().splitlines()))
    for name in "Status", "Wheel", "Cause", "Cycle", "Mode":
        assert {row[name.lower()] for row in rows} == {member.label for member in getattr(haulsense, name)}
    counters_by_case = {}
    for time_s, can_id, data in haulsense.open_drive("a.log"):
        row = rows[round(time_s * 10)]
        assert row["case"] != "timeout"
        if row["case"] in ("one bad CRC", "bad CRC"):
            with pytest.raises(haulsense.InputError, match="CRC"):
                haulsense.decode_message(can_id, data)
            continue
        fields = haulsense.decode_message(can_id, data)._asdict()
        counters_by_case.setdefault((row["case"], can_id), set()).add(fields.pop("counter"))
        fields["cycle_confidence" if "cycle" in fields else "peak_friction_confidence"] = fields.pop(
            "confidence"
        )
        for name, value in fields.items() if row["case"] != "stuck counter" else ():
            cell = f"{value:.3f}" if isinstance(value, float) else getattr(value, "label", str(value or ""))
            assert row[name] == cell
    assert {case for (case, _), counters in counters_by_case.items() if len(counters) == 1} == {
        "stuck counter"
    }


def test_decoder_handles_reserved_values_other_pgns_and_short_frames():
    payload = bytes([0x99, 0xF9, 251, 252, 253, 254, 0xF3])
    data = bytearray([*payload, compute_crc8(payload)])
    assert haulsense.decode_message(0x18FF1042, data, adhesion_pgn=0xFF10) == (15, 15, 15, *[None] * 4, 3)
    assert haulsense.decode_message(0x18FF1042, data) is None
    with pytest.raises(haulsense.InputError, match="7 bytes"):
        haulsense.decode_message(0x0CFF7080, payload)
