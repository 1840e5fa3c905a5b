"""Shows and rolls back the slots of a gateway."""

from haulsense.deployment.responses import GatewayResult, StoreSummary, decode_active_bundle
from haulsense.deployment.ssh import SshOptions, run_remote


class StoreResult(GatewayResult):
    store: StoreSummary | None


class RollbackResult(GatewayResult):
    rolled_back: int | None = None  # the release that was active; None if nothing changed


def query_store(host: str, options: SshOptions) -> StoreResult:
    output = run_remote(host, options, ["bundle", "show", "--json"], with_status=True)
    store = output.decode_json(StoreSummary)
    error = output.error or (None if store and store.bundles else "'bundle show --json' printed no slots")
    return StoreResult(host, decode_active_bundle(output), error, None if error else store)


def roll_back_gateway(
    host: str, options: SshOptions, release: int | None, to_built_in: bool
) -> RollbackResult:
    """Roll back if a bundle is installed and, unless `release` is None, has that release number."""
    result = query_store(host, options)
    if result.store is None:
        return RollbackResult(host, result.running, result.error)
    active_slot = result.store.bundles[0]
    if active_slot.slot == "built-in" or release not in (None, active_slot.release):
        return RollbackResult(host, result.running, None)
    flags = ["--built-in"] if to_built_in else []
    if result.store.history is not None:  # repeats the check under the store's lock; not in release 0.1.0
        flags.append(f"--release={active_slot.release}")
    output = run_remote(host, options, ["bundle", "rollback", *flags], with_status=True)
    return RollbackResult(
        host, decode_active_bundle(output), output.error, None if output.error else active_slot.release
    )
