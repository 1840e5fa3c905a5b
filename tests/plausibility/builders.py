"""Inputs for the unit tests of the plausibility checks."""

from dataclasses import replace

from haulsense.filters import FirstOrderFilter
from haulsense.plausibility.motion import Motion
from haulsense.plausibility.source import Range, SourceState


def build_motion(**fields):
    """Build the motion of a truck at 50 km/h. A number is converted where the field is a filter."""
    motion = Motion(speed_kmh=50.0, has_wheel_speeds=True)
    filters = {
        name: FirstOrderFilter(value)
        for name, value in fields.items()
        if isinstance(getattr(motion, name), FirstOrderFilter)
    }
    return replace(motion, **fields | filters)


def build_source(**fields):
    """A pair of numbers is converted to a range."""
    return SourceState(
        **{name: Range(*value) if isinstance(value, tuple) else value for name, value in fields.items()}
    )
