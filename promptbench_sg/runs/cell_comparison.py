"""Comparing single cells item by item, each pair with a verdict in plain words."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product

from promptbench_sg.analysis.gap import LEVEL, Judged, judge
from promptbench_sg.core.cell import AXES, differing_axes
from promptbench_sg.core.errors import unknown
from promptbench_sg.core.frozen import Frozen, Interval
from promptbench_sg.core.suites import SUITES
from promptbench_sg.runs.levels import Level, headline, in_common
from promptbench_sg.runs.measuring import Measured, Measurer
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.sides import Side, without_twins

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
    """Corrected for the other rows, like `p_value` and `detectable`."""
    p_value: float | None
    p_uncorrected: float | None
    detectable: float | None
    gained: tuple[str, ...]
    lost: tuple[str, ...]
    significant: bool
    verdict: str
    ci95_uncorrected: Interval | None


@dataclass(frozen=True)
class _Row:
    """Before it is corrected for the others."""

    a: Side
    b: Side
    measured: Measured
    scores: tuple[float, float]
    gained: tuple[str, ...] = ()
    lost: tuple[str, ...] = ()


def compare_cells(
    sides: list[list[Side]], baseline: Side | None, warnings: list[str]
) -> tuple[Comparison, ...]:
    """`sides` has each run's cells. Each later run is set against the first."""
    return _judged([row for a, b in _pairs(sides, baseline) for row in _rows(a, b, warnings)])


def compare_results(
    a: Mapping[str, Result], b: Mapping[str, Result], a_name: str = "a", b_name: str = "b"
) -> tuple[Comparison, ...]:
    """A row for each task that both have, and for a whole suite. Each task has its own cell."""
    first, second = (Side(next(iter(x.values())).cell, x, n) for x, n in ((a, a_name), (b, b_name)))
    return _judged(list(_rows(first, second, [])))


def side_named(name: str, sides: list[list[Side]], levels: Sequence[str]) -> Side | None:
    """None for the name of a level that is not a single cell's too."""
    named = {x: side for run in sides[::-1] for side in run for x in (side.name, side.cell.id)}
    if name not in named and name not in levels:
        raise unknown("cell", name, [*named, *levels])
    return named.get(name)


def _pairs(sides: list[list[Side]], baseline: Side | None) -> list[tuple[Side, Side]]:
    first, *later = map(without_twins, sides)
    if baseline:
        return [(baseline, side) for run in (first, *later) for side in run if side is not baseline]
    if not later:
        pairs = list(combinations(first, 2))
        return pairs if len(first) <= _ALL_PAIRS_UP_TO else _nearest(pairs)
    # A model that the first run has too is set against itself alone.
    known = {side.cell.model for side in first}
    return [
        pair
        for run in later
        for pair in _nearest(
            [
                (a, b)
                for a, b in product(first, run)
                if a.cell.model == b.cell.model or b.cell.model not in known
            ]
        )
    ]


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


def _rows(a: Side, b: Side, warnings: list[str]) -> Iterator[_Row]:
    if a.cell.scoring != b.cell.scoring:
        methods = " and ".join(side.cell.scoring or "imported" for side in (a, b))
        warnings.append(
            f"{a.name} and {b.name} differ in scoring method ({methods}), which alone can move "
            "a score."
        )
    levels = [
        Level(s.name, results={n: {r.cell: r} for n, r in s.results.items() if r.scored})
        for s in (a, b)
    ]
    common = in_common(levels, "", [])
    for name in [name for name in a.results if name in b.results]:
        first, second = a.results[name], b.results[name]
        size = common[name].items if name in common else 0
        if not first.task.is_scored_like(second.task):
            warnings.append(f"{name}: the two sides have different metrics, and are not compared.")
        elif not size == len(first.scored) == len(second.scored):
            warnings.append(
                f"{name}: the two sides differ in their data, limit or failed requests. Of "
                f"{len(first.scored)} and {len(second.scored)} scored items, the {size} with "
                "the same content are compared."
            )
    if not common:
        return
    measurer = Measurer(levels, common)
    for name, each in common.items():
        [left], [right], correct = *each.sides, each.task.answer.correct
        pairs = zip(left.records, right.records, strict=True)
        changed = [(x, y) for x, y in pairs if x.prediction != y.prediction]
        flips = [(x.id, correct(y)) for x, y in changed if correct(x) != correct(y)]
        yield _Row(
            a,
            b,
            measurer.measure(0, 1, name),
            (measurer.score(0, {name: 1.0}), measurer.score(1, {name: 1.0})),
            gained=tuple(item for item, is_right in flips if is_right),
            lost=tuple(item for item, is_right in flips if not is_right),
        )
    for suite in SUITES:
        members = [each for each in common.values() if each.task.suite == suite]
        failed = any(r.counts["failed"] for each in members for [r] in each.results)
        name, weights = headline([each.task for each in members]) if members else ("", {})
        if name == suite and not failed:
            measured = measurer.measure(0, 1, suite, weights=weights)
            if not math.isnan(measured.gap.value):
                yield _Row(a, b, measured, (measurer.score(0, weights), measurer.score(1, weights)))


def _judged(rows: Sequence[_Row]) -> tuple[Comparison, ...]:
    judged = judge([row.measured.gap for row in rows])
    return tuple(_comparison(*each, len(rows)) for each in zip(rows, judged, strict=True))


def _comparison(row: _Row, judged: Judged | None, among: int) -> Comparison:
    measured = row.measured
    a_score, b_score = (None if math.isnan(score) else score for score in row.scores)
    detectable = judged.gap.detectable(judged.level) if judged else None
    return Comparison(
        row.a.cell.id,
        row.b.cell.id,
        row.a.name,
        row.b.name,
        measured.task,
        measured.items,
        measured.partial,
        a_score,
        b_score,
        difference=judged.gap.value if judged else None,
        ci95=judged.interval if judged else None,
        p_value=judged.p_value if judged else None,
        p_uncorrected=judged.gap.p_value if judged else None,
        detectable=detectable,
        gained=row.gained,
        lost=row.lost,
        significant=bool(judged and judged.clear),
        verdict=_verdict(measured, judged, detectable, among),
        ci95_uncorrected=judged.gap.interval() if judged else None,
    )


def _verdict(row: Measured, judged: Judged | None, detectable: float | None, among: int) -> str:
    a, b, gap = row.a, row.b, row.gap.value
    where = f"{row.task} (partial)" if row.partial else row.task
    if judged is None:
        return f"On {where}, the score of {a} or of {b} is undefined."
    better, worse = (b, a) if gap > 0 else (a, b)
    if judged.clear:
        return f"On {where}, {better} is better than {worse}, by {abs(gap):.1f} points."
    if row.gap.p_value < LEVEL:
        return (
            f"On {where}, there is no clear difference: {better} leads {worse} by {abs(gap):.1f} "
            f"points, which would be clear alone, but is not among {among:,} comparisons."
        )
    unclear = f"On {where}, there is no clear difference between {a} and {b}"
    if detectable is None:
        return f"{unclear}: there are too few items to show one."
    return (
        f"{unclear}: these {row.items:,} items would show one of about {detectable:.1f} points "
        "four times in five."
    )
