"""Runs the commands of docs/regression.md in a shell."""

import re
from pathlib import Path
from xml.etree import ElementTree

from tests.cli.runner import run_shell_script
from tests.comparison.builders import write_bundle

MANUAL = (Path(__file__).parents[2] / "docs/regression.md").read_text()


def test_gate_fails_until_the_change_is_approved(logs, require_program):
    require_program("git")
    compare, approve, gate, approve_change = re.findall(r"```sh\n(.*?)```", MANUAL, re.DOTALL)
    job_commands = re.findall(r"^    - ((?!pip).*)", MANUAL, re.MULTILINE)
    assert gate.replace("\\\n", "").split() == " ".join(job_commands).split()
    write_bundle("approved.hsb")
    write_bundle("candidate.hsb", hold_s=3.0)
    assert run_shell_script(compare) == 1
    assert "warning longer" in Path("changes.html").read_text()
    assert run_shell_script(f"git init -q\n{approve}") == 0
    assert run_shell_script(gate) == 1
    assert ElementTree.parse("results/compare.xml").find("testsuite").get("failures") == "1"
    assert run_shell_script(approve_change + gate) == 0
    assert ElementTree.parse("results/compare.xml").find("testsuite").get("failures") == "0"
