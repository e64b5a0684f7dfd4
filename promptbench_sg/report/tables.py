"""Tables for a paper, in Markdown and LaTeX, and every figure as CSV."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from promptbench_sg.analysis.spread import Spread
from promptbench_sg.core.cell import AXES, SETTINGS, differing_axes
from promptbench_sg.core.errors import unknown
from promptbench_sg.core.record import PROBLEMS
from promptbench_sg.core.suites import TITLES
from promptbench_sg.core.text import dollars, listed, printable_line
from promptbench_sg.report.entries import UNREADABLE, Entry, Setting, levels_of
from promptbench_sg.report.pooled import method, pooled, pooled_axes
from promptbench_sg.report.sheet import Column, Sheet, sheet_of
from promptbench_sg.report.wording import NOTHING, bounds, figure, percent
from promptbench_sg.runs.run import Run

Field = Sequence[str]
"""A value, and then what qualifies it."""

_UNREAD_WORTH_A_REMARK = 0.05
"""A smaller share of a score's replies shows only in the rate of its row."""

_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*`"}  # `\\[` and `\\*` are commands
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        NOTHING: "--",
        "±": r"$\pm$",
    }
)


@dataclass(frozen=True)
class _Table:
    head: list[Field]
    body: list[list[Field]]
    foot: list[list[Field]]
    labels: int
    """How many columns name the row."""
    caption: str


def render_table(runs: Sequence[Run], format: str, details: bool = False) -> str:
    """`format` is md, latex or csv. `details` adds a table with a row for every setting."""
    if format == "csv":
        return _csv(sheet_of(runs, every_cell=True))
    renderers: dict[str, Callable[[_Table], str]] = {"md": _markdown, "latex": _latex}
    if format not in renderers:
        raise unknown("table format", format, [*renderers, "csv"])
    sheet = sheet_of(runs)
    folded = pooled(sheet)
    tables = [_table(folded, details and folded is sheet)]
    tables += [table for run in runs for table in _spread_tables(run.figures.spread)]
    if details and folded is not sheet:
        tables.append(_table(sheet, details))
    return "\n".join(map(renderers[format], tables))


def _table(sheet: Sheet, details: bool) -> _Table:
    over = pooled_axes(sheet)
    axes = list(dict.fromkeys(["model", *(axis for axis in sheet.varying if axis not in over)]))
    labels = [[setting.axes()[axis] for axis in axes] for setting in sheet.settings]
    if len({tuple(each) for each in labels}) < len(labels):
        axes.append("setting")
        labels = [[*each, s.name] for each, s in zip(labels, sheet.settings, strict=True)]
    columns, beside = sheet.columns, _beside_the_scores(sheet)
    body: list[list[Field]] = [
        [
            *([label] for label in labels[n]),
            *(_score(column, setting, details) for column in columns),
            *([values[n]] for values in beside.values()),
        ]
        for n, setting in enumerate(sheet.settings)
    ]
    below = {
        "Majority baseline": [column.baseline_text for column in columns],
        "Human (test sets)": [figure(column.human) for column in columns],
        "Metric": ["/".join(column.metrics) or "mean" for column in columns],
        "Split": [column.split for column in columns],
        "n": ["varies" if column.n is None else f"{column.n:,}" for column in columns],
    }
    foot: list[list[Field]] = [
        [[text] for text in (name, *[""] * (len(axes) - 1), *values, *[""] * len(beside))]
        for name, values in below.items()
        if set(values) != {NOTHING}
    ]
    head: list[Field] = [
        *([axis.capitalize()] for axis in axes),
        *([c.title, "partial"] if c.all_partial else [c.title] for c in columns),
        *([title] for title in beside),
    ]
    caption = [
        "Scores with 95% intervals; a task with several metrics has their mean.",
        *method(sheet),
        *(["Cost is that of all the replies behind a row."] if "Cost" in beside else []),
        *_versions(sheet),
        *sheet.notes(),
    ]
    return _Table(head, body, foot, len(axes), " ".join(caption))


def _beside_the_scores(sheet: Sheet) -> dict[str, list[str]]:
    """The columns that are about a whole row."""
    rows = [sheet.whole(setting) for setting in sheet.settings]
    only_unparsed = not any(row.counts["refused"] or row.counts["truncated"] for row in rows)
    unread = [percent(row.unread, row.answered) for row in rows]
    found = {"Unparsed" if only_unparsed else "No answer": unread}
    if any(row.cost_usd for row in rows):
        found["Cost"] = [dollars(row.spent_usd) for row in rows]
    return found


def _versions(sheet: Sheet) -> list[str]:
    versions: dict[str, dict[str, None]] = {}
    for setting in sheet.settings:
        for model, found in sheet.versions(setting).items():
            versions.setdefault(model, {}).update(dict.fromkeys(found))
    named = [f"{model} is {listed(list(found))}" for model, found in versions.items() if found]
    return [f"Model versions: {'; '.join(named)}."] if named else []


def _spread_tables(spreads: Sequence[Spread]) -> Iterator[_Table]:
    """A sweep in brief: for each arbitrary axis, the mean and deviation of each setting."""
    for across in dict.fromkeys(each.across for each in spreads):
        rows = [each for each in spreads if each.across == across]
        tasks = list(dict.fromkeys(row.task for row in rows))
        differing = differing_axes([row.setting for row in rows])
        axes = [axis for axis in SETTINGS if axis.name in ("model", "shots") or axis in differing]
        lines: dict[tuple[str, ...], dict[str, Field]] = {}
        for row in rows:
            labels = tuple(levels_of(row.setting)[axis.name] for axis in axes)
            lines.setdefault(labels, {})[row.task] = [
                f"{figure(row.mean)} ± {figure(row.sd)}",
                *(["partial"] if row.partial else []),
            ]
        body = [
            [*([x] for x in labels), *(line.get(task, [NOTHING]) for task in tasks)]
            for labels, line in lines.items()
        ]
        titles = [
            *(axis.name.capitalize() for axis in axes),
            *(TITLES.get(task, task) for task in tasks),
        ]
        caption = f"The same scores as mean ± standard deviation across {across}s."
        yield _Table([[title] for title in titles], body, [], len(axes), caption)


def _score(column: Column, setting: Setting, details: bool) -> Field:
    entry = column.entries.get(setting)
    if entry is None:
        return [NOTHING]
    size = f"n = {entry.n:,}" if column.n is None else ""
    problems = entry.problems()
    if not details and entry.unread < _UNREAD_WORTH_A_REMARK * entry.answered:
        problems = {kind: text for kind, text in problems.items() if kind not in UNREADABLE}
    flags = [*(["partial"] if entry.partial and not column.all_partial else []), *problems.values()]
    return [part for part in (entry.text, bounds(entry.ci95), *flags, size) if part]


def _markdown(table: _Table) -> str:
    def escaped(text: str) -> str:
        text = printable_line(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
        # Brackets make a link only before a parenthesis; an address makes one by itself.
        return re.sub(r"[\\`*_|~$@]|(?<=\])[(\[]|:(?=//)|(?<=www)\.", r"\\\g<0>", text)

    def joined(field: Field) -> str:
        figures = 2 if len(field) > 1 and field[1].startswith("[") else 1
        remarks = f" ({', '.join(field[figures:])})" if field[figures:] else ""
        return escaped(" ".join(field[:figures]) + remarks)

    rows = [list(map(joined, row)) for row in (table.head, *table.body, *table.foot)]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, [("-" if n < table.labels else ":").rjust(w, "-") for n, w in enumerate(widths)])
    lines = (" | ".join(map(str.ljust, row, widths)) for row in rows)
    return "".join(f"| {line} |\n" for line in lines) + f"\n{escaped(table.caption)}\n"


def _latex(table: _Table) -> str:
    def escaped(text: str) -> str:
        text = re.sub(r"-(?=-)", "-\0", printable_line(text)).translate(_LATEX).replace("\0", "{}")
        return re.sub(r"(^|\{\[\}|, |to )-(?=\d+\.\d)", r"\1$-$", text)

    def stacked(field: Field) -> str:
        first, *rest = map(escaped, field)
        parts = r" \\ ".join([first, *(rf"{{\scriptsize {part}}}" for part in rest)])
        return rf"\begin{{tabular}}[t]{{@{{}}c@{{}}}}{parts}\end{{tabular}}" if rest else first

    def row(fields: Sequence[Field]) -> str:
        return " & ".join(map(stacked, fields)) + r" \\"

    alignment = "l" * table.labels + "c" * (len(table.head) - table.labels)
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}",
        r"\begin{table*}",
        r"\centering",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        row(table.head),
        r"\midrule",
        *map(row, table.body),
        *([r"\midrule"] if table.foot else []),
        *map(row, table.foot),
        r"\bottomrule",
        r"\end{tabular}}",
        rf"\caption{{{escaped(table.caption)}}}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def _csv(sheet: Sheet) -> str:
    entries = {
        (column, setting): column.entries[setting]
        for setting in sheet.settings
        for column in sorted(sheet.columns, key=lambda column: column.is_suite)
        if setting in column.entries
    }
    rows = [_csv_row(column, entry) for (column, _), entry in entries.items()]
    text = io.StringIO()
    names = dict.fromkeys(name for row in rows for name in row)
    # Columns that only some runs have come last, so that the others keep their places.
    for name in [name for name, axis in AXES.items() if name in names and not axis.always_listed]:
        names[name] = names.pop(name)
    if any(entry.counts["extracted"] for entry in entries.values()):
        names["extracted"] = None
        for row, entry in zip(rows, entries.values(), strict=True):
            row["extracted"] = entry.counts["extracted"]
    writer = csv.DictWriter(text, list(names), lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: _inert(value) for name, value in row.items()} for row in rows)
    return text.getvalue()


def _csv_row(column: Column, entry: Entry) -> dict[str, Any]:
    cell, (low, high) = entry.setting.cell, entry.ci95 or (None, None)
    return {
        "setting": entry.setting.name,
        "cell": cell.id,
        **cell.axes(),
        "task": column.name,
        "split": column.split,
        "partial": entry.partial or entry.counts["failed"] > 0,
        "n": sum(len(result.records) for result in entry.results),
        "n_scored": sum(len(result.scored) for result in entry.results),
        "score": entry.score,
        "ci_low": low,
        "ci_high": high,
        "majority_baseline": entry.baseline,
        "human_on_test": column.human,
        "unparsed_rate": entry.counts["unparsed"] / entry.answered if entry.answered else None,
        **{problem: entry.counts[problem] for problem in PROBLEMS},
        "cost_usd": entry.cost_usd,
        **entry.metrics,
    }


def _inert(value: Any) -> Any:
    """Text that no spreadsheet runs, even one that splits lines at semicolons."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return re.sub(r"""(^|;)(?=[\s"]*[=+\-@])""", r"\1'", printable_line(value))
    return value
