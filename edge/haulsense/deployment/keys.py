"""Adds, removes and lists the trusted keys of a gateway."""

import re

import msgspec

from haulsense.deployment.responses import TrustedKey
from haulsense.deployment.ssh import RemoteOutput, SshOptions, run_remote
from haulsense_bundle.keys import encode_public_key

# Release 0.1.0 has no --json for `trust add` and `trust remove`, and prints the same lines.
_MESSAGE_PATTERN = re.compile(
    r"^(?:Trusting key|No longer trusting key|It signed the) [^\r\n]*", re.MULTILINE
)


class KeyChangeResult(msgspec.Struct):
    host: str
    message: str
    error: str | None


class KeyListResult(msgspec.Struct):
    host: str
    keys: list[TrustedKey] | None
    error: str | None


def add_remote_key(host: str, options: SshOptions, public_key: bytes, name: str) -> KeyChangeResult:
    subcommand = ["bundle", "trust", "add", "-", f"--name={name}"]
    return _build_result(
        host, run_remote(host, options, subcommand, input_bytes=encode_public_key(public_key))
    )


def remove_remote_key(host: str, options: SshOptions, key_reference: str) -> KeyChangeResult:
    return _build_result(
        host, run_remote(host, options, ["bundle", "trust", "remove"], operands=[key_reference])
    )


def list_remote_keys(host: str, options: SshOptions) -> KeyListResult:
    output = run_remote(host, options, ["bundle", "trust", "list", "--json"])
    keys = output.decode_json(list[TrustedKey])
    error = output.error or ("'bundle trust list --json' printed no list" if keys is None else None)
    return KeyListResult(host, keys, error)


def _build_result(host: str, output: RemoteOutput) -> KeyChangeResult:
    message = " ".join(_MESSAGE_PATTERN.findall(output.stdout))
    return KeyChangeResult(host, message, output.error or (None if message else "it confirmed no change"))
