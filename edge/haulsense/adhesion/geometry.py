"""Corrects the wheel speeds for cornering and for left-right differences in rolling radius.

Curvature is dimensionless here: the front track divided by the turning radius, positive to the left.
"""

from dataclasses import dataclass, field
from math import sqrt
from typing import Final

from haulsense.filters import FirstOrderFilter
from haulsense.units import FRONT_TRACK_M, KMH_PER_MS, WheelValues, clamp_value

REAR_TRACK_RATIO: Final = 0.92  # to the front track; the centres of twin tyres are closer together
DEFAULT_WHEELBASE_M: Final = 4.0  # a semi-trailer tractor
MIN_WHEELBASE_M: Final = 2.5  # the shortest tractors
MAX_WHEELBASE_M: Final = 8.0  # the longest rigid trucks
MIN_SPEED_KMH: Final = 4.0  # passive wheel speed sensors are unreliable below this
CURVATURE_TAU_S: Final = 0.08  # shorter than any steering input
BRAKING_CURVATURE_TAU_S: Final = 1.0  # brake slip at one front wheel must not read as a corner
MAX_CURVATURE: Final = 0.33  # at full steering lock
FULL_LOCK_KMH: Final = 18.0  # full lock at this speed gives 4 m/s^2, the rollover limit
MAX_REVERSE_KMH: Final = 20.0  # the top speed of a high reverse gear
MIN_DISCRIMINANT: Final = 0.1  # dimensionless; keeps noise from making the steering equation unsolvable
STRAIGHT_CURVATURE: Final = 0.015  # a radius of 137 m; below it, side offsets are updated
CORNER_CURVATURE: Final = 0.06  # a radius of 34 m; above it, the wheelbase is observable
CORNER_NOISE_SIGMAS: Final = 5.0  # sensor noise must not read as a corner
SIDE_OFFSET_MIN_KMH: Final = 15.0  # slower driving is mostly manoeuvring
SIDE_OFFSET_TAU_S: Final = 240.0  # left and right bends cancel over this time
REAR_OFFSET_PRIOR_S: Final = 0.5  # weight of the initial zero; the rear offset is observed directly
FRONT_OFFSET_PRIOR_S: Final = 5.0  # larger, because a bend and a front offset look the same
MAX_SIDE_OFFSET: Final = 0.12  # fraction; a different tyre size on one side
ASPECT_STD: Final = 2.5  # of (wheelbase / track)^2 between trucks
MIN_ASPECT_VARIANCE: Final = 0.02  # keeps the estimate adaptive, since lifting an axle changes the wheelbase
CORNER_SLIP_STD: Final = 0.03  # slip noise of one decision in a corner
RESTORED_SIDE_OFFSET_S: Final = SIDE_OFFSET_TAU_S / 8  # weight of a restored offset
CONVERGED_SIDE_OFFSET_S: Final = 5.0  # about the time for the noise to average out


