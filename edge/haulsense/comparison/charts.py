"""Draws both outputs around a difference as SVG, which needs no script and no plotting library."""

import heapq
import math
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np

from haulsense.comparison.differences import Difference, Kind
from haulsense.comparison.outputs import NOT_AVAILABLE, DriveOutputs, SignalName
from haulsense.comparison.samples import COLUMNS, Rows, SampleSpool
from haulsense.decisions import Cycle, Mode, Status

MAX_CHARTS = 1000  # per report, at about 10 kB each
MIN_MARGIN_S = 4.0
WIDTH, HEIGHT, LEFT, RIGHT = 1200, 262, 104, 8  # in SVG units
STATE_PANEL, SIGNAL_PANEL = (20, 116), (152, 236)  # top and bottom
COLUMN_GAP = 52
# From the bottom of the chart to its top.
LEVELS = {
    name: [member.label for member in sorted(enum_type, key=lambda member: (member < Status.ERROR, member))]
    for name, enum_type in (("status", Status), ("cycle", Cycle), ("mode", Mode))
}
SIGNAL_TITLES = {
    "speed_kmh": "Speed, km/h",
    "slip": "Slip",
    "friction_in_use": "Friction in use",
    "peak_friction": "Peak friction",
}


class ChartSource(NamedTuple):
    outputs: DriveOutputs
    spool: SampleSpool | None  # a reference stores no continuous signals


class ChartCollection:
    """Keeps the charts of the `MAX_CHARTS` most important differences, in whichever order logs finish."""

    def __init__(self) -> None:
        self._entries: list[tuple[tuple[bool, int], str, int, str]] = []

    def add_charts(self, log_name: str, differences: Sequence[Difference], charts: Mapping[int, str]) -> None:
        self._entries += ((rank_difference(differences[i]), log_name, i, svg) for i, svg in charts.items())
        if len(self._entries) > MAX_CHARTS:
            self._entries = heapq.nsmallest(MAX_CHARTS, self._entries)

    def get_charts(self) -> dict[tuple[str, int], str]:
        """Return the SVG by log name and difference index, with the most important first."""
        return {(log_name, index): svg for _, log_name, index, svg in sorted(self._entries)}


def rank_difference(difference: Difference) -> tuple[bool, int]:
    return difference.within_tolerance, list(Kind).index(difference.kind)


def render_chart(difference: Difference, baseline: ChartSource, candidate: ChartSource) -> str:
    margin_s = max(MIN_MARGIN_S, difference.duration_s / 4)
    drive_end_s = max(baseline.outputs.duration_s, candidate.outputs.duration_s, difference.start_s + 1)
    time_range_s = (
        max(difference.start_s - margin_s, 0.0),
        min(difference.start_s + difference.duration_s + margin_s, drive_end_s),
    )
    svg = Element("svg", {"viewBox": f"0 0 {WIDTH} {HEIGHT}", "role": "img"})
    SubElement(svg, "title").text = f"Baseline: {difference.baseline}. Candidate: {difference.candidate}."
    sources = {"baseline": baseline, "candidate": candidate}

    signal_name: SignalName = (
        "cycle" if difference.kind is Kind.CYCLE else "mode" if difference.kind is Kind.MODE else "status"
    )
    levels = LEVELS[signal_name]
    panel = _Panel(svg, (LEFT, WIDTH - RIGHT), STATE_PANEL, time_range_s, (-0.5, len(levels) - 0.5))
    panel.draw_axes(signal_name.capitalize(), difference, dict(enumerate(levels)), time_tick_count=12)
    for side, source in sources.items():
        panel.draw_line(side, _build_steps(source.outputs, signal_name, *time_range_s))

    rows_by_side = {
        side: source.spool.read_rows(*time_range_s) for side, source in sources.items() if source.spool
    }
    pitch = (WIDTH - RIGHT - LEFT + COLUMN_GAP) / len(SIGNAL_TITLES)
    for index, (column_name, title) in enumerate(SIGNAL_TITLES.items()):
        lines = {side: rows[:, [0, COLUMNS.index(column_name)]] for side, rows in rows_by_side.items()}
        values = np.concatenate([line[:, 1] for line in lines.values()])
        values = values[np.isfinite(values)]
        low, high = (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)
        padding, left = max(0.1 * (high - low), 0.02), LEFT + index * pitch
        panel = _Panel(
            svg,
            (left, left + pitch - COLUMN_GAP),
            SIGNAL_PANEL,
            time_range_s,
            (low - padding, high + padding),
        )
        ticks = {
            tick: f"{tick:g}" for tick in _compute_ticks(low - padding, high + padding, 4) if values.size
        }
        panel.draw_axes(
            title if values.size else f"{title}: not available", difference, ticks, time_tick_count=4
        )
        for side, line in lines.items():
            panel.draw_line(side, line)
    return tostring(svg, encoding="unicode")


