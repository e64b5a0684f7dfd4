"""Comparing cells item by item, with a verdict in plain words."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, product
from typing import Any

from promptbench_sg.analysis.intervals import interval
from promptbench_sg.analysis.metrics import exact_metrics
from promptbench_sg.analysis.paired import PERMUTATIONS, Difference, difference, holm
from promptbench_sg.core.cell import AXES, differing_axes
from promptbench_sg.core.errors import unknown
from promptbench_sg.core.figures import mean
from promptbench_sg.core.frozen import Frozen, Interval
from promptbench_sg.core.suites import suite_score
from promptbench_sg.runs.run import Run
from promptbench_sg.runs.sides import Side, paired, sides_of, without_twins
from promptbench_sg.runs.summarise import whole_suites

LEVEL = 0.05
_ALL_PAIRS_UP_TO = 6


class Comparison(Frozen, frozen=True):
    """Cell b minus cell a, on a task or a suite."""

    a: str
    b: str
    a_name: str
    b_name: str
    task: str
    n: int
    partial: bool
    a_score: float | None
    b_score: float | None
    difference: float | None
    ci95: Interval | None
    p_value: float | None
    p_uncorrected: float | None
    detectable: float | None
    gained: tuple[str, ...]
    lost: tuple[str, ...]
    significant: bool
    verdict: str


class Compared(Frozen, frozen=True):
    """What `pbsg compare --json` prints."""

    comparisons: tuple[Comparison, ...]
    warnings: tuple[str, ...]


def compare_runs(runs: Sequence[Run], baseline: str | None = None) -> Compared:
    """Each later run is set against the first."""
    rows: list[Comparison] = []
    warnings: list[str] = []
    for a, b in _pairs(sides_of(runs), baseline):
        rows += _compare(a, b, warnings)
    if len(rows) > LEVEL * PERMUTATIONS:
        warnings.append(
            f"Over {len(rows):,} comparisons, the permutation test cannot show any "
            "difference. Compare fewer cells, or name one with --baseline."
        )
    judged = [
        row.changed(p_value=p_value, significant=p_value is not None and p_value < LEVEL)
        for row, p_value in zip(rows, holm([row.p_uncorrected for row in rows]), strict=True)
    ]
    worded = tuple(row.changed(verdict=_verdict(row, len(rows))) for row in judged)
    return Compared(worded, tuple(dict.fromkeys(warnings)))


def _pairs(sides: list[list[Side]], baseline: str | None) -> list[tuple[Side, Side]]:
    named = {x: side for run in sides[::-1] for side in run for x in (side.name, side.cell.id)}
    if baseline and baseline not in named:
        raise unknown("cell", baseline, named)
    sides = list(map(without_twins, sides))
    every = [side for run in sides for side in run]
    if baseline:
        return [(named[baseline], side) for side in every if side is not named[baseline]]
    if len(sides) == 1:
        pairs = list(combinations(every, 2))
        return pairs if len(every) <= _ALL_PAIRS_UP_TO else _nearest(pairs)
    return [pair for other in sides[1:] for pair in _nearest(list(product(sides[0], other)))]


def _nearest(pairs: list[tuple[Side, Side]]) -> list[tuple[Side, Side]]:
    """Like with like: the pairs that differ in the fewest settings, for at least one side."""

    def distance(a: Side, b: Side) -> int:
        differing = differing_axes([a.cell, b.cell])
        if AXES["model"] in differing and AXES["scoring"] in differing:
            differing = [axis for axis in differing if not axis.follows_model]
        if not (a.cell.shots and b.cell.shots):
            differing = [axis for axis in differing if not axis.needs_shots]
        # Other random draws say less than another setting does, so they count as farther.
        return len(differing) + sum(axis.is_draw for axis in differing)

    distances = [distance(a, b) for a, b in pairs]
    least: dict[int, int] = {}
    for pair, value in zip(pairs, distances, strict=True):
        for side in pair:
            least[id(side)] = min(least.get(id(side), value), value)
    return [
        (a, b)
        for (a, b), value in zip(pairs, distances, strict=True)
        if value in (least[id(a)], least[id(b)])
    ]


def _compare(a: Side, b: Side, warnings: list[str]) -> Iterator[Comparison]:
    if a.cell.scoring != b.cell.scoring:
        methods = " and ".join(side.cell.scoring or "imported" for side in (a, b))
        warnings.append(
            f"{a.name} and {b.name} differ in scoring method ({methods}), which alone can move "
            "a score."
        )
    differences: dict[str, Difference] = {}
    rows: dict[str, Comparison] = {}
    for name in [name for name in a.results if name in b.results]:
        first, second = a.results[name], b.results[name]
        left, right = paired(first.scored, second.scored)
        if not first.task.is_scored_like(second.task):
            warnings.append(f"{name}: the two sides have different metrics, and are not compared.")
            continue
        whole = len(left) == len(first.scored) == len(second.scored)
        if not whole:
            warnings.append(
                f"{name}: the two sides differ in their data, limit or failed requests. Of "
                f"{len(first.scored)} and {len(second.scored)} scored items, the {len(left)} with "
                "the same content are compared."
            )
        if not left:
            continue
        task = replace(
            first.task, labels=tuple(dict.fromkeys(first.task.labels + second.task.labels))
        )
        differences[name] = difference(task, left, right)
        rights = zip(
            left, map(task.answer.correct, left), map(task.answer.correct, right), strict=True
        )
        flips = [(record.id, after) for record, before, after in rights if before != after]
        rows[name] = _row(
            a,
            b,
            differences[name],
            task=name,
            n=len(left),
            partial=first.partial or second.partial or not whole,
            a_score=mean(exact_metrics(task, left).values()),
            b_score=mean(exact_metrics(task, right).values()),
            gained=tuple(item for item, correct in flips if correct),
            lost=tuple(item for item, correct in flips if not correct),
        )
    yield from rows.values()
    in_b = dict(whole_suites(b.results))
    for suite, members in whole_suites(a.results):
        if suite in in_b and all(n in rows and differences[n].value is not None for n in members):
            parts = {name: differences[name] for name in members}
            combined = Difference(
                suite_score(suite, {name: part.value for name, part in parts.items()}),
                suite_score(suite, {name: part.draws for name, part in parts.items()}),
                suite_score(suite, {name: part.null for name, part in parts.items()}),
            )
            yield _row(
                a,
                b,
                combined,
                task=suite,
                n=sum(rows[name].n for name in members),
                partial=any(rows[name].partial for name in members),
                a_score=suite_score(suite, {name: rows[name].a_score for name in members}),
                b_score=suite_score(suite, {name: rows[name].b_score for name in members}),
                gained=(),
                lost=(),
            )


def _row(a: Side, b: Side, found: Difference, **figures: Any) -> Comparison:
    """Not yet corrected for the other rows."""
    return Comparison(
        a.cell.id,
        b.cell.id,
        a.name,
        b.name,
        difference=found.value,
        ci95=interval(found.value, found.draws),
        p_value=None,
        p_uncorrected=found.p_value,
        detectable=found.detectable,
        significant=False,
        verdict="",
        **figures,
    )


def _verdict(row: Comparison, comparisons: int) -> str:
    a, b, gap = row.a_name, row.b_name, row.difference
    where = f"{row.task} (partial)" if row.partial else row.task
    if gap is None:
        return f"On {where}, the score of {a} or of {b} is undefined."
    better, worse = (b, a) if gap > 0 else (a, b)
    if row.significant:
        return f"On {where}, {better} is better than {worse}, by {abs(gap):.1f} points."
    if row.p_uncorrected is not None and row.p_uncorrected < LEVEL:
        return (
            f"On {where}, there is no clear difference: {better} leads {worse} by {abs(gap):.1f} "
            f"points, which would be clear alone, but is not among {comparisons:,} comparisons."
        )
    return (
        f"On {where}, there is no clear difference between {a} and {b}: a single test on these "
        f"{row.n:,} items would show one of about {row.detectable:.1f} points or more."
    )
