"""Which existing files the subcommands and the API replace."""

import gzip
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import haulsense
from haulsense.junit import encode_junit
from haulsense.logs.writer import format_candump_lines
from haulsense_bundle.archive import BUILT_IN_BUNDLE_PATH
from haulsense_bundle.keys import generate_key_pair
from haulsense_hil.results import JUNIT_XML
from haulsense_train.cli.evaluate import EVALUATION_REPORT
from haulsense_train.dataset.storage import DATASET
from haulsense_train.evaluation.html_report import render_report
from haulsense_train.results import EvaluationResults
from tests.cli.runner import invoke_cli
from tests.fleet.builders import build_record, encode_lines
from tests.logs.builders import build_truck_frames

RELEASE_FIXTURES = Path(__file__).parents[1] / "fixtures/release_0_1_0"
RECORDING = format_candump_lines(build_truck_frames(6, start_s=0))
SIMULATE = "simulate --minutes 0.1 --profile basic --out"
QUICK_COMMANDS = [
    "replay drive.log --out",
    "replay drive.log --csv",
    "replay drive.log --report",
    "replay drive.log --records",
    "fleet records.jsonl --report",
    "fleet records.jsonl --geojson",
    "inspect drive.log --write-config",
    "bundle sign models.hsb --key fleet.key --out",
    SIMULATE,
]
ALL_COMMANDS = [
    *QUICK_COMMANDS,
    "demo --report",
    "dataset . --out",
    "train --out",
    "evaluate --report",
    "hil scenario.toml --junit",
]


@pytest.fixture
def run_cli(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("drive.log").write_bytes(RECORDING)
    Path("records.jsonl").write_text(encode_lines([build_record("warning")]))
    shutil.copy(BUILT_IN_BUNDLE_PATH, "models.hsb")
    generate_key_pair(Path("fleet.key"), Path("fleet.pub"))
    return lambda command: invoke_cli(capsys, *command.split())


@pytest.mark.parametrize("command", ALL_COMMANDS)
@pytest.mark.parametrize(
    "content",
    [RECORDING, gzip.compress(RECORDING), gzip.compress(b"")[:-3], b"<!doctype html>\n<html>", bytes(64)],
    ids=["log", "gzip", "truncated gzip", "html", "binary"],
)
def test_foreign_file_is_not_replaced(run_cli, command, content):
    Path("a.log").write_bytes(content)
    exit_status, stdout, stderr = run_cli(f"{command} a.log")
    assert (exit_status, stdout, stderr.count("\n")) == (2, "", 1)
    assert "a.log exists" in stderr
    assert "--force" in stderr
    assert Path("a.log").read_bytes() == content


@pytest.mark.parametrize("command", ALL_COMMANDS)
def test_force_does_not_replace_private_key(run_cli, command):
    key = Path(shutil.copy("fleet.key", "backup")).read_bytes()
    assert "never overwritten" in run_cli(f"{command} backup --force")[2]
    assert Path("backup").read_bytes() == key


@pytest.mark.parametrize("command", QUICK_COMMANDS)
@pytest.mark.parametrize("name", ["output", "output.gz"])
def test_empty_file_and_own_output_are_replaced_and_force_replaces_others(run_cli, command, name):
    path = Path(name)
    path.touch(0o600)
    assert [run_cli(f"{command} {name}")[0] for _ in range(2)] == [0, 0]
    output = path.read_bytes()
    path.write_bytes(RECORDING)
    assert run_cli(f"{command} {name} --force")[0] == 0
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (output, 0o600)


def test_output_of_another_type_is_not_replaced(run_cli):
    for index, command in enumerate(QUICK_COMMANDS):
        assert run_cli(f"{command} output-{index}")[0] == 0
        statuses = {
            run_cli(f"{other} output-{index}")[0]
            for other in ALL_COMMANDS
            if other != command and other not in ("train --out", "demo --report")
        }
        assert statuses == {2}


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("replay drive.log --out", "outputs/sent.log"),
        ("replay drive.log --out", "event-full.sent.log.gz"),
        ("replay drive.log --csv", "outputs/decisions.csv"),
        ("replay drive.log --report", "outputs/report-head.html"),
        ("inspect drive.log --write-config", "outputs/template.toml"),
        (SIMULATE, "outputs/sim.log.gz"),
    ],
)
def test_output_of_release_0_1_0_is_replaced(run_cli, command, name):
    shutil.copytree(RELEASE_FIXTURES, "release")
    assert run_cli(f"{command} release/{name}")[0] == 0


