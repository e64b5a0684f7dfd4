"""A sheet with its templates, seeds and other arbitrary choices folded into their model."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from promptbench_sg.compare.sides import side_of
from promptbench_sg.compare.standings import standing_alone
from promptbench_sg.core.cell import NOISE, Cell, cell_names, differing_axes
from promptbench_sg.core.suites import TITLES
from promptbench_sg.core.text import counted, listed
from promptbench_sg.report.entries import Entry, Setting, levels_of
from promptbench_sg.report.sheet import Column, Sheet, scored_on
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.run import Run
from promptbench_sg.runs.verdict import Standing

_NOUNS = {"shots": "shot count", "scoring": "scoring method", "system": "system text"}


def pooled(sheet: Sheet) -> Sheet:
    """A row for each model, or several where its shots or other real settings differ."""
    groups: dict[tuple[Cell, int], list[Setting]] = defaultdict(list)
    models = sheet.models
    for setting in sorted(sheet.settings, key=lambda each: models.index(each.cell.model)):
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
        if members[1:]:
            row = Setting(distinct, run, sides, members)
        else:  # its own name may have a "seed 0" or "repeat 0", to tell it from others' members
            keeps_its_name = names.count(name) > 1 or sheet.runs[run].figures.tuning
            row = members[0] if keeps_its_name else replace(members[0], name=name)
        rows.append(row)
        for key, results in scored_on(sides).items():
            if key not in columns:  # a suite whose tasks have templates of different names
                columns[key] = replace(Column(*key), title=TITLES[key[0]])
            entries = unpooled[key].entries if key in unpooled else {}
            parts = [entries[member] for member in members if member in entries]
            columns[key].entries[row] = (
                Entry(row, results, _figures(columns[key], results, sheet.runs[run]), parts)
                if row.members
                else replace(parts[0], setting=row)
            )
    suites_first = sorted(columns.values(), key=lambda column: not column.is_suite)
    return Sheet(rows, suites_first, sheet.runs).in_sweep_order()


def _figures(column: Column, results: Sequence[Result], run: Run) -> Standing | None:
    if column.is_suite and any(result.counts["failed"] for result in results):
        return None
    found = standing_alone(side_of("", results, run))
    return found[0] if found and found[0].task == column.name else None


def pooled_over(settings: Sequence[Setting]) -> str:
    """How many templates, seeds and so on there are, in words."""
    cells = [side.cell for setting in settings for side in setting.sides]
    sizes = [
        counted(len({cell.level(axis) for cell in cells}), _NOUNS.get(axis.name, axis.name))
        for axis in differing_axes(cells)
    ]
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
    rows = [row for row in sheet.settings if not row.cell.vote]
    subject = "Each score" if rows == list(sheet.settings) else "Each score but a vote's"
    has_all = all(len(row.axes()[x].split(", ")) >= len(over[x]) for row in rows for x in over)
    most = "" if has_all else "up to "
    sentences = [f"{subject} is a mean over {most}{listed(means)}"] if means else []
    sentences += ["; ".join(common)] if common else []
    return [f"{sentence[0].upper()}{sentence[1:]}." for sentence in sentences]
