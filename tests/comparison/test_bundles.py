"""`haulsense compare` with two bundles."""

import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from haulsense import replay_log
from haulsense.logs import drive
from haulsense.logs.writer import write_log
from haulsense.parallel import cluster, dispatch
from tests.cli.runner import invoke_cli
from tests.comparison.builders import list_differences, run_compare, write_bundle
from tests.dask_cluster import start_dask_cluster
from tests.replay.builders import build_drive

pytestmark = pytest.mark.usefixtures("logs")


def test_release_number_is_no_difference_and_each_log_is_parsed_once(capsys, monkeypatch):
    read_names, read_chunks = [], drive.read_chunks
    monkeypatch.setattr(
        drive, "read_chunks", lambda path, *rest: read_names.append(path.name) or read_chunks(path, *rest)
    )
    exit_status, result = run_compare(capsys, "logs", "logs/spin.log", "--bundle", write_bundle("b.hsb"))
    assert (exit_status, result["outcome"], list_differences(result)) == (0, "passed", [])
    assert sorted(read_names) == ["dry.log.gz", "spin.log"]
    summary, log = replay_log("logs/spin.log").summary, result["logs"][0]
    assert (log["distance_km"], log["duration_s"]) == (summary.distance_km, summary.duration_s)
    assert log["baseline_warning_count"] == log["candidate_warning_count"] == len(summary.warnings) == 1


def test_longer_hold_time_is_the_only_difference(capsys):
    write_bundle("a.hsb", hold_s=0.25)
    arguments = ("logs", "--baseline", "a.hsb", "--bundle", write_bundle("b.hsb", hold_s=2.25))
    exit_status, result = run_compare(capsys, *arguments, "--junit", "junit.xml")
    assert (exit_status, list_differences(result)) == (1, [("spin.log", "longer")])
    assert result["logs"][0]["differences"][0]["shift_s"] == 2
    rate = result["totals"]["longer"]["per_1000_km"]
    assert rate == pytest.approx(1000 / result["distance_km"], rel=0.01)
    junit = ElementTree.parse("junit.xml")
    assert [case.get("name") for case in junit.findall(".//testcase[failure]")] == ["spin.log"]
    assert junit.find(".//property[@name='bundle_release']").get("value") == "99"

    for options, expected_status in (
        (("--duration-tolerance", 2), 0),
        (("--allow", f"longer={rate + 1}"), 0),
        (("--allow", f"longer={rate - 1}", "--allow", "added=1e9"), 1),
    ):
        exit_status, stdout, _ = invoke_cli(capsys, "compare", *arguments, *options, "--junit", "junit.xml")
        assert exit_status == stdout.count("FAILED") / 2 == expected_status
        assert len(ElementTree.parse("junit.xml").findall(".//failure")) == expected_status
        assert "warning longer by 2 s" in stdout


def test_cycle_that_starts_later_gives_cycle_and_mode_intervals(capsys):
    candidate = write_bundle("b.hsb", {"first_answer_m": 10_000.0})
    exit_status, result = run_compare(
        capsys, "logs/truck", "--bundle", candidate, "--transition-tolerance", 0
    )
    assert (exit_status, list_differences(result)) == (1, [("dry.log.gz", "cycle"), ("dry.log.gz", "mode")])
    assert result["totals"]["cycle"]["duration_s"] == pytest.approx(
        30 - replay_log("logs/truck/dry.log.gz").summary.cycle_s["not available"], abs=0.2
    )


def test_log_without_adhesion_needs_an_option_and_a_cycle(capsys):
    write_log(Path("fms.log"), build_drive(40, ("CCVS1", "EEC1")))
    write_log(Path("short.log"), build_drive(2, ("CCVS1", "EEC1")))
    exit_status, result = run_compare(capsys, "fms.log")
    assert exit_status == 2
    assert "--allow-no-adhesion" in result["logs"][0]["error"]
    exit_status, result = run_compare(capsys, "fms.log", "short.log", "--allow-no-adhesion")
    assert (exit_status, [bool(log["error"]) for log in result["logs"]]) == (2, [False, True])


def test_directory_search_lists_other_files_and_survives_a_link_cycle(capsys):
    for name in "README.md", "labels.csv", ".hidden":
        Path("logs", name).write_text("text")
    Path("logs/truck/loop").symlink_to("..")
    Path("logs/spin.log").rename("logs/\udcff.log")
    exit_status, result = run_compare(capsys, "logs", "--junit", "logs/junit.xml", "--report", "r.html")
    assert (exit_status, [log["name"] for log in result["logs"]]) == (0, ["\\xff.log", "truck/dry.log.gz"])
    assert result["ignored_files"] == ["README.md", "labels.csv"]


def test_pool_and_cluster_give_the_serial_result(capsys, tmp_path, monkeypatch, references):
    Path("logs/invalid.log").write_text("no frames\n")
    arguments = ("logs", "--reference", "references", "--bundle", write_bundle("b.hsb", hold_s=2.25))
    expected = run_compare(capsys, *arguments, "--report", "serial.html")
    assert (expected[0], list_differences(expected[1])) == (2, [("spin.log", "longer")])
    monkeypatch.setattr(dispatch, "MIN_BYTES_PER_PROCESS", 1)
    monkeypatch.setattr(dispatch, "count_usable_cpus", lambda: 2)
    assert run_compare(capsys, *arguments, "--report", "pool.html") == expected
    with start_dask_cluster(tmp_path, worker_count=1) as client:
        arguments += ("--scheduler", client.scheduler.address)
        assert run_compare(capsys, *arguments, "--report", "cluster.html") == expected
        monkeypatch.setattr(cluster, "compute_source_digest", lambda: b"other")
        exit_status, _, stderr = invoke_cli(capsys, "compare", *arguments)
        assert exit_status == 2
        assert "other haulsense code" in stderr
    assert len({Path(f"{name}.html").read_bytes() for name in ("serial", "pool", "cluster")}) == 1


def test_runs_without_the_extras():
    script = (
        "import sys; modules = 'joblib', 'dask', 'distributed', 'plotly', 'haulsense_train';"
        "sys.modules.update(dict.fromkeys(modules));"
        "from haulsense.cli.main import main; main()"
    )
    command = [sys.executable, "-c", script, "compare", "logs", "--report", "r.html"]
    assert subprocess.run(command, capture_output=True, text=True).stdout.endswith("Passed: no differences\n")
