from random import Random

import numpy as np
import pytest

from haulsense.decisions import Cycle
from haulsense_train.cycle.drives import SPEED_SIGNAL_NAME, simulate_random_drive, simulate_route_drive
from haulsense_train.simulator.route.roads import RouteSegment, build_route
from haulsense_train.simulator.truck import generate_random_truck


def create_truck(seed):
    return generate_random_truck(np.random.default_rng(seed))


def simulate_speeds_kmh(road, seed):
    rng = Random(seed)
    return simulate_route_drive(build_route(rng, [(road, 8)]), create_truck(seed), rng).signals[
        SPEED_SIGNAL_NAME
    ]


@pytest.mark.parametrize(
    ("road", "min_speed_kmh", "max_speed_kmh"),
    [(Cycle.URBAN, 8, 30), (Cycle.SUBURBAN, 25, 70), (Cycle.EXPRESSWAY, 45, 105)],
)
def test_mean_speed_is_within_range_of_road_type(road, min_speed_kmh, max_speed_kmh):
    p10_kmh, p90_kmh = np.percentile([simulate_speeds_kmh(road, seed).mean() for seed in range(40)], [10, 90])
    assert min_speed_kmh < p10_kmh < p90_kmh / 1.25 < p90_kmh < max_speed_kmh


@pytest.mark.parametrize("seed", range(10))
def test_drive_satisfies_physical_limits(seed):
    rng = Random(seed)
    route = build_route(rng, [(Cycle.URBAN, 2), (Cycle.SUBURBAN, 5), (Cycle.EXPRESSWAY, 8)])
    drive = simulate_route_drive(route, create_truck(seed), rng)
    assert drive.sample_distances_m.sum() == pytest.approx(
        sum(segment.length_m for segment in route), rel=0.03
    )
    assert np.abs(np.diff(drive.sample_distances_m)).max() < 3
    assert drive.signals[SPEED_SIGNAL_NAME].max() < create_truck(seed).speed_limit_kmh + 6
    assert drive.signals["engine_speed_rpm"].max() < 1.2 * create_truck(seed).rated_rpm


def test_heavy_truck_speed_is_bounded_by_limiter_and_grade():
    heaviest_truck = max(map(create_truck, range(20)), key=lambda truck: truck.mass_kg)
    level_speed_kmh, uphill_speed_kmh = (
        simulate_route_drive(
            [RouteSegment(6000, 130, grade=grade, speed_variation=0)], heaviest_truck, Random(0)
        )
        .signals[SPEED_SIGNAL_NAME][-30:]
        .mean()
        for grade in (0, 0.06)
    )
    assert level_speed_kmh == pytest.approx(heaviest_truck.speed_limit_kmh, abs=2)
    assert uphill_speed_kmh < 60


def test_simulated_drive_is_deterministic_and_differs_by_split():
    first_speeds_kmh, repeated_speeds_kmh, test_speeds_kmh = (
        simulate_random_drive(split, 0, 0).signals[SPEED_SIGNAL_NAME]
        for split in ("training", "training", "test")
    )
    assert np.array_equal(first_speeds_kmh, repeated_speeds_kmh)
    assert not np.array_equal(first_speeds_kmh[:200], test_speeds_kmh[:200])


def test_expressway_speed_variation_matches_recorded_trace(shared_directory):
    def compute_variation_kmh_per_km(speeds_kmh):
        high_speed_mask = speeds_kmh[1:] > 70
        return np.abs(np.diff(speeds_kmh))[high_speed_mask].sum() / (
            speeds_kmh[1:][high_speed_mask].sum() / 3600
        )

    recorded_speeds_kmh = np.loadtxt(
        shared_directory / "real/speed-traces/regional_haul.csv.gz", delimiter=",", skiprows=1
    )[:, 1]
    simulated_speeds_kmh = np.concatenate([simulate_speeds_kmh(Cycle.EXPRESSWAY, seed) for seed in range(30)])
    assert (
        0.5
        < compute_variation_kmh_per_km(simulated_speeds_kmh)
        / compute_variation_kmh_per_km(recorded_speeds_kmh)
        < 2
    )
