import subprocess

import pytest

from haulsense_bundle.archive import pack_bundle
from haulsense_bundle.envelope import Signature, attach_signature, split_signature
from haulsense_bundle.errors import IntegrityError, UnsignedError, UntrustedError
from haulsense_bundle.keys import decode_private_key, generate_key_pair
from haulsense_bundle.signing import sign_bundle, verify_signature
from tests.bundle.builders import MINIMAL_BUNDLE, OTHER_PRIVATE_KEY, OTHER_PUBLIC_KEY, PRIVATE_KEY, PUBLIC_KEY

ARCHIVE = pack_bundle(MINIMAL_BUNDLE)


def test_verify_accepts_any_trusted_key():
    assert verify_signature(sign_bundle(ARCHIVE, PRIVATE_KEY), [OTHER_PUBLIC_KEY, PUBLIC_KEY]) == PUBLIC_KEY


def test_verify_rejects_unsigned_bundle():
    with pytest.raises(UnsignedError):
        verify_signature(ARCHIVE, [PUBLIC_KEY])


@pytest.mark.parametrize("trusted_keys", [[], [PUBLIC_KEY]])
def test_verify_rejects_untrusted_embedded_key(trusted_keys):
    with pytest.raises(UntrustedError):
        verify_signature(sign_bundle(ARCHIVE, OTHER_PRIVATE_KEY), trusted_keys)


def test_verify_rejects_signature_from_mismatched_key():
    with pytest.raises(IntegrityError):
        verify_signature(
            attach_signature(ARCHIVE, Signature(PUBLIC_KEY, OTHER_PRIVATE_KEY.sign(ARCHIVE))), [PUBLIC_KEY]
        )


def test_sign_replaces_existing_signature():
    assert sign_bundle(sign_bundle(ARCHIVE, OTHER_PRIVATE_KEY), PRIVATE_KEY) == sign_bundle(
        ARCHIVE, PRIVATE_KEY
    )


def test_openssl_verifies_generated_key_and_signature(tmp_path, require_program):
    generate_key_pair(tmp_path / "k.key", tmp_path / "k.pub")
    archive, signature = split_signature(
        sign_bundle(ARCHIVE, decode_private_key((tmp_path / "k.key").read_bytes(), None))
    )
    (tmp_path / "archive").write_bytes(archive)
    (tmp_path / "signature").write_bytes(signature.value)
    arguments = "pkeyutl -verify -pubin -inkey k.pub -rawin -in archive -sigfile signature"
    assert subprocess.run([require_program("openssl"), *arguments.split()], cwd=tmp_path).returncode == 0
