"""`haulsense bundle flash`"""

import time
from pathlib import Path

import click

from haulsense.cli.bundle.gateways import (
    HOST_HELP,
    GatewayOptions,
    add_gateway_options,
    format_running_bundle,
    hosts_argument,
    raise_on_failures,
)
from haulsense.cli.bundle.install import allow_withdrawn_option
from haulsense.cli.options import PATH_TYPE, json_option, print_json
from haulsense.cli.terminal import print_table
from haulsense.deployment.canary import Canary, TrialState
from haulsense.deployment.flash import FlashRequest, flash_gateway
from haulsense.deployment.responses import GatewayResult, decode_active_bundle
from haulsense.errors import CheckFailedError, convert_bundle_errors
from haulsense_bundle.archive import read_bundle_bytes, unpack_bundle
from haulsense_bundle.envelope import compute_digest, split_signature
from haulsense_bundle.retention import BundleId
from haulsense_bundle.signing import verify_signature

CANARY_POLL_INTERVAL_S = 15.0


class CanaryResult(GatewayResult):
    trial: TrialState
    reason: str


@click.command("flash", epilog=HOST_HELP)
@click.argument("bundle_path", metavar="BUNDLE", type=PATH_TYPE)
@hosts_argument
@click.option(
    "--canary",
    "canary_hosts",
    multiple=True,
    metavar="HOST",
    help="Flash HOST first, and the others only after it has passed its trial. May be repeated.",
)
@click.option(
    "--wait",
    "wait_s",
    type=click.IntRange(0, 31 * 86_400),
    default=0,
    show_default=True,
    metavar="S",
    help="Seconds to wait for the canaries. After that, the same command continues the roll-out.",
)
@allow_withdrawn_option
@add_gateway_options
@click.option("--state-dir", metavar="D", help="State directory on the gateways, if not the default.")
@json_option
def run_flash(
    bundle_path: Path,
    hosts: tuple[str, ...],
    canary_hosts: tuple[str, ...],
    wait_s: int,
    allow_withdrawn: bool,
    gateways: GatewayOptions,
    state_dir: str | None,
    as_json: bool,
) -> None:
    """Install a signed bundle on gateways over ssh."""
    if not (all_hosts := gateways.list_hosts([*canary_hosts, *hosts])):
        raise click.UsageError("Specify a HOST or --hosts.")
    if wait_s and not canary_hosts:
        raise click.UsageError("--wait requires --canary.")
    request = _read_request(bundle_path, allow_withdrawn)
    canaries = [Canary(host, gateways.ssh, request) for host in all_hosts if host in canary_hosts]
    other_hosts = [host for host in all_hosts if host not in canary_hosts]
    canary_results = _run_canaries(canaries, gateways, wait_s)
    has_passed = all(canary.state is TrialState.PASSED for canary in canaries)
    flashed_hosts, skipped_hosts = (other_hosts, []) if has_passed else ([], other_hosts)

    def flash_host(host: str) -> GatewayResult:
        output = flash_gateway(host, gateways.ssh, request)
        return GatewayResult(host, decode_active_bundle(output), output.error)

    results = [*canary_results, *gateways.run_jobs("Flashing", flash_host, flashed_hosts)]
    release = request.bundle_id.release
    if as_json:
        print_json({"release": release, "gateways": results, "skipped": skipped_hosts})
    else:
        rows = [
            (result.host, format_running_bundle(result), _format_result(result, release))
            for result in results
        ]
        print_table(("Gateway", "Running", "Result"), rows)
    if not has_passed:
        raise CheckFailedError(_format_stop_reason(canaries, len(skipped_hosts)))
    raise_on_failures(results)


def _read_request(bundle_path: Path, allow_withdrawn: bool) -> FlashRequest:
    with convert_bundle_errors(bundle_path, CheckFailedError):
        data = read_bundle_bytes(bundle_path)
        signature = split_signature(data)[1]
        # Check integrity only; each gateway verifies the key against its own keyring.
        verify_signature(data, [signature.public_key] if signature else [])
        return FlashRequest(
            data, BundleId(unpack_bundle(data).release, compute_digest(data)), allow_withdrawn
        )


def _run_canaries(canaries: list[Canary], gateways: GatewayOptions, wait_s: float) -> list[CanaryResult]:
    """Poll until all `canaries` have passed, one has failed, or `wait_s` has elapsed."""
    deadline_s = time.monotonic() + wait_s
    pending_canaries, reported_hosts = canaries, ""
    while pending_canaries:
        gateways.run_jobs("Canaries", Canary.update_state, pending_canaries)
        pending_canaries = [canary for canary in canaries if canary.state is TrialState.PENDING]
        remaining_s = deadline_s - time.monotonic()
        if not pending_canaries or remaining_s <= 0 or _join_hosts(canaries, TrialState.FAILED):
            break
        if (pending_hosts := _join_hosts(canaries, TrialState.PENDING)) != reported_hosts:
            click.echo(f"Waiting up to {remaining_s:.0f} s for the trial on {pending_hosts}", err=True)
            reported_hosts = pending_hosts
        time.sleep(min(CANARY_POLL_INTERVAL_S, remaining_s))
    return [
        CanaryResult(canary.host, canary.running, canary.error, canary.state, canary.reason)
        for canary in canaries
    ]


def _join_hosts(canaries: list[Canary], state: TrialState) -> str:
    return " ".join(canary.host for canary in canaries if canary.state is state)


def _format_result(result: GatewayResult, release: int) -> str:
    if isinstance(result, CanaryResult):
        return f"canary {result.trial}: {result.reason}"
    return result.error or f"installed release {release}"


def _format_stop_reason(canaries: list[Canary], skipped_count: int) -> str:
    skipped_description = f"{skipped_count} other {'gateway was' if skipped_count == 1 else 'gateways were'}"
    if failed_hosts := _join_hosts(canaries, TrialState.FAILED):
        return f"the roll-out failed on {failed_hosts}, so {skipped_description} not flashed"
    return (
        f"the trial is pending on {_join_hosts(canaries, TrialState.PENDING)}, so {skipped_description} "
        "not flashed; repeat this command later, or add --wait S"
    )
