"""`haulsense bundle`: one module per subcommand."""

import click

from haulsense.cli.bundle import flash, install, keygen, rollback, show, sign, trust, verify


@click.group("bundle")
def run_command() -> None:
    """Sign, check, install and flash model bundles."""


for subcommand in (
    keygen.run_keygen,
    sign.run_sign,
    verify.run_verify,
    show.run_show,
    trust.manage_trusted_keys,
    install.run_install,
    rollback.run_rollback,
    flash.run_flash,
):
    run_command.add_command(subcommand)
