import pytest

from haulsense.errors import InputError
from haulsense_hil import run_scenario

DROP_FAULT = '[[fault]]\nkind = "drop"\nmessages = ["HRW", "EBC2"]\nbetween_s = '
NO_WARNING = 'never = { status = "warning" }'


def run_expectation(directory, expectation, drive_s=(0, 10), fault=""):
    path = directory / "scenario.toml"
    path.write_text(
        f'version = 1\n[drive]\nsimulate = {{ drive = "dry", seed = 1 }}\nbetween_s = {list(drive_s)}\n'
        f"{fault}\n[[expect]]\n{expectation}\n"
    )
    return run_scenario(path, offline=True).checks[0]


@pytest.mark.parametrize(
    "expectation",
    [
        NO_WARNING,
        'never = { cause = "drive" }',
        'never = { wheel = "rear left" }',
        'count = { status = "fault" }\nat_most = 0',
        'never = { cycle = "expressway" }',
        'never = { mode = "highway" }',
    ],
)
def test_upper_bound_fails_if_state_is_never_available(tmp_path, expectation):
    check = run_expectation(tmp_path, expectation, fault=DROP_FAULT + "[0, 10]")
    assert check.verdict == "failed"
    assert "was never available" in check.detail


@pytest.mark.parametrize(
    ("expectation", "drop_s"),
    [(f"{NO_WARNING}\nbetween_s = [6, 8]", [5, 9]), ('never = { status = "error" }', [0, 10])],
)
def test_response_to_injected_fault_is_checked(tmp_path, expectation, drop_s):
    assert run_expectation(tmp_path, expectation, fault=f"{DROP_FAULT}{drop_s}").verdict == "passed"


def test_window_must_not_start_before_first_message_of_partial_drive(tmp_path):
    expectation = f"{NO_WARNING}\nbetween_s = [5.5, 10]"
    check = run_expectation(tmp_path, expectation, drive_s=(5, 10))
    assert check.verdict == "failed"
    assert check.detail.startswith("part of the window precedes")
    assert run_expectation(tmp_path, expectation, drive_s=(3, 10)).verdict == "passed"


@pytest.mark.parametrize("spn", [-4, 0, 2**19])
def test_spn_that_dm1_cannot_list_is_rejected(tmp_path, spn):
    with pytest.raises(InputError, match="spn"):
        run_expectation(tmp_path, f"never = {{ spn = {spn} }}")
