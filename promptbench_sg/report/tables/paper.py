"""The tables for a paper: every setting's scores, and their spread."""

from collections.abc import Iterator, Sequence
from typing import Literal

from promptbench_sg.analysis.spread import Spread
from promptbench_sg.compare.comparison import MAX_SIDES, Comparison
from promptbench_sg.compare.leaders import leaders
from promptbench_sg.core.cell import SETTINGS, differing_axes
from promptbench_sg.core.experiment import Comparing
from promptbench_sg.core.figures import mean
from promptbench_sg.core.suites import TITLES
from promptbench_sg.core.text import dollars, listed
from promptbench_sg.report.entries import UNREADABLE, Entry, Setting, levels_of
from promptbench_sg.report.pooled import method, pooled, pooled_axes
from promptbench_sg.report.sheet import Column, Sheet, sheet_of
from promptbench_sg.report.table import NOTHING, Field, Heading, Row, Table, figure, percent
from promptbench_sg.runs.run import Run

_UNREAD_WORTH_A_REMARK = 0.05
"""A smaller share of a score's replies shows only in the rate of its row."""
_SEVERAL_METRICS = (
    "Where a task has several metrics, the interval and the baselines are those of their mean."
)
Marks = dict[Entry, Literal["", "best", "close"]]


def paper_tables(runs: Sequence[Run], found: Comparison | None, details: bool) -> list[Table]:
    """The scores and their spread. `details` adds a table with a row for every setting."""
    sheet = sheet_of(runs).in_sweep_order()
    folded = pooled(sheet)
    tables = [_table(folded, _marks(folded, found), details and folded is sheet)]
    tables += [table for run in runs for table in _spread_tables(sheet.spreads_of(run))]
    if details and folded is not sheet:
        tables.append(_table(sheet, {}, details))
    return tables


def _marks(sheet: Sheet, found: Comparison | None) -> Marks:
    """The best and the close scores, by the tests of `pbsg compare`.

    Where its sides are not these rows, the rows are compared.
    """
    if not 2 <= len(sheet.settings) <= MAX_SIDES:
        return {}
    by_results = {frozenset(side.run_of): side for side in found.sides} if found else {}
    sides = {row: by_results.get(frozenset(row.results)) or row.as_side() for row in sheet.settings}
    if not found or not set(sides.values()) <= set(found.sides):
        found = Comparison(list(sides.values()), "model", Comparing())
    marks: Marks = {}
    for column in sheet.columns:
        entries = {sides[entry.setting]: entry for entry in column.scored}
        if len(entries) > 1 and found.pairs:
            tasks = list(dict.fromkeys(result.task.name for result in column.scored[0].results))
            ahead = leaders(found, list(entries), column.name, tasks)
            marks |= {entries[side]: mark for side, mark in ahead.items()}
    return marks


def _table(sheet: Sheet, marks: Marks, details: bool) -> Table:
    over = pooled_axes(sheet)
    axes = list(dict.fromkeys(["model", *(axis for axis in sheet.varying if axis not in over)]))
    labels = [[setting.axes()[axis] for axis in axes] for setting in sheet.settings]
    if len({tuple(each) for each in labels}) < len(labels):
        axes.append("setting")
        labels = [[*each, s.name] for each, s in zip(labels, sheet.settings, strict=True)]
    columns, beside = sheet.columns, _beside_the_scores(sheet)
    body = [
        Row(
            [
                *map(Field, labels[n]),
                *(_score(column, setting, marks, details) for column in columns),
                *(Field(values[n]) for values in beside.values()),
            ]
        )
        for n, setting in enumerate(sheet.settings)
    ]
    below = {
        "Majority baseline": [column.baseline_text for column in columns],
        "Human (test sets)": [figure(column.human) for column in columns],
        "Metric": ["/".join(column.metrics) or "mean" for column in columns],
        "Split": [column.split for column in columns],
        "n": ["varies" if column.n is None else f"{column.n:,}" for column in columns],
    }
    foot = [
        Row(list(map(Field, (name, *[""] * (len(axes) - 1), *values, *[""] * len(beside)))))
        for name, values in below.items()
        if set(values) != {NOTHING}
    ]
    headings = [
        *(Heading(axis.capitalize()) for axis in axes),
        *(Heading(c.title, "score", remark="partial" if c.all_partial else "") for c in columns),
        *(Heading(title, "number") for title in beside),
    ]
    caption = [
        "Scores with 95% intervals.",
        *([_SEVERAL_METRICS] if any(column.metrics[1:] for column in columns) else []),
        *method(sheet),
        *(["Cost is that of all the replies behind a row."] if "Cost" in beside else []),
        *_versions(sheet),
        *sheet.notes(),
    ]
    return Table(headings, body, note=" ".join(caption), foot=foot)


