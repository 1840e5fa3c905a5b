"""Estimates the speed over the ground, which no wheel measures while all of them slip."""

from dataclasses import dataclass, field
from typing import Final

from haulsense.filters import FirstOrderFilter
from haulsense.units import KMH_PER_MS, clamp_value

MAX_DECEL_MS2: Final = 8.5  # beyond any truck's brakes, so the wheels are sliding
MAX_ACCEL_MS2: Final = 3.0  # beyond any truck's engine, so the wheels are spinning
MAX_BRAKED_ACCEL_MS2: Final = 1.0  # a braked truck gains speed only downhill
ACCEL_MARGIN_MS2: Final = 0.5  # for the accelerometer's noise and the grade
LOCKUP_DECEL_MS2: Final = 3.5  # wheels that decelerate this much faster than the body are locking
SPREAD_FRACTION: Final = 0.06  # of the speed; braked wheels in their linear range differ by less
BUMP_KMH: Final = 0.8  # a bump changes a wheel's speed by about this much
ACCEL_TAU_S: Final = 0.25  # suppresses the noise of differentiation
SLIDE_JERK_MS3: Final = 0.5  # biases the extrapolation downwards, so that it always meets a wheel speed again
MIN_SLIDE_DECEL_MS2: Final = 0.7  # locked wheels on ice
MIN_MEASURED_DECEL_MS2: Final = 0.2  # also makes an accelerometer's extrapolation meet a wheel speed
MIN_ABS_CYCLE_S: Final = 0.3  # air brakes cycle no faster
SLIDE_END_S: Final = 0.35  # of stable wheels; longer than one ABS cycle
STANDSTILL_KMH: Final = 1.0  # wheel speed sensors read zero below this
ROLLING_FRACTION: Final = 0.7  # of the reference speed; ABS keeps the fastest wheel above this
BIAS_TAU_S: Final = 1.5  # tracks changes of grade
INERTIAL_TAU_S: Final = 8.0  # bounds the drift of the integrated acceleration
INERTIAL_MIN_KMH: Final = 3.0  # the wheel speed sensors drop out below this


