"""The charts that some runs support."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import fmean
from typing import Any

from promptbench_sg.analysis.spread import Spread, sources_of_noise
from promptbench_sg.compare.leaders import unbeaten
from promptbench_sg.core.cell import AXES, Cell, cell_names
from promptbench_sg.core.text import listed, price
from promptbench_sg.report.chart import COLOURS, Band, Chart, Line, Mark, Panel
from promptbench_sg.report.entries import Entry, Setting
from promptbench_sg.report.pooled import method
from promptbench_sg.report.sheet import Column, Sheet
from promptbench_sg.report.sweeps import checkpoint_in, place_of
from promptbench_sg.report.table import bounds, figure
from promptbench_sg.report.wording import shortened
from promptbench_sg.runs.costs import price_of_an_answer

_MOST_LINES_WITH_INTERVALS = 4
_MOST_NAMED_MARKS = 24
_PLURALS = {"order": "orders of the choices"}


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
    """The charts of spread, sweeps and cost that the runs support. `folded` is the pooled sheet."""
    spreads = [_spread_chart(sheet, across) for across, _ in sources_of_noise()]
    charts = (*spreads, _shots_chart(folded), _checkpoints_chart(folded), _cost_chart(folded))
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
    levels: dict[tuple[Cell, int], dict[str, str]] = defaultdict(dict)
    for key, _, spread in found:
        levels[key] |= {x: f"{across} {x}" if x.isdigit() else x for x in spread.levels}
    is_draw = across in AXES and AXES[across].is_draw
    has_rows = not is_draw and all(len(each) <= _MOST_NAMED_MARKS for each in levels.values())
    rows = [(key, x) for key, own in levels.items() for x in (None, *(own if has_rows else ()))]
    places = {row: at for at, row in enumerate(rows)}
    names = dict(zip(levels, _names(list(levels)), strict=True))
    bands: dict[Column, list[Band]] = defaultdict(list)
    for key, column, spread in found:
        partial = any(e.partial for e in column.scored if e.setting.run == key[1])
        marks = []
        for n, (level, score) in enumerate(spread.levels.items()):
            shift = 0.26 * (n / (len(spread.levels) - 1) - 0.5)  # so that equal scores all show
            at = places[key, level] if has_rows else places[key, None] + shift
            name = levels[key][level]
            label = f"{name}: {figure(score)}{' (partial)' if partial else ''}"
            marks.append(Mark(at, score, key[0].model, "", label, partial, name=name))
        bands[column].append(Band(names[key], places[key, None], marks, has_rows))
    return Chart(
        f"{across}s",
        f"Spread across {_PLURALS.get(across, across + 's')}",
        f"A mark for each {across}, averaged over its settings. The highest is optimistic.",
        [
            Panel(
                column, [mark for band in bands[column] for mark in band.marks], bands=bands[column]
            )
            for column in sheet.columns
            if column in bands
        ],
        {at: names[key] if x is None else levels[key][x] for (key, x), at in places.items()},
    )


def _spreads(sheet: Sheet, across: str) -> Iterator[tuple[tuple[Cell, int], Column, Spread]]:
    for number, run in enumerate(sheet.runs):
        columns = {c.name: c for c in sheet.columns if any(s.run == number for s in c.entries)}
        for spread in sheet.spreads_of(run):
            if spread.across == across and spread.task in columns:
                yield (spread.setting, number), columns[spread.task], spread


def _shift(line: int, lines: int) -> float:
    """Sets a few lines' marks a little apart, so that their intervals do not cover each other."""
    return 0.07 * (line - (lines - 1) / 2) if lines <= _MOST_LINES_WITH_INTERVALS else 0


def _shots_chart(sheet: Sheet) -> Chart:
    settings = [x for x in sheet.settings if x.cell.shots_in_words and not x.is_tuned]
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
            if (setting := entry.setting) in settings:
                series[series_of(setting), entry.items][setting.cell.shots].append(entry)
        marks, lines = [], []
        for (key, _), by_shots in series.items():
            if len(by_shots) < 2:
                continue
            kind = _beside_the_model(names[key], key[0].model)
            shift = _shift(keys.index(key), len(keys))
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


