import os

import pytest

from haulsense.cli import state_directory
from haulsense.cli.state_directory import get_default_state_dir


@pytest.fixture
def system_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(state_directory, "SYSTEM_STATE_DIR", tmp_path / "haulsense")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home"))
    return tmp_path / "haulsense"


def test_default_is_system_directory_if_parent_is_writable(system_directory):
    assert get_default_state_dir() == system_directory


def test_default_is_user_directory_until_system_directory_exists(system_directory, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, mode: False)
    assert get_default_state_dir() == tmp_path / "home/haulsense"
    system_directory.mkdir()
    assert get_default_state_dir() == system_directory
