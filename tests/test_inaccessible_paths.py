"""A permission error must not be reported as a missing file."""

import errno
import os

import pytest

from haulsense.files import open_output_file, reject_path_conflicts
from haulsense.logs.drive import open_drive
from haulsense_bundle.paths import is_directory, is_file, path_exists
from haulsense_bundle.slots import Slot
from haulsense_bundle.trial import TrialMarkers


@pytest.fixture
def inaccessible_directory(tmp_path, monkeypatch):
    """Directory for whose entries a patched `os.stat` raises EACCES. Mode bits do not restrict root."""
    directory, original_stat = tmp_path / "locked", os.stat
    directory.mkdir()

    def stat_or_raise_eacces(path, **options):
        if str(path).startswith(f"{directory}/"):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
        return original_stat(path, **options)

    monkeypatch.setattr(os, "stat", stat_or_raise_eacces)
    return directory


@pytest.mark.parametrize(
    "access_path",
    [
        path_exists,
        is_file,
        is_directory,
        open_drive,
        lambda path: reject_path_conflicts([path], []),
        lambda path: open_output_file(path).__enter__(),
        lambda path: TrialMarkers(path.parent).has_marker(Slot(1, "0" * 64)),
    ],
)
def test_permission_error_is_raised(inaccessible_directory, access_path):
    with pytest.raises(PermissionError):
        access_path(inaccessible_directory / "drive.log")


def test_missing_path_is_not_an_error(tmp_path):
    (tmp_path / "file").touch()
    paths = [tmp_path / "absent", tmp_path / "file/below", tmp_path / "file", tmp_path]
    assert [path_exists(path) for path in paths] == [False, False, True, True]
    assert [is_file(path) for path in paths] == [False, False, True, False]
    assert [is_directory(path) for path in paths] == [False, False, False, True]
