from pathlib import Path

import pytest

from haulsense.config import Config
from haulsense.errors import InputError
from haulsense_hil.rig import Rig
from haulsense_hil.scenario import CompetingClaim, Drop, Flood, Freeze, LinkDrop, Silence, load_scenario
from tests.hil.bench_data import HRW_CAN_ID, write_scenario


def test_load_scenario_reads_version_1():
    scenario = load_scenario(Path(__file__).with_name("version-1.toml"))
    assert {type(fault) for fault in scenario.fault} == {
        Drop,
        Freeze,
        Silence,
        LinkDrop,
        Flood,
        CompetingClaim,
    }
    assert scenario.expect[0].between_s == (47.5, 48.6)
    assert scenario.limits.answer_s == 0.1


@pytest.mark.parametrize(
    ("scenario_toml", "expected_message"),
    [
        ("[[expects]]", "expects"),
        ('[[expect]]\nnever = { stauts = "warning" }', "stauts"),
        ('[[expect]]\nnever = { status = "warnign" }', "warnign"),
        ('[[expect]]\nnever = { status = "warning", cycle = "urban" }', "one message"),
        ("[[expect]]\nnever = {}", "one message"),
        ("[[expect]]\nbetween_s = [1, 2]", "one of `sometime`"),
        ('[[expect]]\nnever = { message = "any" }\nbetween_s = [2, 1]', "must end after"),
        ('[[expect]]\nnever = { message = "any" }\nbetween_s = [20, 30]', "is outside the drive"),
        ('[[expect]]\nnever = { message = "any" }\nbetween_s = [1, nan]', "between_s"),
        ('[[fault]]\nkind = "flod"', "flod"),
        ('[[fault]]\nkind = "flood"\nbetween_s = [1, 2]\nframes_per_sec = 5', "frames_per_sec"),
        ('[[fault]]\nkind = "rival-claim"\nat_s = 60', "is outside the drive"),
        ('[[fault]]\nkind = "drop"\nmessages = ["HWR"]\nbetween_s = [1, 2]', "'HWR'.*HRW"),
        ('[[fault]]\nkind = "drop"\nmessages = ["HRW", "VDC2"]\nbetween_s = [1, 2]', "VDC2.*no effect"),
        ('[[expect]]\nnever = { cause = "wind" }', "wind.*retarder"),
        ("[[expect]]\nnever = { slip = [20, 100] }", "within 0 to 1 "),
        ("[[expect]]\nnever = { slip = [0.5, 0.2] }", "within 0 to 1 "),
        ("[[expect]]\nnever = { slip = [0.101, 0.102] }", "multiple of 0.004"),
        ("[[expect]]\nnever = { slip = [0, nan] }", "within 0 to 1 "),
        ("[[expect]]\nnever = { confidence = [0, 1] }", "requires `message`"),
        ('[[expect]]\nnever = { message = "DM1", slip = [0, 1] }', "one message"),
        ('[[expect]]\ncount = { status = "warning" }\nat_least = 0', "requires `at_most`"),
        ('[[expect]]\ncount = { status = "warning" }\nat_least = 2\nat_most = 1', "must not exceed"),
        ('[[expect]]\nnever = { status = "warning" }\nat_most = 1', "only to `count`"),
        ('[[expect]]\nafter = { status = "warning" }\nwithin_s = 1', "together"),
        ('[[expect]]\nnever = { status = "warning" }\nwithin_s = 1', "together"),
        ('[[fault]]\nkind = "silence"\nbetween_s = [1.001, 1.002]', "no effect"),
        ('[[fault]]\nkind = "silence"\nbetween_s = [20, 30]', "is outside the drive"),
        ("between_s = [20, 30]", "ends at 10.0 s"),
        ('simulate = { drive = "dry" }', "either"),
    ],
)
def test_validation_error_includes_file_name_and_cause(tmp_path, scenario_toml, expected_message):
    with pytest.raises(InputError, match=f"scenario.toml.*{expected_message}"):
        Rig(Config()).load_stimulus(write_scenario(tmp_path, scenario_toml))


@pytest.mark.parametrize("version", ["", "version = 2"])
def test_load_scenario_rejects_missing_or_unknown_version(tmp_path, version):
    (tmp_path / "s.toml").write_text(f'{version}\n[drive]\nlog = "a.log"')
    with pytest.raises(InputError, match="version"):
        load_scenario(tmp_path / "s.toml")


def test_drive_exceeding_duration_limit_is_rejected(tmp_path):
    path = write_scenario(
        tmp_path,
        frames=[(0, HRW_CAN_ID, bytes(8)), (1, HRW_CAN_ID, bytes(8)), (86_400, HRW_CAN_ID, bytes(8))],
    )
    with pytest.raises(InputError, match="limit of 3600 s"):
        Rig(Config()).load_stimulus(path)


def test_unknown_simulated_drive_is_rejected_by_name(tmp_path):
    (tmp_path / "s.toml").write_text('version = 1\n[drive]\nsimulate = { drive = "moon" }')
    with pytest.raises(InputError, match=r"cannot simulate.*moon"):
        Rig(Config()).load_stimulus(tmp_path / "s.toml")
