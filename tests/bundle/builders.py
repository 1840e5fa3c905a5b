"""Bundle builders and key pairs for tests."""

import hashlib
import io
import json
import warnings
import zipfile

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from msgspec.structs import replace

from haulsense_bundle.archive import BUILT_IN_BUNDLE_PATH, MANIFEST_NAME, pack_bundle, read_bundle
from haulsense_bundle.contents import Bundle, Network, Svm
from haulsense_bundle.signing import sign_bundle

PRIVATE_KEY, OTHER_PRIVATE_KEY = Ed25519PrivateKey.generate(), Ed25519PrivateKey.generate()
PUBLIC_KEY, OTHER_PUBLIC_KEY = (
    key.public_key().public_bytes_raw() for key in (PRIVATE_KEY, OTHER_PRIVATE_KEY)
)

_NETWORK = Network(b"model", ["a", "b"], [0.0, -1.0], [1.0, 1.0], {"window_m": 5.0}, [[0.5, 0.0]], [[1, -2]])
_SVM = Svm([0, 1], 0.5, [1, 1], [[1, -2], [3, 4]], [[1.0, -1.0]], [0.0], [0])
# Passes format validation, but contains no loadable TFLite model.
MINIMAL_BUNDLE = Bundle(7, _NETWORK, _NETWORK, _SVM, {"cycle": {"seed": 1}}, {"cycle": {"accuracy": 0.5}})


def build_runnable_bundle(release):
    return replace(read_bundle(BUILT_IN_BUNDLE_PATH), release=release)


def build_signed_bundle(release, key=PRIVATE_KEY):
    return sign_bundle(pack_bundle(build_runnable_bundle(release)), key)


def build_bundle_with_bad_reference_output(release):
    """Build a bundle that fails its self-test: one value of the last reference output is off by 64."""
    bundle = build_runnable_bundle(release)
    *rows, (first_output, *other_outputs) = bundle.encoder.reference_outputs
    return replace(
        bundle,
        encoder=replace(bundle.encoder, reference_outputs=[*rows, [first_output ^ 64, *other_outputs]]),
    )


def read_zip_entries(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return [(name, archive.read(name)) for name in archive.namelist()]


def build_zip(entries, compression=zipfile.ZIP_STORED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive, warnings.catch_warnings(action="ignore"):
        for name, content in entries:
            archive.writestr(name, content)
    return buffer.getvalue()


def replace_member(data, name, content):
    """Return the archive `data` with member `name` set to `content` and its manifest entry updated."""
    members = dict(read_zip_entries(data))
    manifest = json.loads(members[MANIFEST_NAME])
    manifest["members"][name] = {"length": len(content), "sha256": hashlib.sha256(content).hexdigest()}
    return build_zip((members | {MANIFEST_NAME: json.dumps(manifest), name: content}).items())


def get_startup_status(state_dir):
    """Return the bundle status that a daemon would report at startup with `state_dir`."""
    from haulsense.daemon.updates import BundleUpdater

    with BundleUpdater(state_dir) as updates:
        return updates.status
