"""A sheet with its templates, seeds and other arbitrary choices folded into their model."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from promptbench_sg.core.cell import NOISE, Cell, cell_names, differing_axes
from promptbench_sg.core.figures import mean
from promptbench_sg.core.frozen import Interval
from promptbench_sg.core.text import counted, listed
from promptbench_sg.report.entries import Entry, Setting, levels_of
from promptbench_sg.report.sheet import Column, Sheet, scored_on


@dataclass(frozen=True)
class _Pooled:
    score: float | None
    ci95: Interval | None
    partial: bool


def pooled(sheet: Sheet) -> Sheet:
    """A row for each model, or several where its shots or other real settings differ."""
    groups: dict[tuple[Cell, int], list[Setting]] = defaultdict(list)
    for setting in sheet.settings:
        groups[replace(setting.cell.without(NOISE), details=""), setting.run].append(setting)
    if len(groups) == len(sheet.settings):
        return sheet
    names = cell_names([cell for cell, _ in groups])
    columns = {column.key: replace(column, entries={}) for column in sheet.columns}
    unpooled = {column.key: column for column in sheet.columns}
    rows = []
    for ((_, run), members), name in zip(groups.items(), names, strict=True):
        sides = [side for member in members for side in member.sides]
        distinct = name if names.count(name) == 1 else f"{name} (run {run + 1})"
        row = members[0] if len(members) == 1 else Setting(distinct, run, sides, members)
        rows.append(row)
        for key, results in scored_on(sides).items():
            if key in columns:
                parts = [unpooled[key].entries[m] for m in members if m in unpooled[key].entries]
                whole = Entry(row, results, _figures(columns[key], parts), parts)
                columns[key].entries[row] = whole if row.members else parts[0]
    return Sheet(rows, list(columns.values()), sheet.runs)


def _figures(column: Column, parts: Sequence[Entry]) -> _Pooled | None:
    if not parts or any(part.withheld for part in parts):
        return None
    return _Pooled(mean([part.score for part in parts]), None, any(p.partial for p in parts))


def pooled_over(settings: Sequence[Setting]) -> str:
    """How many templates, seeds and so on there are, in words."""
    cells = [side.cell for setting in settings for side in setting.sides]
    axes = [axis for axis in differing_axes(cells) if axis in NOISE]
    sizes = [counted(len({cell.level(axis) for cell in cells}), axis.name) for axis in axes]
    return listed(sizes) or counted(len(cells), "setting")


def pooled_axes(sheet: Sheet) -> dict[str, list[str]]:
    """The axes that some row is a mean over, each with all its levels."""
    pools = [[side.cell for side in row.sides] for row in sheet.settings if row.members]
    differing = {axis for cells in pools for axis in differing_axes(cells)}
    levels = [levels_of(cell) for cells in pools for cell in cells]
    return {
        axis.name: list(dict.fromkeys(each[axis.name] for each in levels))
        for axis in NOISE
        if axis in differing
    }


def method(sheet: Sheet) -> list[str]:
    """A caption's sentences on what the rows share, and on what they are means over."""
    over = pooled_axes(sheet)
    common = [f"{k}: {v}" for k, v in sheet.common().items() if k != "model" and k not in over]
    means = [f"{counted(len(each), axis)} ({', '.join(each)})" for axis, each in over.items()]
    sentences = [f"Each score is a mean over {listed(means)}"] if means else []
    sentences += ["; ".join(common)] if common else []
    return [f"{sentence[0].upper()}{sentence[1:]}." for sentence in sentences]
