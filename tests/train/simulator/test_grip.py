import numpy as np
import pytest

from haulsense_train.simulator import tyres
from haulsense_train.simulator.grip_drives import generate_random_drives
from haulsense_train.simulator.manoeuvres import plan_grip_drive
from tests.frames import INPUT_DATABASE


@pytest.fixture(scope="module")
def drives():
    return list(generate_random_drives(plan_grip_drive, [[5, drive_index] for drive_index in range(8)], 120))


def test_burckhardt_dry_asphalt_peak_matches_published_value():
    assert tyres.compute_burckhardt_curve("dry asphalt").max() == pytest.approx(1.17, abs=0.005)


def test_magic_formula_curve_matches_peak_and_slope_parameters():
    curve = tyres.compute_magic_formula_curve(0.8, 9, 1.6, 0.2)
    assert (curve.max(), curve[4] / tyres.SLIP_GRID[4]) == pytest.approx((0.8, 9), rel=0.01)


def test_classify_status_applies_thresholds():
    slip, utilisation = np.array([0.05, 0.05, -0.29, 0.31]), np.array([0.69, 0.7, 0.9, 0.6])
    assert tyres.classify_status(slip, utilisation, np.array(0.1)).tolist() == [0, 1, 2, 3]


def test_acceleration_is_bounded_by_peak_friction(drives):
    for drive in drives:
        motion = drive.motion
        peak_friction = (
            drive.script.tyre_curves.max(axis=1)[np.minimum(motion["left"], motion["right"])]
            * motion["friction_scale"]
        )
        moving_mask = motion["speed_ms"] > 1.5
        assert np.all(
            np.abs(motion["accel_ms2"] / 9.81 + motion["grade"])[moving_mask]
            < peak_friction[moving_mask] * 1.15 + 0.06
        )
    assert set(np.concatenate([drive.motion["status"] for drive in drives])) == {0, 1, 2, 3}


def test_drive_is_independent_of_batch(drives):
    (unbatched_drive,) = generate_random_drives(plan_grip_drive, [[5, 3]], 120)
    assert list(unbatched_drive.traffic) == list(drives[3].traffic)


def test_wheel_speed_decoded_by_cantools_matches_ground_truth(drives):
    message, motion = INPUT_DATABASE.get_message_by_name("HRW"), drives[0].motion
    errors_kmh = [
        message.decode(data)["front_left_kmh"] - 3.6 * motion["wheel_speed_ms"][int(time_s * 50), 0]
        for time_s, can_id, data in drives[0].traffic
        if can_id == message.frame_id
    ]
    assert len(errors_kmh) == 6000
    assert np.median(np.abs(errors_kmh)) < 1