def test_outputs_of_slow_subcommands_are_recognised(tmp_path):
    (tmp_path / "junit.xml").write_bytes(encode_junit("haulsense hil", []))
    (tmp_path / "report.html").write_text(render_report("a against b", EvaluationResults()))
    paths = [tmp_path / "junit.xml", tmp_path / "report.html", RELEASE_FIXTURES / "dataset.parquet"]
    for output_type, expected_path in zip((JUNIT_XML, EVALUATION_REPORT, DATASET), paths, strict=True):
        assert list(filter(output_type.matches_content, paths)) == [expected_path]


def test_sent_log_with_other_pgns_and_address_is_replaced_until_it_has_a_foreign_frame(run_cli):
    Path("c.toml").write_text("[output]\nadhesion_pgn = 0xFF20\ndriving_pgn = 0xFF21\n")
    engine = haulsense.open_engine(config="c.toml")
    engine.address = 0x93
    haulsense.replay_log("drive.log", engine, out="sent.log")
    assert b"0CFF2093#" in Path("sent.log").read_bytes()
    assert run_cli("replay drive.log --out sent.log")[0] == 0
    foreign_frame = format_candump_lines([(9, 0x0CFF7080, bytes([255] * 8))])
    Path("sent.log").write_bytes(100 * Path("sent.log").read_bytes() + foreign_frame)
    assert run_cli("replay drive.log --out sent.log")[0] == 2


@pytest.mark.parametrize("is_released_template", [False, True])
def test_edited_template_is_not_replaced(run_cli, is_released_template):
    run_cli("inspect drive.log --write-config t.toml")
    source = RELEASE_FIXTURES / "outputs/template.toml" if is_released_template else Path("t.toml")
    Path("t.toml").write_text(source.read_text().replace("transmit = false", "transmit = true"))
    assert run_cli("inspect drive.log --write-config t.toml")[0] == 2


@pytest.mark.parametrize("name", ["a.log", "a.truth.csv"])
def test_simulate_replaces_neither_file_if_one_is_foreign(run_cli, name):
    run_cli(f"{SIMULATE} a.log")
    Path(name).write_bytes(RECORDING)
    contents = {path: path.read_bytes() for path in Path().glob("a.*")}
    assert "--force" in run_cli(f"{SIMULATE} a.log --seed 1")[2]
    assert {path: path.read_bytes() for path in Path().glob("a.*")} == contents


def test_api_needs_force_to_replace_recording(run_cli):
    replay = haulsense.replay_log("drive.log")
    for write_output in (
        lambda **options: haulsense.replay_log("drive.log", out="a.log", **options),
        lambda **options: haulsense.replay_log("drive.log", csv="a.log", **options),
        lambda **options: haulsense.replay_frames(build_truck_frames(1), out="a.log", **options),
        lambda **options: replay.write_report("a.log", **options),
    ):
        Path("a.log").write_bytes(RECORDING)
        with pytest.raises(haulsense.InputError, match="force"):
            write_output()
        assert Path("a.log").read_bytes() == RECORDING
        write_output(force=True)
        assert Path("a.log").read_bytes() != RECORDING


@pytest.mark.parametrize("command", QUICK_COMMANDS)
def test_null_device_and_pipe_are_written_directly(run_cli, command):
    assert run_cli(f"{command} {os.devnull}")[0] == 0
    assert not Path(f"{os.devnull}.truth.csv").exists()
    os.mkfifo("pipe")
    with Path("copy").open("wb") as copy, subprocess.Popen(["cat", "pipe"], stdout=copy):
        assert run_cli(f"{command} pipe")[0] == 0
    assert Path("copy").stat().st_size


def test_standard_output_in_append_mode_keeps_existing_content(run_cli):
    with Path("a.log").open("ab") as file:
        file.write(RECORDING)
        file.flush()
        command = [sys.executable, "-m", "haulsense", "replay", "drive.log", "--csv", "/dev/stdout"]
        subprocess.run(command, stdout=file, check=True)
    assert Path("a.log").read_bytes().startswith(RECORDING + b"time_s,")
