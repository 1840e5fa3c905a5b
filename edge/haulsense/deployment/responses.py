"""The JSON output of a gateway's `status` and `bundle` subcommands, in release 0.1.0 and later."""

import msgspec

from haulsense.deployment.ssh import RemoteOutput
from haulsense_bundle.slots import HistoryEntry


class ActiveBundle(msgspec.Struct):
    release: int
    source: str
    on_trial: bool
    fault: str | None = None
    failed_trial: str | None = None
    sha256: str | None = None  # None from release 0.1.0


class InputSignal(msgspec.Struct):
    value: float | None = None


class HealthResponse(msgspec.Struct):
    bundle: ActiveBundle
    inputs: dict[str, InputSignal] = {}


class SlotSummary(msgspec.Struct):
    slot: str
    release: int
    on_trial: bool = False
    problem: str | None = None
    sha256: str | None = None  # None from release 0.1.0


class StoreSummary(msgspec.Struct):
    state_dir: str
    bundles: list[SlotSummary]  # in the daemon's fallback order
    failed_trial: str | None
    built_in_file: str
    history: list[HistoryEntry] | None = None  # oldest first; None from release 0.1.0


class TrustedKey(msgspec.Struct):
    key: str
    name: str


class GatewayResult(msgspec.Struct):
    host: str
    running: ActiveBundle | None  # None if no daemon responded
    error: str | None


def decode_active_bundle(output: RemoteOutput) -> ActiveBundle | None:
    health = output.decode_json(HealthResponse)
    return health.bundle if health else None
