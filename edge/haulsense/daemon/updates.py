"""Selects the highest-priority loadable bundle in the store, and runs the trial of each new bundle.

    with BundleUpdater(state_dir) as updater:
        engine = build_engine(updater.models, config)
        while running:
            engine.models = updater.poll_models(now_s, is_truck_moving(engine))

Open only one instance per store: a second would interpret the first one's trial marker as a crash.
"""

import logging
import threading
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple, Self

import msgspec

from haulsense.cycle.gears import MIN_MOVING_SPEED_KMH
from haulsense.engine.factory import open_models
from haulsense.engine.model_loading import unpack_models
from haulsense.engine.state_machine import Engine
from haulsense.errors import CheckFailedError, InputError
from haulsense.inference.models import Models
from haulsense_bundle.errors import BundleRejectedError, IncompatibleError, SelfTestError
from haulsense_bundle.slots import Slot, SlotIndex
from haulsense_bundle.store import BundleStore
from haulsense_bundle.trial import TrialMarkers

WATCH_PERIOD_S = 0.5
TRIAL_DURATION_S = 60.0  # of driving, because a parked truck runs no inference
MAX_POLL_INTERVAL_S = 1.0  # a longer interval is a stall, and does not count as trial time
# Exceptions that stop the daemon but are not caused by the bundle.
_NON_BUNDLE_ERRORS = (InputError, CheckFailedError, OSError, KeyboardInterrupt, SystemExit)

log = logging.getLogger(__name__)


class BundleStatus(msgspec.Struct, frozen=True):
    release: int
    source: Literal["installed", "built-in"]
    on_trial: bool = False
    fault: str | None = None  # why the expected bundle is not running
    failed_trial: str | None = None  # why the last install was rolled back; not a health problem
    sha256: str = ""


def is_truck_moving(engine: Engine) -> bool:
    """Apply a threshold, because the speed signal of a parked truck need not be exactly 0."""
    return engine.awake and (engine.driving.speed_kmh or 0.0) >= MIN_MOVING_SPEED_KMH


class _Selection(NamedTuple):
    slot: Slot | None
    models: Models
    status: BundleStatus


