"""A command class for subcommands with --junit."""

from pathlib import Path

import click

from haulsense.junit import build_junit_type, record_junit_errors


class JunitCommand(click.Command):
    """Replaces an earlier JUnit file after a usage error, which precedes the command's own handling."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        path = _find_junit_path(args)
        try:
            return super().parse_args(ctx, args)
        except click.UsageError:
            command = f"haulsense {self.name}"
            if not (path and path.is_file() and build_junit_type(command).matches_content(path)):
                raise
            with record_junit_errors(path, command):
                raise


def _find_junit_path(arguments: list[str]) -> Path | None:
    path = None
    for argument, next_argument in zip(arguments, [*arguments[1:], ""], strict=False):
        name, separator, value = argument.partition("=")
        if name == "--junit":
            path = Path(value if separator else next_argument)
    return path