def _checkpoints_chart(sheet: Sheet) -> Chart:
    points = {x: point for x in sheet.settings if (point := checkpoint_in(sheet.full_name(x)))}
    steps = list(dict.fromkeys(x.label for x in sorted(points.values(), key=place_of)))
    families = list(dict.fromkeys(point.family for point in points.values()))
    panels = []
    for column in sheet.columns:
        series: dict[object, list[Mark]] = defaultdict(list)
        for entry in (each for each in column.scored if each.setting in points):
            point, cell = points[entry.setting], entry.setting.cell
            shift = _shift(families.index(point.family), len(families))
            mark = _mark(entry, steps.index(point.label) + shift, point.family)
            # Each checkpoint is a model with a colour of its own, and a curve needs just one.
            key = point.family, replace(cell, model="", details=""), entry.items
            series[key].append(replace(mark, model=point.family))
        curves = [sorted(each, key=lambda mark: mark.at) for each in series.values()]
        curves = [each for each in curves if len({mark.at for mark in each}) == len(each) > 1]
        lines = [Line([(mark.at, mark.score) for mark in each], each[0].model) for each in curves]
        if curves:
            panels.append(Panel(column, [mark for each in curves for mark in each], lines))
    whose = f"These are of {families[0]}. " if len(families) == 1 else ""
    # Without the word that they share, more of them fit.
    names = [re.sub(r"^[a-z]+[-_=]?(?=\d+k?$)", "", step, flags=re.IGNORECASE) for step in steps]
    ticks: dict[float, str] = dict(enumerate(shortened(name, 10) for name in names))
    caption = f"{whose}{_pooling_note(sheet)}Bars are 95% intervals."
    return Chart("checkpoints", "Score against checkpoints", caption, panels, ticks, "checkpoint")


def _cost_chart(sheet: Sheet) -> Chart:
    prices = {
        entry: 1000 * each
        for column in sheet.columns
        for entry in column.scored
        if (each := price_of_an_answer(r for x in entry.results for r in x.scored)) is not None
    }
    logs = [math.log10(cost) for cost in prices.values() if cost] or [0]
    powers = range(math.floor(min(logs)), math.floor(max(logs)) + 2)
    ticks: dict[float, str] = {x: f"${10.0**x:,.{max(-x, 2) if x < 0 else 0}f}" for x in powers}
    free = powers[0] - max(1, len(powers) // 4)  # a log scale has no place for it
    few = len(sheet.settings) <= COLOURS
    panels = []
    for column in sheet.columns:
        own = {entry: prices[entry] for entry in column.scored if entry in prices}
        if len(own) > 1 and any(own.values()):
            panels.append(_cost_panel(column, own, free, few))
    if any(mark.at == free for panel in panels for mark in panel.marks):
        ticks = {free: "free", **ticks}
    unpriced = any(x not in prices for panel in panels for x in panel.column.scored)
    caption = [
        _pooling_note(sheet),
        "Prices are those of direct calls. ",
        "Settings with no price are left out. " if unpriced else "",
        "Bars are 95% intervals." if few else "",
    ]
    axis = "USD per 1,000 answers (log scale)"
    return Chart("cost", "Score against cost", "".join(caption).strip(), panels, ticks, axis)


def _cost_panel(column: Column, prices: Mapping[Entry, float], free: float, few: bool) -> Panel:
    """Scores on different items say nothing of which beats which."""
    points = {entry: (cost, entry.score or 0.0) for entry, cost in prices.items()}
    front = unbeaten(points) if len({entry.items for entry in prices}) == 1 else []
    marks = {}
    for entry, cost in prices.items():
        kind = _beside_the_model(entry.setting.name, entry.setting.cell.model)
        remark = f"at {price(cost)} per 1,000 answers"
        mark = _mark(entry, math.log10(cost) if cost else free, kind, remark)
        interval = mark.interval if few else None
        marks[entry] = replace(mark, interval=interval, is_unbeaten=entry in front)
    steps = [marks[entry] for entry in front]
    corners = [(b.at, x.score) for a, b in pairwise(steps) for x in (a, b)]
    lines = [Line([(steps[0].at, steps[0].score), *corners])] if corners else []
    names = listed([entry.setting.name for entry in front])
    note = f"As measured, no other beats {names} on both score and price." if front else ""
    return Panel(column, list(marks.values()), lines, note=note)


def _pooling_note(sheet: Sheet) -> str:
    return "Scores are means over prompts. " if any(s.members for s in sheet.settings) else ""
