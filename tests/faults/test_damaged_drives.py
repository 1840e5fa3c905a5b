"""The expected result for each damaged copy of a real log, as ../shared/faults/README.md lists them."""

import base64
import gzip
import re
import shutil
import subprocess
import sys
from functools import cache

import pytest

from haulsense import open_engine, replay_log
from haulsense.decisions import WARNING_STATUSES, Status
from tests.cli.runner import invoke_cli
from tests.replay.builders import HARD_ACCELERATION_S

EPOCH_S = 1_700_000_000  # of the first frame in every damaged log
FAULT_STATUSES = {Status.MINOR_FAULT, Status.SERIOUS_FAULT}
OFFSET_TOLERANCE = 0.01  # `rear-drag` zeroes the torque 1 s before the slide, and the offset takes the slip


class DamagedReplay:
    def __init__(self, path, learned=None):
        engine, self.statuses = open_engine(), []
        if learned:
            engine.learned = learned
        engine.on_decision = lambda decision: self.statuses.append(
            (decision.time_s - EPOCH_S, decision.adhesion.status)
        )
        self.summary = replay_log(path, engine, charts=False).summary

    def get_statuses(self, start_s=0, end_s=1000):
        return {status for time_s, status in self.statuses if start_s <= time_s < end_s}


@pytest.fixture(scope="module")
def log_directory(shared_directory, tmp_path_factory):
    directory = tmp_path_factory.mktemp("damaged")
    subprocess.run([sys.executable, "-B", shared_directory / "faults/damage.py", directory], check=True)
    yield directory
    shutil.rmtree(directory)


@pytest.fixture(scope="module")
def replay_damaged(log_directory):
    return cache(lambda name, learned=None: DamagedReplay(log_directory / f"{name}.log", learned))


def test_rear_drag_is_a_fault_and_nothing_is_learned_from_it(replay_damaged):
    replay, clean = replay_damaged("rear-drag"), replay_damaged("motorway-5min")
    assert replay.get_statuses(100.6, 110) <= FAULT_STATUSES
    assert replay.get_statuses(1, 100) == replay.get_statuses(112) == {Status.NORMAL}
    assert replay.summary.learned.rear_radius_offset == pytest.approx(
        clean.summary.learned.rear_radius_offset, abs=OFFSET_TOLERANCE
    )


@pytest.mark.parametrize("previous_name", ["rear-drag", "chains-on"])
def test_next_drive_is_normal_and_relearns_the_offset(replay_damaged, previous_name):
    saved, clean = replay_damaged(previous_name).summary.learned, replay_damaged("motorway-5min")
    assert (saved.rear_radius_offset < -0.06) is (previous_name == "chains-on")
    replay = replay_damaged("motorway-5min", saved)
    assert (replay.summary.warnings, replay.get_statuses(30)) == ([], {Status.NORMAL})
    assert replay.summary.learned.rear_radius_offset == pytest.approx(
        clean.summary.learned.rear_radius_offset, abs=OFFSET_TOLERANCE
    )


def test_dead_rear_sensors_are_an_error(replay_damaged):
    replay = replay_damaged("rear-sensors-dead")
    assert Status.NORMAL not in replay.get_statuses(100.3)
    assert (replay.summary.warnings, replay.get_statuses(102)) == ([], {Status.ERROR})


def test_dead_front_sensors_are_an_error_or_not_available_once_the_truck_moves(replay_damaged):
    replay = replay_damaged("front-sensors-dead")
    assert (replay.summary.warnings, replay.get_statuses(15)) == ([], {Status.ERROR})
    assert replay.summary.availability.available_share < 0.01


@pytest.mark.parametrize(
    ("name", "signal_name"), [("brake-switch-stuck", "brake_switch"), ("torque-stuck", "engine_torque_pct")]
)
def test_stuck_signal_is_named_and_the_spin_is_reported(replay_damaged, name, signal_name):
    replay = replay_damaged(name)
    assert replay.get_statuses(47.5, 48.6) & FAULT_STATUSES
    assert {rejection.signal for rejection in replay.summary.rejected} == {signal_name}


def test_stuck_torque_gives_no_low_grip_mode(replay_damaged):
    assert "low grip" not in replay_damaged("torque-stuck").summary.mode_s


@pytest.mark.parametrize("name", ["no-engine", "torque-stuck"])
def test_yard_log_has_only_the_spin_and_symptoms_under_hard_acceleration(replay_damaged, name):
    replay = replay_damaged(name)
    assert replay.get_statuses(47.5, 48.6) & FAULT_STATUSES
    for time_s, status in replay.statuses:
        is_accelerating = any(start_s <= time_s <= end_s for start_s, end_s in HARD_ACCELERATION_S)
        if status in WARNING_STATUSES and not 47 <= time_s <= 51:
            assert (status, is_accelerating) == (Status.SYMPTOM, True), time_s


def test_shrinking_tyre_gives_no_warning(replay_damaged):
    replay = replay_damaged("tyre-shrinks")
    assert (replay.summary.warnings, replay.get_statuses(105)) == ([], {Status.NORMAL})


def test_wheel_speeds_that_stop_are_reported_in_summary_report_and_inspect(capsys, log_directory, tmp_path):
    log_path, report_path = log_directory / "wheel-speeds-stop.log", tmp_path / "report.html"
    summary_text = invoke_cli(capsys, "replay", log_path, "--report", report_path)[1]
    (encoded_content,) = re.findall(r"H4sI[\w+/=]+", report_path.read_text())  # gzip data in Base64
    report_text = gzip.decompress(base64.b64decode(encoded_content)).decode()
    for text in summary_text, report_text, invoke_cli(capsys, "inspect", log_path)[1]:
        assert "available for only 9 % of the moving time" in text


def test_whole_second_timestamps_are_named_and_the_spin_is_found(replay_damaged):
    replay = replay_damaged("whole-seconds")
    assert replay.get_statuses(47, 49) & FAULT_STATUSES
    assert any("timestamps" in note for note in replay.summary.notes)
