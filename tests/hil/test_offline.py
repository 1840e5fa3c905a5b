"""`hil --offline` and the Python API, against the daemon's core."""

import gzip
import hashlib
import json
import re
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from xml.etree import ElementTree

import pytest

from haulsense import InputError, open_drive, replay_log
from haulsense.config import OutputConfig
from haulsense_bundle.archive import BUILT_IN_BUNDLE_PATH, pack_bundle
from haulsense_hil import run_scenario, stimulus
from haulsense_hil.identity import decode_identity
from haulsense_hil.results import GatewayIdentity
from haulsense_hil.scenario import load_scenario
from haulsense_hil.transcript import decode_transcript
from hil_tests.suites import SCENARIO_DIRECTORY, SIMULATED_SCENARIOS, read_properties
from tests.bundle.builders import build_bundle_with_bad_reference_output, build_runnable_bundle
from tests.cli.runner import invoke_cli
from tests.daemon.harness import generate_drive
from tests.hil.bench_data import ADHESION_CAN_ID, write_scenario

DOCUMENTATION = (Path(__file__).parents[2] / "docs/hil.md").read_text()
UNAVAILABLE_MODULES = (
    *("fcntl", "grp", "pty", "pwd", "resource", "termios", "tty"),
    *("asammdf", "joblib", "plotly", "pyarrow", "scipy", "sklearn", "tensorflow"),
)
NEVER_FAULT_TOML = '[[expect]]\nnever = { status = "fault" }\n'
SIGNAL_FAULT_TOML = '[[fault]]\nkind = "error"\nsignals = ["rear_left_kmh"]\nbetween_s = [3, 4]\n'


def write_spin_scenario(directory, scenario_toml="", **options):
    """Write a scenario on 12 s of driving, with wheel spin from 8 to 9 s."""
    return write_scenario(directory, scenario_toml, generate_drive(12, (8,)), **options)


@pytest.fixture
def run_offline(capsys):
    return lambda *arguments: invoke_cli(capsys, "hil", "--offline", *map(str, arguments))


@pytest.mark.parametrize("scenario", SIMULATED_SCENARIOS, ids=lambda path: path.stem)
def test_scenario_passes_without_slack_and_skips_only_bus_checks(scenario):
    result = run_scenario(scenario, offline=True)
    result.assert_passed()
    assert [check.name for check in result.filter_checks("skipped")] == ["rig kept time", "latency"]
    assert not result.latency


def test_never_fails_if_the_gateway_starts_after_the_window(tmp_path):
    path = write_spin_scenario(
        tmp_path, f"{NEVER_FAULT_TOML}between_s = [8, 8.9]", drive_toml="between_s = [7.5, 12]"
    )
    with pytest.raises(AssertionError, match=r"never: status fault.*nothing was checked.*at 9\.0"):
        run_scenario(path, offline=True).assert_passed()


def test_request_flood_before_the_gateway_starts_fails(tmp_path):
    path = write_spin_scenario(tmp_path, '[[fault]]\nkind = "flood"\nof = "requests"\nbetween_s = [0, 1]')
    (check,) = run_scenario(path, offline=True).filter_checks("failed")
    assert "no request was sent" in check.detail


def test_failure_times_identify_frames_in_the_saved_log(tmp_path):
    path = write_spin_scenario(tmp_path, NEVER_FAULT_TOML)
    result = run_scenario(path, offline=True, log_dir=tmp_path / "logs")
    (check,) = result.filter_checks("failed")
    fault_lines = re.findall(
        rf"\((\S+)\) received {ADHESION_CAN_ID:08X}#.[23]",
        gzip.decompress(Path(result.log).read_bytes()).decode(),
    )
    assert check.times_s == list(map(float, fault_lines))
    assert 8 < check.times_s[0] < 8.5
    played_frames = [
        frame[1:] for frame in open_drive(result.log, channel="played") if frame[1] & 0xFF != 250
    ]
    assert played_frames == [frame[1:] for frame in generate_drive(12, (8,))]
    assert len(replay_log(result.log).summary.warnings) == 1


