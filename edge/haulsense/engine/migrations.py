"""Converts the estimator state in event recordings of earlier formats."""

from typing import Any

from msgspec.structs import astuple

from haulsense.adhesion.learned import LearnedTruck
from haulsense.decisions import Wheel

# For each estimator's path in `AdhesionState`: the class under which format 1 stored it, and the attribute
# from which each field comes. A field path that ends in `.value` is a filter.
_FORMAT_1_FIELDS: list[tuple[str, str, dict[str, str]]] = [
    ("", "AdhesionMonitor", {"decided_at_s": "judged_s"}),
    ("", "Observer", {"slow_inputs_read_at_s": "_refreshed_s"}),
    (
        "status_filter",
        "AdhesionMonitor",
        {"onset_s": "_suspected_s", "warned_at_s": "_warned_s"},
    ),
    (
        "sampler",
        "WheelSpeeds",
        {
            "latest_kmh": "newest",
            "latest_s": "newest_s",
            "interval_s": "gap_s",
            "sample_count": "count",
            "sum_kmh": "_totals",
            "mean_kmh": "_mean",
            "jump_threshold_kmh": "_jump_kmh",
            "hrw_received_s": "_hrw_s",
            "hrw_selected_s": "_hrw_trusted_s",
        },
    ),
    (
        "sensor_check",
        "SensorCheck",
        {
            "suspect": "suspect",
            "previous_kmh": "_before",
            "stuck_vehicle_kmh": "_frozen_vehicle_kmh",
            "deficit_s": "_lagging_s",
            "agreement_s": "_agreeing_s",
        },
    ),
    ("slip_classifier", "AdhesionMonitor", {"above_threshold_s": "_slipping_s"}),
    ("observer.radius", "Stiffness", {"agreed_s": "confirmed_s"}),
    ("second_axle", "SecondAxle", {"absent_s": "_missed_s", "spinning": "leading"}),
    (
        "observer",
        "Observer",
        {
            "filtered_force_n.value": "steady_force_n",
            "drive_friction": "drive_friction",
            "driven_load_n": "_load_n",
            "air_temperature_c": "air_c",
        },
    ),
    ("observer.braking", "Observer", {"braked": "braked", "released_s": "_released_s"}),
    ("observer.braking", "AdhesionMonitor", {"retarded_at_s": "_slowed_s"}),
    (
        "observer.noise",
        "Observer",
        {"noise_kmh.value": "noise_kmh", "bump_kmh": "bump", "previous_difference_kmh": "_free_spread"},
    ),
    (
        "observer.geometry",
        "Geometry",
        {
            "front_side_offset": "front_side_offset",
            "rear_side_offset": "rear_side_offset",
            "side_offset_learned_s": "side_learned_s",
            "aspect": "reach",
            "aspect_variance": "reach_variance",
            "curvature.value": "turn",
            "front_difference": "_spread",
            "rear_difference": "_rear_spread",
        },
    ),
    (
        "observer.reference",
        "ReferenceSpeed",
        {
            "speed_kmh": "kmh",
            "accel_ms2.value": "accel_ms2",
            "sliding": "sliding",
            "inertial_excess_kmh": "inertial_lead_kmh",
            "previous_wheel_kmh": "_fastest",
            "anchor_kmh": "_anchor_kmh",
            "anchor_age_s": "_since_anchor_s",
            "slide_decel_ms2": "_slide_ms2",
            "stable_s": "_settled_s",
            "wheel_accelerating": "_rising",
        },
    ),
    (
        "observer.traction",
        "Traction",
        {
            "force_n": "force_n",
            "available": "known",
            "in_gear": "in_gear",
            "reference_nm": "reference_nm",
            "friction_pct": "_friction_pct",
            "retarder_reference_nm": "_retarder_nm",
            "retarder_location": "_retarder_locations",
            "ratio_rad_m.value": "_rad_per_m",
            "previous_rpm": "_rpm_before",
            "engine_accel_rpm_s.value": "_rpm_per_s",
        },
    ),
    (
        "observer.mass",
        "Mass",
        {
            "mass_kg": "kg",
            "confidence": "trust",
            "from_bus": "from_bus",
            "stopped_s": "stopped_s",
            "confident_s": "_since_reload_s",
            "usable_s": "_steady_s",
            "force_force_n2s": "_force_force",
            "force_accel_nms": "_force_accel",
            "delayed_force_n.value": "_lagged_n",
            "fast_force_n.value": "_fast_n",
            "slow_force_n.value": "_slow_n",
            "fast_accel_ms2.value": "_fast_ms2",
            "slow_accel_ms2.value": "_slow_ms2",
        },
    ),
    (
        "observer.stiffness",
        "Stiffness",
        {
            "offset": "offset",
            "offset_variance": "offset_variance",
            "recent_compliance_per_n": "recent_per_n",
            "compliance_variance": "_variance",
            "covariance": "_covariance",
            "relative_std": "recent_doubt",
            "dry_compliance_per_n": "dry_per_n",
            "load_n": "load_n",
            "learned_s": "learned_s",
        },
    ),
    (
        "peak",
        "PeakFriction",
        {
            "peak_friction": "value",
            "confidence": "confidence",
            "low_grip_remaining_s": "low_grip_s",
            "age_s": "_age_s",
            "loss_s": "_loss_s",
            "loss_max_friction": "_highest",
            "loss_mean_friction.value": "_mean",
            "loss_confidence": "_trust",
            "contradicted_s": "_disproved_s",
        },
    ),
    (
        "history",
        "FeatureMaker",
        {
            "driven_slip": "_driven",
            "driven_slip_short.value": "_driven_short",
            "driven_slip_long.value": "_driven_long",
            "driven_slip_variation.value": "_roughness",
            "expected_slip_short.value": "_expected_short",
            "expected_slip_long.value": "_expected_long",
            "driven_difference_short.value": "_side_short",
            "driven_difference_long.value": "_side_long",
            "undriven_difference_short.value": "_free_short",
            "peak_slip": "_largest",
            "max_slip_compressed": "_highest",
            "min_slip_compressed": "_lowest",
            "log_compliance_ratio_slow.value": "_remembered",
            "inertial_slip_short.value": "_inertial",
            "drive_friction_short.value": "_friction_short",
            "accel_long_ms2.value": "_accel_long",
            "in_gear_long.value": "_in_gear",
        },
    ),
    (
        "history.grip",
        "FeatureMaker",
        {
            "loss_recency": "_loss_freshness",
            "loss_friction": "_loss_friction",
            "loss_braked": "_loss_braked",
            "slipping_s": "_losing_s",
            "sustained_friction.value": "_proven",
        },
    ),
]


