"""Builds drives for the cycle tests, and replays them with the built-in bundle."""

from functools import cache
from random import Random

import numpy as np

from haulsense.decisions import Cycle
from haulsense.engine.factory import open_models
from haulsense_train.cycle.drives import SPEED_SIGNAL_NAME, Drive, simulate_route_drive
from haulsense_train.cycle.playback import record_engine_outputs
from haulsense_train.simulator.route.roads import RouteSegment
from haulsense_train.simulator.truck import generate_random_truck

load_built_in_models = cache(open_models)


def build_expressway_route(distance_m, **overrides):
    return [RouteSegment(distance_m, 88, speed_variation=0.01, road=Cycle.EXPRESSWAY)._replace(**overrides)]


def build_suburban_route(distance_m):
    return [RouteSegment(800, 62, end_kmh=40, road=Cycle.SUBURBAN)] * round(distance_m / 800)


def build_urban_route(distance_m):
    return [RouteSegment(250, 38, end_kmh=0, wait_s=20, road=Cycle.URBAN)] * round(distance_m / 250)


def simulate_route(route, seed=0, gear_count=None):
    return simulate_route_drive(
        route, generate_random_truck(np.random.default_rng(seed), gear_count), Random(seed)
    )


def build_drive_from_speeds(speeds_kmh):
    return Drive(
        "", {SPEED_SIGNAL_NAME: np.array(speeds_kmh, float)}, np.full(len(speeds_kmh), Cycle.NOT_AVAILABLE)
    )


def replay_drive(drive):
    """Return the cycle, mode and odometer arrays, sampled at 1 Hz."""
    return *record_engine_outputs(load_built_in_models(), drive), np.cumsum(drive.sample_distances_m)
