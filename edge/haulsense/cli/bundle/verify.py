"""`haulsense bundle verify`"""

from pathlib import Path

import click

from haulsense.cli.bundle.key_files import trust_option
from haulsense.cli.bundle.validation import validate_models
from haulsense.cli.options import PATH_TYPE, json_option, print_json, state_dir_option
from haulsense.errors import CheckFailedError, convert_bundle_errors
from haulsense_bundle.archive import read_bundle_bytes, unpack_bundle
from haulsense_bundle.signing import format_key_id, verify_signature
from haulsense_bundle.store import BundleStore


@click.command("verify")
@click.argument("bundle_path", metavar="BUNDLE", type=PATH_TYPE)
@trust_option
@state_dir_option
@json_option
def run_verify(bundle_path: Path, trusted_keys: list[bytes], state_dir: Path, as_json: bool) -> None:
    """Verify a bundle's signature and run its self-test."""
    with convert_bundle_errors(bundle_path, CheckFailedError):
        data = read_bundle_bytes(bundle_path)
        signer_key_id = format_key_id(
            verify_signature(data, trusted_keys or BundleStore(state_dir).keyring.read_keys())
        )
        release = validate_models(unpack_bundle(data))
    if as_json:
        print_json({"release": release, "key": signer_key_id})
    else:
        click.echo(
            f"Release {release} is signed by trusted key {signer_key_id}, and passes its self-test here."
        )
