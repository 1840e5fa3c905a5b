"""Runs haulsense on a gateway with the user's ssh client, and decodes its JSON output."""

import json
import re
import shlex
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import msgspec

_EXIT_COMMAND_NOT_FOUND = 127
_EXIT_SSH_ERROR = 255
_JSON_START_PATTERN = re.compile(r"^[\[{]", re.MULTILINE)


class SshOptions(NamedTuple):
    ssh_command: list[str]
    remote_command: str  # the shell command that runs haulsense on the gateway
    state_dir: str | None
    timeout_s: float


class RemoteOutput(NamedTuple):
    stdout: str
    error: str | None
    is_unreachable: bool = False  # True if the connection failed, so that a retry can succeed

    def decode_json[T](self, document_type: type[T]) -> T | None:
        """Return the last JSON document of `document_type`. A login script may also write to stdout."""
        for match in reversed(list(_JSON_START_PATTERN.finditer(self.stdout))):
            with suppress(ValueError, RecursionError):
                document, _ = json.JSONDecoder().raw_decode(self.stdout, match.start())
                return msgspec.convert(document, document_type)
        return None


def run_remote(
    host: str,
    options: SshOptions,
    subcommand: Sequence[str],
    *,
    operands: Sequence[str] = (),
    input_bytes: bytes = b"",
    with_status: bool = False,
) -> RemoteOutput:
    """Run `subcommand` if it is not empty, and then `status --json` if `with_status` is set.

    One connection runs both, so ssh prompts for a password only once. `status` does not affect `error`.
    """
    state_arguments = [f"--state-dir={options.state_dir}"] if options.state_dir else []

    def format_command(*arguments: str) -> str:
        return f"{options.remote_command} {shlex.join(arguments)}"

    operand_arguments = ["--", *operands] if operands else []
    script = format_command(*subcommand, *state_arguments, *operand_arguments) if subcommand else "true"
    if with_status:
        status_command = format_command("status", "--json", *state_arguments)
        script += f"; exit_status=$?; {status_command} 2>/dev/null; exit $exit_status"
    try:
        result = subprocess.run(
            [*options.ssh_command, "--", host, script],
            input=input_bytes,
            capture_output=True,
            timeout=options.timeout_s,
        )
    except subprocess.TimeoutExpired:
        return RemoteOutput(
            "", f"timed out after {options.timeout_s:g} s; see --timeout", is_unreachable=True
        )
    return RemoteOutput(
        result.stdout.decode(errors="replace"),
        _format_error(result) if result.returncode else None,
        result.returncode == _EXIT_SSH_ERROR,
    )


def _format_error(result: subprocess.CompletedProcess[bytes]) -> str:
    *_, last_line = (
        f"ssh exited with status {result.returncode}",
        *filter(str.strip, result.stderr.decode(errors="replace").splitlines()),
    )
    hint = "; set the gateway's haulsense command with --remote-command" * (
        result.returncode == _EXIT_COMMAND_NOT_FOUND
    )
    return last_line.removeprefix("haulsense: ") + hint
