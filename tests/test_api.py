import re
import shutil
from pathlib import Path

import pytest

import haulsense
from haulsense_bundle.archive import BUILT_IN_BUNDLE_PATH
from tests.logs.builders import build_truck_frames, save_log

API_DOCUMENTATION = (Path(__file__).parents[1] / "docs/api.md").read_text()
RELEASED_API_DOCUMENTATION = (Path(__file__).with_name("fixtures") / "release_0_1_0/api.md").read_text()
EXAMPLES = re.findall(r"```python\n(.*?)```", API_DOCUMENTATION + RELEASED_API_DOCUMENTATION, re.DOTALL)
RELEASED_OUTPUT_PATTERNS = [
    r"fault at 10\.",
    r"largest slip 0\.[45]",
    "normal, then not available",
    r"release \d+\n.*'normal'",
]
OUTPUT_PATTERNS = [*RELEASED_OUTPUT_PATTERNS, "minor fault at the rear left wheel, peak friction 0.22\nNone"]


@pytest.mark.parametrize(
    ("example", "expected_pattern"),
    list(zip(EXAMPLES, OUTPUT_PATTERNS + RELEASED_OUTPUT_PATTERNS, strict=True)),
    ids=range(len(EXAMPLES)),
)
def test_documented_example_prints_expected_output(example, expected_pattern, tmp_path, monkeypatch, capsys):
    save_log(tmp_path, "log", build_truck_frames())
    shutil.copy(BUILT_IN_BUNDLE_PATH, tmp_path / "candidate.hsb")
    monkeypatch.chdir(tmp_path)
    exec(example, {})
    assert re.search(expected_pattern, capsys.readouterr().out)


@pytest.mark.parametrize("name", haulsense.__all__)
def test_exported_name_is_importable_and_documented(name):
    assert getattr(haulsense, name)
    assert f"`{name}" in API_DOCUMENTATION


def test_replay_frames_matches_replay_log(tmp_path):
    frames = build_truck_frames(start_s=0)
    log_replay = haulsense.replay_log(save_log(tmp_path, "log", frames), out=tmp_path / "a.log")
    frame_replay = haulsense.replay_frames(iter(frames), "Bench", out=tmp_path / "b.log")
    assert (tmp_path / "a.log").read_bytes() == (tmp_path / "b.log").read_bytes()
    assert frame_replay.summary.warnings == log_replay.summary.warnings != []
    assert frame_replay.health == log_replay.health
