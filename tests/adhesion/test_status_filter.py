import pytest

from haulsense.adhesion.status_filter import StatusFilter
from haulsense.decisions import Status

SETTINGS = {"confirm_symptom_s": 0.4, "confirm_fault_s": 0.2, "alert_s": 30.0, "hold_s": 0.6}


def debounce_statuses(statuses_by_time_s, abs_active=False):
    """Return the output for the last input."""
    status_filter = StatusFilter()
    return [
        status_filter.debounce_status(time_s, status, abs_active, SETTINGS)
        for time_s, status in statuses_by_time_s.items()
    ][-1]


@pytest.mark.parametrize(("status", "confirmation_s"), [(Status.SYMPTOM, 0.4), (Status.MINOR_FAULT, 0.2)])
def test_warning_is_raised_after_its_confirmation_time(status, confirmation_s):
    assert debounce_statuses({10: status, 9.99 + confirmation_s: status}) is Status.NORMAL
    assert debounce_statuses({10: status, 10.01 + confirmation_s: status}) is status


def test_normal_classification_restarts_the_confirmation_time():
    assert debounce_statuses({10: Status.SYMPTOM, 10.2: Status.NORMAL, 10.5: Status.SYMPTOM}) is Status.NORMAL


def test_serious_fault_and_abs_need_no_confirmation():
    assert debounce_statuses({10: Status.SERIOUS_FAULT}) is Status.SERIOUS_FAULT
    assert debounce_statuses({10: Status.SYMPTOM}, abs_active=True) is Status.SYMPTOM


@pytest.mark.parametrize(("time_s", "expected"), [(39.9, Status.SYMPTOM), (40.1, Status.NORMAL)])
def test_repeated_warning_needs_no_confirmation_within_the_alert_time(time_s, expected):
    assert (
        debounce_statuses({10: Status.SERIOUS_FAULT, 20: Status.NORMAL, time_s: Status.SYMPTOM}) is expected
    )


@pytest.mark.parametrize(("time_s", "expected"), [(10.59, Status.SYMPTOM), (10.61, Status.NORMAL)])
def test_warning_is_cleared_after_the_hold_time(time_s, expected):
    assert debounce_statuses({10: Status.SERIOUS_FAULT, time_s: Status.NORMAL}) is expected
