"""The cases of the bench log: every value of every enum, then each transmission fault."""

from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from haulsense.decisions import AdhesionReport, Cause, Cycle, DrivingReport, Mode, Status, Wheel

# Each number is a multiple of its signal's resolution.
NORMAL = AdhesionReport(Status.NORMAL, slip=0.02, friction_in_use=0.1, peak_friction=0.8, confidence=0.6)
WARNING = AdhesionReport(Status.MINOR_FAULT, Wheel.REAR_LEFT, Cause.DRIVE, 0.12, 0.2, 0.22, 0.8)
HIGHWAY = DrivingReport(Cycle.EXPRESSWAY, Mode.HIGHWAY, 0.96)
# The payload of frames that a receiver must discard, so that accepting one is visible.
INVALID_ADHESION = AdhesionReport(Status.SERIOUS_FAULT, Wheel.FRONT_RIGHT, Cause.BRAKE, 1.0, 1.0, 1.0, 1.0)
INVALID_DRIVING = DrivingReport(Cycle.URBAN, Mode.LOW_GRIP, 1.0)


class Transmission(Enum):
    VALID = auto()
    COUNTER_GAP = auto()  # valid, as after lost frames
    BAD_CRC = auto()
    STUCK_COUNTER = auto()
    NONE = auto()


class BenchCase(NamedTuple):
    name: str
    adhesion: AdhesionReport = NORMAL
    driving: DrivingReport = HIGHWAY
    transmission: Transmission = Transmission.VALID
    duration_ms: int = 2000  # long enough to read on a display


def generate_cases() -> Iterator[BenchCase]:
    reports_without_warning = {
        Status.NORMAL: NORMAL,
        Status.ERROR: AdhesionReport(Status.ERROR, Wheel.FRONT_LEFT),
        Status.NOT_AVAILABLE: AdhesionReport(),
    }
    for status in Status:
        yield BenchCase(
            f"status {status.label}", reports_without_warning.get(status, WARNING._replace(status=status))
        )
    for wheel in Wheel:
        yield BenchCase(f"wheel {wheel.label}", WARNING._replace(wheel=wheel))
    for cause in Cause:
        yield BenchCase(f"cause {cause.label}", WARNING._replace(cause=cause))
    for cycle in Cycle:
        report = HIGHWAY._replace(cycle=cycle) if cycle < Cycle.ERROR else DrivingReport(cycle)
        yield BenchCase(f"cycle {cycle.label}", driving=report)
    for mode in Mode:
        yield BenchCase(f"mode {mode.label}", driving=HIGHWAY._replace(mode=mode))
    yield BenchCase("numbers not available", AdhesionReport(Status.NORMAL), HIGHWAY._replace(confidence=None))
    for name, ratio, friction in ("minimum", 0.0, 0.0), ("maximum", 1.0, 1.25):
        adhesion = WARNING._replace(
            slip=ratio, friction_in_use=friction, peak_friction=friction, confidence=ratio
        )
        yield BenchCase(f"{name} numbers", adhesion, HIGHWAY._replace(confidence=ratio))
    yield BenchCase("counter gaps", transmission=Transmission.COUNTER_GAP)
    for name, transmission, duration_ms in (
        ("one bad CRC", Transmission.BAD_CRC, 100),
        ("bad CRC", Transmission.BAD_CRC, 4000),
        ("stuck counter", Transmission.STUCK_COUNTER, 4000),
        ("timeout", Transmission.NONE, 4000),
    ):
        yield BenchCase(name, INVALID_ADHESION, INVALID_DRIVING, transmission, duration_ms)
        yield BenchCase(f"recovery from {name}")
