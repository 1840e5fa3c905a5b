import pytest

from haulsense.errors import InputError
from haulsense.j1939.frames import build_can_id
from haulsense.j1939.transport import split_broadcast
from haulsense_hil.player import Recording
from tests.hil.bench_data import build_conformant_recording, evaluate_recording


def run_expectation_check(directory, scenario_toml, slack_s=0.0, recording=None):
    return evaluate_recording(
        directory,
        recording or build_conformant_recording(warning_interval_s=(5, 6)),
        f"[[expect]]\n{scenario_toml}",
        slack_s,
    ).checks[0]


@pytest.mark.parametrize(
    ("scenario_toml", "verdict"),
    [
        ('sometime = { status = "warning" }\nbetween_s = [4.9, 5.1]', "passed"),
        ('sometime = { status = "warning" }\nbetween_s = [6.1, 9]', "failed"),
        ('sometime = { status = "fault", wheel = "rear left" }', "passed"),
        ('sometime = { status = "fault", wheel = "rear right" }', "failed"),
        ('sometime = { status = "symptom" }', "failed"),
        ('sometime = { message = "claim" }\nbetween_s = [0, 2]', "passed"),
        ('sometime = { message = "claim" }\nbetween_s = [2, 9]', "failed"),
        ('never = { status = "warning" }', "failed"),
        ('never = { status = "warning" }\nexcept_s = [[5, 6]]', "passed"),
        ('never = { status = "warning" }\nexcept_s = [[5, 5.5]]', "failed"),
        ('never = { status = "warning" }\nexcept_s = [[0, 11]]', "failed"),
        ('never = { message = "any" }\nbetween_s = [0, 1]', "passed"),
        ('never = { message = "any" }\nbetween_s = [0, 1.3]', "failed"),
        ('always = { status = "normal" }\nbetween_s = [2, 5]', "passed"),
        ('always = { status = "normal" }\nbetween_s = [2, 5.1]', "failed"),
        ('always = { status = "normal" }\nbetween_s = [0, 1]', "failed"),
        ('never = { status = "fault" }\nbetween_s = [0, 2.9]', "failed"),  # mostly before the first message
        ('never = { status = "fault" }\nbetween_s = [0, 3.1]', "passed"),
        ('always = { cycle = "not available", mode = "not available" }', "passed"),
        ("always = { healthy = true }", "passed"),
        ("sometime = { healthy = false }", "failed"),
        ("sometime = { slip = [0.2, 0.2] }", "passed"),
        ("sometime = { slip = [0.204, 1] }", "failed"),
        ("never = { slip = [0.204, 1] }", "passed"),
        ("never = { slip = [0, 0.2] }", "failed"),
        (
            "always = { friction_in_use = [0.3, 0.3], peak_friction = [0.4, 0.4] }\nbetween_s = [5, 6]",
            "passed",
        ),
        ("always = { friction_in_use = [0, 1.25] }", "failed"),  # not available is in no range
        ('sometime = { status = "fault", confidence = [0.8, 0.8] }', "passed"),
        ('sometime = { message = "driving", confidence = [0, 1] }', "failed"),
        ('count = { status = "warning" }\nat_least = 1\nat_most = 1', "passed"),
        ('count = { status = "warning" }\nat_least = 2', "failed"),
        ('count = { status = "warning" }\nat_most = 0', "failed"),
        ('count = { status = "warning" }\nat_most = 0\nbetween_s = [6.1, 9]', "passed"),
        ("count = { healthy = true }\nat_least = 1\nat_most = 1", "passed"),
        ('count = { message = "DM1" }\nat_least = 9\nat_most = 9', "passed"),
        ('after = { status = "fault" }\nthen = { status = "normal" }\nwithin_s = 1', "passed"),
        ('after = { status = "fault" }\nthen = { status = "normal" }\nwithin_s = 0.9', "failed"),
        ('after = { status = "fault" }\nthen = { message = "claim" }\nwithin_s = 9', "failed"),
        ('after = { message = "claim" }\nthen = { message = "claim" }\nwithin_s = 9', "failed"),
        ('after = { message = "claim" }\nthen = { message = "adhesion" }\nwithin_s = 0.3', "passed"),
    ],
)
def test_expectation_returns_expected_verdict(tmp_path, scenario_toml, verdict):
    assert run_expectation_check(tmp_path, scenario_toml).verdict == verdict


def test_slack_accepts_late_messages_and_rejects_early_messages(tmp_path):
    sometime_toml = 'sometime = { status = "warning" }\nbetween_s = '
    assert run_expectation_check(tmp_path, sometime_toml + "[4, 4.8]", slack_s=0.3).verdict == "passed"
    assert run_expectation_check(tmp_path, sometime_toml + "[6.1, 7]", slack_s=0.3).verdict == "failed"
    never_toml = 'never = { status = "warning" }\nexcept_s = '
    assert run_expectation_check(tmp_path, never_toml + "[[5, 5.8]]", slack_s=0.3).verdict == "passed"
    assert run_expectation_check(tmp_path, never_toml + "[[5.1, 6]]", slack_s=0.3).verdict == "failed"


