import io
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization

from tests.bundle.builders import PRIVATE_KEY


def test_keygen_creates_private_key_with_mode_0600(cli):
    assert Path("fleet.key").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("existing_file", "removed_file"), [("fleet.key", "fleet.pub"), ("fleet.pub", "fleet.key")]
)
def test_keygen_does_not_overwrite_either_key_file(cli, existing_file, removed_file):
    original_bytes = Path(existing_file).read_bytes()
    Path(removed_file).unlink()
    assert cli("bundle keygen fleet").has_error(2, "never overwritten")
    assert Path(existing_file).read_bytes() == original_bytes
    assert not Path(removed_file).exists()


@pytest.mark.parametrize("output_file", ["fleet.key", "fleet.pub", "other.key"])
def test_sign_does_not_overwrite_key_file(cli, bundle_signer, output_file):
    bundle_signer(2)
    cli("bundle keygen other")
    original_bytes = Path(output_file).read_bytes()
    assert cli(f"bundle sign 2.hsb --key fleet.key --out {output_file}").has_error(2, output_file)
    assert Path(output_file).read_bytes() == original_bytes


def test_wrong_file_type_reports_specific_error(cli, bundle_signer):
    bundle_signer(2)
    Path("two.pub").write_bytes(Path("fleet.pub").read_bytes() * 2)
    assert cli("bundle sign 2.hsb --key fleet.pub --out x.hsb").has_error(2, "not an Ed25519 private key")
    assert cli("bundle sign fleet.pub --key fleet.key --out x.hsb").has_error(2, "not a bundle")
    assert cli("bundle trust add fleet.key").has_error(2, "is a private key")
    assert cli("bundle trust add 2.hsb").has_error(2, "not an Ed25519 public key")
    assert cli("bundle trust add two.pub").has_error(2, "multiple keys")


def test_sign_prompts_for_passphrase_of_encrypted_key(cli, bundle_signer, monkeypatch):
    bundle_signer(2)
    encryption = serialization.BestAvailableEncryption(b"secret")
    pem = PRIVATE_KEY.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption)
    Path("encrypted.key").write_bytes(pem)
    passphrases = iter(["wrong", "secret"])
    monkeypatch.setattr("click.prompt", lambda *_, **__: next(passphrases))
    assert cli("bundle sign 2.hsb --key encrypted.key --out x.hsb").has_error(2, "passphrase")
    assert cli("bundle sign 2.hsb --key encrypted.key --out x.hsb").exit_code == 0


def test_trust_adds_lists_and_removes_keys_by_name_id_or_file(cli):
    assert "No key" in cli("bundle trust list").stdout
    for name in "fleet", "second", "third":
        cli(f"bundle keygen {name}")
        cli(f"bundle trust add {name}.pub")
    trusted_keys = cli("bundle trust list --json").json
    assert [key["name"] for key in trusted_keys] == ["fleet", "second", "third"]
    for key_reference in "fleet", trusted_keys[1]["key"], "third.pub":
        assert cli(f"bundle trust remove {key_reference}").exit_code == 0
    assert cli("bundle trust list --json").json == []
    assert cli("bundle trust remove fleet").has_error(2, "not a trusted key")


def test_trust_remove_rejects_ambiguous_name(cli, monkeypatch):
    cli("bundle keygen next")
    cli("bundle trust add fleet.pub")
    pem = io.BytesIO(Path("next.pub").read_bytes())
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(pem))
    assert cli("bundle trust add - --name fleet").exit_code == 0
    assert cli("bundle trust remove fleet").has_error(2, "2 keys")


def test_trust_remove_revokes_pinned_key(cli, bundle_signer):
    bundle_signer(2)
    cli("bundle install 2.hsb --trust fleet.pub")
    assert "release 2, which will no longer run" in cli("bundle trust remove fleet.pub").stdout
    assert cli("bundle show --json").json["bundles"][0]["problem"].startswith("untrusted")
