import pytest

from haulsense.config import OutputConfig
from haulsense.daemon.faults import BUNDLE_FALLBACK
from haulsense.j1939.diagnostics import SOFTWARE_ID_PGN, encode_dm1, encode_software_id
from haulsense.j1939.frames import build_can_id
from haulsense.j1939.transport import split_broadcast
from haulsense_hil.identity import check_candidate, check_release
from haulsense_hil.player import AddressContention, Recording
from haulsense_hil.results import GatewayIdentity
from haulsense_hil.transcript import decode_transcript
from tests.hil.bench_data import (
    ADHESION_CAN_ID,
    CLAIM_CAN_ID,
    DM1_CAN_ID,
    DRIVING_CAN_ID,
    NACK_CAN_ID,
    build_conformant_recording,
    evaluate_recording,
    get_failed_check_names,
)


def build_with_dropped_frames(can_id, start_s=0, end_s=10):
    recording = build_conformant_recording()
    recording.received_frames = [
        frame
        for frame in recording.received_frames
        if not (frame[1] == can_id and start_s < frame[0] < end_s)
    ]
    return recording


def build_with_extra_frames(*frames):
    recording = build_conformant_recording()
    recording.received_frames += frames
    return recording


def build_with_delayed_frames(can_id, delay_s, start_s=0):
    recording = build_conformant_recording()
    recording.received_frames = [
        (time_s + delay_s * (frame_id == can_id and time_s > start_s), frame_id, data)
        for time_s, frame_id, data in recording.received_frames
    ]
    return recording


def build_with_corrupt_payload(transform_payload):
    recording = build_conformant_recording()
    time_s, can_id, data = recording.received_frames[1]
    recording.received_frames[1] = time_s, can_id, transform_payload(data)
    return recording


def test_conformant_recording_passes_all_checks(tmp_path):
    assert {check.verdict for check in evaluate_recording(tmp_path, build_conformant_recording()).checks} == {
        "passed"
    }


@pytest.mark.parametrize(
    ("recording", "expected"),
    [
        (Recording(), ["gateway is heard"]),
        (build_with_dropped_frames(ADHESION_CAN_ID, 5, 5.1), ["adhesion period", "counters"]),
        (build_with_dropped_frames(ADHESION_CAN_ID, 9), ["adhesion period"]),
        (build_with_delayed_frames(ADHESION_CAN_ID, 0.08, start_s=5), ["adhesion period"]),
        (build_conformant_recording(period_s=0.07), ["adhesion period"]),
        (build_conformant_recording(period_s=0.13), ["adhesion period"]),
        (build_with_dropped_frames(DRIVING_CAN_ID), ["driving period"]),
        (build_with_dropped_frames(DM1_CAN_ID, 5, 6), ["DM1 period"]),
        (
            build_with_extra_frames(
                next(frame for frame in build_conformant_recording().received_frames if frame[0] > 5)
            ),
            ["counters"],
        ),
        (build_with_corrupt_payload(lambda data: b"\x01" + data[1:]), ["CRCs"]),
        (build_with_corrupt_payload(lambda data: b""), ["CRCs"]),
        (build_with_dropped_frames(CLAIM_CAN_ID), ["claims an address, then waits"]),
        (build_with_delayed_frames(CLAIM_CAN_ID, 0.2), ["claims an address, then waits"]),
        (build_with_dropped_frames(NACK_CAN_ID), ["answers requests"]),
        (build_with_delayed_frames(NACK_CAN_ID, 0.25), ["answers requests"]),
        (build_with_extra_frames((5, 0x0C000080, bytes(8))), ["sends only its own messages"]),
        (
            build_with_extra_frames(*[(5 + index / 100, NACK_CAN_ID, bytes(8)) for index in range(150)]),
            ["bus load"],
        ),
        (Recording(build_conformant_recording().received_frames, max_lag_s=0.3), ["rig kept time"]),
    ],
)
def test_protocol_violation_fails_corresponding_check(tmp_path, recording, expected):
    assert get_failed_check_names(evaluate_recording(tmp_path, recording)) == expected


@pytest.mark.parametrize(
    ("recording", "expected_times_s"),
    [
        (build_with_dropped_frames(ADHESION_CAN_ID, 5, 5.1), [[4.903], [5.103]]),
        (build_with_corrupt_payload(lambda data: b""), [[1.503]]),
        (build_with_dropped_frames(NACK_CAN_ID), [[4.0]]),
    ],
)
def test_failure_gives_times_of_offending_frames(tmp_path, recording, expected_times_s):
    failures = evaluate_recording(tmp_path, recording).filter_checks("failed")
    assert [check.times_s for check in failures] == expected_times_s


@pytest.mark.parametrize("silence_s", [[0.1, 10], [2.53, 10]])
def test_checks_without_due_messages_are_skipped(tmp_path, silence_s):
    recording = build_conformant_recording()
    recording.probes = []
    result = evaluate_recording(tmp_path, recording, f'[[fault]]\nkind = "silence"\nbetween_s = {silence_s}')
    skipped_names = {check.name for check in result.filter_checks("skipped")}
    assert skipped_names >= {"driving period", "DM1 period", "counters", "answers requests"}


