"""The figures for the page's tables of differences, confusions and categories."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from promptbench_sg.core.figures import mean
from promptbench_sg.core.text import listed
from promptbench_sg.report.sheet import Column, Entry, Setting, Sheet
from promptbench_sg.runs.comparison import Comparison
from promptbench_sg.runs.run import Run

MOST_LABELS = 12
_NO_ANSWER = "no answer"


@dataclass(frozen=True)
class Confusion:
    column: Column
    entry: Entry
    predicted: Sequence[str]
    rows: Mapping[str, Sequence[int]]
    """Gold label -> a count for each of `predicted`."""


@dataclass(frozen=True)
class Categories:
    column: Column
    entries: Sequence[Entry]
    rows: Mapping[str, Sequence[tuple[float | None, int]]]
    """Category -> (score, n) for each of `entries`."""


def differences(sheet: Sheet, comparisons: Sequence[Comparison]) -> list[Comparison]:
    """Suites first, then the clearest."""
    suites = {column.name for column in sheet.columns if column.is_suite}
    return sorted(
        comparisons,
        key=lambda r: (r.task not in suites, not r.significant, -abs(r.difference or 0)),
    )


def rankings(sheet: Sheet, runs: Sequence[Run]) -> str:
    """Whether the models' order depends on the template."""
    found = [ranking for run in runs for ranking in run.figures.rankings]
    changing = dict.fromkeys(titles(sheet)[each.task] for each in found if not each.holds)
    if changing:
        return f"The models' order changes with the template on {listed(list(changing))}."
    return (
        "The models stand in the same order under every template that they share." if found else ""
    )


def titles(sheet: Sheet) -> dict[str, str]:
    names = Counter(column.name for column in sheet.columns)
    return {c.name: c.title if names[c.name] == 1 else c.name for c in sheet.columns}


def confusions(sheet: Sheet) -> dict[Setting, list[Confusion]]:
    found: dict[Setting, list[Confusion]] = {}
    for column in sheet.tasks:
        for setting, entry in column.entries.items():
            [result] = entry.results
            labels = result.task.labels
            if not result.scored or not 0 < len(labels) <= MOST_LABELS:
                continue
            counts = Counter((record.gold, record.prediction) for record in result.scored)
            unread = any(prediction is None for _, prediction in counts)
            given = [*labels, None] if unread else list(labels)
            rows = {gold: [counts[gold, label] for label in given] for gold in labels}
            predicted = [_NO_ANSWER if label is None else label for label in given]
            found.setdefault(setting, []).append(Confusion(column, entry, predicted, rows))
    return {setting: found[setting] for setting in sheet.settings if setting in found}


def categories(sheet: Sheet) -> list[Categories]:
    found = []
    for column in sheet.tasks:
        entries = [entry for entry in column.entries.values() if entry.categories]
        names = {name for entry in entries for name in entry.categories}
        rows = {
            name: [_category(entry.categories.get(name), column) for entry in entries]
            for name in sorted(names, key=lambda name: name.split("/"))
        }
        if rows:
            found.append(Categories(column, entries, rows))
    return found


def _category(figures: Mapping[str, Any] | None, column: Column) -> tuple[float | None, int]:
    if figures is None:
        return None, 0
    values = [figures[metric] for metric in column.metrics]
    return mean(values), figures["n"]
