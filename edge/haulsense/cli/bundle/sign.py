"""`haulsense bundle sign`"""

from pathlib import Path

import click

from haulsense.cli.bundle.key_files import is_key_file, read_private_key
from haulsense.cli.options import PATH_TYPE, force_option
from haulsense.cli.output_types import BUNDLE
from haulsense.errors import InputError, convert_bundle_errors
from haulsense.files import open_output_file, validate_output
from haulsense.formatting import sanitise_text
from haulsense_bundle.archive import read_bundle_bytes, unpack_bundle
from haulsense_bundle.signing import format_key_id, sign_bundle


@click.command("sign")
@click.argument("bundle_path", metavar="BUNDLE", type=PATH_TYPE)
@click.option("--key", "key_path", type=PATH_TYPE, required=True, metavar="NAME.key", help="The private key.")
@click.option(
    "--out",
    "output_path",
    type=PATH_TYPE,
    required=True,
    metavar="SIGNED.hsb",
    help="The signed bundle to write.",
)
@click.option(
    "--allow-quick", is_flag=True, help="Sign a bundle from 'train --quick', e.g. for a test bench."
)
@force_option
def run_sign(bundle_path: Path, key_path: Path, output_path: Path, allow_quick: bool, force: bool) -> None:
    """Sign a bundle, replacing any existing signature."""
    if is_key_file(output_path):
        raise InputError(f"{output_path} is a key file, and keys are never overwritten; choose another --out")
    validate_output(output_path, BUNDLE, force)
    with convert_bundle_errors(bundle_path):
        data = read_bundle_bytes(bundle_path)
        bundle = unpack_bundle(data)
    quick_pipelines = [name for name, training in bundle.training.items() if training.get("quick")]
    if quick_pipelines and not allow_quick:
        raise InputError(
            f"{bundle_path} is not fit for a truck: 'train --quick' made its "
            f"{sanitise_text(' and '.join(quick_pipelines))} model{'s' * (len(quick_pipelines) > 1)}; "
            "train without --quick, or sign it for a test bench with --allow-quick"
        )
    private_key = read_private_key(key_path)
    with open_output_file(output_path) as file:
        file.write(sign_bundle(data, private_key))
    key_id = format_key_id(private_key.public_key().public_bytes_raw())
    click.echo(f"Signed release {bundle.release} with key {key_id}: {output_path}")
