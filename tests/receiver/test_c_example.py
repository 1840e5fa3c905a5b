import re
import subprocess
from pathlib import Path

import pytest

from haulsense.logs.writer import format_candump_lines
from haulsense.messages import compute_crc8
from tests.cli.runner import run_shell_script

REPOSITORY_ROOT = Path(__file__).parents[2]
MANUAL = (REPOSITORY_ROOT / "docs/messages.md").read_text()
WARNING, UNAVAILABLE, HIGHWAY = map(
    bytes.fromhex, re.findall(r"^\| `((?:\w\w ){7}\w\w)`", MANUAL, re.MULTILINE)
)
ADHESION_ID, DRIVING_ID = 0x0CFF7091, 0x18FF7191
WARNING_CELLS = "minor fault,rear left,drive,0.120,0.200,0.220,0.800"
NO_ADHESION_CELLS = "not available,not available,not available,,,,"
NO_DRIVING_CELLS = "not available,not available,,"
RESERVED_PAYLOAD = bytes([0x99, 0xF9, 251, 252, 253, 254, 0xF3])


@pytest.fixture(scope="module")
def run_receiver(tmp_path_factory, require_program):
    program = tmp_path_factory.mktemp("receiver") / "print_log"
    flags = "-std=c99 -pedantic -Wall -Wextra -Wconversion -Werror -fsanitize=undefined -fno-sanitize-recover"
    sources = (REPOSITORY_ROOT / "examples/receiver").glob("*.c")
    subprocess.run([require_program("gcc"), *flags.split(), "-o", program, *sources], check=True)

    def run_program(*frames):
        output = subprocess.check_output([program], input=format_candump_lines(frames)).decode()
        return [line.partition(",")[2] for line in output.splitlines()[1:]]

    return run_program


@pytest.mark.parametrize(
    ("can_id", "data", "expected_row"),
    [
        (ADHESION_ID, WARNING, f"{WARNING_CELLS},{NO_DRIVING_CELLS}"),
        (DRIVING_ID, HIGHWAY, f"{NO_ADHESION_CELLS},expressway,highway,0.960,1"),
        *(
            (can_id, data, f"{NO_ADHESION_CELLS},{NO_DRIVING_CELLS}")
            for can_id, data in (
                (ADHESION_ID, UNAVAILABLE),
                (ADHESION_ID, WARNING[:7]),
                (ADHESION_ID, bytes([*RESERVED_PAYLOAD, compute_crc8(RESERVED_PAYLOAD)])),
                (0x0CFF7291, WARNING),
            )
        ),
    ],
)
def test_decodes_test_vectors_and_rejects_invalid_frames(run_receiver, can_id, data, expected_row):
    assert run_receiver((1.0, can_id, data)) == [expected_row]


def test_timeout_spans_a_wraparound_of_the_clock(run_receiver):
    start_s = (2**32 - 100) / 1000
    rows = run_receiver((start_s, ADHESION_ID, WARNING), (start_s + 0.4, ADHESION_ID, WARNING))
    assert [row.startswith(WARNING_CELLS) for row in rows] == [True, True, True, False, False]


def test_documented_commands_reproduce_the_expected_results(tmp_path, require_program):
    require_program("cc")
    (tmp_path / "examples").symlink_to(REPOSITORY_ROOT / "examples")
    (tmp_path / "haulsense.toml").touch()
    (script,) = re.findall(r"```sh\n(.*?)```", MANUAL, re.DOTALL)
    assert run_shell_script(script, tmp_path) == 0
    assert (tmp_path / "actual.csv").read_text().count("\n") > 800