def test_failure_detail_includes_received_value_and_time(tmp_path):
    check = run_expectation_check(tmp_path, 'never = { status = "warning" }')
    assert check.detail == "status minor fault at 5.00 s; 10 of 85 messages violate it, at 5.003 to 5.903 s"
    assert check.times_s == pytest.approx([5.003 + index / 10 for index in range(10)])


FIELD_EXPECTATIONS = [
    'sometime = { status = "normal" }',
    'always = { status = "normal" }',
    'never = { status = "fault" }',
    "never = { spn = 520192 }",
    "never = { slip = [0.5, 1] }",
    'count = { status = "fault" }\nat_most = 5',
    'after = { status = "fault" }\nthen = { status = "normal" }\nwithin_s = 5',
]
ABSENCE_EXPECTATIONS = ['never = { message = "any" }', 'count = { message = "claim" }\nat_most = 5']


def assert_nothing_was_checked(check, expected_cause):
    assert check.verdict == "failed"
    assert check.detail.startswith("nothing was checked")
    assert expected_cause in check.detail


@pytest.mark.parametrize("expectation", FIELD_EXPECTATIONS)
def test_expectation_fails_if_window_has_no_message(tmp_path, expectation):
    check = run_expectation_check(tmp_path, f"{expectation}\nbetween_s = [0.5, 1.4]")
    assert_nothing_was_checked(check, "the first of the run was at 1.5")


@pytest.mark.parametrize("expectation", FIELD_EXPECTATIONS + ABSENCE_EXPECTATIONS)
def test_expectation_fails_without_gateway_or_window(tmp_path, expectation):
    assert_nothing_was_checked(run_expectation_check(tmp_path, expectation, recording=Recording()), "gateway")
    assert_nothing_was_checked(
        run_expectation_check(tmp_path, f"{expectation}\nexcept_s = [[0, 10]]"), "except_s"
    )
    with pytest.raises(InputError, match="outside the drive"):
        run_expectation_check(tmp_path, f"{expectation}\nbetween_s = [10.5, 11]")


@pytest.mark.parametrize(
    ("scenario_toml", "slack_s", "expected_cause"),
    [
        ('never = { status = "fault" }\nbetween_s = [5, 6]', 1, "--slack"),
        ("never = { slip = [0.5, 1] }\nbetween_s = [2, 4]", 0, "slip was not available"),
        ('after = { status = "symptom" }\nthen = { status = "normal" }\nwithin_s = 5', 0, "did not begin"),
    ],
)
def test_expectation_fails_if_messages_cannot_decide_it(tmp_path, scenario_toml, slack_s, expected_cause):
    assert_nothing_was_checked(run_expectation_check(tmp_path, scenario_toml, slack_s), expected_cause)


@pytest.mark.parametrize(("second_start_s", "expected_times_s"), [(4.8, [3.003]), (5.2, [3.003, 5.203])])
def test_count_merges_warnings_within_one_second(tmp_path, second_start_s, expected_times_s):
    recording, second_recording = (
        build_conformant_recording(interval) for interval in ((3, 4), (second_start_s, 6))
    )
    recording.received_frames = [frame for frame in recording.received_frames if frame[0] < 4.5] + [
        frame for frame in second_recording.received_frames if frame[0] >= 4.5
    ]
    check = run_expectation_check(
        tmp_path, 'count = { status = "warning" }\nat_most = 0', recording=recording
    )
    assert check.times_s == expected_times_s


@pytest.mark.parametrize(
    "scenario_toml",
    [
        'count = { status = "fault" }\nat_least = 1\nat_most = 1\nbetween_s = [4, 4.8]',
        'count = { status = "fault" }\nat_most = 0\nbetween_s = [5.8, 8]',
        'after = { status = "fault" }\nthen = { status = "normal" }\nwithin_s = 0.8',
    ],
)
def test_slack_applies_to_counts_and_sequences(tmp_path, scenario_toml):
    verdicts = [run_expectation_check(tmp_path, scenario_toml, slack_s).verdict for slack_s in (0, 0.3)]
    assert verdicts == ["failed", "passed"]


def test_spns_are_decoded_from_multi_packet_dm1(tmp_path):
    recording = build_conformant_recording()
    packets = split_broadcast(0xFECA, bytes.fromhex("04FF" + "00F0E901" + "02F0E901"))
    recording.received_frames += [
        (7 + index / 20, build_can_id(7, pgn, 128), data) for index, (pgn, data) in enumerate(packets)
    ]
    assert (
        run_expectation_check(tmp_path, "sometime = { spn = 520194 }", recording=recording).verdict
        == "passed"
    )
    assert (
        run_expectation_check(tmp_path, "sometime = { spn = 520193 }", recording=recording).verdict
        == "failed"
    )
