"""Scenario file schema: a drive, the faults to inject, and the expected gateway output.

Times are in seconds from the drive's first frame.
"""

from pathlib import Path
from typing import Annotated, Literal

import msgspec

from haulsense.config import Address, ConfigSection, read_toml
from haulsense_hil.intervals import Interval
from haulsense_hil.patterns import Pattern

MAX_FLOOD_FRAMES_PER_S = 8000  # saturates a 1 Mbit/s bus
QUANTIFIERS = ("sometime", "always", "never", "count", "after")

type Seconds = Annotated[float, msgspec.Meta(ge=0, le=1e6)]
type Window = tuple[Seconds, Seconds]
type Number = Annotated[float, msgspec.Meta(ge=-1e12, le=1e12)]  # excludes inf and nan
type Count = Annotated[int, msgspec.Meta(ge=0)]
type Pgn = Annotated[int, msgspec.Meta(ge=0, le=0x3FFFF)]


class Simulation(ConfigSection, frozen=True):
    drive: str
    seed: Annotated[int, msgspec.Meta(ge=0)] = 0
    profile: str = "full"


class Drive(ConfigSection, frozen=True):
    log: str | None = None
    channel: str | None = None  # selects one channel of a multi-channel log
    simulate: Simulation | None = None
    inputs_only: bool = False
    between_s: Window | None = None

    def __post_init__(self) -> None:
        if (self.log is None) == (self.simulate is None):
            raise ValueError("specify either `log` or `simulate`")
        _validate_window(self.between_s)


class _IntervalFault(ConfigSection, frozen=True, tag_field="kind"):
    between_s: Window

    def __post_init__(self) -> None:
        _validate_window(self.between_s)


class _MessageFault(_IntervalFault, frozen=True):
    messages: Annotated[tuple[str | Pgn, ...], msgspec.Meta(min_length=1)]


class Drop(_MessageFault, frozen=True, tag="drop"):
    """Removes the frames of `messages` during `between_s`."""


class Freeze(_MessageFault, frozen=True, tag="freeze"):
    """Repeats the first payload of each of `messages` during `between_s`."""


class SignalFault(_IntervalFault, frozen=True, kw_only=True):
    """Changes the values of `signals` during `between_s`. The frames keep their times."""

    signals: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    source_address: Address | None = None


class Override(SignalFault, frozen=True, tag="override"):
    value: Number | Literal["not available"]


class Scale(SignalFault, frozen=True, tag="scale"):
    factor: Number


class Offset(SignalFault, frozen=True, tag="offset"):
    value: Number


class Noise(SignalFault, frozen=True, tag="noise"):
    std: Annotated[float, msgspec.Meta(gt=0, le=1e12)]
    seed: Count = 0


class Delay(SignalFault, frozen=True, tag="delay"):
    delay_s: Seconds


class ErrorIndicator(SignalFault, frozen=True, tag="error"):
    """Sets `signals` to J1939's error indicator."""


class Silence(_IntervalFault, frozen=True, tag="silence"):
    """Removes all vehicle frames during `between_s`."""


class LinkDrop(_IntervalFault, frozen=True, tag="link-drop"):
    """Disconnects the gateway's CAN interface during `between_s`."""


class Flood(_IntervalFault, frozen=True, tag="flood"):
    frames_per_s: Annotated[int, msgspec.Meta(ge=1, le=MAX_FLOOD_FRAMES_PER_S)] = 1000
    of: Literal["noise", "requests"] = "noise"


class CompetingClaim(ConfigSection, frozen=True, tag_field="kind", tag="rival-claim"):
    """Sends a competing claim for the gateway's current source address at `at_s`."""

    at_s: Seconds
    wins: bool = True


type Fault = (
    Drop | Freeze | Silence | LinkDrop | Flood | CompetingClaim
    | Override | Scale | Offset | Noise | Delay | ErrorIndicator
)  # fmt: skip


class Expectation(ConfigSection, frozen=True):
    sometime: Pattern | None = None
    always: Pattern | None = None
    never: Pattern | None = None
    count: Pattern | None = None
    at_least: Count | None = None
    at_most: Count | None = None
    after: Pattern | None = None
    then: Pattern | None = None
    within_s: Seconds | None = None
    between_s: Window | None = None
    except_s: tuple[Window, ...] = ()

    def __post_init__(self) -> None:
        if sum(getattr(self, key) is not None for key in QUANTIFIERS) != 1:
            raise ValueError("specify exactly one of `sometime`, `always`, `never`, `count` and `after`")
        if (self.after, self.then, self.within_s).count(None) not in (0, 3):
            raise ValueError("specify `after`, `then` and `within_s` together")
        if not self.count and (self.at_least, self.at_most) != (None, None):
            raise ValueError("`at_least` and `at_most` apply only to `count`")
        if self.count and not self.at_least and self.at_most is None:
            raise ValueError("`count` requires `at_most`, or an `at_least` above 0")
        if self.at_most is not None and (self.at_least or 0) > self.at_most:
            raise ValueError(f"`at_least` ({self.at_least}) must not exceed `at_most` ({self.at_most})")
        for window in (self.between_s, *self.except_s):
            _validate_window(window)

    @property
    def quantifier(self) -> str:
        return next(key for key in QUANTIFIERS if getattr(self, key))

    @property
    def pattern(self) -> Pattern:
        pattern: Pattern = getattr(self, self.quantifier)
        return pattern


class Limits(ConfigSection, frozen=True):
    start_s: Seconds = 2.5  # J1939 address discovery and claiming take 1.5 s
    reconnect_s: Seconds = 3.5  # interface detection plus address claiming
    jitter_s: Seconds = 0.05
    answer_s: Seconds = 0.2


class Scenario(ConfigSection, frozen=True):
    version: Literal[1]
    drive: Drive
    fault: tuple[Fault, ...] = ()
    expect: tuple[Expectation, ...] = ()
    limits: Limits = Limits()
    release: Count | None = None  # of the bundle that the gateway must run


def load_scenario(path: Path) -> Scenario:
    return read_toml(path, Scenario)


def _validate_window(window: Interval | None) -> None:
    if window and window[0] >= window[1]:
        raise ValueError(f"the window {list(window)} must end after it starts")
