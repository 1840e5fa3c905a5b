"""Restricts the state directory to its owner. It contains the VIN and recordings of the driver's work."""

import logging
import stat
from pathlib import Path

PRIVATE_FILE_MODE = 0o600
PRIVATE_DIRECTORY_MODE = 0o700
EVENTS_DIRECTORY_NAME = "events"
KNOWN_SUBDIRECTORY_NAMES = {EVENTS_DIRECTORY_NAME, "bundles", "lost+found"}

log = logging.getLogger(__name__)


def restrict_state_directory(state_dir: Path) -> None:
    """Create `state_dir`, or remove the group's and others' access that release 0.1.0 granted."""
    events_directory = state_dir / EVENTS_DIRECTORY_NAME
    paths = [
        events_directory,
        *state_dir.glob("*.part"),
        state_dir / "truck.json",
        *(path for path in events_directory.glob("*") if not path.is_symlink()),
    ]
    try:
        state_dir.mkdir(PRIVATE_DIRECTORY_MODE, parents=True, exist_ok=True)
        if not _is_shared_directory(state_dir):
            paths.append(state_dir)
    except OSError as error:
        log.warning("cannot open the state directory %s: %s", state_dir, error.strerror)
    for path in paths:
        try:
            if (mode := stat.S_IMODE(path.stat().st_mode)) & (stat.S_IRWXG | stat.S_IRWXO):
                path.chmod(mode & stat.S_IRWXU)
        except FileNotFoundError, NotADirectoryError:
            pass
        except OSError as error:
            log.warning("cannot restrict access to %s: %s", path, error.strerror)


def _is_shared_directory(directory: Path) -> bool:
    """Return True for a directory such as /tmp or /var/lib, to which other programs need access."""
    return bool(directory.stat().st_mode & stat.S_ISVTX) or any(
        path.is_dir() and path.name not in KNOWN_SUBDIRECTORY_NAMES for path in directory.iterdir()
    )
