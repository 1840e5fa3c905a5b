"""Finds the trucks that warn where others do not.

Records contain no tracks, so it is unknown which trucks passed a spot without a warning. Instead, a truck's
unconfirmed spots are compared with the number that its distance would give at the other trucks' rate.
"""

import numpy as np
from numpy.typing import NDArray

MIN_UNCONFIRMED_COUNT = 3
MIN_RATE_RATIO = 3.0
MIN_EXCESS_STDS = 4.0  # of a Poisson count
MIN_PEER_COUNT = 2
PEER_QUANTILE = 0.75  # ignores other faulty trucks, and tolerates that some routes are worse than the median


def flag_sensor_faults(
    spot_counts: NDArray[np.int64],
    unconfirmed_counts: NDArray[np.int64],
    distances_km: NDArray[np.float64],
) -> NDArray[np.bool_]:
    """Return a flag for each truck. `distances_km` is 0 for a truck that has no trip with adhesion data."""
    is_peer, has_distance = (distances_km > 0) | (spot_counts > 0), distances_km > 0
    flags = np.zeros(len(spot_counts), bool)
    if is_peer.sum() <= MIN_PEER_COUNT:
        return flags
    default_km = np.median(distances_km[has_distance]) if has_distance.any() else 1.0
    exposures_km = np.where(has_distance, distances_km, default_km)
    rates = unconfirmed_counts / exposures_km
    is_candidate = (unconfirmed_counts >= MIN_UNCONFIRMED_COUNT) & (2 * unconfirmed_counts > spot_counts)
    for index in np.flatnonzero(is_candidate):
        peer_rates = np.delete(rates, index)[np.delete(is_peer, index)]
        expected_count = np.quantile(peer_rates, PEER_QUANTILE, method="lower") * exposures_km[index]
        flags[index] = unconfirmed_counts[index] >= max(
            MIN_RATE_RATIO * expected_count, expected_count + MIN_EXCESS_STDS * np.sqrt(expected_count)
        )
    return flags
