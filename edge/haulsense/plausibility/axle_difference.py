"""Detects a lasting difference between the axles that cannot be slip, as from a wrongly scaled sensor."""

from dataclasses import dataclass
from typing import Final

from haulsense.units import WheelValues

MIN_SPEED_KMH: Final = 15.0  # tight corners slow the rear axle below this
MIN_DIFFERENCE: Final = 0.13  # fraction of the speed; more than any radius offset that is learned
CONFIRMATION_S: Final = 2.0  # a slipping wheel recovers sooner once its force has gone


@dataclass(slots=True)
class AxleDifferenceCheck:
    version: int = 1
    against_force_s: float = 0.0
    against_vehicle_s: float = 0.0

    def find_faulty_wheel(
        self, step_s: float, speeds_kmh: WheelValues, vehicle_kmh: float | None, force_sign: int
    ) -> int | None:
        """Return the rear wheel that differs most from the front axle, once the difference is not slip.

        `vehicle_kmh` is scaled to the rear wheels. `force_sign` is 1 under traction, -1 when coasting, and 0
        if it is unknown or a brake acts.
        """
        front_kmh, rear_kmh = (speeds_kmh[0] + speeds_kmh[1]) / 2, (speeds_kmh[2] + speeds_kmh[3]) / 2
        wheel = 2 if abs(speeds_kmh[2] - front_kmh) >= abs(speeds_kmh[3] - front_kmh) else 3
        difference_kmh = speeds_kmh[wheel] - front_kmh
        straight = abs(speeds_kmh[0] - speeds_kmh[1]) < MIN_DIFFERENCE / 2 * front_kmh
        large = straight and front_kmh > MIN_SPEED_KMH and abs(difference_kmh) > MIN_DIFFERENCE * front_kmh
        against_force = large and difference_kmh * force_sign < 0
        against_vehicle = (
            large and vehicle_kmh is not None and 3 * abs(vehicle_kmh - front_kmh) < abs(rear_kmh - front_kmh)
        )
        self.against_force_s = self.against_force_s + step_s if against_force else 0.0
        self.against_vehicle_s = self.against_vehicle_s + step_s if against_vehicle else 0.0
        return wheel if max(self.against_force_s, self.against_vehicle_s) > CONFIRMATION_S else None
