"""Looks up tyre friction for a batch of trucks, under longitudinal or combined slip."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from haulsense_train.arrays import Array
from haulsense_train.simulator.tyres import CURVE_POINT_COUNT, SLIP_GRID, Surface, find_knee_slip


class TyreFriction(NamedTuple):
    longitudinal: Array
    magnitude: Array
    tangent_slope: Array  # derivative of `longitudinal` by longitudinal slip, at least 0
    secant_slope: Array  # `magnitude` divided by the magnitude of slip


class FrictionTable:
    def __init__(self, tyre_curves: Sequence[Array]) -> None:
        curves = np.array(tyre_curves)
        self._friction = curves.ravel()
        self._slope = (np.diff(curves, append=curves[..., -1:]) / np.diff(SLIP_GRID, append=2)).ravel()
        self._curve_offsets = np.arange(len(curves)) * len(Surface)
        self.peak_friction, self.knee_slip = curves.max(axis=2).ravel(), find_knee_slip(curves).ravel()

    def find_curve_indices(self, left_surface: Array, right_surface: Array) -> Array:
        return np.asarray(self._curve_offsets + np.array([left_surface, right_surface] * 2))

    def interpolate_friction(self, curve_indices: Array, slip: Array) -> TyreFriction:
        friction, tangent_slope, secant_slope = self._interpolate_curve(curve_indices, np.abs(slip))
        return TyreFriction(np.copysign(friction, slip), friction, tangent_slope, secant_slope)

    def interpolate_combined_friction(
        self, curve_indices: Array, slip: Array, scaled_lateral_slip: Array
    ) -> TyreFriction:
        """Evaluate the curve at the magnitude of the slip vector, and direct the force along that vector.

        The lateral friction is `secant_slope` * `scaled_lateral_slip`.
        """
        slip_squared = slip * slip
        magnitude_squared = slip_squared + scaled_lateral_slip * scaled_lateral_slip + 1e-18
        magnitude = np.sqrt(magnitude_squared)
        friction, tangent_slope, secant_slope = self._interpolate_curve(curve_indices, magnitude)
        secant_slope /= np.maximum(magnitude, 1)  # friction is constant beyond the end of the curve
        tangent_slope = secant_slope + (tangent_slope - secant_slope) * slip_squared / magnitude_squared
        return TyreFriction(secant_slope * slip, friction, tangent_slope, secant_slope)

    def _interpolate_curve(self, curve_indices: Array, slip_magnitude: Array) -> tuple[Array, Array, Array]:
        slip_magnitude = np.minimum(slip_magnitude, 1) + 1e-9
        point_indices = (np.sqrt(slip_magnitude) * (CURVE_POINT_COUNT - 1)).astype(int)
        table_indices = curve_indices * CURVE_POINT_COUNT + point_indices
        tangent_slope = self._slope[table_indices]
        friction = self._friction[table_indices] + tangent_slope * (slip_magnitude - SLIP_GRID[point_indices])
        return friction, np.maximum(tangent_slope, 0), friction / slip_magnitude
