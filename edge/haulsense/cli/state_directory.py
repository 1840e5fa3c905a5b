"""The default location of the gateway's state directory."""

import os
from pathlib import Path

from haulsense_bundle.paths import path_exists

SYSTEM_STATE_DIR = Path("/var/lib/haulsense")


def get_default_state_dir() -> Path:
    """Return `SYSTEM_STATE_DIR` if it exists or can be created, else a per-user directory.

    All users share an existing system directory, so that none installs a bundle that the daemon ignores.
    """
    if path_exists(SYSTEM_STATE_DIR) or os.access(SYSTEM_STATE_DIR.parent, os.W_OK):
        return SYSTEM_STATE_DIR
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "haulsense"
