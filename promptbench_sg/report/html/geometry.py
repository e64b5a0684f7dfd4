"""Where things go in the page's SVG drawings."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median_low

from promptbench_sg.report.chart import Chart, Panel
from promptbench_sg.report.sheet import Column
from promptbench_sg.report.table import Field, Table

WIDTH = 264
_PLOT_HEIGHT = 190
_MOST_TICKS = 5
_HEATS = 4
_WIDEST_DRAWN = 3
"""In times the width of a column's usual interval."""
_SHAPES = (  # each from its centre
    "m-3.6 0a3.6 3.6 0 1 0 7.2 0a3.6 3.6 0 1 0-7.2 0z",
    "m-3.2-3.2h6.4v6.4h-6.4z",
    "m0-4.4l4.4 4.4l-4.4 4.4l-4.4-4.4z",
    "m0-4.4l4.2 7.4h-8.4z",
    "m0 4.4l4.2-7.4h-8.4z",
    "m-1.3-4.2h2.6v2.9h2.9v2.6h-2.9v2.9h-2.6v-2.9h-2.9v-2.6h2.9z",
)


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    start: float = 0
    end: float = 100

    def __call__(self, value: float) -> float:
        share = (value - self.low) / (self.high - self.low)
        return round(self.start + share * (self.end - self.start), 1)

    def holds(self, values: Sequence[float]) -> bool:
        return all(self.low <= value <= self.high for value in values)


@dataclass(frozen=True)
class Frame:
    height: int
    score: Scale
    places: Scale
    """Along the other axis."""
    ticks: Mapping[float, str]

    def point(self, at: float, score: float) -> tuple[float, float]:
        return self.places(at), self.score(score)

    def path(self, points: Sequence[tuple[float, float]]) -> str:
        return "M" + "L".join("{} {}".format(*self.point(*point)) for point in points)


def frame(chart: Chart, panel: Panel) -> Frame:
    low, *_, high = panel.score_ticks()
    used = [mark.at for mark in panel.marks]
    first = max((at for at in chart.ticks if at <= min(used)), default=min(chart.ticks))
    last = min((at for at in chart.ticks if at >= max(used)), default=max(chart.ticks))
    near = [(at, name) for at, name in chart.ticks.items() if first <= at <= last]
    places = Scale(first - 0.25, last + 0.25, 32, WIDTH - 8)
    ticks = dict(near[:: 1 + (len(near) - 1) // _MOST_TICKS])
    return Frame(_PLOT_HEIGHT, Scale(low, high, _PLOT_HEIGHT - 38, 8), places, ticks)


def shape(number: int, x: float, y: float) -> str:
    return f"M{x} {y}{_SHAPES[number]}"


def heat(count: int, total: int) -> int:
    """The shade of a confusion matrix's cell, where only none at all is 0."""
    return math.ceil(_HEATS * count / total) if total else 0


def score_scale(*columns: Column) -> Scale:
    """0 to 100, or from -100 where a correlation goes below zero."""
    lows = (min(entry.ci95 or [entry.score or 0]) for each in columns for entry in each.scored)
    return Scale(-100 if any(low < 0 for low in lows) else 0, 100)


def scales(table: Table) -> list[Scale]:
    """Each column's scale.

    Scores get just enough width for their intervals, whose overlap matters.
    """
    found = []
    for n, heading in enumerate(table.headings):
        fields = _worth_drawing(table, n)
        ends = [end for each in fields for end in (each.value or 0.0, *(each.interval or ()))]
        if heading.kind == "difference":
            reach = max([1.0, *map(abs, ends)])
            found.append(Scale(-reach, reach))
        elif len(fields) <= 1:
            found.append(Scale(-100 if min([0, *ends]) < 0 else 0, 100))
        else:
            margin = max(0.04 * (max(ends) - min(ends)), 0.5)
            found.append(Scale(min(ends) - margin, max(ends) + margin))
    return found


def _worth_drawing(table: Table, column: int) -> list[Field]:
    """A column's fields, without any so vague that its interval would flatten the others."""
    cells = [(row.fields[column], row.is_clear) for row in table.rows]
    if table.headings[column].key == "score":  # the standings leave nobody out
        return [field for field, _ in cells if field.value is not None]
    widths = [(x, is_clear, x.interval[1] - x.interval[0]) for x, is_clear in cells if x.interval]
    usual = median_low([width for _, _, width in widths] or [0])
    return [x for x, is_clear, width in widths if is_clear or width <= _WIDEST_DRAWN * usual]
