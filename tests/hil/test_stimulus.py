import pytest

from haulsense.config import Config
from haulsense_hil.rig import Rig
from haulsense_hil.stimulus import NOISE_CAN_ID, Action
from tests.hil.bench_data import (
    EEC1_CAN_ID,
    HRW_CAN_ID,
    TSC1_CAN_ID,
    XBR_CAN_ID,
    build_vehicle_frames,
    write_scenario,
)


def build_steps(directory, fault_toml="", play_control_messages=False, **scenario_options):
    path = write_scenario(directory, f"[[fault]]\n{fault_toml}" if fault_toml else "", **scenario_options)
    steps = list(
        Rig(Config(), play_control_messages=play_control_messages).load_stimulus(path).generate_steps(0)
    )
    assert [step[0] for step in steps] == sorted(step[0] for step in steps)
    return steps


def get_step_times_s(steps, step_key):
    return [round(step[0], 3) for step in steps if step[1] == step_key]


@pytest.mark.parametrize("message", ['"HRW"', "0xFE6E"])
def test_drop_removes_only_selected_message(tmp_path, message):
    steps = build_steps(tmp_path, f'kind = "drop"\nmessages = [{message}]\nbetween_s = [3.01, 3.99]')
    assert [time_s for time_s in get_step_times_s(steps, HRW_CAN_ID) if 3 <= time_s <= 4] == [3, 4]
    assert len(get_step_times_s(steps, EEC1_CAN_ID)) == 501


def test_freeze_repeats_first_payload_at_original_period(tmp_path):
    steps = build_steps(tmp_path, 'kind = "freeze"\nmessages = ["HRW"]\nbetween_s = [2.99, 3.99]')
    ticks = [int.from_bytes(step[2], "little") for step in steps if step[1] == HRW_CAN_ID]
    assert ticks == [*range(150), *[150] * 50, *range(200, 501)]
    assert len({step[2] for step in steps if step[1] == EEC1_CAN_ID}) == 501


def test_silence_also_suppresses_probes(tmp_path):
    steps = build_steps(tmp_path, 'kind = "silence"\nbetween_s = [4, 6]')
    assert not [step for step in steps if 4.01 < step[0] < 5.99]
    assert get_step_times_s(steps, Action.PROBE)


@pytest.mark.parametrize(("flood_type", "step_key"), [("noise", NOISE_CAN_ID), ("requests", Action.REQUEST)])
def test_flood_uses_configured_frame_rate(tmp_path, flood_type, step_key):
    steps = build_steps(
        tmp_path, f'kind = "flood"\nof = "{flood_type}"\nframes_per_s = 500\nbetween_s = [4, 6]'
    )
    assert get_step_times_s(steps, step_key) == [round(4 + index / 500, 3) for index in range(1000)]


def test_link_drop_generates_link_down_and_link_up_steps(tmp_path):
    steps = build_steps(tmp_path, 'kind = "link-drop"\nbetween_s = [4, 6]')
    assert (get_step_times_s(steps, Action.LINK_DOWN), get_step_times_s(steps, Action.LINK_UP)) == ([4], [6])


@pytest.mark.parametrize(
    ("wins", "step_key"), [("true", Action.WINNING_CLAIM), ("false", Action.LOSING_CLAIM)]
)
def test_competing_claim_generates_one_step(tmp_path, wins, step_key):
    assert get_step_times_s(
        build_steps(tmp_path, f'kind = "rival-claim"\nat_s = 4\nwins = {wins}'), step_key
    ) == [4]


@pytest.mark.parametrize("is_enabled", [False, True])
def test_control_messages_are_included_only_when_enabled(tmp_path, is_enabled):
    frames = [*build_vehicle_frames(), (10, TSC1_CAN_ID, bytes(8)), (10, XBR_CAN_ID, bytes(8))]
    steps = build_steps(tmp_path, play_control_messages=is_enabled, frames=frames)
    assert (
        get_step_times_s(steps, TSC1_CAN_ID)
        == get_step_times_s(steps, XBR_CAN_ID)
        == ([10] if is_enabled else [])
    )


def test_drive_interval_preserves_timestamps(tmp_path):
    step_times_s = get_step_times_s(build_steps(tmp_path, drive_toml="between_s = [3.99, 6.01]"), HRW_CAN_ID)
    assert (step_times_s[0], step_times_s[-1]) == (4, 6)


def test_non_monotonic_timestamps_preserve_log_order(tmp_path):
    frames = [
        (0, HRW_CAN_ID, b"a"),
        (0.5, HRW_CAN_ID, b"b"),
        (0.4, HRW_CAN_ID, b"c"),
        (0.6, HRW_CAN_ID, b"d"),
    ]
    assert [step[2] for step in build_steps(tmp_path, frames=frames)] == [b"a", b"b", b"c", b"d"]


def test_time_continues_after_logger_clock_is_set_back(tmp_path):
    frames = build_vehicle_frames(5)
    frames += [(time_s - 600, can_id, data) for time_s, can_id, data in frames]
    times_s = get_step_times_s(build_steps(tmp_path, frames=frames), HRW_CAN_ID)
    assert (len(set(times_s)), times_s[-1]) == (502, 12)


def test_inputs_only_filters_other_pgns_and_preserves_timestamps(tmp_path):
    frames = [(0, 0x18FEE000, bytes(8)), (0.5, HRW_CAN_ID, bytes(8)), (0.6, EEC1_CAN_ID, bytes(8))]
    steps = build_steps(tmp_path, frames=frames, drive_toml="inputs_only = true")
    assert [(round(step[0], 3), step[1]) for step in steps] == [(0.5, HRW_CAN_ID), (0.6, EEC1_CAN_ID)]
