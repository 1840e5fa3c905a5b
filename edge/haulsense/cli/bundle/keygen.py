"""`haulsense bundle keygen`"""

from pathlib import Path

import click

from haulsense.errors import InputError
from haulsense_bundle.keys import generate_key_pair
from haulsense_bundle.signing import format_key_id


@click.command("keygen")
@click.argument("name")
def run_keygen(name: str) -> None:
    """Generate a key pair, NAME.key and NAME.pub."""
    private_path, public_path = Path(f"{name}.key"), Path(f"{name}.pub")
    try:
        public_key = generate_key_pair(private_path, public_path)
    except FileExistsError as error:
        raise InputError(
            f"{error.filename} exists, and keys are never overwritten; choose another name"
        ) from error
    click.echo(f"Generated key {format_key_id(public_key)}.")
    click.echo(
        f"{private_path} is the signing key: keep it secret, back it up, and do not copy it to gateways."
    )
    click.echo(f"Install {public_path} on each gateway: haulsense bundle trust add {public_path} HOST...")