def migrate_format_1(classes: dict[str, Any], learned: LearnedTruck) -> dict[str, Any]:
    """Return version 1 of every estimator's state. Raise ValueError if `classes` is incomplete."""
    state: dict[str, Any] = {}
    try:
        for path, class_name, attributes in _FORMAT_1_FIELDS:
            _set_path(state, f"{path}.version", 1)
            for field, attribute in attributes.items():
                _set_path(state, f"{path}.{field}", classes[class_name][attribute])
        bias_ms2, sensors = classes["ReferenceSpeed"]["_bias_ms2"], classes["SensorCheck"]
        stuck = [sensors["_frozen"].get(str(wheel), ([0.0] * 4, 0.0)) for wheel in range(4)]
        state["observer"]["reference"] |= {
            "bias_ms2": {"value": bias_ms2 or 0.0},
            "has_bias": bias_ms2 is not None,
        }
        state["observer"]["radius"]["agreed_s"] += classes["Geometry"]["side_learned_s"]
        state["observer"]["checkpoint"] = {
            "version": 1,
            "confirmed": list(astuple(learned)),
            "restored": list(astuple(learned)),
        }
        state["sensor_check"] |= {
            "front_has_moved": True,
            "faulty_wheel": sensors["faulty"]
            and {wheel.label: int(wheel) for wheel in Wheel}[sensors["faulty"]],
            "stuck_start_kmh": [start_kmh for start_kmh, _ in stuck],
            "stuck_s": [duration_s for _, duration_s in stuck],
        }
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError(f"the format 1 state is incomplete: {error}") from error
    return state


def _set_path(tree: dict[str, Any], path: str, value: object) -> None:
    *parents, name = path.lstrip(".").split(".")
    for parent in parents:
        tree = tree.setdefault(parent, {})
    tree[name] = value
