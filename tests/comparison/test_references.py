"""`haulsense compare --reference`, and the errors that must not pass."""

import json
import os
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from haulsense.comparison.references import encode_reference, read_reference
from tests.cli.runner import invoke_cli
from tests.comparison.builders import list_differences, read_files, run_compare, write_bundle

ARGUMENTS = ("logs", "--reference", "references")
SPIN_REFERENCE = Path("references/spin.log.reference.json")
VERSION_1_PATH = Path(__file__).with_name("samples") / "version-1.reference.json"


def edit_reference(edit):
    document = json.loads(SPIN_REFERENCE.read_text())
    edit(document)
    SPIN_REFERENCE.write_text(json.dumps(document))


def test_version_1_is_read_and_written_unchanged():
    reference = read_reference(VERSION_1_PATH)
    assert reference.outputs.warnings[0].wheel == "rear left"
    assert encode_reference(reference) == VERSION_1_PATH.read_bytes()


def test_no_difference_remains_after_update(capsys, references):
    assert run_compare(capsys, *ARGUMENTS)[0] == 0
    arguments = (*ARGUMENTS, "--bundle", write_bundle("b.hsb", hold_s=2.25))
    expected_differences = [("spin.log", "longer")]
    for options, expected in (
        ((), (1, "failed", expected_differences)),
        (("--update",), (0, "updated", expected_differences)),
        ((), (0, "passed", [])),
    ):
        exit_status, result = run_compare(capsys, *arguments, *options)
        assert (exit_status, result["outcome"], list_differences(result)) == expected
    assert set(read_files("references")) == {
        SPIN_REFERENCE,
        Path("references/truck/dry.log.gz.reference.json"),
    }


def test_finds_exactly_the_differences_injected_in_a_reference(capsys, references):
    def inject_differences(document):
        outputs = document["outputs"]
        (warning,) = outputs["warnings"]
        outputs["warnings"] = [
            warning | {"start_s": 2.0},
            warning | {"start_s": warning["start_s"] - 0.5, "status": "symptom"},
        ]
        outputs["cycle"] = [
            {"time_s": time_s, "log_time_s": time_s, "label": label}
            for time_s, label in ((5.0, "urban"), (6.0, "not available"))
        ]

    edit_reference(inject_differences)
    exit_status, result = run_compare(capsys, *ARGUMENTS)
    assert exit_status == 1
    assert list_differences(result) == [
        ("spin.log", kind) for kind in ("removed", "cycle", "severity", "later")
    ]


def test_reference_survives_a_windows_checkout_and_a_move(capsys, references):
    SPIN_REFERENCE.write_text(SPIN_REFERENCE.read_text(), encoding="utf-8-sig", newline="\r\n")
    Path("logs").rename("moved")
    assert run_compare(capsys, "moved/spin.log", "moved/truck", "--reference", "references")[0] == 0


def empty_directory(name):
    shutil.rmtree(name)
    Path(name).mkdir()


@pytest.mark.parametrize(
    ("damage", "options", "expected_message"),
    [
        (lambda: empty_directory("logs"), (), "logs contains no logs"),
        (lambda: shutil.rmtree("logs"), (), "no such file or directory"),
        (lambda: shutil.rmtree("references"), (), "contains no references"),
        (lambda: SPIN_REFERENCE.unlink(), (), "spin.log: no reference"),
        (lambda: Path("logs/spin.log").unlink(), (), "spin.log: the reference has no log"),
        (lambda: os.truncate("logs/spin.log", 50_000), (), "spin.log: the log changed"),
        (lambda: Path("logs/link.log").symlink_to("missing"), (), "link.log: not a regular file"),
        (lambda: os.truncate(SPIN_REFERENCE, 200), (), "not a valid reference"),
        (lambda: edit_reference(lambda document: document.update(version=2)), (), "version 2"),
        (lambda: edit_reference(lambda document: document["outputs"]["status"].reverse()), (), "time order"),
        (
            lambda: Path("c.toml").write_text('vehicle.driven_axles = ["front"]'),
            ("--config", "c.toml"),
            "stale",
        ),
        (lambda: Path("b.hsb").write_text("text"), ("--bundle", "b.hsb"), "b.hsb is rejected"),
        (None, ("--baseline", "a.hsb"), "are alternatives"),
        (None, ("--onset-tolerance", "nan"), "not a finite number"),
        (None, ("--allow", "everything=1"), "not KIND=N"),
        (None, ("--unknown",), "No such option"),
        (None, ("--report", "logs/spin.log", "--force"), "already an input"),
    ],
)
def test_error_replaces_a_passing_junit_file(capsys, references, damage, options, expected_message):
    Path("junit.xml").write_text('<?xml version="1.0"?>\n<testsuites name="haulsense compare"/>')
    if damage:
        damage()
    exit_status, _, stderr = invoke_cli(capsys, "compare", *ARGUMENTS, "--junit", "junit.xml", *options)
    assert (exit_status, stderr.count("\n")) == (2, 1)
    assert expected_message in stderr
    case = ElementTree.parse("junit.xml").find(".//testcase[error]")
    assert expected_message in f"{case.get('name')}: {case.find('error').get('message')}"


@pytest.mark.parametrize(
    ("damage", "expected_message"),
    [
        (lambda: Path("logs/text.log").write_text("no frames\n"), "text.log: file is not a CAN log"),
        (lambda: Path("logs/empty.log").touch(), "empty.log: file is empty"),
        (lambda: Path("logs/car.log").write_text("(1.0) can0 123#00\n"), "car.log: neither adhesion nor"),
        (lambda: Path("logs/truck/dry.log.gz").unlink(), "the reference has no log"),
        (lambda: SPIN_REFERENCE.write_text("notes"), "overwrite it with --force"),
    ],
)
def test_failed_update_changes_no_reference(capsys, references, damage, expected_message):
    damage()
    expected_files = read_files("references")
    exit_status, _, stderr = invoke_cli(
        capsys, "compare", *ARGUMENTS, "--update", "--bundle", write_bundle("b.hsb")
    )
    assert exit_status == 2
    assert expected_message in stderr
    assert read_files("references") == expected_files


def test_forced_update_replaces_a_damaged_reference_and_approves_a_changed_log(capsys, references):
    Path("references/truck/dry.log.gz.reference.json").write_text("<<<<<<< HEAD")
    os.truncate("logs/spin.log", 50_000)
    assert run_compare(capsys, *ARGUMENTS, "--update", "--force")[0] == 0
    assert run_compare(capsys, *ARGUMENTS)[0] == 0


@pytest.mark.parametrize(
    "options", [("--junit", "logs/spin.log", "--force"), ("--junit", "notes"), ("--report", "notes")]
)
def test_outputs_overwrite_no_other_file(capsys, logs, options):
    Path("notes").write_text("text")
    expected_files = read_files(".")
    assert invoke_cli(capsys, "compare", "logs", *options)[0] == 2
    assert read_files(".") == expected_files
