"""The standings, and each side's score on each task."""

from collections.abc import Sequence

from promptbench_sg.core.suites import TITLES
from promptbench_sg.core.text import counted, dollars
from promptbench_sg.report.table import Field, Heading, Link, Row, Table, figure, ranks, share
from promptbench_sg.runs.verdict import Standing, Verdict, level_title

_MOST_TASKS_ACROSS = 10


def standings_table(verdict: Verdict) -> Table:
    """Without effects, the sides were not set against each other, and have no ranks."""
    by, standings = verdict.by, verdict.standings
    fullest = max(standings, key=lambda each: each.n)
    headings = [
        Heading("rank", "number", "rank"),
        Heading(by),
        Heading("score", "score", "score"),
        Heading("cost", "number", "cost"),
    ]
    rows = [
        Row(
            [
                Field(ranks(*each.ranks) if verdict.effects else ""),
                Field(
                    level_title(by, each.level), side=each.level, detail=", ".join(each.versions)
                ),
                _score(each, fullest),
                Field("" if each.cost_usd is None else dollars(each.cost_usd), each.cost_usd),
            ]
        )
        for each in standings
    ]
    title = f"Standings on {fullest.headline}, {counted(fullest.n, 'item')}"
    return Table(headings, rows, title).without_empty_columns()


def _score(standing: Standing, fullest: Standing) -> Field:
    remarks = [] if standing.n == fullest.n else [Field(f"on {counted(standing.n, 'item')}")]
    remarks += [
        Field(
            f"{share(part)} {status}", part, link=Link(standing.task, standing.level, None, status)
        )
        for status, part in standing.unread.items()
    ]
    return Field(
        "undefined" if standing.score is None else figure(standing.score),
        standing.score,
        standing.ci95,
        Link(standing.task, standing.level),
        remarks,
        side=standing.level,
        partial=standing.partial,
    )


def tasks_table(verdict: Verdict) -> Table | None:
    """None where there is one task. Many tasks go down the page, rather than across."""
    by, standings = verdict.by, verdict.standings
    tasks = list(dict.fromkeys(task for each in standings for task in each.tasks))
    if len(tasks) < 2:
        return None
    grid: Sequence[Sequence[str]] = [
        [by, *(TITLES.get(task, task) for task in tasks)],
        *([level_title(by, s.level), *(figure(s.tasks.get(t)) for t in tasks)] for s in standings),
    ]
    if len(tasks) > max(_MOST_TASKS_ACROSS, len(standings)):
        grid = list(zip(["task", *grid[0][1:]], *grid[1:], strict=True))
    [corner, *names], *rows = grid
    return Table.of_texts([corner, *(f">{name}" for name in names)], rows)
