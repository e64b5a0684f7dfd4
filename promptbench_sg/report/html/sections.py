"""The figures for the page's tables of scores, confusions and categories."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

from promptbench_sg.analysis.classes import ClassReport, ClassScore, class_report
from promptbench_sg.core.answers import Classes
from promptbench_sg.core.cell import cell_names
from promptbench_sg.core.figures import mean
from promptbench_sg.report.chart import Chart, Panel
from promptbench_sg.report.entries import Entry, Setting
from promptbench_sg.report.html.geometry import Scale, score_scale
from promptbench_sg.report.sheet import Column, Sheet

MOST_COLUMNS = 11
"""As many as fit a laptop's screen, or a sheet of paper: SuperGLUE with its diagnostics."""
MOST_LABELS = 12
T = TypeVar("T")


@dataclass(frozen=True)
class ScoreColumn:
    plain: Column
    folded: Column
    scale: Scale


@dataclass(frozen=True)
class Confusions:
    """One setting's classes on one task."""

    column: Column
    entry: Entry
    report: ClassReport

    @property
    def fits_a_matrix(self) -> bool:
        return len(self.report.classes) <= MOST_LABELS

    @cached_property
    def weakest_first(self) -> list[ClassScore]:
        present = (each for each in self.report.classes if each.n or each.predicted)
        return sorted(present, key=lambda each: (each.f1 or 0.0, -each.n))

    def count(self, gold: ClassScore, given: ClassScore) -> int:
        taken_for = {p.prediction: p.count for p in self.report.confusions if p.gold == gold.label}
        if given is gold:
            return gold.n - gold.unanswered - sum(taken_for.values())
        return taken_for.get(given.label, 0)


@dataclass(frozen=True)
class Categories:
    column: Column
    entries: Sequence[Entry]
    rows: Mapping[str, Sequence[tuple[float | None, int]]]
    """Category -> (score, n) for each of `entries`."""


def score_tables(sheet: Sheet, folded: Sheet) -> list[Sequence[ScoreColumn]]:
    """One table if the columns fit, and otherwise one or more for each suite."""
    by_suite = defaultdict(list)
    unpooled = {column.key: column for column in sheet.columns}
    for pooled in folded.columns:
        plain = unpooled.get(pooled.key) or replace(pooled, entries={})
        suite = plain.suite if len(folded.columns) > MOST_COLUMNS else None
        by_suite[suite].append(ScoreColumn(plain, pooled, score_scale(plain, pooled)))
    return [part for columns in by_suite.values() for part in _evenly(columns, MOST_COLUMNS)]


def _evenly(values: Sequence[T], most: int) -> Iterator[Sequence[T]]:
    size = math.ceil(len(values) / math.ceil(len(values) / most))
    return (values[start : start + size] for start in range(0, len(values), size))


def member_names(row: Setting) -> dict[Setting, str]:
    """A name for each setting of a row, from what sets it apart from the others."""
    names = cell_names([member.cell for member in row.members]) if row.members else []
    if len(set(names)) < len(names):
        names = [member.name for member in row.members]
    return dict(zip(row.members, names, strict=True))


def tuned_as(entry: Entry) -> str:
    """Which of a tuned setting's cells a task was run with."""
    cells = [side.cell for side in entry.setting.sides]
    return cell_names(cells)[cells.index(entry.results[0].cell)]


def charts_by_task(
    charts: Sequence[Chart], sheet: Sheet
) -> dict[Column, list[tuple[Chart, Panel]]]:
    panels = defaultdict(list)
    for chart in charts:
        for panel in chart.panels:
            panels[panel.column.key].append((chart, panel))
    return {column: panels[column.key] for column in sheet.columns if column.key in panels}


def confusions(sheet: Sheet) -> dict[Setting, list[Confusions]]:
    found = defaultdict(list)
    for column in sheet.tasks:
        for setting, entry in column.entries.items():
            [result] = entry.results
            has_classes = isinstance(result.task.answer, Classes)
            if has_classes and (report := class_report(result.task, result.records)):
                found[setting].append(Confusions(column, entry, report))
    return {setting: found[setting] for setting in sheet.settings if setting in found}


def categories(sheet: Sheet) -> list[Categories]:
    """A pooled setting's figure is the mean of its members'."""
    found = []
    for column in sheet.tasks:
        parts = {entry: entry.parts or [entry] for entry in column.entries.values()}
        entries = [entry for entry in parts if any(part.categories for part in parts[entry])]
        names = {name for entry in entries for part in parts[entry] for name in part.categories}
        for some in _evenly(entries, MOST_COLUMNS // 2 + 1) if entries else ():
            rows = {
                name: [_category([p.categories.get(name) for p in parts[e]], column) for e in some]
                for name in sorted(names, key=lambda name: name.split("/"))
            }
            found.append(Categories(column, some, rows))
    return found


def _category(each: Sequence[Mapping[str, Any] | None], column: Column) -> tuple[float | None, int]:
    known = [figures for figures in each if figures is not None]
    if len(known) < len(each):
        return None, 0
    values = [figures[metric] for figures in known for metric in column.metrics]
    return mean(values), min(figures["n"] for figures in known)
