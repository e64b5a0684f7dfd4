"""The leaderboard in a terminal. Laid out by hand, since a figure must never be cut to fit."""

from collections.abc import Mapping
from itertools import groupby
from typing import TYPE_CHECKING, Any

from promptbench_sg.core.suites import TITLES
from promptbench_sg.core.text import printable_line
from promptbench_sg.report.published import is_assumed, task_and_metric
from promptbench_sg.report.table import NOTHING, figure

if TYPE_CHECKING:
    from rich.console import Console

_ROOM_FOR_NAMES = 30
_SHORT = {"accuracy": "acc", "pearson": "r", "spearman": "rho"}


def print_leaderboard(board: dict[str, Any], console: "Console") -> None:
    for table in board["tables"]:
        _print_table(table, console)
    for note in board["notes"]:
        _say(console, note)


def _say(console: "Console", text: str, style: str = "") -> None:
    from rich.text import Text

    console.print(Text(printable_line(text), style))


def _print_table(table: Mapping[str, Any], console: "Console") -> None:
    from rich.table import Table
    from rich.text import Text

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

    _say(console, table["title"], "bold")
    for line in filter(str.strip, (head, metrics)):
        console.print(Text(line, "dim"), soft_wrap=True)
    for row, line in zip(rows, lines, strict=True):
        style = "bold cyan" if row["ours"] else "italic" if row["kind"] == "human" else ""
        if console.width - len(line) >= _ROOM_FOR_NAMES:
            beside = Table.grid(padding=(0, 2))
            beside.add_column(no_wrap=True, width=len(line))
            beside.add_column(overflow="fold")
            beside.add_row(Text(line, style), Text(printable_line(_name(row)), style))
            console.print(beside)
        else:
            rank, figures = line[: widths[0]], line[widths[0] :]
            _say(console, f"{rank} {_name(row)}", style)
            console.print(Text(figures.rjust(len(line)), style), soft_wrap=True)
    _say(console, " ".join(table["notes"]), "dim")
    console.print()


def _metric(column: str) -> str:
    metric = task_and_metric(column)[1] or ""
    return "?" if is_assumed(column) else _SHORT.get(metric, metric)


def _figures(row: Mapping[str, Any], tasks: Mapping[str, list[str]]) -> list[str]:
    values = ("/".join(figure(row["columns"][name]) for name in each) for each in tasks.values())
    return [str(row["rank"] or NOTHING), figure(row["score"]), *values]


def _name(row: Mapping[str, Any]) -> str:
    # A published "Rank=3" is of another day's leaderboard, and would contradict ours.
    parts = [part for part in row["setting"].split(", ") if part and not part.startswith("Rank=")]
    name = row["method"] + (f" ({', '.join(parts)})" if parts else "")
    if not row["ours"]:
        return str(name)
    return f"Ours: {name}" + (
        f" [unranked: {'; '.join(row['unranked'])}]" if row["unranked"] else ""
    )
