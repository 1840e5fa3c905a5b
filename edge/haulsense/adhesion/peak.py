"""Estimates the road's peak friction from losses of grip, and decides the low-grip advice."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Final

from haulsense.decisions import Status
from haulsense.filters import FirstOrderFilter

MIN_LOSS_S: Final = 0.25  # a shorter loss may be a bump
LOSS_GAP_S: Final = 1.0  # ABS and ASR cycles within this time are one loss
LONG_LOSS_S: Final = 2.0  # brake pressure has reached its final value by then
TRANSIENT_RATIO: Final = 1.15  # of the low-grip limit; friction may exceed the limit by this much in a loss
AVERAGING_TAU_S: Final = 0.6  # about two ABS cycles
VALIDITY_S: Final = 45.0  # about 1 km at motorway speed
SLIDING_FRACTION: Final = 0.9  # mean friction during a loss, as a fraction of the peak
CONTRADICTION_RATIO: Final = 1.35  # friction in use over the estimated peak; beyond the estimate's error
CONTRADICTION_S: Final = 0.7  # longer than a torque transient
MIN_ADVICE_CONFIDENCE: Final = 0.4  # from 0 to 1; requires a mass estimate or a deceleration


@dataclass(slots=True)
class PeakFrictionEstimator:
    version: int = 1
    peak_friction: float | None = None
    confidence: float | None = None  # from 0 to 1
    low_grip_remaining_s: float = 0.0
    age_s: float = LOSS_GAP_S  # since the last measurement
    loss_s: float = 0.0  # duration of the current loss
    loss_max_friction: float = 0.0
    loss_mean_friction: FirstOrderFilter = field(default_factory=FirstOrderFilter)
    loss_confidence: float = 0.0
    contradicted_s: float = 0.0

    def update_estimate(
        self,
        step_s: float,
        status: Status,
        friction: float | None,
        friction_confidence: float,
        settings: Mapping[str, float],
    ) -> None:
        """`friction` is the friction in use, and `friction_confidence` is from 0 to 1."""
        self.age_s += step_s
        self.low_grip_remaining_s -= step_s
        if friction_confidence and friction is not None and status >= Status.MINOR_FAULT:
            self._add_measurement(step_s, friction, friction_confidence)
        if self.loss_s:
            self.loss_max_friction = max(self.loss_max_friction, friction or 0.0)
            # The start of an emergency stop looks like snow, so wait until the loss has ended or is long.
            if self.age_s > LOSS_GAP_S or self.loss_s > LONG_LOSS_S:
                self._update_advice(settings)
            if self.age_s > LOSS_GAP_S:
                self.loss_s = self.loss_max_friction = 0.0
        if self.peak_friction is None:
            return
        limit = CONTRADICTION_RATIO * self.peak_friction
        contradicted = status is Status.NORMAL and friction is not None and friction > limit
        self.contradicted_s = self.contradicted_s + step_s if contradicted else 0.0
        if self.age_s > VALIDITY_S or self.contradicted_s > CONTRADICTION_S:
            self.peak_friction = self.confidence = None
        else:
            self.confidence = self.loss_confidence * (1 - self.age_s / VALIDITY_S)

    def _add_measurement(self, step_s: float, friction: float, friction_confidence: float) -> None:
        self.age_s = 0.0
        self.loss_s += step_s
        tau_s = min(self.loss_s, max(AVERAGING_TAU_S, step_s))
        mean_friction = self.loss_mean_friction.update_explicit(friction, step_s, tau_s)
        if self.loss_s >= MIN_LOSS_S:
            self.peak_friction, self.loss_confidence = mean_friction / SLIDING_FRACTION, friction_confidence

    def _update_advice(self, settings: Mapping[str, float]) -> None:
        limit = settings["low_grip_friction"]
        if (
            self.loss_s >= MIN_LOSS_S
            and self.loss_confidence >= MIN_ADVICE_CONFIDENCE
            and self.loss_mean_friction.value / SLIDING_FRACTION < limit
            and self.loss_max_friction < limit * TRANSIENT_RATIO
        ):
            self.low_grip_remaining_s = settings["low_grip_s"]
