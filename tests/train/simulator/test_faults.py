"""The injected faults, decoded with cantools."""

import numpy as np
import pytest

from haulsense.j1939.layouts import load_layouts
from haulsense.units import WHEELS
from haulsense_train.simulator.bus import encode_traffic
from haulsense_train.simulator.faults import FaultType, inject_signal_fault, transform_wheel_speeds
from tests.frames import INPUT_DATABASE

START_S, END_S = 10.0, 20.0
PERIODS_S = {"CCVS1": 0.1, "EEC1": 0.1, "EBC2": 0.1, "HRW": 0.1, "VDC2": 0.1, "EC1": 5.0, "RC": 5.0}
# The value that J1939-71 gives for the highest valid raw value of each signal.
MAX_VALUES = {
    "vehicle_speed_kmh": 0xFAFF / 256,
    "brake_switch": 1,
    "engine_torque_pct": 125,
    "rear_left_relative_kmh": 7.8125,
    "yaw_rate_rad_s": 0xFAFF / 8192 - 3.92,
    "engine_reference_nm": 0xFAFF,
    "retarder_reference_nm": 0xFAFF,
}


@pytest.fixture(scope="module")
def traffic():
    times_s = np.arange(300) / 10
    signals = {
        "vehicle_speed_kmh": 40 + times_s,
        "brake_switch": times_s // 3 % 2,
        "engine_torque_pct": 20 + times_s,
        "engine_speed_rpm": 1000 + times_s,
        "yaw_rate_rad_s": times_s / 100,
        "engine_reference_nm": 2000 + 10 * times_s,
        "retarder_reference_nm": 3000 + 10 * times_s,
        "retarder_location": np.full(300, 4),
        "front_axle_kmh": np.full(300, 50),
    }
    for wheel, offset_kmh in zip(WHEELS, (-1, 1, times_s / 10, 3), strict=True):
        signals[f"{wheel}_relative_kmh"] = offset_kmh + np.zeros(300)
        signals[f"{wheel}_kmh"] = 50 + signals[f"{wheel}_relative_kmh"]
    return encode_traffic(signals, 10, PERIODS_S, np.random.default_rng(0))


def decode_traffic(traffic):
    """Return each signal's values by time. A broadcast has the time of its announcement."""
    values_by_name, sessions = {}, {}
    for time_s, can_id, data in traffic:
        address, pdu_format = can_id & 0xFF, can_id >> 16 & 0xFF
        if pdu_format == 0xEC:
            sessions[address] = (
                time_s,
                int.from_bytes(data[1:3], "little"),
                int.from_bytes(data[5:], "little"),
                bytearray(),
            )
            continue
        if pdu_format == 0xEB:
            time_s, length, pgn, payload = sessions[address]
            payload += data[1:]
            if len(payload) < length:
                continue
            can_id, data = 0x18000000 | pgn << 8 | address, bytes(payload[:length])
        for name, value in INPUT_DATABASE.decode_message(can_id, data, decode_choices=False).items():
            values_by_name.setdefault(name, {})[time_s] = value
    return values_by_name


def select_faulty_times_s(values):
    times_s = [time_s for time_s in values if START_S <= time_s < END_S]
    assert len(times_s) >= 2
    return times_s


@pytest.mark.parametrize("name", MAX_VALUES)
@pytest.mark.parametrize("fault", [FaultType.ZERO, FaultType.STUCK, FaultType.SATURATED, FaultType.ABSENT])
def test_fault_changes_only_its_signal_within_its_interval(traffic, name, fault):
    expected = decode_traffic(traffic)
    times_s = select_faulty_times_s(expected[name])
    signal = INPUT_DATABASE.get_message_by_name(load_layouts()[name].message_name).get_signal_by_name(name)
    value = {
        FaultType.ZERO: 0,
        FaultType.STUCK: expected[name][times_s[0]],
        FaultType.SATURATED: MAX_VALUES[name],
        FaultType.ABSENT: (2**signal.length - 1) * signal.scale + signal.offset,
    }[fault]
    expected[name] |= dict.fromkeys(times_s, pytest.approx(value, abs=signal.scale / 2))
    assert decode_traffic(inject_signal_fault(traffic, name, fault, START_S, END_S)) == expected


def test_slow_message_is_sent_once_a_second_within_the_interval(traffic):
    expected = decode_traffic(traffic)
    times_s = select_faulty_times_s(expected["engine_torque_pct"])
    for time_s in set(times_s) - set(times_s[::10]):
        del expected["engine_torque_pct"][time_s], expected["engine_speed_rpm"][time_s]
    assert (
        decode_traffic(inject_signal_fault(traffic, "engine_torque_pct", FaultType.SLOW, START_S, END_S))
        == expected
    )


def test_slow_broadcast_is_completed_once_in_four_periods(traffic):
    expected = decode_traffic(traffic)
    expected["engine_reference_nm"] = dict(list(expected["engine_reference_nm"].items())[::4])
    assert (
        decode_traffic(inject_signal_fault(traffic, "engine_reference_nm", FaultType.SLOW, 0, 30)) == expected
    )


def test_fault_of_a_message_that_is_not_sent_changes_nothing(traffic):
    assert inject_signal_fault(traffic, "combination_mass_kg", FaultType.ZERO, 0, 30) is traffic


@pytest.mark.parametrize(
    ("speeds_kmh", "expected_ebc2_kmh"),
    [((49, 51, 0, 70), (50, -1, 1, -7.8125, 7.8125)), ((44, 50, 49, 46), (47, -3, 3, 2, -1))],
)
def test_sensor_fault_changes_both_wheel_speed_messages(traffic, speeds_kmh, expected_ebc2_kmh):
    def replace_speeds(times_s, original_kmh):
        np.testing.assert_allclose(original_kmh[:, [0, 1, 3]] - [49, 51, 53], 0)
        np.testing.assert_allclose(original_kmh[:, 2], 50 + times_s / 10, atol=0.05)
        return np.tile(speeds_kmh, (len(times_s), 1))

    expected = decode_traffic(traffic)
    names = (
        [f"{wheel}_kmh" for wheel in WHEELS]
        + ["front_axle_kmh"]
        + [f"{wheel}_relative_kmh" for wheel in WHEELS]
    )
    for name, value in zip(names, speeds_kmh + expected_ebc2_kmh, strict=True):
        expected[name] |= dict.fromkeys(select_faulty_times_s(expected[name]), value)
    assert decode_traffic(transform_wheel_speeds(traffic, replace_speeds, START_S, END_S)) == expected
