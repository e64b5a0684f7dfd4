"""What the charts show. The page draws it as SVG, and `charts` with matplotlib."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean
from typing import Any

from promptbench_sg.analysis.spread import Spread, sources_of_noise
from promptbench_sg.core.cell import AXES, Cell, cell_names
from promptbench_sg.core.text import listed
from promptbench_sg.report.entries import Entry, Setting
from promptbench_sg.report.pooled import method
from promptbench_sg.report.sheet import Column, Sheet
from promptbench_sg.report.table import bounds, figure

COLOURS = 8
SHAPES = 6
_MOST_LINES_WITH_INTERVALS = 4
_PLURALS = {"order": "orders of the choices"}


@dataclass(frozen=True)
class Mark:
    at: float
    score: float
    model: str
    """Decides the colour, in every chart alike."""
    kind: str
    """What else sets it apart, which decides the shape."""
    label: str
    partial: bool
    entry: Entry | None = None
    interval: Sequence[float] | None = None


@dataclass(frozen=True)
class Line:
    points: Sequence[tuple[float, float]]
    """(at, score)"""
    model: str = ""


@dataclass(frozen=True)
class Panel:
    column: Column
    marks: Sequence[Mark]
    lines: Sequence[Line] = ()
    show_human: bool = False

    @property
    def title(self) -> str:
        return self.column.title + (
            " (partial)" if any(mark.partial for mark in self.marks) else ""
        )

    @property
    def references(self) -> dict[str, float]:
        baselines, human = self.column.baselines, self.column.human
        found = {"majority baseline": baselines[0]} if len(baselines) == 1 else {}
        return found | ({"human (test set)": human} if self.show_human and human else {})

    def score_ticks(self) -> list[float]:
        """Round numbers that enclose all there is to draw."""
        values = [value for mark in self.marks for value in mark.interval or [mark.score]]
        values += self.references.values()
        low, high = min(values), max(values)
        step = next(step for step in (1, 2, 5, 10, 20, 25, 50) if high - low <= 4 * step)
        first, last = math.floor(low / step), math.ceil(high / step)
        return [step * n for n in range(first - (first == last), last + 1)]


@dataclass(frozen=True)
class Chart:
    name: str
    """As `--chart` takes it."""
    title: str
    caption: str
    panels: Sequence[Panel]
    ticks: Mapping[float, str]
    """Along the axis that is not the score."""
    axis: str = ""
    """That axis' name. Without one the ticks name rows, and scores run across."""

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(mark.model for panel in self.panels for mark in panel.marks))

    @cached_property
    def shapes(self) -> dict[str, int]:
        """Empty where there is one kind, or too many to tell apart."""
        kinds = dict.fromkeys(mark.kind for panel in self.panels for mark in panel.marks)
        return {kind: n for n, kind in enumerate(kinds)} if 1 < len(kinds) <= SHAPES else {}


def colours(sheet: Sheet) -> dict[str, int]:
    """Each model's colour. Empty where there are too many models to tell apart."""
    models = sheet.models
    return {model: n for n, model in enumerate(models)} if len(models) <= COLOURS else {}


def score_chart(sheet: Sheet) -> Chart:
    rows = {setting: n for n, setting in enumerate(sheet.settings)}
    panels = [
        Panel(c, [_mark(e, rows[e.setting]) for e in c.scored], (), True)
        for c in sheet.columns
        if c.scored
    ]
    splits = listed(list(dict.fromkeys(panel.column.split for panel in panels)))
    caption = ["Bars are 95% intervals.", f"Split: {splits}.", *method(sheet), *sheet.notes()]
    names: dict[float, str] = {n: setting.name for setting, n in rows.items()}
    return Chart("scores", "Scores", " ".join(caption), panels, names)


def further_charts(sheet: Sheet, folded: Sheet) -> list[Chart]:
    """Those of spread, shots and cost that the runs support. `folded` is the sheet, pooled."""
    spreads = [_spread_chart(sheet, across) for across, _ in sources_of_noise()]
    charts = (*spreads, _shots_chart(folded), _cost_chart(folded))
    return [chart for chart in charts if chart.panels]


def _mark(entry: Entry, at: float, kind: str = "", remark: str = "") -> Mark:
    assert entry.score is not None
    setting = entry.setting
    parts = [f"{setting.name}:", entry.text, bounds(entry.ci95), *entry.flags(), remark]
    label = " ".join(filter(None, parts))
    return Mark(at, entry.score, setting.cell.model, kind, label, entry.partial, entry, entry.ci95)


def _beside_the_model(name: str, model: str) -> str:
    return name.removeprefix(model).strip(", ")


def _names(keys: Sequence[tuple[Cell, int | None]]) -> list[str]:
    """Distinct names for (cell, the number of its run)."""
    names = cell_names([cell for cell, _ in keys]) if keys else []
    repeated = Counter(names)
    return [
        name if repeated[name] == 1 or run is None else f"{name} (run {run + 1})"
        for name, (_, run) in zip(names, keys, strict=True)
    ]


