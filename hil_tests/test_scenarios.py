"""Runs every scenario against the daemon as a separate process, on slcan over a pseudo-terminal.

Each result is also compared with that of an offline run.
"""

import subprocess
import sys

import pytest

from haulsense_bundle.archive import pack_bundle
from haulsense_hil import run_scenario
from hil_tests.suites import (
    REAL_LOG_SCENARIOS,
    SCENARIO_DIRECTORY,
    SIMULATED_SCENARIOS,
    assert_scenario_passed,
    read_properties,
    read_suite,
)
from tests.bundle.builders import build_runnable_bundle

SLACK_S = 0.5  # allows for scheduling delays on shared test hosts
BUS_CHECKS = ("rig kept time", "latency")
FLOOD_SCENARIO = SCENARIO_DIRECTORY / "flood.toml"
LOW_LOAD_SCENARIOS = [path for path in SIMULATED_SCENARIOS if path != FLOOD_SCENARIO]


def run_rig(scenarios, junit_path, *extra_options):
    options = ["--jobs=3", f"--slack={SLACK_S}", f"--junit={junit_path}", *extra_options]
    result = subprocess.run([sys.executable, "-m", "haulsense", "hil", *options, *scenarios], timeout=300)
    assert result.returncode in (0, 1)
    return junit_path


def assert_passed_in_real_time_and_offline(junit_path, scenario, bundle_path=None):
    assert_scenario_passed(junit_path, scenario)
    expected = [(case.get("name"), "passed") for case in read_suite(junit_path, scenario).iter("testcase")]
    result = run_scenario(scenario, offline=True, slack_s=SLACK_S, bundle=bundle_path)
    assert [(check.name, check.verdict) for check in result.checks if check.name not in BUS_CHECKS] == [
        (name, verdict) for name, verdict in expected if name not in BUS_CHECKS
    ]


@pytest.fixture(scope="module")
def simulated_junit_path(tmp_path_factory):
    return run_rig(LOW_LOAD_SCENARIOS, tmp_path_factory.mktemp("simulated") / "junit.xml")


@pytest.fixture(scope="module")
def real_log_junit_path(shared_directory, tmp_path_factory):
    return run_rig(REAL_LOG_SCENARIOS, tmp_path_factory.mktemp("real") / "junit.xml")


@pytest.mark.parametrize("scenario", LOW_LOAD_SCENARIOS, ids=lambda path: path.stem)
def test_simulated_scenario_passes(simulated_junit_path, scenario):
    assert_passed_in_real_time_and_offline(simulated_junit_path, scenario)


@pytest.mark.parametrize("scenario", REAL_LOG_SCENARIOS, ids=lambda path: path.stem)
def test_real_log_scenario_passes(real_log_junit_path, scenario):
    assert_passed_in_real_time_and_offline(real_log_junit_path, scenario)


def test_flood_scenario_passes_with_unsigned_candidate_bundle(tmp_path):
    """Run the flood scenario in isolation, because it uses the daemon's full CPU share on a loaded host."""
    bundle_path, junit_path = tmp_path / "candidate.hsb", tmp_path / "junit.xml"
    bundle_path.write_bytes(pack_bundle(build_runnable_bundle(77)))
    run_rig([FLOOD_SCENARIO], junit_path, f"--bundle={bundle_path}")
    assert_passed_in_real_time_and_offline(junit_path, FLOOD_SCENARIO, bundle_path)
    assert read_properties(junit_path, FLOOD_SCENARIO)["release"] == "77"
    candidate_case = read_suite(junit_path, FLOOD_SCENARIO).find(
        "testcase[@name='runs the candidate bundle']"
    )
    assert "release 77 in" in candidate_case.findtext("system-out")
