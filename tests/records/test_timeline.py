import numpy as np
import pytest

from haulsense.decisions import AdhesionReport, Decision, DrivingReport, Status, Wheel
from haulsense.records.timeline import Timeline
from haulsense.replay.trace import MAX_ROWS, STATUS_COLUMN, TIME_COLUMN, Trace

NORMAL = AdhesionReport(Status.NORMAL, slip=0.01)
SYMPTOM = AdhesionReport(Status.SYMPTOM, Wheel.REAR_RIGHT, slip=0.05)
FAULT = AdhesionReport(Status.MINOR_FAULT, Wheel.REAR_LEFT, slip=0.2)


def build_decisions(reports, start_s=0.0):
    return [
        Decision(start_s + index / 10, report, DrivingReport(speed_kmh=36.0))
        for index, report in enumerate(reports, 1)
    ]


def test_consecutive_warnings_merge_and_report_maximum_severity():
    timeline = Timeline()
    reports = [NORMAL] * 9 + [SYMPTOM, FAULT, NORMAL, SYMPTOM] + [NORMAL] * 20 + [SYMPTOM] + [NORMAL] * 66
    timeline.add_decisions(build_decisions(reports), 0.0, 1000.0)
    assert [
        (warning.start_s, warning.duration_s, warning.log_time_s, warning.status, warning.wheel)
        for warning in timeline.warnings
    ] == [
        (1.0, 0.4, 1001.0, "minor fault", "rear left"),
        (3.4, 0.1, 1003.4, "symptom", "rear right"),
    ]
    assert timeline.distance_km == pytest.approx(0.1)
    assert timeline.get_durations_s(Status) == {
        "normal": 9.5,
        "symptom": 0.3,
        "minor fault": 0.1,
        "not available": 0.1,
    }


@pytest.mark.parametrize("clock_step_s", [-7200, 1.7e9])
def test_clock_step_does_not_inflate_duration_or_distance(clock_step_s):
    timeline = Timeline()
    times_s = timeline.add_decisions(
        build_decisions([NORMAL] * 100) + build_decisions([NORMAL] * 100, clock_step_s), 0.0, 0.0
    )
    assert times_s == sorted(times_s)
    assert 20 <= timeline.drive_s <= 30
    assert (timeline.clock_step_count, timeline.distance_km) == (1, pytest.approx(0.2, abs=0.002))


def test_long_trace_is_bounded_and_keeps_rows_near_warnings():
    trace = Trace()
    for start_s in range(0, 10_000, 100):
        batch = build_decisions([NORMAL] * 500 + [FAULT] + [NORMAL] * 499, start_s)
        trace.add_decisions(batch, [decision.time_s for decision in batch])
    rows = trace.compact_rows()
    assert len(rows) < 2 * MAX_ROWS
    assert (rows[:, STATUS_COLUMN] == Status.MINOR_FAULT).sum() == 100
    assert np.diff(rows[:, TIME_COLUMN])[rows[:-1, STATUS_COLUMN] == Status.MINOR_FAULT] == pytest.approx(0.1)
    assert (np.abs(rows[:, TIME_COLUMN] - 50.1) < 2.05).sum() == 41