class _Panel(NamedTuple):
    svg: Element
    x_range: tuple[float, float]
    y_range: tuple[float, float]
    time_range_s: tuple[float, float]
    value_range: tuple[float, float]

    def draw_axes(
        self,
        title: str,
        difference: Difference,
        value_ticks: Mapping[int, str] | Mapping[float, str],
        time_tick_count: int,
    ) -> None:
        (left, right), (top, bottom) = self.x_range, self.y_range
        start, end = map(self._scale_time, (difference.start_s, difference.start_s + difference.duration_s))
        self._add_path("interval", f"M{start:.0f} {top}H{max(end, start + 1):.0f}V{bottom}H{start:.0f}z")
        self._add_text("title", left, top - 6, title)
        grid = f"M{left:.0f} {top}V{bottom}H{right:.0f}"
        for value, label in value_ticks.items():
            grid += f"M{left:.0f} {self._scale_value(value):.0f}H{right:.0f}"
            self._add_text("value", left - 5, self._scale_value(value) + 4, label)
        for time_s in _compute_ticks(*self.time_range_s, time_tick_count):
            grid += f"M{self._scale_time(time_s):.0f} {bottom}v4"
            self._add_text(
                "time", min(self._scale_time(time_s), WIDTH - 24), bottom + 15, f"{time_s:,.10g} s"
            )
        self._add_path("grid", grid)

    def draw_line(self, side: str, points: Rows) -> None:
        """Draw (time_s, value) `points`, with a gap at each NaN."""
        commands, command = [], "M"
        xs = np.interp(points[:, 0], self.time_range_s, self.x_range)
        ys = np.interp(points[:, 1], self.value_range, self.y_range[::-1])
        for x, y in zip(xs.tolist(), ys.tolist(), strict=True):
            if not math.isnan(y):
                commands.append(f"{command}{x:.0f} {y:.0f}")
            command = "M" if math.isnan(y) else "L"
        self._add_path(side, "".join(commands))

    def _scale_time(self, time_s: float) -> float:
        return float(np.interp(time_s, self.time_range_s, self.x_range))

    def _scale_value(self, value: float) -> float:
        return float(np.interp(value, self.value_range, self.y_range[::-1]))

    def _add_path(self, css_class: str, commands: str) -> None:
        SubElement(self.svg, "path", {"class": css_class, "d": commands})

    def _add_text(self, css_class: str, x: float, y: float, text: str) -> None:
        SubElement(self.svg, "text", {"class": css_class, "x": f"{x:.0f}", "y": f"{y:.0f}"}).text = text


def _build_steps(outputs: DriveOutputs, signal_name: SignalName, start_s: float, end_s: float) -> Rows:
    changes = outputs.get_changes(signal_name)
    levels = {label: level for level, label in enumerate(LEVELS[signal_name])}
    end_s = max(min(end_s, outputs.duration_s), start_s)
    start, stop = (
        bisect_right(changes, time_s, key=lambda change: change.time_s) for time_s in (start_s, end_s)
    )
    points = [(start_s, levels.get(changes[start - 1].label if start else NOT_AVAILABLE, math.nan))]
    for change in changes[start:stop]:
        points += [(change.time_s, points[-1][1]), (change.time_s, levels.get(change.label, math.nan))]
    return np.array([*points, (end_s, points[-1][1])])


def _compute_ticks(low: float, high: float, max_count: int) -> list[float]:
    """Return the multiples of 1, 2 or 5 times a power of ten in [low, high]."""
    min_step = (high - low) / max_count
    power = 10.0 ** math.floor(math.log10(min_step))
    step = next(factor * power for factor in (1, 2, 5, 10, 20) if factor * power >= min_step)
    return [round(index * step, 6) for index in range(math.ceil(low / step), math.floor(high / step) + 1)]