@dataclass(slots=True)
class GeometryEstimator:
    version: int = 1
    # The fraction by which the right wheel reads faster than the left.
    front_side_offset: float = 0.0
    rear_side_offset: float = 0.0
    side_offset_learned_s: float = 0.0
    aspect: float = (DEFAULT_WHEELBASE_M / FRONT_TRACK_M) ** 2  # (wheelbase / track)^2
    aspect_variance: float = ASPECT_STD**2
    curvature: FirstOrderFilter = field(default_factory=FirstOrderFilter)
    # Right minus left as a fraction of the speed, without the side offset.
    front_difference: float = 0.0
    rear_difference: float = 0.0

    @property
    def wheelbase_m(self) -> float | None:
        """None until corners have halved the standard deviation of the prior, and at a bound."""
        wheelbase_m = sqrt(self.aspect) * FRONT_TRACK_M
        diverged = not 1.01 * MIN_WHEELBASE_M < wheelbase_m < 0.99 * MAX_WHEELBASE_M
        return None if diverged or self.aspect_variance >= ASPECT_STD**2 / 4 else wheelbase_m

    @property
    def side_offsets(self) -> tuple[float, float] | None:
        """The front and rear offsets, or None until they have converged."""
        converged = self.side_offset_learned_s > CONVERGED_SIDE_OFFSET_S
        return (self.front_side_offset, self.rear_side_offset) if converged else None

    @property
    def side_residual(self) -> float:
        """The rear axle's left-right difference that the front axle's does not explain, on a gentle curve."""
        return self.rear_difference - REAR_TRACK_RATIO * self.front_difference

    @property
    def slip_std(self) -> float:
        """The error in slip that the uncertain wheelbase causes at the current curvature."""
        curvature = self.curvature.value
        return sqrt(self.aspect_variance) * curvature * curvature / 2

    def restore_wheelbase(self, wheelbase_m: float) -> None:
        """Keep the prior's variance, so that the first corner corrects a wrong value."""
        self.aspect = (clamp_value(wheelbase_m, MIN_WHEELBASE_M, MAX_WHEELBASE_M) / FRONT_TRACK_M) ** 2

    def restore_side_offsets(self, front_offset: float, rear_offset: float) -> None:
        self.shift_side_offsets(front_offset - self.front_side_offset, rear_offset - self.rear_side_offset)
        self.side_offset_learned_s = RESTORED_SIDE_OFFSET_S

    def shift_side_offsets(self, front_shift: float, rear_shift: float) -> None:
        self.front_side_offset = clamp_value(
            self.front_side_offset + front_shift, -MAX_SIDE_OFFSET, MAX_SIDE_OFFSET
        )
        self.rear_side_offset = clamp_value(
            self.rear_side_offset + rear_shift, -MAX_SIDE_OFFSET, MAX_SIDE_OFFSET
        )

    def update_curvature(
        self, step_s: float, speeds_kmh: WheelValues, braked: bool, yaw_rate_rad_s: float | None
    ) -> None:
        front_left, front_right, rear_left, rear_right = speeds_kmh
        front_kmh = (front_left + front_right) / 2
        if front_kmh <= MIN_SPEED_KMH:
            return
        if braked and yaw_rate_rad_s is not None:
            curvature, tau_s = _compute_curvature(yaw_rate_rad_s, front_kmh), CURVATURE_TAU_S
            # Wheel speeds have no sign, so in reverse both axles show the opposite of the yaw rate.
            opposed = max((front_right - front_left) * curvature, (rear_right - rear_left) * curvature) < 0
            if opposed and front_kmh < MAX_REVERSE_KMH and abs(curvature) > CORNER_CURVATURE / 2:
                curvature = -curvature
        else:
            difference = (front_right - front_left) / front_kmh - self.front_side_offset
            # Solves difference = curvature / (1 + aspect * curvature^2).
            discriminant = max(1 - 4 * self.aspect * difference * difference, MIN_DISCRIMINANT)
            curvature = 2 * difference / (1 + sqrt(discriminant))
            tau_s = BRAKING_CURVATURE_TAU_S if braked else CURVATURE_TAU_S
            self.front_difference = difference
        limit = MAX_CURVATURE * min(FULL_LOCK_KMH / front_kmh, 1.0) ** 2
        self.curvature.update_implicit(clamp_value(curvature, -limit, limit), step_s, tau_s)
        self.rear_difference = (rear_right - rear_left) / front_kmh - self.rear_side_offset

    def compute_factors(self) -> WheelValues:
        """Return the factors that convert each wheel's speed to the speed of the rear axle's centre."""
        curvature = self.curvature.value
        lateral_term = self.aspect * curvature * curvature
        left_radius, right_radius = 1 - curvature / 2, 1 + curvature / 2
        front_offset = self.front_side_offset / 2
        rear_offset = (self.rear_side_offset + REAR_TRACK_RATIO * curvature) / 2
        return (
            (1 + front_offset) / sqrt(left_radius * left_radius + lateral_term),
            (1 - front_offset) / sqrt(right_radius * right_radius + lateral_term),
            1 / (1 - rear_offset),
            1 / (1 + rear_offset),
        )

    def update_calibration(
        self,
        step_s: float,
        speed_kmh: float,
        residual_slip: float,
        noise: float,
        yaw_rate_rad_s: float | None,
    ) -> None:
        """Update the side offsets or the wheelbase. Call only while the wheels roll without disturbance.

        `residual_slip` is the rear axle's slip against the front axle that the drive force does not explain.
        `noise` is the standard deviation of one wheel's speed, as a fraction of that speed.
        """
        curvature = abs(self.curvature.value)
        if curvature < STRAIGHT_CURVATURE:
            if speed_kmh >= SIDE_OFFSET_MIN_KMH:
                self._update_side_offsets(step_s, speed_kmh, yaw_rate_rad_s)
        elif curvature > CORNER_CURVATURE + CORNER_NOISE_SIGMAS * noise:
            self._update_aspect(residual_slip)

    def _update_side_offsets(self, step_s: float, speed_kmh: float, yaw_rate_rad_s: float | None) -> None:
        self.side_offset_learned_s = min(self.side_offset_learned_s + step_s, SIDE_OFFSET_TAU_S)
        gain = step_s / (self.side_offset_learned_s + REAR_OFFSET_PRIOR_S)
        self.rear_side_offset += self.side_residual * gain
        # Without a yaw rate sensor, the mean curvature of the road is assumed to be zero.
        curvature = 0.0 if yaw_rate_rad_s is None else _compute_curvature(yaw_rate_rad_s, speed_kmh)
        error = self.front_difference - curvature
        correction = error * step_s / (self.side_offset_learned_s + FRONT_OFFSET_PRIOR_S)
        self.shift_side_offsets(correction, correction * REAR_TRACK_RATIO)

    def _update_aspect(self, residual_slip: float) -> None:
        """Apply a scalar Kalman update, unless `residual_slip` is beyond two standard deviations."""
        if abs(residual_slip) >= 2 * (self.slip_std + CORNER_SLIP_STD):
            return
        variance, sensitivity = self.aspect_variance, self.curvature.value * self.curvature.value / 2
        gain = variance * sensitivity / (variance * sensitivity**2 + CORNER_SLIP_STD**2)
        low, high = (MIN_WHEELBASE_M / FRONT_TRACK_M) ** 2, (MAX_WHEELBASE_M / FRONT_TRACK_M) ** 2
        self.aspect = clamp_value(self.aspect - gain * residual_slip, low, high)
        self.aspect_variance = max(variance * (1 - gain * sensitivity), MIN_ASPECT_VARIANCE)


def _compute_curvature(yaw_rate_rad_s: float, speed_kmh: float) -> float:
    return yaw_rate_rad_s * FRONT_TRACK_M * KMH_PER_MS / speed_kmh
