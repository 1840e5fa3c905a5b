"""Holds learned values back until later low-excitation driving confirms them."""

from dataclasses import dataclass, field
from typing import Final

from msgspec.structs import astuple

from haulsense.adhesion.learned import LearnedTruck, merge_learned

CONFIRMATION_S: Final = 5.0  # longer than the plausibility checks need to reject a faulty input


def _list_values(truck: LearnedTruck | None = None) -> list[float | None]:
    return list(astuple(truck or LearnedTruck()))


@dataclass(slots=True)
class LearnedCheckpoint:
    """Each list holds the fields of a `LearnedTruck`. Only `confirmed` is shown and saved."""

    version: int = 1
    restored: list[float | None] = field(default_factory=_list_values)
    provisional: list[float | None] = field(default_factory=_list_values)
    confirmed: list[float | None] = field(default_factory=_list_values)
    consistent_s: float = 0.0

    def get_confirmed(self) -> LearnedTruck:
        return LearnedTruck(*self.confirmed)

    def reset_values(self, truck: LearnedTruck) -> None:
        self.restored, self.confirmed = _list_values(truck), _list_values(truck)
        self.provisional, self.consistent_s = _list_values(), 0.0

    def roll_back(self, faulty_s: float) -> LearnedTruck:
        """Discard the values that an input, faulty for `faulty_s`, can have affected. Return the rest."""
        if faulty_s > 2 * CONFIRMATION_S:
            self.confirmed = list(self.restored)
        self.provisional, self.consistent_s = _list_values(), 0.0
        return self.get_confirmed()

    def add_consistent_time(self, step_s: float) -> bool:
        """Return True when `advance_values` is due."""
        self.consistent_s += step_s
        return self.consistent_s > CONFIRMATION_S

    def advance_values(self, current: LearnedTruck) -> None:
        """Confirm the provisional values, and make `current` provisional."""
        self.confirmed = _list_values(merge_learned(self.get_confirmed(), LearnedTruck(*self.provisional)))
        self.provisional, self.consistent_s = _list_values(current), 0.0
