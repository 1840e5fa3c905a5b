"""Inputs for the unit tests of the estimators."""

from math import hypot

from haulsense.adhesion.inputs import FastInputs
from haulsense.adhesion.observation import Observation
from haulsense.units import ZEROS
from tests.attributes import build_instance

FRONT_TRACK_M, REAR_TRACK_M = 2.05, 1.886


def build_inputs(**attributes):
    return build_instance(FastInputs, **attributes)


def build_observation(slips=ZEROS, **attributes):
    defaults = {"slips": slips, "min_slip": min(slips), "max_slip": max(slips)}
    return build_instance(Observation, **defaults | attributes)


def compute_ackermann_speeds(speed_kmh, radius_m, wheelbase_m=4.0):
    """Return the wheel speeds when the rear axle's centre moves on a circle, positive to the left."""
    wheel_radii_m = (
        hypot(radius_m - FRONT_TRACK_M / 2, wheelbase_m),
        hypot(radius_m + FRONT_TRACK_M / 2, wheelbase_m),
        radius_m - REAR_TRACK_M / 2,
        radius_m + REAR_TRACK_M / 2,
    )
    return tuple(speed_kmh * abs(wheel_radius_m / radius_m) for wheel_radius_m in wheel_radii_m)
