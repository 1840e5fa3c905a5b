"""Bundle signing and signature verification. No I/O.

- The signature covers every byte of the archive, and the file contains no other data.
- Only keys in `trusted_keys` are accepted; the public key in the file only selects one of them.
- The archive is not parsed until the signature is verified.
- Verification does not depend on the system clock.
"""

from collections.abc import Collection
from typing import TYPE_CHECKING

from haulsense_bundle.envelope import Signature, attach_signature, split_signature
from haulsense_bundle.errors import IntegrityError, UnsignedError, UntrustedError

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey


def format_key_id(public_key: bytes) -> str:
    return public_key[:8].hex()


def sign_bundle(data: bytes, key: Ed25519PrivateKey) -> bytes:
    """Sign `data` with `key`, replacing any existing signature."""
    archive, _ = split_signature(data)
    return attach_signature(archive, Signature(key.public_key().public_bytes_raw(), key.sign(archive)))


def verify_signature(data: bytes, trusted_keys: Collection[bytes]) -> bytes:
    """Verify the signature of `data` and return the key in `trusted_keys` that signed it."""
    # Lazy import: a daemon with an empty store does not load `cryptography`.
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    archive, signature = split_signature(data)
    if signature is None:
        raise UnsignedError("it has no signature; sign it with 'haulsense bundle sign'")
    if signature.public_key not in trusted_keys:
        raise UntrustedError(
            f"it is signed by key {format_key_id(signature.public_key)}, which is not a trusted key; "
            "see 'haulsense bundle trust'"
        )
    try:
        Ed25519PublicKey.from_public_bytes(signature.public_key).verify(signature.value, archive)
    except InvalidSignature as error:
        raise IntegrityError("it was modified after signing; copy it again") from error
    return signature.public_key
