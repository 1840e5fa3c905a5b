"""Reading of key files passed on the command line."""

from pathlib import Path
from typing import IO

import click
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from haulsense.errors import InputError
from haulsense_bundle import keys
from haulsense_bundle.paths import attach_error_path, is_file

trust_option = click.option(
    "--trust",
    "trusted_keys",
    type=click.File("rb"),
    multiple=True,
    metavar="NAME.pub",
    callback=lambda context, option, files: [read_public_key(file) for file in files],
    help="Trust this key for this bundle, instead of the gateway's keyring. May be repeated.",
)


def read_public_key(file: IO[bytes]) -> bytes:
    try:
        with attach_error_path(getattr(file, "name", "the key")):
            return keys.decode_public_key(file.read(keys.MAX_KEY_BYTES))
    except ValueError as error:
        raise InputError(f"{file.name} {error}") from error


def read_private_key(path: Path) -> Ed25519PrivateKey:
    pem = _read_pem(path)
    passphrase = click.prompt("Passphrase", hide_input=True, err=True) if keys.is_encrypted(pem) else None
    try:
        return keys.decode_private_key(pem, passphrase)
    except ValueError as error:
        raise InputError(f"{path} {error}") from error


def is_key_file(path: Path) -> bool:
    return is_file(path) and b" KEY-----" in _read_pem(path)


def _read_pem(path: Path) -> bytes:
    with attach_error_path(path), path.open("rb") as file:
        return file.read(keys.MAX_KEY_BYTES)
