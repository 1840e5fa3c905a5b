"""Patterns, which match the gateway's messages by name and field values."""

from functools import cached_property
from typing import Annotated, Literal, get_args

from msgspec import Meta
from msgspec.structs import asdict

from haulsense.config import ConfigSection
from haulsense.decisions import WARNING_STATUSES, Cause, Status
from haulsense_hil.transcript import MAX_VALID_BYTE, NUMERIC_FIELDS, GatewayMessage, MessageName

type Range = tuple[float, float]  # (minimum, maximum), both included
type Spn = Annotated[int, Meta(ge=1, le=0x7FFFF)]  # 19 bits; 0 means no fault
type StatusName = Literal[
    "normal", "symptom", "minor fault", "serious fault", "error", "not available", "warning", "fault"
]
type WheelName = Literal[
    "front left", "front right", "rear left", "rear right", "second rear left", "second rear right"
]

FIELDS_BY_MESSAGE: dict[MessageName, set[str]] = {
    "adhesion": {"status", "wheel", "cause", *NUMERIC_FIELDS["adhesion"]},
    "driving": {"cycle", "mode", *NUMERIC_FIELDS["driving"]},
    "DM1": {"healthy", "spn"},
}
STATUS_GROUPS: dict[object, set[str]] = {
    "warning": {status.label for status in WARNING_STATUSES},
    "fault": {Status.MINOR_FAULT.label, Status.SERIOUS_FAULT.label},
}
CAUSE_NAMES = [cause.label for cause in Cause if cause is not Cause.NOT_AVAILABLE]


class Pattern(ConfigSection, frozen=True, dict=True):
    message: MessageName | None = None
    status: StatusName | None = None
    wheel: WheelName | None = None
    cause: str | None = None
    slip: Range | None = None
    friction_in_use: Range | None = None
    peak_friction: Range | None = None
    cycle: Literal["urban", "suburban", "expressway", "mixed", "error", "not available"] | None = None
    mode: Literal["city", "regional", "highway", "low grip", "not available"] | None = None
    confidence: Range | None = None
    healthy: bool | None = None
    spn: Spn | None = None

    def __post_init__(self) -> None:
        if len(self._message_names) != 1:
            hint = "; `confidence` alone also requires `message`" if self.confidence else ""
            raise ValueError(f"specify one message, or fields that belong to one message{hint}")
        if self.cause not in (None, *CAUSE_NAMES):
            raise ValueError(f"unknown cause {self.cause!r}; specify one of {', '.join(CAUSE_NAMES)}")
        for name, (minimum, maximum) in self.ranges.items():
            scale = NUMERIC_FIELDS[self.message_name][name][1]
            if not 0 <= minimum <= maximum <= MAX_VALID_BYTE / scale or not any(
                minimum <= raw / scale <= maximum for raw in range(MAX_VALID_BYTE + 1)
            ):
                raise ValueError(
                    f"`{name}` must be [minimum, maximum] within 0 to {MAX_VALID_BYTE / scale:g} that "
                    f"includes a multiple of {1 / scale:g}, not [{minimum:g}, {maximum:g}]"
                )

    @cached_property
    def fields(self) -> dict[str, object]:
        return {key: value for key, value in asdict(self).items() if value is not None and key != "message"}

    @cached_property
    def ranges(self) -> dict[str, Range]:
        return {key: value for key, value in self.fields.items() if isinstance(value, tuple)}

    @cached_property
    def message_name(self) -> MessageName:
        return self._message_names[0]

    @property
    def _message_names(self) -> list[MessageName]:
        names = [self.message] if self.message else get_args(MessageName.__value__)
        return [name for name in names if self.fields.keys() <= FIELDS_BY_MESSAGE.get(name, set())]

    def applies_to(self, message: GatewayMessage) -> bool:
        return self.message_name in ("any", message.name)

    def matches_message(self, message: GatewayMessage) -> bool:
        return self.applies_to(message) and all(
            _matches_value(expected, message.read_field(key)) for key, expected in self.fields.items()
        )

    def format_message(self, message: GatewayMessage) -> str:
        """Format the fields of `message` that this pattern tests."""
        keys = message.states if message.name == "DM1" else self.fields
        return _format_fields({key: message.read_field(key) for key in keys}) or f"PGN {message.pgn:04X}"

    def __str__(self) -> str:
        return _format_fields(self.fields) or f"{self.message_name} message"


def _matches_value(expected: object, value: object) -> bool:
    if isinstance(expected, tuple):
        return value is not None and expected[0] <= value <= expected[1]
    return not STATUS_GROUPS.get(expected, {expected}).isdisjoint(
        value if isinstance(value, list) else [value]
    )


def _format_fields(fields: dict[str, object]) -> str:
    return ", ".join(f"{key} {_format_value(value)}" for key, value in fields.items())


def _format_value(value: object) -> str:
    if isinstance(value, tuple):
        return f"{value[0]:g} to {value[1]:g}"
    return "not available" if value is None else str(value).lower()
