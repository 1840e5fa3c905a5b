from pathlib import Path

import pytest
from msgspec.structs import replace

from haulsense_bundle.archive import BUILT_IN_BUNDLE_PATH, MAX_BUNDLE_BYTES, pack_bundle
from tests.bundle.builders import (
    build_bundle_with_bad_reference_output,
    build_runnable_bundle,
    get_startup_status,
)


def build_incompatible_bundle(release):
    bundle = build_runnable_bundle(release)
    return replace(bundle, cycle=replace(bundle.cycle, feature_names=["x"] * len(bundle.cycle.low)))


@pytest.fixture
def invalid_bundles(cli, bundle_signer):
    cli("bundle keygen untrusted")
    cli("bundle trust add fleet.pub")
    bundle_signer(4, 5, 6)
    bundle_signer(7, key_name="untrusted")
    bundle_signer(8, build_bundle=build_incompatible_bundle)
    bundle_signer(9, build_bundle=build_bundle_with_bad_reference_output)
    valid_bytes = Path("6.hsb").read_bytes()
    Path("altered.hsb").write_bytes(valid_bytes.replace(b'"release": 6', b'"release": 7'))
    Path("truncated.hsb").write_bytes(valid_bytes[:-300])
    Path("oversized.hsb").write_bytes(bytes(MAX_BUNDLE_BYTES) + valid_bytes)


def test_rejection_reports_reason_and_leaves_store_unchanged(cli, invalid_bundles):
    cli("bundle install 5.hsb")
    initial_files = {path: path.read_bytes() for path in Path("state/bundles").iterdir()}
    for file_name, reason in {
        "6-unsigned.hsb": "unsigned",
        "7.hsb": "untrusted",
        "altered.hsb": "altered",
        "oversized.hsb": "oversized",
        "truncated.hsb": "malformed",
        "8.hsb": "incompatible",
        "9.hsb": "self-test failed",
    }.items():
        for subcommand in "install", "verify":
            assert cli(f"bundle {subcommand} {file_name}").has_error(
                1, f"{file_name} is rejected, {reason}: "
            )
    assert cli("bundle install 4.hsb").has_error(1, "rejected, older: ")
    assert cli("bundle install missing.hsb").has_error(2, "missing.hsb")
    assert {path: path.read_bytes() for path in Path("state/bundles").iterdir()} == initial_files


def test_replay_accepts_unsigned_bundle_and_rejects_invalid_bundles(cli, invalid_bundles):
    Path("drive.log").write_text(
        "".join(f"({frame_index / 10:.6f}) can0 18FEF100#FF0032FFFFFFFFFF\n" for frame_index in range(30))
    )
    assert cli("replay drive.log --bundle 6-unsigned.hsb").exit_code == 0
    for file_name in "altered.hsb", "truncated.hsb", "oversized.hsb", "8.hsb", "9.hsb", "drive.log":
        assert cli(f"replay drive.log --bundle {file_name}").has_error(2, f"{file_name} is rejected")


def test_built_in_bundle_passes_sign_verify_and_install(cli, tmp_path):
    assert cli(f"bundle sign '{BUILT_IN_BUNDLE_PATH}' --key fleet.key --out signed.hsb").exit_code == 0
    assert cli("bundle verify signed.hsb --trust fleet.pub").exit_code == 0
    assert not Path("state").exists()
    assert cli("bundle install signed.hsb --trust fleet.pub").exit_code == 0
    assert get_startup_status(tmp_path / "state").source == "installed"


def test_rollback_removes_one_slot_per_call(cli, bundle_signer):
    bundle_signer(4, 5)
    for release in 4, 5:
        cli(f"bundle install {release}.hsb --trust fleet.pub")
    assert [entry["release"] for entry in cli("bundle show --json").json["bundles"][:2]] == [5, 4]
    assert "Rolled back to release 4" in cli("bundle rollback").stdout
    assert "Rolled back to the built-in" in cli("bundle rollback").stdout
    assert cli("bundle rollback").has_error(1, "nothing to roll back")


def test_show_prints_history_and_withdrawn_release_needs_option(cli, bundle_signer):
    bundle_signer(5)
    cli("bundle install 5.hsb --trust fleet.pub")
    assert cli("bundle rollback --release 4").has_error(1, "release 4 is not active")
    assert cli("bundle rollback --release 5").exit_code == 0
    sha256 = cli("bundle show 5-unsigned.hsb --json").json["sha256"]
    assert f"UTC        5  {sha256[:16]}  rolled back" in cli("bundle show").stdout
    assert cli("bundle install 5.hsb --trust fleet.pub").has_error(1, "withdrawn: release 5 was rolled back")
    assert cli("bundle install 5.hsb --trust fleet.pub --allow-withdrawn").exit_code == 0


def test_sign_rejects_quick_model_unless_allowed(cli):
    training = {"cycle": {"quick": False}, "adhesion": {"quick": True}}
    Path("quick.hsb").write_bytes(pack_bundle(replace(build_runnable_bundle(2), training=training)))
    command_line = "bundle sign quick.hsb --key fleet.key --out signed.hsb"
    assert cli(f"{command_line} --force").has_error(2, "'train --quick' made its adhesion model;")
    assert not Path("signed.hsb").exists()
    assert cli(f"{command_line} --allow-quick").exit_code == 0


def test_rollback_rejects_corrupt_fallback(cli, bundle_signer, tmp_path):
    bundle_signer(4, 5)
    for release in 4, 5:
        cli(f"bundle install {release}.hsb --trust fleet.pub")
    next(Path("state/bundles").glob("4-*")).write_bytes(b"")
    assert cli("bundle rollback").has_error(1, "release 4 cannot run")
    assert get_startup_status(tmp_path / "state").release == 5
    assert cli("bundle rollback --built-in").exit_code == 0
    assert get_startup_status(tmp_path / "state").source == "built-in"


def test_show_prints_metadata_and_sanitises_control_characters(cli, bundle_signer):
    bundle_signer(
        4,
        build_bundle=lambda release: replace(
            build_runnable_bundle(release), scores={"cycle": {"note": "\x1b[2Jall", "f1": 0.5}}
        ),
    )
    output = cli("bundle show 4.hsb").stdout
    assert all(
        substring in output
        for substring in ("Release 4", "signed by key", "encoder.tflite", "cycle.f1", "?[2Jall")
    )
    description = cli("bundle show 4-unsigned.hsb --json").json
    assert (description["release"], description["claimed_key"], description["scores"]["cycle"]["f1"]) == (
        4,
        None,
        0.5,
    )
