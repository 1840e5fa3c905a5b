"""The default truck identifier."""

import hashlib
import os
import socket
from contextlib import suppress
from pathlib import Path

from haulsense.daemon.permissions import PRIVATE_FILE_MODE
from haulsense_bundle import durable
from haulsense_bundle.paths import is_file

MACHINE_ID_PATH = Path("/etc/machine-id")
SEED_FILE_NAME = "truck-id.seed"


def derive_truck_id(state_dir: Path) -> str:
    """Hash a stored random seed and the machine ID, because a cloned disk image may duplicate either."""
    seed_path = state_dir / SEED_FILE_NAME
    try:
        if not is_file(seed_path):
            durable.write_atomically(seed_path, os.urandom(16).hex().encode(), PRIVATE_FILE_MODE)
        seed = seed_path.read_bytes()
    except OSError:  # a read-only disk
        seed = socket.gethostname().encode() + os.fsencode(state_dir.resolve())
    with suppress(OSError):
        seed += MACHINE_ID_PATH.read_bytes()
    return f"gw-{hashlib.sha256(seed).hexdigest()[:12]}"
