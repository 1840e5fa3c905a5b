"""Rules on slip alone: a floor under the model's status, and a gate on it while the torque is unknown."""

from dataclasses import dataclass
from typing import Final

from haulsense.adhesion.geometry import MAX_REVERSE_KMH
from haulsense.adhesion.observation import Observation
from haulsense.decisions import Status

SYMPTOM_SLIP: Final = 0.12  # past 70 % of the peak for any truck tyre
UNEXPLAINED_SLIP: Final = 0.05  # near the knee on ice, and the most that a deflated tyre gives
WET_SLIP_RATIO: Final = 2.0  # of the dry-road slip; a high-friction road stays below this
UNKNOWN_FORCE_SLIP: Final = 0.015  # the dry-road slip on a steady climb
MINOR_FAULT_SLIP: Final = 0.2  # past the knee for any truck tyre
SERIOUS_FAULT_SLIP: Final = 0.35  # 0.2 past a typical knee
SIGNIFICANT_SLIP: Final = 0.04  # more than ordinary traction and the error of the radius offsets
BRAKING_ALLOWANCE: Final = 0.15  # slip; the reference speed is an estimate under braking
SLIP_PER_CURVATURE: Final = 0.7  # raises each threshold in a corner, where tyres creep
SLIP_PER_MS2: Final = 0.03  # the dry-road slip of a driven axle that accelerates the whole truck
MIN_SLIP_SPEED_KMH: Final = 1.8  # sensors drop out and bumps act within this; 12 % at 15 km/h
MIN_SPEED_KMH: Final = 5.0  # the floor of the slip's denominator
HYSTERESIS: Final = 0.7  # fraction of its threshold at which a symptom ends; noise must not interrupt it
CONFIRMATION_S: Final = 0.5  # longer than a bump
FAST_CONFIRMATION_S: Final = 0.25  # no bump keeps a fault's slip up for this long


@dataclass(slots=True)
class SlipClassifier:
    version: int = 1
    above_threshold_s: float = 0.0

    def classify_slip(self, step_s: float, observation: Observation) -> Status:
        """Return the lowest status that the slip allows. Covers inputs that the model was not trained on."""
        slip = _compute_longitudinal_slip(observation)
        # A saturated speed is a bound, so the true slip may be any larger one.
        at_bound = observation.inputs.saturated and slip > SIGNIFICANT_SLIP
        hysteresis = HYSTERESIS if self.above_threshold_s > CONFIRMATION_S else 1.0
        status = Status.SYMPTOM if slip > hysteresis * _compute_symptom_slip(observation) else Status.NORMAL
        if at_bound or slip > MINOR_FAULT_SLIP:
            status = Status.SERIOUS_FAULT if slip > SERIOUS_FAULT_SLIP else Status.MINOR_FAULT
        measurable = at_bound or _compute_slip_speed_kmh(observation, slip) > MIN_SLIP_SPEED_KMH
        above = status is not Status.NORMAL and measurable and not observation.stationary
        self.above_threshold_s = self.above_threshold_s + step_s if above else 0.0
        confirmation_s = CONFIRMATION_S if status is Status.SYMPTOM else FAST_CONFIRMATION_S
        return status if self.above_threshold_s > confirmation_s else Status.NORMAL


def has_significant_slip(observation: Observation) -> bool:
    """Return True if the slip is evidence of low grip whatever the drive force is."""
    slip = _compute_longitudinal_slip(observation) - SLIP_PER_MS2 * abs(observation.accel_ms2)
    return slip > SIGNIFICANT_SLIP and _compute_slip_speed_kmh(observation, slip) > MIN_SLIP_SPEED_KMH / 2


def _compute_symptom_slip(observation: Observation) -> float:
    """Return the slip that is a symptom: `SYMPTOM_SLIP`, or less where the force explains little of it."""
    if observation.braked:
        return SYMPTOM_SLIP
    dry_slip = SLIP_PER_MS2 * abs(observation.accel_ms2) + UNKNOWN_FORCE_SLIP
    if observation.torque_available:
        dry_slip = abs(observation.dry_compliance_per_n * observation.drive_force_n)
    return min(UNEXPLAINED_SLIP + WET_SLIP_RATIO * dry_slip, SYMPTOM_SLIP)


def _compute_longitudinal_slip(observation: Observation) -> float:
    """Return the largest slip magnitude, less what a corner or the reference speed's error can cause."""
    lock_slip = -observation.min_slip
    if observation.braked:  # in reverse the accelerometer has the wrong sign, and so misleads the reference
        lock_slip = lock_slip - BRAKING_ALLOWANCE if observation.speed_kmh > MAX_REVERSE_KMH else 0.0
    return max(observation.max_slip, lock_slip) - SLIP_PER_CURVATURE * abs(observation.curvature)


def _compute_slip_speed_kmh(observation: Observation, slip: float) -> float:
    return slip * max(observation.speed_kmh, MIN_SPEED_KMH)
