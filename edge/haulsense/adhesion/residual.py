"""Detects when a noisy slip residual becomes large, and whether it then depends on the force."""

from dataclasses import dataclass, field
from math import sqrt
from typing import Final

from haulsense.filters import FirstOrderFilter
from haulsense.units import clamp_value

MIN_TAU_S: Final = 0.4  # removes bumps
MAX_TAU_S: Final = 1.5  # for noisy sensors at a low speed
FILTERED_NOISE: Final = 0.003  # slip; the filter is lengthened to reach this standard deviation
NOISE_SIGMAS: Final = 3.0
HYSTERESIS: Final = 0.7  # fraction of the tolerance at which a large residual ends
LEVEL_TAU_S: Final = 0.15  # follows a gear change
LEVEL_FRACTION: Final = 0.25  # of a residual; a radius error varies by less
STEP_RATIO: Final = 1.6  # of the sample to the filter; a ramp stays below this
FORCE_TAU_S: Final = 1.2  # longer than a slip takes to follow the force
FORCE_FRACTION: Final = 0.3  # a smaller relative change of force cannot create a residual
INVARIANCE_FRACTION: Final = 0.5  # slip would change with a force that changes by this much


@dataclass(slots=True)
class ResidualDetector:
    version: int = 1
    filtered: FirstOrderFilter = field(default_factory=FirstOrderFilter)
    elapsed_s: float = 0.0
    large: bool = False
    force_independent: bool = False
    # The mean of the residual, and the range of the friction in use, since the residual last moved.
    recent: FirstOrderFilter = field(default_factory=FirstOrderFilter)
    level: FirstOrderFilter = field(default_factory=FirstOrderFilter)
    level_s: float = 0.0
    min_friction: float = 0.0
    max_friction: float = 0.0
    fast_friction: FirstOrderFilter = field(default_factory=FirstOrderFilter)
    slow_friction: FirstOrderFilter = field(default_factory=FirstOrderFilter)

    def restart_filter(self) -> None:
        self.elapsed_s, self.level_s, self.large, self.force_independent = 0.0, 0.0, False, False

    def add_sample(
        self, step_s: float, residual: float, std: float, tolerance: float, friction: float
    ) -> None:
        """`std` is the noise of `residual`, and `tolerance` is its largest systematic error."""
        if not self.elapsed_s:
            self.recent.value = residual
            self.fast_friction.value = self.slow_friction.value = 0.0
        self.elapsed_s += step_s
        tau_s = clamp_value(step_s / 2 * (std / FILTERED_NOISE) ** 2, MIN_TAU_S, MAX_TAU_S)
        filtered = self.filtered.update_explicit(residual, step_s, min(self.elapsed_s, tau_s))
        recent = self.recent.update_implicit(residual, step_s, LEVEL_TAU_S)
        filtered_limit = tolerance + NOISE_SIGMAS * std * sqrt(step_s / min(self.elapsed_s, 2 * tau_s))
        was_large = self.large
        self.large = abs(filtered) > filtered_limit * (HYSTERESIS if was_large else 1.0) or (
            min(abs(residual), 2 * abs(recent)) > tolerance + NOISE_SIGMAS * std
        )
        fast_change = abs(friction - self.fast_friction.update_implicit(friction, step_s, MIN_TAU_S))
        slow_change = abs(friction - self.slow_friction.update_implicit(friction, step_s, FORCE_TAU_S))
        if not self.large:
            self.level_s, self.force_independent = 0.0, False
            return
        if not was_large:
            is_step = abs(residual) > STEP_RATIO * abs(filtered)
            self.force_independent = (fast_change if is_step else slow_change) < FORCE_FRACTION * abs(
                friction
            )
        self._update_level(step_s, residual, std, friction)

    def _update_level(self, step_s: float, residual: float, std: float, friction: float) -> None:
        deviation = abs(self.recent.value - self.level.value)
        if not self.level_s or (
            self.level_s > MIN_TAU_S and deviation > LEVEL_FRACTION * abs(self.level.value) + std
        ):
            self.level_s, self.min_friction, self.max_friction = 0.0, friction, friction
        self.level_s += step_s
        self.level.update_explicit(residual, step_s, self.level_s)
        friction = self.fast_friction.value if self.level_s > MIN_TAU_S else self.min_friction
        self.min_friction, self.max_friction = (
            min(self.min_friction, friction),
            max(self.max_friction, friction),
        )
        friction_range = self.max_friction - self.min_friction
        if friction_range > INVARIANCE_FRACTION * max(self.max_friction, -self.min_friction):
            self.force_independent = True
