"""The standings, and each side's score on each task."""

from collections.abc import Sequence

from promptbench_sg.core.suites import TITLES
from promptbench_sg.core.text import counted, price, some_of
from promptbench_sg.report.sweeps import checkpoint_in, in_sweep_order
from promptbench_sg.report.table import (
    Field,
    Heading,
    Link,
    Row,
    Table,
    figure,
    ranks,
    seconds,
    share,
)
from promptbench_sg.runs.verdict import Standing, Verdict, level_title

_MOST_TASKS_ACROSS = 10
_LONGEST_SWEEP = 40


def standings_table(verdict: Verdict, most_rows: int | None = None) -> Table:
    """Sides that were not all set against each other have no ranks."""
    by, standings = verdict.by, verdict.standings
    fullest = max(standings, key=lambda each: each.n)
    is_ranked = verdict.effects and max(each.ranks[1] for each in standings) == len(standings)
    headings = [
        Heading("rank", "number", "rank"),
        Heading(by),
        Heading("score", "score", "score"),
        Heading("$ per 1,000", "number", "cost"),
        Heading("median s", "number"),
        Heading("95th s", "number"),
    ]
    is_priced = any(each.cost_per_1000_usd for each in standings)
    recommended = [
        each for each in standings[most_rows or len(standings) :] if each.level == verdict.cheapest
    ]
    shown = _swept(verdict) or [*standings[:most_rows], *recommended]
    rows = [
        Row(
            [
                Field(ranks(*each.ranks) if is_ranked else ""),
                Field(
                    level_title(by, each.level), side=each.level, detail=", ".join(each.versions)
                ),
                _score(each, fullest),
                Field(price(each.cost_per_1000_usd) if is_priced else "", each.cost_per_1000_usd),
                Field(seconds(each.seconds_p50), each.seconds_p50),
                Field(seconds(each.seconds_p95), each.seconds_p95, remarks=_timed(each)),
            ]
        )
        for each in shown
    ]
    title = f"Standings on {fullest.headline}, {counted(fullest.n, 'item')}"
    hidden = len(standings) - len(shown)
    note = f"--details has the other {hidden}." if hidden else ""
    return Table(headings, rows, title, note).without_empty_columns()


def _swept(verdict: Verdict) -> list[Standing] | None:
    """The rows in their sweep's own order, if they are one, since its shape is the finding."""
    if len(verdict.standings) > _LONGEST_SWEEP:
        return None
    # Revisions with no number keep the order in which they were named, which the pairs have.
    named = dict.fromkeys(name for effect in verdict.effects for name in (effect.a, effect.b))
    unnumbered = [x for x in named if (point := checkpoint_in(x)) and point.number is None]
    places = {name: place for place, name in enumerate(unnumbered, 1)}
    rows = sorted(verdict.standings, key=lambda each: places.get(each.level, 0))
    return in_sweep_order(rows, lambda each: level_title(verdict.by, each.level))


def _timed(standing: Standing) -> list[Field]:
    return [Field(f"{share(standing.timed)} timed")] if 0 < standing.timed < 1 else []


def _narrower(standing: Standing, fullest: Standing) -> list[str]:
    """What its score is on, where that is not what the title says."""
    if standing.tasks.keys() != fullest.tasks.keys() and standing.task != fullest.task:
        tasks = [TITLES.get(task, task) for task in standing.tasks]
        return [f"on {some_of(tasks)} only"]
    return [] if standing.n == fullest.n else [f"on {counted(standing.n, 'item')}"]


def _score(standing: Standing, fullest: Standing) -> Field:
    remarks = [Field(text) for text in _narrower(standing, fullest)]
    remarks += [
        Field(
            f"{share(part)} {status.replace('_', ' ')}",
            part,
            link=Link(standing.task, standing.level, None, status),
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


def tasks_table(verdict: Verdict, most_rows: int | None = None) -> Table | None:
    """Each side's score on each task, or None for one task.

    Many tasks go down the page, rather than across.
    """
    by, standings = verdict.by, _swept(verdict) or verdict.standings[:most_rows]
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
