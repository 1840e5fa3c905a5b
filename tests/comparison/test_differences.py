import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from haulsense.comparison.differences import Kind, Tolerances, find_differences
from haulsense.comparison.outputs import Change, DriveOutputs, WarningInterval

ORIGIN_S = 1000.0


def build_warning(start_s, duration_s=3.0, status="symptom", wheel="rear left"):
    return WarningInterval(start_s, duration_s, ORIGIN_S + start_s, status, wheel, "drive")


def build_outputs(warnings=(), duration_s=500.0, **labels_by_time):
    changes = {
        name: [
            Change(time_s, ORIGIN_S + time_s, label) for time_s, label in labels_by_time.get(name, {}).items()
        ]
        for name in ("status", "cycle", "mode")
    }
    return DriveOutputs(duration_s, 10.0, list(warnings), **changes)


def compare_outputs(baseline, candidate):
    differences = find_differences(baseline, candidate, Tolerances())
    return [(item.kind, item.start_s, item.duration_s, item.within_tolerance) for item in differences]


@given(st.lists(st.tuples(st.sampled_from([None, *Kind][:9]), st.integers(1, 200)), max_size=20))
def test_finds_exactly_the_injected_warning_differences(injections):
    baseline, candidate, expected = [], [], []
    for index, (kind, amount_cs) in enumerate(injections):
        warning, amount_s = build_warning(10.0 + 20 * index), amount_cs / 100
        modified, shift_s, tolerance_s = {
            Kind.SEVERITY: (replace(warning, status="minor fault"), None, 0),
            Kind.ATTRIBUTION: (replace(warning, wheel="rear right"), None, 0),
            Kind.LATER: (build_warning(warning.start_s + amount_s), amount_s, 0.2),
            Kind.EARLIER: (build_warning(warning.start_s - amount_s), -amount_s, 0.2),
            Kind.LONGER: (replace(warning, duration_s=3 + amount_s), amount_s, 1),
            Kind.SHORTER: (replace(warning, duration_s=3 - amount_s), -amount_s, 1),
        }.get(kind, (warning, None, 0))
        baseline += [warning] * (kind is not Kind.ADDED)
        candidate += [modified] * (kind is not Kind.REMOVED)
        expected += [(kind, index, shift_s, amount_s <= tolerance_s)] * (kind is not None)
    differences = find_differences(build_outputs(baseline), build_outputs(candidate), Tolerances())
    assert [
        (item.kind, item.start_s // 20, item.shift_s, item.within_tolerance) for item in differences
    ] == expected


@pytest.mark.parametrize(
    ("baseline", "candidate", "expected_kinds"),
    [
        ([(10, 3)], [(10.5, 2.5)], ["later"]),
        ([(10, 0.3)], [(11, 0.3)], ["later"]),
        ([(10, 0.3)], [(11.5, 0.3)], ["removed", "added"]),
        ([(10, 10)], [(10, 2), (14, 6)], ["shorter", "added"]),
        ([(10, 2), (14, 6)], [(10, 10)], ["longer", "removed"]),
        ([(10, 0.3), (11.5, 3)], [(10.6, 3.9)], ["removed", "earlier"]),
    ],
    ids=["same end", "small gap", "large gap", "split", "merged", "overlap before onset"],
)
def test_warnings_match_one_to_one(baseline, candidate, expected_kinds):
    sides = [build_outputs(build_warning(*interval) for interval in side) for side in (baseline, candidate)]
    assert [kind for kind, *_ in compare_outputs(*sides)] == expected_kinds


@pytest.mark.parametrize(
    ("candidate_modes", "expected"),
    [
        ({1: "city", 100: "highway"}, []),
        ({1: "city", 105: "highway"}, [(100, 5, True)]),
        ({1: "city", 94.9: "highway"}, [(94.9, 5.1, False)]),
        ({1: "city", 50: "low grip", 51: "city", 100: "highway"}, [(50, 1, False)]),
        ({1: "city", 100: "low grip", 101: "highway"}, [(100, 1, False)]),
        ({1: "city", 100: "regional"}, [(100, 400.1, False)]),
        ({}, [(1, 499.1, False)]),
    ],
)
def test_only_a_shifted_transition_is_within_tolerance(candidate_modes, expected):
    baseline = build_outputs(mode={1: "city", 100: "highway"})
    assert compare_outputs(baseline, build_outputs(mode=candidate_modes)) == [
        ("mode", *item) for item in expected
    ]


def test_availability_ignores_changes_between_available_statuses():
    baseline = build_outputs(status={1: "normal", 20: "symptom", 21: "normal"})
    candidate = build_outputs(status={1: "normal", 40: "error", 42: "not available", 43: "normal"})
    (difference,) = find_differences(baseline, candidate, Tolerances())
    assert (difference.kind, difference.log_time_s, difference.duration_s) == (
        "availability",
        ORIGIN_S + 40,
        3,
    )
    assert (difference.baseline, difference.candidate) == ("available", "error, not available")


def test_output_that_stops_early_is_a_difference():
    baseline = build_outputs(cycle={1: "urban"})
    assert compare_outputs(baseline, replace(baseline, duration_s=200)) == [("cycle", 200.1, 300, False)]
    assert compare_outputs(baseline, replace(baseline, duration_s=500.04)) == []


@pytest.mark.parametrize(
    ("onset_s", "fault_s", "expected"),
    [
        (10, 11, []),
        (10, 11.2, [("later", 0.2, True)]),
        (10, 14, [("later", 3, False)]),
        (10, 10.5, [("earlier", -0.5, False)]),
        (10.1, 11.1, [("later", 0.1, True)]),
        (9.9, 14, [("later", 3, False), ("earlier", -0.1, True)]),
    ],
)
def test_time_of_maximum_status_is_compared(onset_s, fault_s, expected):
    def build_escalation(onset_s, fault_s):
        status = {1: "normal", onset_s: "symptom", fault_s: "serious fault", 15: "normal"}
        return build_outputs([build_warning(onset_s, 15 - onset_s, "serious fault")], status=status)

    differences = find_differences(build_escalation(10, 11), build_escalation(onset_s, fault_s), Tolerances())
    assert [(item.kind, item.shift_s, item.within_tolerance) for item in differences] == expected


@pytest.mark.parametrize(
    ("signal_name", "labels", "is_tolerated"),
    [
        ("mode", ("city", "regional"), True),
        ("mode", ("not available", "city"), True),
        ("mode", ("city", "low grip"), False),
        ("status", ("normal", "error"), False),
        ("status", ("normal", "not available"), False),
    ],
)
def test_degraded_state_at_end_of_log_is_outside_tolerance(signal_name, labels, is_tolerated):
    baseline = build_outputs(**{signal_name: {1: labels[0]}})
    candidate = build_outputs(**{signal_name: {1: labels[0], 497: labels[1]}})
    for sides in ((baseline, candidate), (candidate, baseline)):
        assert [item[1:] for item in compare_outputs(*sides)] == [(497, 3.1, is_tolerated)]
