import csv
import json

from tests.cli.runner import invoke_cli


def test_simulated_wheel_spin_appears_in_ground_truth_and_replay(capsys, tmp_path):
    log_paths = [tmp_path / name for name in ("ice.log.gz", "repeat.log.gz")]
    for log_path in log_paths:
        assert (
            invoke_cli(capsys, "simulate", "--drive", "ice-patch", "--profile", "basic", "--out", log_path)[0]
            == 0
        )
    assert log_paths[0].read_bytes() == log_paths[1].read_bytes()
    with (tmp_path / "ice.truth.csv").open() as file:
        fault_times_s = [float(row["time_s"]) for row in csv.DictReader(file) if "fault" in row["status"]]
    warnings = json.loads(invoke_cli(capsys, "replay", log_paths[0], "--json")[1])["warnings"]
    assert 15 < fault_times_s[0] < 17
    assert 15 < warnings[0]["start_s"] < fault_times_s[-1]


def test_default_output_does_not_overwrite_drive_log(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    existing_log_path = tmp_path / "drive.log"
    existing_log_path.write_text("original content")
    exit_code, stdout, _ = invoke_cli(capsys, "simulate", "--minutes", 0.1, "--json")
    assert exit_code == 0
    assert (tmp_path / json.loads(stdout)["log"]).stat().st_size
    assert existing_log_path.read_text() == "original content"


def test_simulate_rejects_directory_as_output(capsys):
    exit_code, _, stderr = invoke_cli(capsys, "simulate", "--out", ".")
    assert exit_code == 2
    assert "is a directory" in stderr
