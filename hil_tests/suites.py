"""Scenario file lists, and readers of a scenario's result in the rig's JUnit XML."""

from pathlib import Path
from xml.etree import ElementTree

SCENARIO_DIRECTORY = Path(__file__).with_name("scenarios")
SIMULATED_SCENARIOS = sorted(SCENARIO_DIRECTORY.glob("*.toml"))
REAL_LOG_SCENARIOS = sorted(SCENARIO_DIRECTORY.glob("real/*.toml"))


def read_suite(junit_path, scenario):
    return ElementTree.parse(junit_path).find(f"testsuite[@name='{scenario.stem}']")


def read_properties(junit_path, scenario):
    return {each.get("name"): each.get("value") for each in read_suite(junit_path, scenario).iter("property")}


def assert_scenario_passed(junit_path, scenario):
    suite = read_suite(junit_path, scenario)
    failure_messages = [
        f"{case.get('name')}: {element.get('message')}"
        for case in suite.findall("testcase")
        for element in (*case.findall("failure"), *case.findall("skipped"))
    ]
    assert not failure_messages, "\n".join(failure_messages)
    assert int(suite.get("tests")) > 0
