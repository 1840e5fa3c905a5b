import io
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from msgspec.structs import replace

from haulsense_bundle.archive import (
    BUILT_IN_BUNDLE_PATH,
    MANIFEST_NAME,
    MAX_BUNDLE_BYTES,
    pack_bundle,
    read_bundle,
    unpack_bundle,
)
from haulsense_bundle.errors import IncompatibleError, IntegrityError, MalformedError, OversizedError
from haulsense_bundle.keys import decode_private_key, generate_key_pair
from haulsense_bundle.signing import sign_bundle
from tests.bundle.builders import MINIMAL_BUNDLE, build_zip, read_zip_entries, replace_member

SAMPLE_DIRECTORY = Path(__file__).with_name("samples") / "v1"
ARCHIVE = pack_bundle(MINIMAL_BUNDLE)


def build_archive_with_manifest(**overrides):
    manifest = json.loads(dict(read_zip_entries(ARCHIVE))[MANIFEST_NAME])
    return replace_member(ARCHIVE, MANIFEST_NAME, json.dumps(manifest | overrides).encode())


def test_pack_and_unpack_round_trip():
    assert unpack_bundle(ARCHIVE) == MINIMAL_BUNDLE


def test_format_version_1_round_trips_byte_identically():
    (bundle_path,) = SAMPLE_DIRECTORY.glob("bundles/*.hsb")
    assert read_bundle(bundle_path) == MINIMAL_BUNDLE
    assert bundle_path.read_bytes().startswith(ARCHIVE)


def test_built_in_bundle_repacks_byte_identically():
    assert pack_bundle(read_bundle(BUILT_IN_BUNDLE_PATH)) == BUILT_IN_BUNDLE_PATH.read_bytes()


def test_pack_output_is_independent_of_key_order():
    first_bundle, second_bundle = (
        replace(MINIMAL_BUNDLE, scores={"cycle": scores}) for scores in ({"a": 1, "b": 2}, {"b": 2, "a": 1})
    )
    assert pack_bundle(first_bundle) == pack_bundle(second_bundle)


@pytest.mark.parametrize("overrides", [{"format": 2, "new": 1}, {"runtime": {"engine": 2, "inference": "x"}}])
def test_unpack_rejects_newer_format_or_runtime(overrides):
    with pytest.raises(IncompatibleError):
        unpack_bundle(build_archive_with_manifest(**overrides))


@pytest.mark.parametrize("release", [-1, 2**32, "7", 1.5])
def test_unpack_rejects_invalid_release_number(release):
    with pytest.raises(MalformedError, match="release"):
        unpack_bundle(build_archive_with_manifest(release=release))


def test_unpack_rejects_member_hash_mismatch():
    with pytest.raises(IntegrityError):
        unpack_bundle(build_zip((dict(read_zip_entries(ARCHIVE)) | {"cycle.tflite": b"other"}).items()))


def test_unpack_rejects_deeply_nested_json():
    with pytest.raises(MalformedError):
        unpack_bundle(replace_member(ARCHIVE, "cycle.json", b'{"low":' + b"[" * 50_000))


def test_unpack_rejects_too_many_json_containers():
    with pytest.raises(OversizedError):
        unpack_bundle(replace_member(ARCHIVE, "cycle.json", b'{"low":[' + b"[]," * 200_000 + b"[]]}"))


@pytest.mark.parametrize(
    ("model_name", "overrides"),
    [
        ("cycle", {"low": [0.0]}),
        ("cycle", {"high": [0.0, 1.0]}),
        ("cycle", {"high": [float("nan"), 1.0]}),
        ("cycle", {"reference_inputs": [], "reference_outputs": []}),
        ("cycle", {"reference_inputs": [[1.0]]}),
        ("encoder", {"reference_outputs": [[1, 128]]}),
        ("svm", {"classes": [1, 1]}),
        ("svm", {"gamma": 0.0}),
        ("svm", {"support_counts": [3, -1]}),
        ("svm", {"support_vectors": [[1], [2]]}),
        ("svm", {"dual_coefficients": [[1.0]]}),
        ("svm", {"intercepts": []}),
        ("svm", {"reference_classes": []}),
    ],
)
def test_pack_rejects_inconsistent_arrays(model_name, overrides):
    with pytest.raises(MalformedError):
        pack_bundle(
            replace(MINIMAL_BUNDLE, **{model_name: replace(getattr(MINIMAL_BUNDLE, model_name), **overrides)})
        )


def test_pack_rejects_oversized_bundle():
    with pytest.raises(OversizedError):
        pack_bundle(
            replace(MINIMAL_BUNDLE, cycle=replace(MINIMAL_BUNDLE.cycle, tflite=bytes(MAX_BUNDLE_BYTES)))
        )


def test_read_bundle_rejects_unbounded_stream():
    with pytest.raises(OversizedError):
        read_bundle(Path("/dev/zero"))


def test_install_rejects_decompression_bomb_within_memory_limit(tmp_path):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open(MANIFEST_NAME, "w") as member:
            for _ in range(250):
                member.write(bytes(1_000_000))
        for name, content in read_zip_entries(ARCHIVE)[1:]:
            archive.writestr(name, content)
    generate_key_pair(tmp_path / "k.key", tmp_path / "k.pub")
    key = decode_private_key((tmp_path / "k.key").read_bytes(), None)
    # Sign the archive, because signature verification precedes the compression check.
    (tmp_path / "bomb.hsb").write_bytes(sign_bundle(buffer.getvalue(), key))
    ulimit_script = 'ulimit -v 195000 -t 2; exec "$@"'
    command = [
        "bash",
        "-c",
        ulimit_script,
        "-",
        sys.executable,
        "-m",
        "haulsense",
        "bundle",
        "install",
        "bomb.hsb",
    ]
    command += ["--trust", "k.pub", "--state-dir", "state"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, "compressed member" in result.stderr) == (1, True), result.stderr