@dataclass(slots=True)
class ReferenceSpeedEstimator:
    version: int = 1
    speed_kmh: float = -1.0  # negative until the first update
    accel_ms2: FirstOrderFilter = field(default_factory=FirstOrderFilter)
    sliding: bool = False
    # Under braking, the integrated accelerometer signal minus `speed_kmh`.
    inertial_excess_kmh: float = 0.0
    # The grade plus the accelerometer's offset.
    bias_ms2: FirstOrderFilter = field(default_factory=FirstOrderFilter)
    has_bias: bool = False
    previous_wheel_kmh: float = 0.0  # of the fastest wheel
    # In a slide: the speed at the last recovery of a wheel, and the time since.
    anchor_kmh: float = 0.0
    anchor_age_s: float = 0.0
    slide_decel_ms2: float = 0.0
    stable_s: float = 0.0
    wheel_accelerating: bool = False
    # With every wheel locked and no accelerometer: the speed that remains if the road is ice.
    locked_bound_kmh: float = 0.0

    def update_unbraked(
        self, step_s: float, rolling_kmh: float, accelerometer_ms2: float | None, all_driven: bool
    ) -> None:
        """Track the undriven wheels. With `all_driven`, even the slowest may spin, so limit the increase."""
        previous_kmh = self.speed_kmh if self.speed_kmh >= 0 else rolling_kmh
        if all_driven:
            limit_ms2 = MAX_ACCEL_MS2
            if accelerometer_ms2 is not None:
                measured_ms2 = accelerometer_ms2 - min(self.bias_ms2.value, 0.0)
                limit_ms2 = max(measured_ms2 + ACCEL_MARGIN_MS2, ACCEL_MARGIN_MS2)
            rolling_kmh = min(rolling_kmh, previous_kmh + limit_ms2 * KMH_PER_MS * step_s)
        accel_ms2 = (rolling_kmh - previous_kmh) / (KMH_PER_MS * step_s)
        self.speed_kmh = rolling_kmh
        self.accel_ms2.update_implicit(accel_ms2, step_s, ACCEL_TAU_S)
        self.inertial_excess_kmh = 0.0
        self._update_locked_bound(step_s, rolling_kmh)
        self.previous_wheel_kmh = rolling_kmh
        if accelerometer_ms2 is not None:
            if not self.has_bias:
                self.bias_ms2.value, self.has_bias = accelerometer_ms2 - accel_ms2, True
            self.bias_ms2.update_implicit(accelerometer_ms2 - accel_ms2, step_s, BIAS_TAU_S)

    def update_braked(
        self,
        step_s: float,
        fastest_kmh: float,
        slowest_kmh: float,
        accelerometer_ms2: float | None,
        abs_active: bool,
    ) -> None:
        """Track the fastest wheel, or extrapolate while the wheels slide."""
        previous_kmh, wheel_ms2 = fastest_kmh, 0.0
        if self.speed_kmh >= 0:
            previous_kmh = self.speed_kmh
            wheel_ms2 = (fastest_kmh - self.previous_wheel_kmh) / (KMH_PER_MS * step_s)
        body_ms2 = None
        if accelerometer_ms2 is not None and self.has_bias:
            body_ms2 = accelerometer_ms2 - self.bias_ms2.value
        expected_ms2 = self.accel_ms2.value if body_ms2 is None else body_ms2
        unstable = abs_active or fastest_kmh - slowest_kmh > SPREAD_FRACTION * previous_kmh + BUMP_KMH
        plausible_ms2 = max(expected_ms2 - LOCKUP_DECEL_MS2, -MAX_DECEL_MS2)
        locking = fastest_kmh < previous_kmh + plausible_ms2 * KMH_PER_MS * step_s - BUMP_KMH
        if not self.sliding and (unstable or locking):
            self._start_slide(previous_kmh)
        self.speed_kmh = fastest_kmh
        if self.sliding:
            tracking = abs(wheel_ms2 - expected_ms2) < LOCKUP_DECEL_MS2 and fastest_kmh > STANDSTILL_KMH
            self.stable_s = self.stable_s + step_s if tracking and not unstable else 0.0
            extrapolated_kmh = self._extrapolate_speed(step_s, previous_kmh, fastest_kmh, wheel_ms2, body_ms2)
            if self.stable_s > SLIDE_END_S or extrapolated_kmh < STANDSTILL_KMH:
                self.sliding = False
            else:
                self.speed_kmh = max(extrapolated_kmh, fastest_kmh)
        self._update_braked_accel(step_s, previous_kmh, body_ms2)
        self._update_locked_bound(
            step_s, fastest_kmh if body_ms2 is None else self.speed_kmh + STANDSTILL_KMH
        )
        self.previous_wheel_kmh = fastest_kmh

    def _update_locked_bound(self, step_s: float, wheel_kmh: float) -> None:
        decayed_kmh = max(self.locked_bound_kmh - MIN_SLIDE_DECEL_MS2 * KMH_PER_MS * step_s, 0.0)
        rolling = wheel_kmh > max(ROLLING_FRACTION * self.speed_kmh, STANDSTILL_KMH)
        locking = wheel_kmh < self.previous_wheel_kmh - MAX_DECEL_MS2 * KMH_PER_MS * step_s
        self.locked_bound_kmh = self.speed_kmh if rolling and not locking else decayed_kmh

    def _start_slide(self, speed_kmh: float) -> None:
        self.sliding, self.wheel_accelerating = True, False
        self.anchor_kmh, self.anchor_age_s, self.stable_s = speed_kmh, 0.0, 0.0
        self.slide_decel_ms2 = clamp_value(-self.accel_ms2.value, MIN_SLIDE_DECEL_MS2, MAX_DECEL_MS2)

    def _extrapolate_speed(
        self, step_s: float, previous_kmh: float, fastest_kmh: float, wheel_ms2: float, body_ms2: float | None
    ) -> float:
        """Integrate the deceleration. Without an accelerometer, correct it whenever ABS releases a wheel."""
        self.anchor_age_s += step_s
        self.slide_decel_ms2 = min(self.slide_decel_ms2 + SLIDE_JERK_MS3 * step_s, MAX_DECEL_MS2)
        decel_ms2 = self.slide_decel_ms2 if body_ms2 is None else max(-body_ms2, MIN_MEASURED_DECEL_MS2)
        speed_kmh = previous_kmh - decel_ms2 * KMH_PER_MS * step_s
        peaked = self.wheel_accelerating and wheel_ms2 <= 0
        self.wheel_accelerating = wheel_ms2 > 0
        if body_ms2 is None and (peaked or fastest_kmh > speed_kmh) and self.anchor_age_s > MIN_ABS_CYCLE_S:
            peak_kmh = max(fastest_kmh, self.previous_wheel_kmh)
            measured_ms2 = (self.anchor_kmh - peak_kmh) / (KMH_PER_MS * self.anchor_age_s)
            measured_ms2 = clamp_value(measured_ms2, MIN_SLIDE_DECEL_MS2, MAX_DECEL_MS2)
            self.slide_decel_ms2 += (measured_ms2 - self.slide_decel_ms2) / 2
            speed_kmh = (speed_kmh + peak_kmh) / 2
            self.anchor_kmh, self.anchor_age_s = max(speed_kmh, fastest_kmh), 0.0
        return speed_kmh

    def _update_braked_accel(self, step_s: float, previous_kmh: float, body_ms2: float | None) -> None:
        accel_ms2 = (self.speed_kmh - previous_kmh) / (KMH_PER_MS * step_s)
        if body_ms2 is not None and self.speed_kmh > INERTIAL_MIN_KMH:
            excess_kmh = self.inertial_excess_kmh + (body_ms2 - accel_ms2) * KMH_PER_MS * step_s
            self.inertial_excess_kmh = excess_kmh * (1 - step_s / INERTIAL_TAU_S)
            accel_ms2 = body_ms2
        else:
            self.inertial_excess_kmh = 0.0
        accel_ms2 = clamp_value(accel_ms2, -MAX_DECEL_MS2, MAX_BRAKED_ACCEL_MS2)
        self.accel_ms2.update_implicit(accel_ms2, step_s, ACCEL_TAU_S)
