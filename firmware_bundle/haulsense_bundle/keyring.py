"""Persistent set of the gateway's trusted public keys."""

from pathlib import Path
from typing import Literal

import msgspec

from haulsense_bundle import durable
from haulsense_bundle.archive import JSON_ERRORS
from haulsense_bundle.paths import attach_error_path
from haulsense_bundle.slots import Hex32Bytes


class _KeyringFile(msgspec.Struct):
    version: Literal[1]
    keys: dict[Hex32Bytes, str]


class Keyring:
    def __init__(self, directory: Path) -> None:
        self._path = directory / "trusted-keys.json"

    def read_keys(self) -> dict[bytes, str]:
        """Return the key names by public key. A missing or corrupt keyring file yields no keys."""
        try:
            with attach_error_path(self._path):
                keyring_file = msgspec.json.decode(self._path.read_bytes(), type=_KeyringFile)
        except (FileNotFoundError, *JSON_ERRORS):
            return {}
        return {bytes.fromhex(key): name for key, name in keyring_file.keys.items()}

    def add_key(self, key: bytes, name: str) -> None:
        with durable.lock_directory(self._path.parent):
            self._write_keys(self.read_keys() | {key: name})

    def remove_key(self, key: bytes) -> None:
        with durable.lock_directory(self._path.parent):
            self._write_keys(
                {stored_key: name for stored_key, name in self.read_keys().items() if stored_key != key}
            )

    def _write_keys(self, keys: dict[bytes, str]) -> None:
        keyring_file = _KeyringFile(1, {key.hex(): name for key, name in keys.items()})
        durable.write_atomically(self._path, msgspec.json.format(msgspec.json.encode(keyring_file)))
