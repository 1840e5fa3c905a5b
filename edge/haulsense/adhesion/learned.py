"""What the adhesion estimators have learned about one truck, in a form that can be saved."""

from typing import Annotated

import msgspec

from haulsense.adhesion.geometry import GeometryEstimator
from haulsense.adhesion.mass import MAX_MASS_KG, MIN_MASS_KG, MassEstimator
from haulsense.adhesion.stiffness import RELOAD_RATIO, SlipStiffnessEstimator
from haulsense.units import clamp_value

# The bounds are checked when saved state is decoded.
type RadiusOffset = Annotated[float, msgspec.Meta(ge=-0.2, le=0.2)]


class LearnedTruck(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """None means not learned yet. An offset is the fraction by which rolling wheels read faster."""

    mass_kg: Annotated[float, msgspec.Meta(ge=2_000, le=200_000)] | None = None
    wheelbase_m: Annotated[float, msgspec.Meta(ge=2, le=9)] | None = None
    rear_radius_offset: RadiusOffset | None = None  # against the front axle
    front_right_offset: RadiusOffset | None = None  # against the left wheel
    rear_right_offset: RadiusOffset | None = None
    # Force per unit of slip, of the driven axle on the highest-friction road so far.
    tyre_stiffness_kn: Annotated[float, msgspec.Meta(gt=0, le=100_000)] | None = None


def export_learned(
    mass: MassEstimator,
    geometry: GeometryEstimator,
    stiffness: SlipStiffnessEstimator,
    force_calibrated: bool,
) -> LearnedTruck:
    """`force_calibrated`: the drive force is a measurement, which mass and stiffness depend on."""
    side_offsets = geometry.side_offsets
    return LearnedTruck(
        mass_kg=mass.learned_mass_kg if force_calibrated or mass.from_bus else None,
        wheelbase_m=geometry.wheelbase_m,
        rear_radius_offset=stiffness.offset if stiffness.is_offset_known() else None,
        front_right_offset=side_offsets[0] if side_offsets else None,
        rear_right_offset=side_offsets[1] if side_offsets else None,
        tyre_stiffness_kn=stiffness.dry_stiffness_kn if force_calibrated else None,
    )


def merge_learned(old: LearnedTruck, new: LearnedTruck) -> LearnedTruck:
    """Fill the gaps of `new` from `old`. A stiffness applies at one load, so a new load discards it."""
    if old.mass_kg and new.mass_kg and not 1 / RELOAD_RATIO < new.mass_kg / old.mass_kg < RELOAD_RATIO:
        old = msgspec.structs.replace(old, tyre_stiffness_kn=None)
    values = {name: value for name, value in msgspec.structs.asdict(new).items() if value is not None}
    return msgspec.structs.replace(old, **values)


def restore_estimators(
    truck: LearnedTruck,
) -> tuple[MassEstimator, GeometryEstimator, SlipStiffnessEstimator]:
    """Create estimators with `truck` as their prior. A tyre or the load may have changed since the save."""
    mass, geometry, stiffness = MassEstimator(), GeometryEstimator(), SlipStiffnessEstimator()
    if truck.mass_kg is not None:
        mass.reset_prior(clamp_value(truck.mass_kg, MIN_MASS_KG, MAX_MASS_KG))
        stiffness.reset_prior(mass.driven_load_n)
    if truck.wheelbase_m is not None:
        geometry.restore_wheelbase(truck.wheelbase_m)
    if truck.front_right_offset is not None and truck.rear_right_offset is not None:
        geometry.restore_side_offsets(truck.front_right_offset, truck.rear_right_offset)
    if truck.rear_radius_offset is not None:
        stiffness.restore_offset(truck.rear_radius_offset)
    if truck.tyre_stiffness_kn is not None:
        stiffness.restore_stiffness(truck.tyre_stiffness_kn)
    return mass, geometry, stiffness
