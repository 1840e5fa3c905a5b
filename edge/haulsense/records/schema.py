"""The record types. docs/record.schema.json is generated from them: python -m haulsense.records.schema

A version may gain fields and kinds. Removing a field or changing its meaning needs a new version.
"""

from datetime import datetime
from typing import Annotated, Any, Final, Literal, get_args

import msgspec
from msgspec import Meta

from haulsense.config import TruckId

RECORD_VERSION: Final = 1

type Latitude = Annotated[float, Meta(ge=-90, le=90, description="WGS 84 degrees, at the start")]
type Longitude = Annotated[float, Meta(ge=-180, le=180, description="WGS 84 degrees, at the start")]
type Truncated = Annotated[bool, Meta(description="The daemon stopped before the end of the interval")]
type WarningStatus = Annotated[str, Meta(description="symptom, minor fault or serious fault")]


class Record(msgspec.Struct, frozen=True, tag_field="kind"):
    version: Literal[1]
    id: Annotated[str, Meta(description="SESSION-NUMBER. Identical in a redelivered record")]
    truck: TruckId
    time: Annotated[datetime | None, Meta(description="The start, in UTC. Null unless clock_set")]
    clock_set: bool
    monotonic_s: Annotated[
        float | None, Meta(description="`time` on the session's clock: in health, and unless clock_set")
    ]

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)


class WarningStartRecord(Record, frozen=True, tag="warning_start"):
    """A warning has started. The warning record with `warning_id` follows at its end."""

    warning_id: str
    status: WarningStatus
    wheel: str
    cause: str
    speed_kmh: float | None


class WarningRecord(Record, frozen=True, tag="warning"):
    """A warning that has ended, with the values at its maximum severity."""

    duration_s: float
    status: WarningStatus
    wheel: str
    cause: str
    speed_kmh: float | None
    slip: float | None
    friction_in_use: float | None
    peak_friction: float | None
    latitude: Latitude | None
    longitude: Longitude | None
    release: int
    event: Annotated[str | None, Meta(description="The prefix of the file names of its event recording")]
    truncated: Truncated


class LowGripRecord(Record, frozen=True, tag="low_grip"):
    """An interval in the low-grip mode that has ended."""

    duration_s: float
    distance_km: float
    min_peak_friction: float | None
    latitude: Latitude | None
    longitude: Longitude | None
    truncated: Truncated


class ModeRecord(Record, frozen=True, tag="mode"):
    """The driving mode has changed."""

    mode: str
    previous_mode: str
    cycle: str


class ReleaseTotals(msgspec.Struct):
    """The part of a trip with one bundle release."""

    release: int
    distance_km: Annotated[float, Meta(ge=0, le=1e9)] = 0.0
    warning_count: Annotated[int, Meta(ge=0, le=10**9)] = 0


class TripRecord(Record, frozen=True, tag="trip"):
    """Bus activity with motion, which five minutes of silence have ended."""

    duration_s: float
    moving_s: float
    distance_km: float
    cycle_km: dict[str, float]
    cycle_s: dict[str, float]
    available_share: Annotated[float | None, Meta(description="Of moving_s, with an adhesion status")]
    warning_count: int
    releases: list[ReleaseTotals]
    truncated: Truncated


class HealthRecord(Record, frozen=True, tag="health"):
    """The gateway's condition: at its start, after a change, and hourly."""

    healthy: bool
    faults: list[str]
    software_version: str
    release: int
    bundle_sha256: str
    on_trial: bool
    dropped_count: Annotated[int, Meta(description="Records that the full queue has dropped, in total")]


class ConnectionRecord(Record, frozen=True, tag="connection"):
    """Retained by the MQTT broker. The last will has `online` false, and the time of the connection."""

    online: bool


type AnyRecord = (
    WarningStartRecord
    | WarningRecord
    | LowGripRecord
    | ModeRecord
    | TripRecord
    | HealthRecord
    | ConnectionRecord
)
RECORD_KINDS = frozenset(each.__struct_config__.tag for each in get_args(AnyRecord.__value__))


def encode_record(record: Record) -> bytes:
    return msgspec.json.encode(record)


def build_json_schema() -> dict[str, Any]:
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": dialect, "title": "haulsense record", **msgspec.json.schema(AnyRecord)}


if __name__ == "__main__":
    print(msgspec.json.format(msgspec.json.encode(build_json_schema())).decode())
