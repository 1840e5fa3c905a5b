"""Estimates the mass by least squares on band-passed force and acceleration, unless the bus gives it."""

from dataclasses import dataclass, field
from typing import Final

from haulsense.adhesion.reference import ACCEL_TAU_S
from haulsense.filters import FirstOrderFilter
from haulsense.units import GRAVITY_MS2

DEFAULT_MASS_KG: Final = 20_000.0  # between a solo tractor and a full combination
MIN_MASS_KG: Final = 5_000.0  # a light truck, empty
MAX_MASS_KG: Final = 70_000.0  # a Nordic combination
# The driven axle carries 45 % of a solo tractor, and 12 t of a full combination; a tandem carries more.
DRIVEN_BASE_KG: Final = 2_000.0
DRIVEN_MASS_FRACTION: Final = 0.27
LOW_PASS_TAU_S: Final = 0.5  # faster changes are noise
HIGH_PASS_TAU_S: Final = 3.0  # slower changes are the grade
SETTLING_S: Final = 1.0  # for the low-pass filters, after unusable input
FORGETTING_TAU_S: Final = 200.0  # of excitation
PRIOR_N2S: Final = 3e6  # the prior has the weight of 1.7 kN for one second
MIN_EXCITATION_MS2: Final = 0.04  # smaller changes are within the resolution of the torque signal
HALF_CONFIDENCE_M2S3: Final = 0.12  # the integral of squared acceleration that gives a confidence of 0.5
MIN_CONFIDENCE: Final = 0.6  # from 0 to 1; below it the estimate is still mostly the prior
CONVERGENCE_S: Final = 15.0  # of driving, for the estimate or the bus to converge on a new load
RELOAD_STOP_S: Final = 20.0  # a stop this long may have changed the load
DEFAULT_DRIVEN_LOAD_N: Final = GRAVITY_MS2 * (DRIVEN_BASE_KG + DRIVEN_MASS_FRACTION * DEFAULT_MASS_KG)


@dataclass(slots=True)
class MassEstimator:
    version: int = 1
    mass_kg: float = DEFAULT_MASS_KG
    confidence: float = 0.0  # from 0 to 1
    from_bus: bool = False
    stopped_s: float = 0.0
    confident_s: float = 0.0  # of driving with a confident estimate, since the last long stop
    usable_s: float = 0.0
    # The least-squares sums.
    force_force_n2s: float = PRIOR_N2S
    force_accel_nms: float = PRIOR_N2S / DEFAULT_MASS_KG
    delayed_force_n: FirstOrderFilter = field(default_factory=FirstOrderFilter)
    fast_force_n: FirstOrderFilter = field(default_factory=FirstOrderFilter)
    slow_force_n: FirstOrderFilter = field(default_factory=FirstOrderFilter)
    fast_accel_ms2: FirstOrderFilter = field(default_factory=FirstOrderFilter)
    slow_accel_ms2: FirstOrderFilter = field(default_factory=FirstOrderFilter)

    @property
    def driven_load_n(self) -> float:
        return GRAVITY_MS2 * (DRIVEN_BASE_KG + DRIVEN_MASS_FRACTION * self.mass_kg)

    @property
    def learned_mass_kg(self) -> float | None:
        """None while the estimate is mostly the prior, or has diverged to a bound."""
        within_bounds = self.from_bus or MIN_MASS_KG < self.mass_kg < 0.999 * MAX_MASS_KG
        return self.mass_kg if self.is_confident() and within_bounds else None

    def is_confident(self) -> bool:
        return self.confidence > MIN_CONFIDENCE

    def is_load_change_possible(self) -> bool:
        """Return True if a change of `mass_kg` may be a change of the load, not only of the estimate."""
        return self.from_bus or self.confident_s < CONVERGENCE_S

    def reset_prior(self, mass_kg: float) -> None:
        """Restart the estimation with `mass_kg` as the prior."""
        self.mass_kg, self.confidence, self.from_bus = mass_kg, 0.0, False
        self.force_force_n2s, self.force_accel_nms = PRIOR_N2S, PRIOR_N2S / mass_kg
        self.usable_s = self.fast_accel_ms2.value = self.slow_accel_ms2.value = 0.0
        self.delayed_force_n.value = self.fast_force_n.value = self.slow_force_n.value = 0.0

    def set_bus_mass(self, mass_kg: float) -> None:
        self.mass_kg, self.confidence, self.from_bus = min(mass_kg, MAX_MASS_KG), 1.0, True

    def update_standstill(self, step_s: float) -> None:
        self.stopped_s += step_s
        if self.stopped_s > RELOAD_STOP_S:
            self.reset_prior(self.mass_kg)
            self.confident_s = 0.0

    def update_moving(self, step_s: float, force_n: float, accel_ms2: float, usable: bool) -> None:
        """`usable`: `force_n` is calibrated, and is the only force that changes quickly."""
        self.stopped_s = 0.0
        if self.is_confident():
            self.confident_s += step_s
        if self.from_bus:
            return
        # `accel_ms2` is already filtered, so the force gets the same delay.
        delayed_n = self.delayed_force_n.update_implicit(force_n, step_s, ACCEL_TAU_S)
        gain = step_s / (step_s + LOW_PASS_TAU_S)
        fast_n = self.fast_force_n.update_with_gain(delayed_n, gain)
        fast_ms2 = self.fast_accel_ms2.update_with_gain(accel_ms2, gain)
        self.usable_s = self.usable_s + step_s if usable else 0.0
        if self.usable_s < SETTLING_S:
            self.slow_force_n.value, self.slow_accel_ms2.value = fast_n, fast_ms2
            return
        change_n, change_ms2 = fast_n - self.slow_force_n.value, fast_ms2 - self.slow_accel_ms2.value
        self.slow_force_n.update_explicit(fast_n, step_s, HIGH_PASS_TAU_S)
        self.slow_accel_ms2.update_explicit(fast_ms2, step_s, HIGH_PASS_TAU_S)
        if abs(change_n) > MIN_EXCITATION_MS2 * self.mass_kg:
            self._update_regression(step_s, change_n, change_ms2)

    def _update_regression(self, step_s: float, change_n: float, change_ms2: float) -> None:
        decay = 1 - step_s / FORGETTING_TAU_S
        self.force_force_n2s = force_force = self.force_force_n2s * decay + change_n * change_n * step_s
        self.force_accel_nms = self.force_accel_nms * decay + change_n * change_ms2 * step_s
        self.mass_kg = max(force_force / max(self.force_accel_nms, force_force / MAX_MASS_KG), MIN_MASS_KG)
        self.confidence = force_force / (force_force + HALF_CONFIDENCE_M2S3 * self.mass_kg * self.mass_kg)