class BundleUpdater:
    def __init__(self, state_dir: Path) -> None:
        self._store = BundleStore(state_dir)
        self._trial_markers = TrialMarkers(self._store.directory)
        self._last_store_state: object = None
        self._latest_selection: _Selection | None = None  # written by the watcher, read by `poll_models`
        self._last_poll_s = self._trial_elapsed_s = 0.0
        self._passed_slot: Slot | None = None  # written by `poll_models`, stored by the watcher
        self._active_selection = self._refresh_selection()
        self._stop_event = threading.Event()
        self._watcher_thread = threading.Thread(target=self._watch_store, name="bundle watcher", daemon=True)
        self._watcher_thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _error_type: object, error: BaseException | None, _traceback: object) -> None:
        """Stop the watcher. An unexpected `error`, or an exit that skips this call, fails the trial."""
        self._stop_event.set()
        self._watcher_thread.join()
        if error is None or isinstance(error, _NON_BUNDLE_ERRORS):
            self._record_trial_pass()
            self._clear_trial_marker(self._latest_selection.slot if self._latest_selection else None)

    @property
    def models(self) -> Models:
        return self._active_selection.models

    @property
    def status(self) -> BundleStatus:
        return self._active_selection.status

    def poll_models(self, now_s: float, is_moving: bool) -> Models:
        """Return the models to run, and accumulate trial time. Does no I/O; call at least once a second."""
        selection = self._latest_selection or self._active_selection
        if selection.models is not self._active_selection.models:
            self._trial_elapsed_s = 0.0
        elif is_moving and selection.status.on_trial and 0 < now_s - self._last_poll_s <= MAX_POLL_INTERVAL_S:
            self._trial_elapsed_s += now_s - self._last_poll_s
            if self._trial_elapsed_s >= TRIAL_DURATION_S:
                self._passed_slot = selection.slot
        self._active_selection, self._last_poll_s = selection, now_s
        return selection.models

    def _watch_store(self) -> None:
        while not self._stop_event.wait(WATCH_PERIOD_S):
            self._record_trial_pass()
            self._refresh_selection()

    def _record_trial_pass(self) -> None:
        if slot := self._passed_slot:
            with suppress(OSError):  # on a full disk the slot stays on trial until a retry succeeds
                self._store.update_index(lambda slots: slots.mark_trial_passed(slot))
                self._passed_slot = None

    def _refresh_selection(self) -> _Selection:
        """Select a bundle. Repeat until the store is stable, as a partial install would appear corrupt."""
        selection = self._latest_selection
        while (store_state := self._read_store_state()) != self._last_store_state or selection is None:
            self._last_store_state = store_state
            selection = self._select_bundle(store_state[0], selection)
        if self._latest_selection is None or selection.status != self._latest_selection.status:
            _log_bundle_status(selection.status)
        self._latest_selection = selection
        return selection

    def _read_store_state(self) -> tuple[SlotIndex | str, dict[bytes, str]]:
        try:
            return self._store.read_index(), self._store.keyring.read_keys()
        except OSError as error:
            return f"the store cannot be read ({error})", {}

    def _select_bundle(self, slots: SlotIndex | str, current_selection: _Selection | None) -> _Selection:
        if isinstance(slots, str):
            return self._finalize_selection(None, None, current_selection, [slots], None)
        faults = ["the store index is corrupt; reinstall a bundle"] if slots.rebuilt else []
        for slot in slots.entries:
            try:
                models = self._load_slot(slot, current_selection)
            except (BundleRejectedError, OSError) as error:
                faults.append(f"release {slot.release} cannot run ({error})")
            else:
                return self._finalize_selection(slot, models, current_selection, faults, slots.failed_trial)
        return self._finalize_selection(None, None, current_selection, faults, slots.failed_trial)

    def _load_slot(self, slot: Slot, current_selection: _Selection | None) -> Models:
        bundle_bytes = self._store.read_slot_bytes(slot)
        if current_selection and current_selection.slot and current_selection.slot.name == slot.name:
            if slot.on_trial and not self._trial_markers.has_marker(slot):  # rolled back and reinstalled
                self._trial_markers.create_marker(slot)
            return current_selection.models
        if not slot.on_trial:
            return unpack_models(bundle_bytes)
        try:
            if self._trial_markers.has_marker(slot):
                raise _CrashedError("the daemon died while running it")
            self._trial_markers.create_marker(
                slot
            )  # before loading, because loading a model can also crash the runtime
            return unpack_models(bundle_bytes)
        except (_CrashedError, IncompatibleError, SelfTestError) as error:
            reason = str(error)
            self._store.update_index(lambda slots: slots.mark_trial_failed(slot, reason))
            raise

    def _finalize_selection(
        self,
        slot: Slot | None,
        models: Models | None,
        current_selection: _Selection | None,
        faults: list[str],
        failed_trial: str | None,
    ) -> _Selection:
        if models is None:
            models = (
                current_selection.models
                if current_selection and current_selection.slot is None
                else open_models()
            )
        on_trial = slot is not None and slot.on_trial
        if current_selection and (models is not current_selection.models or not on_trial):
            self._clear_trial_marker(current_selection.slot)
        source: Literal["installed", "built-in"] = "installed" if slot else "built-in"
        status = BundleStatus(
            models.release, source, on_trial, "; ".join(faults) or None, failed_trial, models.sha256
        )
        return _Selection(slot, models, status)

    def _clear_trial_marker(self, slot: Slot | None) -> None:
        if slot:
            with suppress(OSError):
                self._trial_markers.delete_markers(slot)


class _CrashedError(BundleRejectedError):
    reason = "crashed"


def _log_bundle_status(status: BundleStatus) -> None:
    log.info("running %s release %d%s", status.source, status.release, " on trial" * status.on_trial)
    for message in status.fault, status.failed_trial:
        if message:
            log.warning("%s", message)
