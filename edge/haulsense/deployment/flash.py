"""Installs a bundle on a gateway, and queries which bundle is then active."""

from typing import NamedTuple

from haulsense.deployment.ssh import RemoteOutput, SshOptions, run_remote
from haulsense_bundle.errors import WithdrawnError
from haulsense_bundle.retention import BundleId


class FlashRequest(NamedTuple):
    bundle_bytes: bytes
    bundle_id: BundleId
    allow_withdrawn: bool


def flash_gateway(host: str, options: SshOptions, request: FlashRequest) -> RemoteOutput:
    def run_install(*flags: str) -> RemoteOutput:
        subcommand = ["bundle", "install", "-", *flags]
        return run_remote(host, options, subcommand, input_bytes=request.bundle_bytes, with_status=True)

    output = run_install()
    # Release 0.1.0 has no such option, so only a gateway that reports this rejection receives it.
    if request.allow_withdrawn and f"rejected, {WithdrawnError.reason}:" in (output.error or ""):
        return run_install("--allow-withdrawn")
    return output
