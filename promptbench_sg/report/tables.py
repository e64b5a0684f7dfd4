"""Tables for a paper, in Markdown and LaTeX, and every figure as CSV."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from promptbench_sg.core.errors import unknown
from promptbench_sg.core.record import PROBLEMS
from promptbench_sg.report.sheet import Column, Entry, Setting, Sheet, sheet_of
from promptbench_sg.report.wording import NOTHING, bounds, figure, percent, printable
from promptbench_sg.runs.run import Run

Field = Sequence[str]
"""A value, and then what qualifies it."""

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


def render_table(runs: Sequence[Run], format: str) -> str:
    """`format` is md, latex or csv."""
    renderers: dict[str, Callable[[Sheet], str]] = {"md": _markdown, "latex": _latex, "csv": _csv}
    if format not in renderers:
        raise unknown("table format", format, renderers)
    return renderers[format](sheet_of(runs))


def _table(sheet: Sheet) -> _Table:
    axes = list(dict.fromkeys(["model", *sheet.varying]))
    labels = [[setting.axes()[axis] for axis in axes] for setting in sheet.settings]
    if len({tuple(each) for each in labels}) < len(labels):
        axes.append("setting")
        labels = [[*each, s.name] for each, s in zip(labels, sheet.settings, strict=True)]
    columns = sheet.columns
    body: list[list[Field]] = [
        [*([x] for x in each), *(_score(c, s) for c in columns), [_unparsed(sheet, s)]]
        for each, s in zip(labels, sheet.settings, strict=True)
    ]
    below = {
        "Majority baseline": [column.baseline_text for column in columns],
        "Human (test sets)": [figure(column.human) for column in columns],
        "Metric": ["/".join(column.metrics) or "mean" for column in columns],
        "Split": [column.split for column in columns],
        "n": ["varies" if column.n is None else f"{column.n:,}" for column in columns],
    }
    foot: list[list[Field]] = [
        [[text] for text in (name, *[""] * (len(axes) - 1), *values, "")]
        for name, values in below.items()
        if set(values) != {NOTHING}
    ]
    titles = [*map(str.capitalize, axes), *(column.title for column in columns), "Unparsed"]
    common = "; ".join(f"{key}: {value}" for key, value in sheet.common().items() if key != "model")
    caption = [
        "Scores with 95% bootstrap intervals; a task with several metrics has their mean.",
        *([f"{common[0].upper()}{common[1:]}."] if common else []),
        *sheet.notes(),
    ]
    return _Table([[title] for title in titles], body, foot, len(axes), " ".join(caption))


def _score(column: Column, setting: Setting) -> Field:
    entry = column.entries.get(setting)
    if entry is None:
        return [NOTHING]
    size = f"n = {entry.n:,}" if column.n is None else ""
    return [part for part in (entry.text, bounds(entry.ci95), *entry.flags(), size) if part]


def _unparsed(sheet: Sheet, setting: Setting) -> str:
    entries = [column.entries[setting] for column in sheet.tasks if setting in column.entries]
    return percent(sum(e.counts["unparsed"] for e in entries), sum(e.answered for e in entries))


def _markdown(sheet: Sheet) -> str:
    def escaped(text: str) -> str:
        text = printable(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
        # Brackets make a link only before a parenthesis; an address makes one by itself.
        return re.sub(r"[\\`*_|~$@]|(?<=\])[(\[]|:(?=//)|(?<=www)\.", r"\\\g<0>", text)

    def joined(field: Field) -> str:
        figures = 2 if len(field) > 1 and field[1].startswith("[") else 1
        remarks = f" ({', '.join(field[figures:])})" if field[figures:] else ""
        return escaped(" ".join(field[:figures]) + remarks)

    table = _table(sheet)
    rows = [list(map(joined, row)) for row in (table.head, *table.body, *table.foot)]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, [("-" if n < table.labels else ":").rjust(w, "-") for n, w in enumerate(widths)])
    lines = (" | ".join(map(str.ljust, row, widths)) for row in rows)
    return "".join(f"| {line} |\n" for line in lines) + f"\n{escaped(table.caption)}\n"


def _latex(sheet: Sheet) -> str:
    def escaped(text: str) -> str:
        text = re.sub(r"-(?=-)", "-\0", printable(text)).translate(_LATEX).replace("\0", "{}")
        return re.sub(r"(^|\{\[\}|, |to )-(?=\d+\.\d)", r"\1$-$", text)

    def stacked(field: Field) -> str:
        first, *rest = map(escaped, field)
        parts = r" \\ ".join([first, *(rf"{{\scriptsize {part}}}" for part in rest)])
        return rf"\begin{{tabular}}[t]{{@{{}}c@{{}}}}{parts}\end{{tabular}}" if rest else first

    def row(fields: Sequence[Field]) -> str:
        return " & ".join(map(stacked, fields)) + r" \\"

    table = _table(sheet)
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
        r"\midrule",
        *map(row, table.foot),
        r"\bottomrule",
        r"\end{tabular}}",
        rf"\caption{{{escaped(table.caption)}}}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def _csv(sheet: Sheet) -> str:
    rows = [
        _csv_row(column, column.entries[setting])
        for setting in sheet.settings
        for column in sorted(sheet.columns, key=lambda column: column.is_suite)
        if setting in column.entries
    ]
    text = io.StringIO()
    names = dict.fromkeys(name for row in rows for name in row)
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
        "majority_baseline": entry.row.get("baseline"),
        "human_on_test": column.human,
        "unparsed_rate": entry.counts["unparsed"] / entry.answered if entry.answered else None,
        **{problem: entry.counts[problem] for problem in PROBLEMS},
        "cost_usd": entry.cost_usd,
        **entry.row.get("metrics", {}),
    }


def _inert(value: Any) -> Any:
    """Text that no spreadsheet runs, even one that splits lines at semicolons."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return re.sub(r"""(^|;)(?=[\s"]*[=+\-@])""", r"\1'", printable(value))
    return value
