"""Ed25519 key files, in OpenSSL-compatible PEM format."""

import os
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

from haulsense_bundle.paths import attach_error_path

MAX_KEY_BYTES = 16_000


def generate_key_pair(private_path: Path, public_path: Path) -> bytes:
    """Write both key files or neither, and return the public key. Never overwrite an existing file."""
    key = Ed25519PrivateKey.generate()
    public_key = key.public_key().public_bytes_raw()
    _create_file(private_path, key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()), 0o600)
    try:
        _create_file(public_path, encode_public_key(public_key), 0o644)
    except BaseException:
        private_path.unlink()
        raise
    return public_key


def encode_public_key(public_key: bytes) -> bytes:
    key = Ed25519PublicKey.from_public_bytes(public_key)
    return key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)


def decode_public_key(pem: bytes) -> bytes:
    if b"PRIVATE KEY" in pem:
        raise ValueError("is a private key, which must not be distributed; pass the .pub file")
    if pem.count(b"-----BEGIN") > 1:
        raise ValueError("contains multiple keys; pass one key per file")
    try:
        key = serialization.load_pem_public_key(pem)
    except ValueError, UnsupportedAlgorithm:
        key = None
    if not isinstance(key, Ed25519PublicKey):
        raise ValueError("is not an Ed25519 public key; pass the .pub file from 'haulsense bundle keygen'")
    return key.public_bytes_raw()


def decode_private_key(pem: bytes, passphrase: str | None) -> Ed25519PrivateKey:
    try:
        key = serialization.load_pem_private_key(pem, passphrase.encode() if passphrase else None)
    except (TypeError, ValueError, UnsupportedAlgorithm) as error:
        if is_encrypted(pem):
            raise ValueError("cannot be decrypted with this passphrase") from error
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise ValueError("is not an Ed25519 private key; pass the .key file from 'haulsense bundle keygen'")
    return key


def is_encrypted(pem: bytes) -> bool:
    return b"BEGIN ENCRYPTED PRIVATE KEY" in pem


def _create_file(path: Path, data: bytes, mode: int) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    try:
        with attach_error_path(path), os.fdopen(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
    except BaseException:
        path.unlink()
        raise