def _beside_the_scores(sheet: Sheet) -> dict[str, list[str]]:
    """The columns that are about a whole row."""
    rows = [sheet.whole(setting) for setting in sheet.settings]
    only_unparsed = all(row.unread == row.counts["unparsed"] for row in rows)
    unread = [percent(row.unread, row.answered) for row in rows]
    found = {"Unparsed" if only_unparsed else "No answer": unread}
    if any(row.cost_usd for row in rows):
        found["Cost"] = [dollars(row.cost_usd) for row in rows]
    return found


def _versions(sheet: Sheet) -> list[str]:
    versions: dict[str, dict[str, None]] = {}
    for setting in sheet.settings:
        for model, found in sheet.versions(setting).items():
            versions.setdefault(model, {}).update(dict.fromkeys(found))
    named = [f"{model} is {listed(list(found))}" for model, found in versions.items() if found]
    return [f"Model versions: {'; '.join(named)}."] if named else []


def _spread_tables(spreads: Sequence[Spread]) -> Iterator[Table]:
    """A sweep in brief: for each arbitrary axis, the mean and deviation of each setting."""
    for across in dict.fromkeys(each.across for each in spreads):
        rows = [each for each in spreads if each.across == across]
        tasks = list(dict.fromkeys(row.task for row in rows))
        differing = differing_axes([row.setting for row in rows])
        axes = [axis for axis in SETTINGS if axis.name in ("model", "shots") or axis in differing]
        all_partial = {x for x in tasks if all(row.partial for row in rows if row.task == x)}
        lines: dict[tuple[str, ...], dict[str, Field]] = {}
        for row in rows:
            labels = tuple(levels_of(row.setting)[axis.name] for axis in axes)
            lines.setdefault(labels, {})[row.task] = Field(
                f"{figure(row.mean)} ± {figure(row.sd)}",
                remarks=[Field("partial")] if row.partial and row.task not in all_partial else (),
            )
        body = [
            Row([*map(Field, labels), *(line.get(task, Field(NOTHING)) for task in tasks)])
            for labels, line in lines.items()
        ]
        headings = [
            *(Heading(axis.name.capitalize()) for axis in axes),
            *(
                Heading(TITLES.get(x, x), "number", remark="partial" * (x in all_partial))
                for x in tasks
            ),
        ]
        yield Table(
            headings, body, note=f"The same scores as mean ± standard deviation across {across}s."
        )


def _score(column: Column, setting: Setting, marks: Marks, details: bool) -> Field:
    entry = column.entries.get(setting)
    if entry is None:
        return Field(NOTHING)
    size = f"n = {entry.n:,}" if column.n is None else ""
    problems = entry.problems()
    if not details and entry.unread < _UNREAD_WORTH_A_REMARK * entry.answered:
        problems = {kind: text for kind, text in problems.items() if kind not in UNREADABLE}
    flags = [*(["partial"] if entry.partial and not column.all_partial else []), *problems.values()]
    remarks = [Field(text) for text in (*flags, size) if text]
    metrics, mark = _metrics(column, entry), marks.get(entry, "")
    return Field(entry.text, entry.score, entry.ci95, remarks=remarks, mark=mark, metrics=metrics)


def _metrics(column: Column, entry: Entry) -> str:
    """Pooled settings have them only if they share their items, as their score then rests on."""
    parts = entry.parts or [entry]
    if len(column.metrics) < 2 or entry.score is None or len({x.items for x in parts}) > 1:
        return ""
    return "/".join(figure(mean([x.metrics[name] for x in parts])) for name in column.metrics)
