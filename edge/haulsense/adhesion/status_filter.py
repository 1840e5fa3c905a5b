"""Debounces the classification."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import inf

from haulsense.decisions import Status


@dataclass(slots=True)
class StatusFilter:
    version: int = 1
    onset_s: float = inf  # when the current run of non-normal classifications began
    warned_at_s: float = -inf

    def debounce_status(
        self, now_s: float, status: Status, abs_active: bool, settings: Mapping[str, float]
    ) -> Status:
        """Raise `status` after `confirm_symptom_s` or `confirm_fault_s`, and clear it after `hold_s`."""
        if status is Status.NORMAL:
            self.onset_s = inf
            return Status.SYMPTOM if now_s - self.warned_at_s < settings["hold_s"] else status
        self.onset_s = min(self.onset_s, now_s)
        confirmation_s = settings["confirm_symptom_s" if status is Status.SYMPTOM else "confirm_fault_s"]
        immediate = (
            status is Status.SERIOUS_FAULT or abs_active or now_s - self.warned_at_s < settings["alert_s"]
        )
        if not immediate and now_s - self.onset_s < confirmation_s:
            return Status.NORMAL
        self.warned_at_s = now_s
        return status