def test_rig_requests_the_software_identification(tmp_path):
    result = run_scenario(write_spin_scenario(tmp_path), offline=True, log_dir=tmp_path)
    transcript = decode_transcript(list(open_drive(result.log, channel="received")), OutputConfig())
    assert decode_identity(transcript) == GatewayIdentity(result.gateway.software, result.gateway.release)


def test_saved_log_replaces_only_an_earlier_saved_log(tmp_path):
    path = write_spin_scenario(tmp_path)
    log_path = Path(shutil.copy(tmp_path / "drive.log", tmp_path / "scenario.log.gz"))
    with pytest.raises(InputError, match="--force"):
        run_scenario(path, offline=True, log_dir=tmp_path)
    run_scenario(path, offline=True, log_dir=tmp_path, force=True)
    content = log_path.read_bytes()
    run_scenario(path, offline=True, log_dir=tmp_path)
    path.write_text(path.read_text().replace("drive.log", log_path.name))
    with pytest.raises(InputError, match="already an input"):
        run_scenario(path, offline=True, log_dir=tmp_path, force=True)
    assert log_path.read_bytes() == content


def test_streamed_drive_gives_the_same_result_and_log_as_a_cached_one(tmp_path, monkeypatch):
    path = write_spin_scenario(tmp_path, NEVER_FAULT_TOML + SIGNAL_FAULT_TOML)
    result = run_scenario(path, offline=True, log_dir=tmp_path)
    content = Path(result.log).read_bytes()
    monkeypatch.setattr(stimulus, "MAX_CACHED_FRAMES", 10)
    assert run_scenario(path, offline=True, log_dir=tmp_path) == result
    assert Path(result.log).read_bytes() == content


def test_drive_with_a_pause_of_days_is_played(tmp_path):
    frames = [*generate_drive(6), *generate_drive(12, (8,), 500_000)]
    path = write_scenario(
        tmp_path, '[[expect]]\nsometime = { status = "fault" }\nbetween_s = [500008, 500009]', frames
    )
    run_scenario(path, offline=True).assert_passed()


@pytest.mark.parametrize(("required_release", "expected_status"), [(77, 0), (78, 1)])
def test_candidate_is_named_and_checked_against_required_release(
    tmp_path, run_offline, required_release, expected_status
):
    bundle_path, junit_path = tmp_path / "candidate.hsb", tmp_path / "junit.xml"
    bundle_path.write_bytes(pack_bundle(build_runnable_bundle(77)))
    path = write_spin_scenario(tmp_path, top_level_toml=f"release = {required_release}")
    status, output, _ = run_offline(path, "--bundle", bundle_path, "--junit", junit_path, "--json")
    expected = {
        "software": f"haulsense {version('haulsense')}",
        "release": 77,
        "bundle": str(bundle_path),
        "bundle_sha256": hashlib.sha256(bundle_path.read_bytes()).hexdigest(),
    }
    assert (status, json.loads(output)["scenarios"][0]["gateway"]) == (expected_status, expected)
    assert read_properties(junit_path, path) == expected | {"release": "77", "offline": "true"}


@pytest.mark.parametrize(
    ("scenario_toml", "options", "expected_message"),
    [
        ("[[expects]]", [], "expects"),
        (f"{NEVER_FAULT_TOML}between_s = [50, 60]", [], "outside the drive"),
        (
            f"{NEVER_FAULT_TOML}between_s = [50, 60]",
            ["--jobs=2", SIMULATED_SCENARIOS[0]],
            "outside the drive",
        ),
        ("", ["missing.toml"], "missing.toml"),
        ("", ["--bundle=bad.hsb"], "bad.hsb is rejected"),
        ("", ["--config=missing.toml"], "missing.toml"),
        ("", ["--interface=virtual", "--channel=a"], "uses no bus"),
    ],
)
def test_error_replaces_passing_junit_file(
    tmp_path, monkeypatch, run_offline, scenario_toml, options, expected_message
):
    monkeypatch.chdir(tmp_path)
    Path("bad.hsb").write_bytes(pack_bundle(build_bundle_with_bad_reference_output(2)))
    assert run_offline(write_spin_scenario(tmp_path), "--junit=junit.xml")[0] == 0
    status, _, error = run_offline(
        write_spin_scenario(tmp_path, scenario_toml), "--junit=junit.xml", *options
    )
    (case,) = ElementTree.parse("junit.xml").iter("testcase")
    assert (status, error) == (2, f"haulsense: {case.find('error').get('message')}\n")
    assert expected_message in error


