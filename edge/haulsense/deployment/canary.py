"""Flashes a canary gateway and evaluates its trial.

The gateway holds all of the state, so a later run continues where an earlier one stopped.
"""

from enum import StrEnum

from haulsense.cycle.gears import MIN_MOVING_SPEED_KMH
from haulsense.cycle.recogniser import SPEED_SIGNALS
from haulsense.deployment.flash import FlashRequest, flash_gateway
from haulsense.deployment.responses import ActiveBundle, HealthResponse
from haulsense.deployment.ssh import RemoteOutput, SshOptions, run_remote
from haulsense_bundle.retention import BundleId


class TrialState(StrEnum):
    PENDING = "pending"
    PASSED = "passed"
    FAILED = "failed"


class Canary:
    def __init__(self, host: str, options: SshOptions, request: FlashRequest) -> None:
        self.host, self._options, self._request = host, options, request
        self.state, self.reason = TrialState.PENDING, ""
        self.running: ActiveBundle | None = None
        self.error: str | None = None
        self._is_installed = False

    def update_state(self) -> None:
        """Query the gateway, and install the bundle unless an earlier call did."""
        output = run_remote(self.host, self._options, [], with_status=True)
        if not self._is_installed and not output.error and not self._has_legacy_failed_trial(output):
            # Also if the release is active: a successful install proves that it is the same bundle.
            output = flash_gateway(self.host, self._options, self._request)
            self._is_installed = not output.error
        health = output.decode_json(HealthResponse)
        self.running, self.error = health.bundle if health else None, output.error
        if output.error:
            self.state = TrialState.PENDING if output.is_unreachable else TrialState.FAILED
            self.reason = output.error
        else:
            self.state, self.reason = evaluate_trial(health, self._request.bundle_id)

    def _has_legacy_failed_trial(self, output: RemoteOutput) -> bool:
        """Release 0.1.0 would reinstall a bundle that failed its trial, and erase the reason."""
        health = output.decode_json(HealthResponse)
        if health is None or health.bundle.sha256 or self._request.allow_withdrawn:
            return False
        return (health.bundle.failed_trial or "").startswith(f"release {self._request.bundle_id.release} ")


def evaluate_trial(health: HealthResponse | None, bundle_id: BundleId) -> tuple[TrialState, str]:
    """Return the state of the trial of `bundle_id`, which was installed on the gateway, and the reason."""
    if health is None:
        return TrialState.PENDING, "no daemon responds, so no trial is running"
    bundle = health.bundle
    is_same_bundle = bundle.release == bundle_id.release and bundle.sha256 in (None, bundle_id.sha256)
    if bundle.source != "installed" or not is_same_bundle:
        return TrialState.FAILED, bundle.failed_trial or bundle.fault or "it was rolled back or replaced"
    if bundle.on_trial:
        return TrialState.PENDING, "the truck has not driven long enough with it"
    if bundle.sha256 is None and not _is_moving(health):
        return TrialState.PENDING, (
            "haulsense 0.1.0 cannot prove a trial while moving, because it counts any speed above 0; "
            "repeat while this truck drives, or upgrade the gateway"
        )
    return TrialState.PASSED, "it ran while the truck moved"


def _is_moving(health: HealthResponse) -> bool:
    speeds_kmh = (health.inputs[name].value for name in SPEED_SIGNALS if name in health.inputs)
    return next((speed for speed in speeds_kmh if speed is not None), 0.0) >= MIN_MOVING_SPEED_KMH
