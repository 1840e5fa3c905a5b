"""Writes JUnit XML for CI servers."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, NamedTuple
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from haulsense.errors import format_os_error
from haulsense.files import OutputType, open_output_file, read_prefix

type Outcome = Literal["passed", "failed", "skipped", "error"]

TAGS_BY_OUTCOME = {"failed": "failure", "skipped": "skipped", "error": "error"}
NON_XML_PATTERN = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


class JunitCase(NamedTuple):
    name: str
    outcome: Outcome
    message: str  # one line
    details: str = ""


class JunitSuite(NamedTuple):
    name: str
    cases: Sequence[JunitCase]
    duration_s: float = 0.0
    properties: Mapping[str, object] = {}
    standard_error: str = ""


def build_junit_type(command: str) -> OutputType:
    """Return the output type of the JUnit files of `command`, such as "haulsense hil"."""
    root_tag = f'<testsuites name="{command}"'.encode()
    return OutputType(
        f"a JUnit file from {command}",
        lambda path: read_prefix(path).partition(b"\n")[2].startswith(root_tag),
    )


def write_junit(path: Path, command: str, suites: Iterable[JunitSuite]) -> None:
    with open_output_file(path) as file:
        file.write(encode_junit(command, suites))


@contextmanager
def record_junit_errors(path: Path | None, command: str) -> Iterator[None]:
    """Write an error result to `path` if the block raises. Call `validate_output` first.

    A file is also replaced on entry, so that SIGKILL cannot leave the result of an earlier run.
    Raise CheckFailedError after the block, because it would replace the block's own results.
    """

    def write_error(message: str) -> None:
        if path:
            write_junit(path, command, [JunitSuite(command, [JunitCase("run", "error", message)])])

    if path and path.is_file() and not path.is_relative_to("/dev"):  # a stream takes only one document
        write_error("the run did not finish")
    try:
        yield
    except BaseException as error:
        with suppress(OSError):  # must not mask `error`
            write_error(_format_error(error))
        raise


def encode_junit(command: str, suites: Iterable[JunitSuite]) -> bytes:
    root = Element("testsuites", name=command)
    root.extend(_build_suite_element(suite) for suite in suites)
    indent(root)
    document = NON_XML_PATTERN.sub("?", tostring(root, encoding="unicode"))
    return f"<?xml version='1.0' encoding='utf-8'?>\n{document}\n".encode()


def _build_suite_element(suite: JunitSuite) -> Element:
    counts = Counter(case.outcome for case in suite.cases)
    element = Element(
        "testsuite",
        name=suite.name,
        tests=str(len(suite.cases)),
        failures=str(counts["failed"]),
        errors=str(counts["error"]),
        skipped=str(counts["skipped"]),
        time=f"{suite.duration_s:.3f}",
    )
    properties = SubElement(element, "properties")
    for name, value in suite.properties.items():
        SubElement(properties, "property", name=name, value=str(value))
    for case in suite.cases:
        case_element = SubElement(element, "testcase", classname=suite.name, name=case.name)
        if case.outcome == "passed":
            SubElement(case_element, "system-out").text = f"{case.message}\n{case.details}".strip()
        else:
            SubElement(case_element, TAGS_BY_OUTCOME[case.outcome], message=case.message).text = case.details
    if suite.standard_error:
        SubElement(element, "system-err").text = suite.standard_error
    return element


def _format_error(error: BaseException) -> str:
    if isinstance(error, OSError):
        return format_os_error(error)
    return (str(error) or repr(error)) if isinstance(error, Exception) else "the run was interrupted"