@pytest.mark.parametrize(("time_s", "expected_verdict"), [(5, "failed"), (9.95, "skipped")])
def test_silence_after_rival_claim_does_not_count_as_yielding(tmp_path, time_s, expected_verdict):
    recording = build_conformant_recording()
    recording.received_frames = [frame for frame in recording.received_frames if frame[0] < time_s]
    recording.contentions.append(AddressContention(time_s, 128, True))
    verdicts = {check.name: check.verdict for check in evaluate_recording(tmp_path, recording).checks}
    assert verdicts["yields to a lower NAME"] == expected_verdict


def test_external_gateway_is_identified_from_its_messages(tmp_path):
    packets = split_broadcast(SOFTWARE_ID_PGN, encode_software_id(["haulsense 9.8\x1b", "1"]))
    recording = build_with_extra_frames(
        *((5 + index / 20, build_can_id(7, pgn, 128), data) for index, (pgn, data) in enumerate(packets))
    )
    assert evaluate_recording(tmp_path, recording).gateway == GatewayIdentity("haulsense 9.8?", 1)


def test_release_checks_fail_without_driving_messages_or_after_fallback():
    assert check_release("release", 1, []).verdict == "failed"
    recording = build_with_extra_frames((9.9, DM1_CAN_ID, encode_dm1({BUNDLE_FALLBACK: 1}) + b"\xff\xff"))
    assert check_candidate(1, decode_transcript(recording.received_frames, OutputConfig())).times_s == [9.9]


def test_checks_ignore_frames_from_other_nodes(tmp_path):
    assert not get_failed_check_names(
        evaluate_recording(tmp_path, build_with_extra_frames((5, 0x18FEF117, bytes(8))))
    )


def test_period_check_tolerates_delay_up_to_slack(tmp_path):
    assert not get_failed_check_names(
        evaluate_recording(tmp_path, build_with_delayed_frames(ADHESION_CAN_ID, 0.4, start_s=5), slack_s=0.5)
    )
    assert get_failed_check_names(
        evaluate_recording(tmp_path, build_with_delayed_frames(ADHESION_CAN_ID, 0.7, start_s=5), slack_s=0.5)
    ) == ["adhesion period"]


def test_counter_check_with_slack_tolerates_sporadic_but_not_systematic_skips(tmp_path):
    assert not get_failed_check_names(
        evaluate_recording(tmp_path, build_with_dropped_frames(ADHESION_CAN_ID, 5, 5.3), slack_s=0.5)
    )
    recording = build_conformant_recording(period_s=0.05)
    recording.received_frames = [
        frame for frame in recording.received_frames if frame[1] != ADHESION_CAN_ID or frame[2][6] % 2
    ]
    assert get_failed_check_names(evaluate_recording(tmp_path, recording, slack_s=0.5)) == ["counters"]


def test_link_recovery_requires_new_address_claim(tmp_path):
    recording = build_conformant_recording()
    recording.link_up_times_s.append(5)
    assert get_failed_check_names(evaluate_recording(tmp_path, recording)) == [
        "claims an address, then waits"
    ]


@pytest.mark.parametrize("kind", ["silence", "link-drop"])
def test_period_check_excludes_outage_interval(tmp_path, kind):
    fault = f'[[fault]]\nkind = "{kind}"\nbetween_s = [4.5, 6]'
    assert not get_failed_check_names(
        evaluate_recording(tmp_path, build_with_dropped_frames(ADHESION_CAN_ID, 4.5, 7.5), fault)
    )
    assert get_failed_check_names(
        evaluate_recording(tmp_path, build_with_dropped_frames(ADHESION_CAN_ID, 4.5), fault)
    ) == ["adhesion period"]


@pytest.mark.parametrize(
    ("recording", "contention", "expected"),
    [
        (build_conformant_recording(), AddressContention(5, 128, True), ["yields to a lower NAME"]),
        (build_conformant_recording(), AddressContention(9.95, 128, True), []),
        (build_conformant_recording(), AddressContention(1, None, True), ["yields to a lower NAME"]),
        (build_conformant_recording(), AddressContention(5, 128, False), ["defends against a higher NAME"]),
        (build_with_extra_frames((5.01, CLAIM_CAN_ID, bytes(8))), AddressContention(5, 128, False), []),
    ],
)
def test_contention_check_matches_arbitration_result(tmp_path, recording, contention, expected):
    recording.contentions.append(contention)
    assert get_failed_check_names(evaluate_recording(tmp_path, recording)) == expected


def test_result_includes_response_and_warning_latencies(tmp_path):
    latency = evaluate_recording(tmp_path, build_conformant_recording(warning_interval_s=(5, 6))).latency
    assert (latency["answer"].samples, latency["answer"].worst_ms) == (1, 2.0)
    assert (latency["warning"].samples, latency["warning"].worst_ms) == (1, 3.0)


def test_warning_latency_is_omitted_if_response_delay_exceeds_wheel_speed_period(tmp_path):
    recording = build_conformant_recording(warning_interval_s=(5, 6))
    recording.probes = [(time_s - 0.1, pgn) for time_s, pgn in recording.probes]
    assert list(evaluate_recording(tmp_path, recording).latency) == ["answer"]
