"""Coverage-guided fuzzing of the bundle parser. Requires `pip install atheris`.

    python -m tests.fuzz.bundle_parser CORPUS_DIRECTORY -max_total_time=1800

The first byte of an input selects the target of the remaining bytes: the whole file, or one JSON member
of a valid archive. The latter reaches the code behind the checksum validation.
"""

import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["haulsense_bundle", "zipfile"]):
    sys.modules.pop("zipfile", None)  # force a re-import, because a cached module is not instrumented
    from haulsense_bundle.archive import MANIFEST_NAME, pack_bundle, unpack_bundle
    from haulsense_bundle.errors import BundleRejectedError
    from haulsense_bundle.signing import sign_bundle, verify_signature

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from tests.bundle.builders import MINIMAL_BUNDLE, read_zip_entries, replace_member

PRIVATE_KEY = Ed25519PrivateKey.from_private_bytes(bytes(32))  # constant, so that a corpus is reusable
ARCHIVE = pack_bundle(MINIMAL_BUNDLE)
SIGNED_ARCHIVE = sign_bundle(ARCHIVE, PRIVATE_KEY)
TARGET_MEMBERS = (None, MANIFEST_NAME, "cycle.json", "encoder.json", "svm.json")


def fuzz_one_input(data):
    if not data:
        return
    member_name = TARGET_MEMBERS[data[0] % len(TARGET_MEMBERS)]
    bundle_bytes = replace_member(ARCHIVE, member_name, data[1:]) if member_name else data[1:]
    try:
        verify_signature(bundle_bytes, [PRIVATE_KEY.public_key().public_bytes_raw()])
    except BundleRejectedError:
        pass
    else:
        assert bundle_bytes == SIGNED_ARCHIVE, "a modified bundle passed signature verification"
    try:
        bundle = unpack_bundle(bundle_bytes)
    except BundleRejectedError:
        return
    assert unpack_bundle(pack_bundle(bundle)) == bundle


def write_seed_corpus(corpus_directory):
    corpus_directory.mkdir(parents=True, exist_ok=True)
    members = dict(read_zip_entries(ARCHIVE))
    (corpus_directory / "signed").write_bytes(b"\0" + SIGNED_ARCHIVE)
    for index, member_name in enumerate(TARGET_MEMBERS):
        (corpus_directory / f"seed-{index}").write_bytes(bytes([index]) + members.get(member_name, ARCHIVE))


if __name__ == "__main__":
    write_seed_corpus(Path(sys.argv[1]))
    atheris.Setup(sys.argv, fuzz_one_input)
    atheris.Fuzz()
