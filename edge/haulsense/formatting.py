"""Formats quantities for the summary and the report."""

from collections.abc import Mapping

import msgspec

UNITS_BY_SUFFIX = {"kg": "kg", "m": "m", "kn": "kN", "nm": "N m", "kmh": "km/h", "s": "s", "pct": "%"}


def format_duration(duration_s: float) -> str:
    if round(duration_s, 1) < 60:
        return f"{duration_s:.1f} s"
    minutes, remainder_s = divmod(round(duration_s), 60)
    return f"{minutes} min {remainder_s} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


def format_digest(sha256: str) -> str:
    return sha256[:16]


def format_share(share: float) -> str:
    return f"{100 * share:.0f} %"


def format_duration_percentages(durations_s: Mapping[str, float]) -> str:
    """Format each duration as a percentage of the total, or as a time if below 1 % or above 99 %."""
    total_s = sum(durations_s.values())
    entries = [
        f"{label} {100 * duration_s / total_s:.0f} %"
        if 0.01 <= duration_s / total_s <= 0.99 or duration_s == total_s
        else f"{label} {format_duration(duration_s)}"
        for label, duration_s in durations_s.items()
        if duration_s
    ]
    return ", ".join(entries) or "not available"


def format_quantities(values: msgspec.Struct) -> list[tuple[str, str | None]]:
    """Return each field's label and formatted value. The suffix of the field name selects the unit."""
    return [_format_quantity(name, value) for name, value in msgspec.structs.asdict(values).items()]


def _format_quantity(name: str, value: object) -> tuple[str, str | None]:
    stem, _, suffix = name.rpartition("_")
    unit = UNITS_BY_SUFFIX.get(suffix, "")
    label = (stem if unit else name).replace("_", " ")
    if not isinstance(value, float | int):
        return label, None if value is None else str(value)
    if suffix == "offset":
        return label, f"{100 * value:+.2f} %"
    return label, f"{value:{',.0f' if abs(value) >= 100 else '.3g'}} {unit}".rstrip()


def sanitise_text(text: str) -> str:
    """Replace non-printable characters with "?", to prevent terminal escape sequence injection."""
    return "".join(character if character.isprintable() else "?" for character in text)
