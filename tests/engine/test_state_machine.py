from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from haulsense.adhesion.features import FEATURE_NAMES
from haulsense.config import Config, OutputConfig
from haulsense.decisions import Status
from haulsense.engine.factory import open_engine
from haulsense.j1939.frames import extract_pgn
from haulsense.messages import ADHESION_PGN, DRIVING_PGN
from tests.engine.builders import build_spin_frames, extract_statuses, has_warning
from tests.frames import INPUT_DATABASE, build_hrw_frame, build_stub_engine


def build_rolling_frames(start_s, duration_s, rear_left_kmh=50):
    return [
        build_hrw_frame(start_s + index / 50, 50, 50, rear_left_kmh, 50)
        for index in range(round(duration_s * 50))
    ]


def test_messages_have_fixed_periods_and_consecutive_counters():
    sent = build_stub_engine().feed(build_rolling_frames(100, 4))
    for pgn, period_s in (ADHESION_PGN, 0.1), (DRIVING_PGN, 1.0):
        frames = [frame for frame in sent if extract_pgn(frame[1]) == pgn]
        assert [second[0] - first[0] for first, second in pairwise(frames)] == pytest.approx(
            [period_s] * (len(frames) - 1)
        )
        assert [frame[2][6] & 15 for frame in frames] == [index % 16 for index in range(len(frames))]
        assert len(frames) >= 3


def test_status_increase_is_sent_at_the_time_of_its_wheel_frame():
    engine = build_stub_engine(lambda row: 3 * (row[FEATURE_NAMES.index("highest_slip")] > 1))
    engine.feed(build_rolling_frames(0, 1.06))
    assert extract_statuses(engine.feed([build_hrw_frame(1.06, 50, 50, 75, 50)])) == [
        (1.06, Status.SERIOUS_FAULT)
    ]


def test_bus_silence_gives_not_available_within_500_ms_and_stops_transmission():
    engine = build_stub_engine()
    assert extract_statuses(engine.feed(build_rolling_frames(0, 1)))[-1][1] == Status.NORMAL
    timeout_statuses = extract_statuses(engine.tick(3600))
    assert {status for time_s, status in timeout_statuses if time_s > 1.4} == {Status.NOT_AVAILABLE}
    assert timeout_statuses[-1][0] == pytest.approx(6, abs=0.15)
    assert not engine.awake


@pytest.mark.parametrize("resume_time_s", [-500.0, 1e6])
def test_transmission_resumes_in_the_new_time_base_after_a_clock_step(resume_time_s):
    sent = extract_statuses(
        build_stub_engine().feed(build_rolling_frames(0, 1) + build_rolling_frames(resume_time_s, 1))
    )
    assert sent[-1] == (pytest.approx(resume_time_s + 0.9), Status.NORMAL)
    assert len(sent) < 80


def test_output_uses_the_configured_pgns():
    engine = build_stub_engine(config=Config(output=OutputConfig(adhesion_pgn=0xFF10, driving_pgn=0xFF11)))
    assert {extract_pgn(can_id) for _, can_id, _ in engine.feed(build_rolling_frames(0, 1))} == {
        0xFF10,
        0xFF11,
    }


@settings(max_examples=20)
@given(st.integers(0, 149))
def test_output_is_independent_of_batching_ticks_and_unsubscribed_frames(split_index):
    frames = build_rolling_frames(0, 2) + build_rolling_frames(2, 1, rear_left_kmh=70)
    engine = open_engine()
    first_output = engine.feed([*frames[:split_index], (999.0, 0x18FF0000, b"")]) + engine.tick(
        frames[split_index][0]
    )
    assert first_output + engine.feed(frames[split_index:]) == open_engine().feed(frames)


@settings(max_examples=60)
@given(
    st.lists(
        st.tuples(
            st.floats(-0.05, 0.2) | st.floats(),
            st.sampled_from(
                [*(message.frame_id for message in INPUT_DATABASE.messages), 0x1CECFF00, 0x1CEBFF00]
            ),
            st.binary(max_size=9) | st.binary(min_size=8, max_size=8),
        ),
        max_size=80,
    )
)
def test_arbitrary_frames_raise_no_exception(steps):
    now_s, frames = 0.0, []
    for step_s, can_id, data in steps:
        frames.append((now_s := now_s + step_s, can_id, data))
    assert all(len(data) == 8 for _, _, data in open_engine().feed(frames))


@pytest.fixture(scope="module")
def expected_output():
    sent = open_engine().feed(build_spin_frames())
    assert has_warning(sent)
    return sent


FRAME_CONVERTERS = {
    "bytearray": lambda time_s, can_id, data: (time_s, can_id, bytearray(data)),
    "memoryview": lambda time_s, can_id, data: (time_s, can_id, memoryview(data)),
    "lists": lambda time_s, can_id, data: [time_s, can_id, list(data)],
    "numpy uint32": lambda time_s, can_id, data: (np.float64(time_s), np.uint32(can_id), data),
    "numpy int64": lambda time_s, can_id, data: (time_s, np.int64(can_id), np.frombuffer(data, np.uint8)),
}


@pytest.mark.parametrize("convert_frame", FRAME_CONVERTERS.values(), ids=FRAME_CONVERTERS)
def test_feed_accepts_convertible_types_with_identical_output(expected_output, convert_frame):
    sent = open_engine().feed([convert_frame(*frame) for frame in build_spin_frames()])
    assert sent == expected_output
    assert {tuple(map(type, frame)) for frame in sent} == {(float, int, bytes)}


@pytest.mark.parametrize("use_memoryview", [False, True])
def test_reused_data_buffer_does_not_change_the_output(expected_output, use_memoryview):
    engine, buffer, sent = open_engine(), bytearray(28), []
    for time_s, can_id, data in build_spin_frames():
        if use_memoryview:
            buffer[: len(data)] = data
            sent += engine.feed([(time_s, can_id, memoryview(buffer)[: len(data)])])
        else:
            buffer[:] = data
            sent += engine.feed([(time_s, can_id, buffer)])
    assert sent == expected_output
