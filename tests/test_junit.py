from xml.etree import ElementTree

import pytest

from haulsense.errors import InputError
from haulsense.junit import JunitCase, JunitSuite, build_junit_type, record_junit_errors, write_junit

COMMAND = "haulsense test"


def test_counts_outcomes_and_replaces_characters_that_xml_cannot_hold(tmp_path):
    path = tmp_path / "junit.xml"
    cases = [JunitCase("<a>\x1b\udcff", outcome, "m") for outcome in ("passed", "failed", "skipped", "error")]
    write_junit(path, COMMAND, [JunitSuite("suite", cases, properties={"release": 7})])
    suite = ElementTree.parse(path).find("testsuite")
    assert [suite.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["4", "1", "1", "1"]
    assert suite.find("testcase").get("name") == "<a>??"
    assert suite.find("properties/property").attrib == {"name": "release", "value": "7"}
    assert build_junit_type(COMMAND).matches_content(path)
    assert not build_junit_type("haulsense other").matches_content(path)


def test_an_earlier_result_is_replaced_on_entry_and_on_error(tmp_path):
    path = tmp_path / "junit.xml"
    write_junit(path, COMMAND, [JunitSuite("suite", [JunitCase("case", "passed", "")])])

    def run_command():
        with record_junit_errors(path, COMMAND):
            assert ElementTree.parse(path).find(".//error").get("message") == "the run did not finish"
            raise InputError("invalid input")

    with pytest.raises(InputError):
        run_command()
    assert ElementTree.parse(path).find(".//error").get("message") == "invalid input"
