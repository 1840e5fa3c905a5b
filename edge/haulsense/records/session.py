"""The fields that all records have: identifier, truck and time."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import count
from typing import Literal, TypedDict

from haulsense.records.schema import RECORD_VERSION

# An unset clock counts from 1970, or from 2000 after the reset of a real-time clock.
MIN_LOG_TIME_S = datetime(2005, 1, 1, tzinfo=UTC).timestamp()
MAX_TIME_S = datetime(2100, 1, 1, tzinfo=UTC).timestamp()


class Header(TypedDict):
    version: Literal[1]
    id: str
    truck: str
    time: datetime | None
    clock_set: bool
    monotonic_s: float | None


@dataclass
class Session:
    """One run of the daemon, or one replay."""

    truck: str
    session_id: str
    origin_s: float = 0.0  # Unix time minus engine time; changes when the wall clock steps
    min_time_s: float = MIN_LOG_TIME_S  # an earlier Unix time is from an unset clock
    _numbers: count[int] = field(default_factory=lambda: count(1))

    def allocate_id(self) -> str:
        return f"{self.session_id}-{next(self._numbers)}"

    def is_clock_set(self, time_s: float) -> bool:
        return self.min_time_s <= self.origin_s + time_s < MAX_TIME_S

    def build_header(self, time_s: float, record_id: str | None = None) -> Header:
        """Return the header for the engine time `time_s`, with a new identifier if `record_id` is None."""
        is_set = self.is_clock_set(time_s)
        return Header(
            version=RECORD_VERSION,
            id=record_id or self.allocate_id(),
            truck=self.truck,
            time=datetime.fromtimestamp(round(self.origin_s + time_s, 3), UTC) if is_set else None,
            clock_set=is_set,
            monotonic_s=None if is_set else round(time_s, 3),
        )
