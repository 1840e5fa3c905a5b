"""Array conventions of the vehicle models. The shape is (wheel, truck), in the order FL, FR, RL, RR."""

from collections.abc import Sequence

import numpy as np

from haulsense_train.arrays import Array

RATE_HZ = 50
STEP_S = 1 / RATE_HZ
SIDE_SIGN = np.array([[-1.0], [1.0], [-1.0], [1.0]])
IS_FRONT = np.array([[1.0], [1.0], [0.0], [0.0]])
IS_REAR = 1 - IS_FRONT
MIN_SLIP_DENOMINATOR_MS = 1.0  # slip is undefined at zero speed
FLAG_HOLD_S = 0.3
CONTROL_INTERVAL_STEPS = 5  # the steering driver and the stability controller run at 10 Hz
CONTROL_INTERVAL_S = CONTROL_INTERVAL_STEPS * STEP_S


def collect_attribute(instances: Sequence[object], name: str) -> Array:
    return np.array([getattr(instance, name) for instance in instances])


def collect_attributes(instances: Sequence[object]) -> dict[str, Array]:
    return {name: collect_attribute(instances, name) for name in vars(instances[0])}


def compute_filter_gain(tau_s: Array) -> Array:
    """Return the gain per step of a first-order filter with the time constant `tau_s`."""
    return STEP_S / (STEP_S + tau_s)


def clip_magnitude(values: Array, limit: Array | float) -> Array:
    """Limit `values` to +-`limit`. On small arrays this takes a fraction of the time of `np.clip`."""
    return np.minimum(np.maximum(values, -limit), limit)
