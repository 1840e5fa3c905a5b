from pathlib import Path

import pytest

from haulsense.logs.writer import write_log
from tests.cli.runner import invoke_cli
from tests.logs.builders import build_truck_frames


@pytest.fixture
def logs(tmp_path, monkeypatch):
    """Change to a directory whose logs/ has a drive with a wheel spin at 10 s, and a drive without."""
    monkeypatch.chdir(tmp_path)
    Path("logs/truck").mkdir(parents=True)
    write_log(Path("logs/spin.log"), build_truck_frames(14))
    write_log(Path("logs/truck/dry.log.gz"), build_truck_frames(30, spin_interval_s=(0, 0)))


@pytest.fixture
def references(logs, capsys):
    assert invoke_cli(capsys, "compare", "logs", "--reference", "references", "--update")[0] == 0
