"""Options and JSON output shared by the subcommands."""

from pathlib import Path

import click
import msgspec

from haulsense.cli.state_directory import get_default_state_dir

PATH_TYPE = click.Path(path_type=Path)

config_option = click.option(
    "--config", "config_path", type=PATH_TYPE, metavar="F.toml", help="Configuration file."
)
bundle_option = click.option(
    "--bundle",
    "bundle_path",
    type=PATH_TYPE,
    metavar="B.hsb",
    help="Model bundle, instead of the built-in one.",
)
log_channel_option = click.option(
    "--channel", metavar="C", help="The log's channel.  [default: auto-detected]"
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
force_option = click.option(
    "--force", is_flag=True, help="Overwrite an output file that is not an earlier output of the same type."
)
state_dir_option = click.option(
    "--state-dir",
    type=click.Path(path_type=Path, readable=False),  # `status` needs no access to the directory
    envvar="HAULSENSE_STATE_DIR",
    default=get_default_state_dir,
    metavar="D",
    help="The gateway's bundles, keys, learned state and recordings.",
)


def print_json(result: object) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(result)))
