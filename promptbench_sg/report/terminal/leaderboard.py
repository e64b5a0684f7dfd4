"""The leaderboard in a terminal. Laid out by hand, since a figure must never be cut to fit."""

import re
import textwrap
from collections.abc import Mapping
from itertools import groupby
from typing import TYPE_CHECKING, Any

from promptbench_sg.core.suites import TITLES
from promptbench_sg.core.text import printable_line
from promptbench_sg.report.published import is_assumed, task_and_metric
from promptbench_sg.report.table import NOTHING, figure

if TYPE_CHECKING:
    from rich.console import Console

_MOST_COLUMNS = 100
_FEWEST_FOR_A_NAME = 12
_PLAIN_WITHOUT_ITS_KEY = re.compile(r"\b(?:Parameters|Params|Backbone|Few-shot|Scoring)=")
_SHORT = {"accuracy": "acc", "pearson": "r", "spearman": "rho"}


def print_leaderboard(board: dict[str, Any], console: "Console") -> None:
    for table in board["tables"]:
        _print_table(table, console)
    for note in board["notes"]:
        _say(console, note)


def _width(console: "Console") -> int:
    return min(console.width, _MOST_COLUMNS)


def _say(console: "Console", text: str, style: str = "", indent: str = "") -> None:
    lines = textwrap.wrap(
        printable_line(text),
        _width(console),
        initial_indent=indent,
        subsequent_indent=indent,
        break_on_hyphens=False,
    )
    for line in lines:
        _print_line(console, line, style)


def _print_line(console: "Console", line: str, style: str) -> None:
    from rich.text import Text

    console.print(Text(line.rstrip(), style), soft_wrap=True)


def _print_table(table: Mapping[str, Any], console: "Console") -> None:
    by_task = groupby(table["columns"], key=lambda column: task_and_metric(column)[0])
    tasks = {task: list(columns) for task, columns in by_task}
    rows = table["rows"]
    grid = [
        ["#", "Score", *(TITLES[task].removesuffix(" (GLUE)") for task in tasks)],
        ["", "", *("/".join(map(_metric, columns)) for columns in tasks.values())],
        *(_figures(row, tasks) for row in rows),
    ]
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    head, metrics, *lines = (" ".join(map(str.rjust, each, widths)) for each in grid)

    names = [tuple(map(printable_line, _name(row))) for row in rows]
    room = min(_width(console) - len(head) - 1, max(len(" ".join(each)) for each in names))
    room = room if _width(console) - len(head) > _FEWEST_FOR_A_NAME else 0

    def print_beside(name: str, figures: str, style: str) -> None:
        _print_line(console, f"{name:{room}} {figures}" if room else figures, style)

    _say(console, table["title"], "bold")
    for line in filter(str.strip, (head, metrics)):
        print_beside("", line, "dim")
    for row, (name, detail), line in zip(rows, names, lines, strict=True):
        style = "bold cyan" if row["ours"] else "italic" if row["kind"] == "human" else ""
        whole = f"{name} {detail}".strip()
        if len(whole) <= room:
            print_beside(whole, line, style)
        elif len(name) <= room:
            print_beside(name, line, style)
            _say(console, detail, style if row["ours"] else "dim", indent="  ")
        else:
            _say(console, whole, style)
            print_beside("", line, style)
    _say(console, " ".join(table["notes"]), "dim")
    console.print()


def _metric(column: str) -> str:
    metric = task_and_metric(column)[1] or ""
    return "?" if is_assumed(column) else _SHORT.get(metric, metric)


def _figures(row: Mapping[str, Any], tasks: Mapping[str, list[str]]) -> list[str]:
    values = ("/".join(figure(row["columns"][name]) for name in each) for each in tasks.values())
    return [str(row["rank"] or NOTHING), figure(row["score"]), *values]


def _name(row: Mapping[str, Any]) -> tuple[str, str]:
    """The name, and what is said beside it."""
    # A published "Rank=3" is of another day's leaderboard, and would contradict ours.
    parts = [part for part in row["setting"].split(", ") if part and not part.startswith("Rank=")]
    detail = _PLAIN_WITHOUT_ITS_KEY.sub("", f"({', '.join(parts)})") if parts else ""
    if not row["ours"]:
        return row["method"], detail
    unranked = f" [unranked: {'; '.join(row['unranked'])}]" if row["unranked"] else ""
    return f"Ours: {row['method']}", detail + unranked
