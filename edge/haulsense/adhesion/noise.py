"""Estimates sensor noise and bumps from the undriven wheels' difference, which corners change slowly."""

from dataclasses import dataclass, field
from typing import Final

from haulsense.filters import FirstOrderFilter

INITIAL_NOISE_KMH: Final = 0.1  # HRW on a smooth road
NOISE_TAU_S: Final = 3.0  # averages 30 decisions
MAX_NOISE_STEP_KMH: Final = 0.6  # a larger step is a bump
STD_PER_STEP: Final = 0.6  # ratio; the mean absolute step of Gaussian noise in two wheels is 1.6 sigma
BUMP_DECAY: Final = 0.7  # ratio per decision; the axle stops bouncing within half a second


@dataclass(slots=True)
class NoiseEstimator:
    version: int = 1
    # Standard deviation of one wheel's mean speed over a decision.
    noise_kmh: FirstOrderFilter = field(default_factory=lambda: FirstOrderFilter(INITIAL_NOISE_KMH))
    bump_kmh: float = 0.0
    previous_difference_kmh: float = 0.0

    def reset_bump(self) -> None:
        self.bump_kmh = self.previous_difference_kmh = 0.0

    def update_estimate(self, step_s: float, difference_kmh: float, braked: bool) -> None:
        """`difference_kmh` is the undriven axle's right wheel speed minus its left."""
        step_kmh = abs(difference_kmh - self.previous_difference_kmh)
        self.previous_difference_kmh = difference_kmh
        self.bump_kmh = step_kmh if step_kmh > self.bump_kmh else self.bump_kmh * BUMP_DECAY
        if not braked:
            self.noise_kmh.update_explicit(
                min(step_kmh, MAX_NOISE_STEP_KMH) * STD_PER_STEP, step_s, NOISE_TAU_S
            )
