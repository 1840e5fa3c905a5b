"""Waits for the daemon to apply an install or a rollback, and reports its running bundle."""

import time
from typing import Any

import click
import msgspec

from haulsense.cli.bundle.slot_table import print_store_summary, read_store_summary
from haulsense.cli.options import print_json
from haulsense.daemon.status_socket import query_health
from haulsense.deployment.responses import StoreSummary
from haulsense.errors import CheckFailedError
from haulsense_bundle.store import BundleStore

ACTIVATION_TIMEOUT_S = 30.0
POLL_INTERVAL_S = 0.1


def report_change(store: BundleStore, action_description: str, as_json: bool) -> None:
    summary = read_store_summary(store)
    bundle_status = _wait_for_daemon(store, summary)
    if as_json:
        print_json(msgspec.structs.asdict(summary) | {"running": bundle_status})
    else:
        click.echo(f"{action_description} in {summary.state_dir}.")
        print_store_summary(summary)
        if bundle_status:
            click.echo(f"The daemon runs {bundle_status['source']} release {bundle_status['release']}.")
        else:
            click.echo("No daemon responds for this state directory; the change applies when one starts.")
    if summary.failed_trial or (bundle_status and not _has_activated(bundle_status, summary)):
        reason = (
            store.read_index().failed_trial or (bundle_status and bundle_status["fault"]) or "see its log"
        )
        raise CheckFailedError(f"the daemon has not applied this change: {reason}")


def _wait_for_daemon(store: BundleStore, summary: StoreSummary) -> dict[str, Any] | None:
    deadline_s = time.monotonic() + ACTIVATION_TIMEOUT_S
    while True:
        try:
            bundle_status: dict[str, Any] = query_health(store.directory.parent)["bundle"]
        except CheckFailedError:
            return None
        should_stop_polling = (
            summary.bundles[0].problem or store.read_index().failed_trial or time.monotonic() > deadline_s
        )
        if _has_activated(bundle_status, summary) or should_stop_polling:
            return bundle_status
        time.sleep(POLL_INTERVAL_S)


def _has_activated(bundle_status: dict[str, Any], summary: StoreSummary) -> bool:
    active_slot = summary.bundles[0]
    is_built_in = active_slot.slot == "built-in"
    is_same_release = (bundle_status["release"], bundle_status["source"] == "built-in") == (
        active_slot.release,
        is_built_in,
    )
    # A daemon of release 0.1.0 reports no hash, and one of another version has another built-in bundle.
    return is_same_release and (is_built_in or bundle_status.get("sha256") in (None, active_slot.sha256))
