import pytest

from haulsense.bus.timebase import Timebase


def convert_to_monotonic(timebase, timestamps_s, min_time_s):
    frames = [(timestamp_s, 0, b"") for timestamp_s in timestamps_s]
    return [time_s for time_s, _, _ in timebase.convert_timestamps(frames, min_time_s, timebase.clock())]


def test_adapter_timestamps_keep_their_intervals_after_stall():
    now_s = 100.0
    timebase = Timebase(lambda: now_s, lambda: 1.8e9 + now_s)
    assert convert_to_monotonic(timebase, [7.0], min_time_s=99.9) == [100]
    now_s = 103.0
    assert convert_to_monotonic(timebase, [7.02, 9.5], min_time_s=100) == pytest.approx([100.02, 102.5])


@pytest.mark.parametrize("timestamp_s", [0.0, float("nan"), float("inf"), 1e18])
def test_invalid_timestamp_maps_to_current_time(timestamp_s):
    assert convert_to_monotonic(Timebase(lambda: 100.0, lambda: 1.8e9), [timestamp_s], min_time_s=99.0) == [
        100
    ]