def _spread_chart(sheet: Sheet, across: str) -> Chart:
    found = list(_spreads(sheet, across))
    keys = list(dict.fromkeys(key for key, *_ in found))
    marks: dict[Column, list[Mark]] = defaultdict(list)
    lines: dict[Column, list[Line]] = defaultdict(list)
    for key, column, spread in found:
        row = keys.index(key)
        partial = any(e.partial for e in column.scored if e.setting.run == key[1])
        lines[column].append(Line([(row, spread.min), (row, spread.max)]))
        for n, (level, score) in enumerate(spread.levels.items()):
            shift = 0.26 * (n / (len(spread.levels) - 1) - 0.5)  # so that equal scores all show
            name = f"{across} {level}" if level.isdigit() else level
            label = f"{name}: {figure(score)}{' (partial)' if partial else ''}"
            marks[column].append(Mark(row + shift, score, key[0].model, name, label, partial))
    return Chart(
        f"{across}s",
        f"Spread across {_PLURALS.get(across, across + 's')}",
        f"A mark for each {across}, averaged over its settings. The highest is optimistic.",
        [
            Panel(column, marks[column], lines[column])
            for column in sheet.columns
            if column in marks
        ],
        dict(enumerate(_names(keys))),
    )


def _spreads(sheet: Sheet, across: str) -> Iterator[tuple[tuple[Cell, int], Column, Spread]]:
    for number, run in enumerate(sheet.runs):
        columns = {c.name: c for c in sheet.columns if any(s.run == number for s in c.entries)}
        for spread in run.figures.spread:
            if spread.across == across and spread.task in columns:
                yield (spread.setting, number), columns[spread.task], spread


def _shots_chart(sheet: Sheet) -> Chart:
    settings = [setting for setting in sheet.settings if not setting.is_tuned]
    # Runs continue each other's lines, unless one repeats another's setting.
    apart = len({setting.cell for setting in settings}) < len(settings)

    def series_of(setting: Setting) -> tuple[Cell, int | None]:
        joined = (axis for axis in AXES.values() if axis.is_draw or axis.name == "shots")
        return setting.cell.without(joined), setting.run if apart else None

    keys = list(dict.fromkeys(map(series_of, settings)))
    names = dict(zip(keys, _names(keys), strict=True))
    counts = sorted({setting.cell.shots for setting in settings})
    few = len(keys) <= _MOST_LINES_WITH_INTERVALS
    panels = []
    for column in sheet.columns:
        series: dict[Any, dict[int, list[Entry]]] = defaultdict(lambda: defaultdict(list))
        for entry in column.scored:
            if not (setting := entry.setting).is_tuned:
                series[series_of(setting), entry.items][setting.cell.shots].append(entry)
        marks, lines = [], []
        for (key, _), by_shots in series.items():
            if len(by_shots) < 2:
                continue
            kind = _beside_the_model(names[key], key[0].model)
            shift = 0.07 * (keys.index(key) - (len(keys) - 1) / 2) if few else 0
            points = []
            for shots, entries in sorted(by_shots.items()):
                here = [_mark(entry, counts.index(shots) + shift, kind) for entry in entries]
                marks += here if few else [replace(mark, interval=None) for mark in here]
                points.append((here[0].at, fmean(mark.score for mark in here)))
            lines.append(Line(points, key[0].model))
        if marks:
            panels.append(Panel(column, marks, lines))
    caption = _pooling_note(sheet) + ("Bars are 95% intervals." if few else "")
    ticks: dict[float, str] = dict(enumerate(map(str, counts)))
    return Chart("shots", "Score against shots", caption.strip(), panels, ticks, "shots")


def _cost_chart(sheet: Sheet) -> Chart:
    few = len(sheet.settings) <= COLOURS
    panels = []
    for column in sheet.columns:
        costs = {e: 1000 * e.cost_usd / e.answered for e in column.scored if e.cost_usd}
        marks = [
            _mark(
                entry,
                math.log10(cost),
                _beside_the_model(entry.setting.name, entry.setting.cell.model),
                f"at ${cost:.4f} per 1,000 items",
            )
            for entry, cost in costs.items()
        ]
        if len(marks) > 1:
            panels.append(
                Panel(column, marks if few else [replace(m, interval=None) for m in marks])
            )
    places = [mark.at for panel in panels for mark in panel.marks] or [0]
    powers = range(math.floor(min(places)), math.floor(max(places)) + 2)
    return Chart(
        "cost",
        "Score against cost",
        f"{_pooling_note(sheet)}Costs are those of the replies when they were bought. Free and "
        "unpriced settings are left out." + (" Bars are 95% intervals." if few else ""),
        panels,
        {power: f"${10.0**power:,.{max(-power, 0)}f}" for power in powers},
        "USD per 1,000 items (log scale)",
    )


def _pooling_note(sheet: Sheet) -> str:
    return "Scores are means over prompts. " if any(s.members for s in sheet.settings) else ""
