"""The first-order low-pass filter."""

from dataclasses import dataclass


@dataclass(slots=True)
class FirstOrderFilter:
    """The three updates round differently, and the built-in model was trained on each one's result."""

    value: float = 0.0

    def update_implicit(self, sample: float, step_s: float, tau_s: float) -> float:
        """Take a backward Euler step, which is stable for any `step_s`."""
        self.value += (sample - self.value) * step_s / (step_s + tau_s)
        return self.value

    def update_explicit(self, sample: float, step_s: float, tau_s: float) -> float:
        """Take a forward Euler step. With `tau_s` set to the elapsed time, this is a running mean."""
        self.value += (sample - self.value) * step_s / tau_s
        return self.value

    def update_with_gain(self, sample: float, gain: float) -> float:
        """Move by the fraction `gain` of the distance to `sample`."""
        self.value += (sample - self.value) * gain
        return self.value