def test_forced_junit_path_does_not_replace_the_drive(tmp_path, run_offline):
    path = write_spin_scenario(tmp_path)
    content = (tmp_path / "drive.log").read_bytes()
    assert run_offline(path, "--junit", tmp_path / "drive.log", "--force")[0] == 2
    assert (tmp_path / "drive.log").read_bytes() == content


def test_bundle_is_rejected_for_an_external_gateway(tmp_path):
    with pytest.raises(InputError, match="flash the bundle"):
        run_scenario(write_scenario(tmp_path), bundle=BUILT_IN_BUNDLE_PATH, interface="virtual", channel="a")


def test_parallel_jobs_give_the_same_output(run_offline):
    outputs = [run_offline(*SIMULATED_SCENARIOS[:2], "--json", f"--jobs={count}") for count in (1, 2)]
    assert outputs[0] == outputs[1]
    assert outputs[0][0] == 0


def test_offline_run_needs_no_unix_module_and_no_extra(tmp_path):
    program = (
        f"import sys; sys.modules.update(dict.fromkeys({UNAVAILABLE_MODULES})); "
        "from haulsense.cli.main import main; main()"
    )
    scenarios = [write_spin_scenario(tmp_path, SIGNAL_FAULT_TOML), SCENARIO_DIRECTORY / "link-drop.toml"]
    options = ["--offline", f"--bundle={BUILT_IN_BUNDLE_PATH}", f"--log-dir={tmp_path}"]
    result = subprocess.run(
        [sys.executable, "-c", program, "hil", *options, *scenarios], capture_output=True, text=True
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert "2 passed" in result.stdout


def test_documented_scenario_passes_in_documented_pytest_example(tmp_path, monkeypatch):
    (scenario_toml,), (example,) = (
        re.findall(rf"```{language}\n(.*?)```", DOCUMENTATION, re.DOTALL) for language in ("toml", "python")
    )
    monkeypatch.chdir(tmp_path)
    Path("scenarios").mkdir()
    Path("scenarios/example.toml").write_text(scenario_toml)
    shutil.copy(BUILT_IN_BUNDLE_PATH, "candidate.hsb")
    namespace = {}
    exec(example, namespace)
    namespace["test_scenario"](*namespace["SCENARIOS"], tmp_path)
    assert (tmp_path / "example.log.gz").exists()


def test_scenarios_with_the_same_file_name_get_distinct_names(tmp_path, run_offline):
    paths = []
    for name in ("a", "b c"):
        (tmp_path / name).mkdir()
        paths.append(Path(write_spin_scenario(tmp_path / name)))
    exit_status, stdout, stderr = run_offline(*paths, "--json", "--log-dir", tmp_path / "frames")
    assert exit_status == 0, stderr
    names = [result["scenario"] for result in json.loads(stdout)["scenarios"]]
    assert names == [f"{path.parent.name}/{path.stem}" for path in paths]
    assert all((tmp_path / "frames" / f"{name}.log.gz").is_file() for name in names)


def test_scenario_from_windows_finds_its_log(tmp_path):
    (tmp_path / "my logs").mkdir()
    log_name = load_scenario(Path(write_spin_scenario(tmp_path / "my logs"))).drive.log
    path = tmp_path / "windows.toml"
    path.write_text(f"version = 1\n[drive]\nlog = 'my logs\\{log_name}'\n", "utf-8-sig", newline="\r\n")
    run_scenario(path, offline=True).assert_passed()


@pytest.mark.parametrize("bundle", ["", "missing.hsb"])
def test_unreadable_bundle_raises_input_error(tmp_path, bundle):
    with pytest.raises(InputError):
        run_scenario(write_spin_scenario(tmp_path), offline=True, bundle=bundle)
