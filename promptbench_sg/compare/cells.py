"""Single cells against each other: which pairs to test, and the JSON's `comparisons`."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, product

from promptbench_sg.analysis.gap import LEVEL
from promptbench_sg.compare.comparison import Comparison
from promptbench_sg.compare.pairs import Pair
from promptbench_sg.compare.sides import Side, without_copies
from promptbench_sg.core.cell import AXES, differing_axes
from promptbench_sg.core.experiment import Comparing
from promptbench_sg.core.frozen import Frozen, Interval
from promptbench_sg.core.text import counted
from promptbench_sg.runs.verdict import Caveat

CELL = "cell"
_ALL_PAIRS_UP_TO = 6


class CellDifference(Frozen, frozen=True):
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
    caveat: Caveat | None = None


def compare_cells(cells: Sequence[Sequence[Side]], baseline: Side | None) -> Comparison:
    """The comparison of single cells.

    `cells` has each run's. Each later run is set against the first, unless none shares an item
    with it: then each run's cells meet each other.

    `baseline` is one of the cells, or a side that pools some of them.
    """
    every = [side for run in cells for side in run]
    found = Comparison(every, CELL, Comparing(), _pairs(cells, baseline))
    if found.pairs or baseline or not cells[1:]:
        return found
    within = [pair for run in cells for pair in _pairs([run], None)]
    return Comparison(every, CELL, Comparing(), [*found.asked_for, *within])


def _pairs(cells: Sequence[Sequence[Side]], baseline: Side | None) -> list[tuple[Side, Side]]:
    first, *later = map(without_copies, cells)
    if baseline:
        every = [side for run in (first, *later) for side in run]
        own = [side for side in every if side.run_of.keys() & baseline.run_of.keys()]
        own = [baseline] if any(baseline in run for run in cells) else own
        return _nearest([(a, b) for a in own for b in every if b not in own])
    if not later:
        pairs = list(combinations(first, 2))
        return pairs if len(first) <= _ALL_PAIRS_UP_TO else _nearest(pairs)
    # A model that the first run has too is set against itself alone.
    known = {side.cell.model for side in first}

    def may_meet(a: Side, b: Side) -> bool:
        return a.cell.model == b.cell.model or b.cell.model not in known

    return [x for run in later for x in _nearest([p for p in product(first, run) if may_meet(*p)])]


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

    distances = {pair: distance(*pair) for pair in pairs}
    least: dict[Side, int] = {}
    for pair, value in distances.items():
        for side in pair:
            least[side] = min(least.get(side, value), value)
    return [(a, b) for (a, b), value in distances.items() if value in (least[a], least[b])]


def warnings_about(cells: Comparison) -> Iterator[str]:
    by_methods = defaultdict(list)
    for a, b in cells.asked_for:
        if a.cell.scoring != b.cell.scoring:
            methods = " and ".join(side.cell.scoring or "imported" for side in (a, b))
            by_methods[methods].append(f"{a.name} and {b.name}")
    for methods, (names, *others) in by_methods.items():
        more = f" The same goes for {counted(len(others), 'other pair')}." if others else ""
        yield f"{names} differ in scoring method ({methods}), which alone can move a score.{more}"
    for a, b in cells.asked_for:
        shared = cells.measurer.shared(a, b)
        for task in [task for task in a.results if task in b.results]:
            [first], [second] = a.results[task], b.results[task]
            size = len(shared[task].items) if task in shared else 0
            if first.task.kind != second.task.kind and first.task.metrics == second.task.metrics:
                yield (
                    f"{task}: the two sides read its answers by different rules, and are not "
                    "compared. If one is from an earlier release, repeat it with --offline."
                )
            elif not first.task.is_scored_like(second.task):
                yield f"{task}: the two sides have different metrics, and are not compared."
            elif not size == len(first.scored) == len(second.scored):
                yield (
                    f"{task}: the two sides differ in their data, limit or failed requests. Of "
                    f"{len(first.scored)} and {len(second.scored)} scored items, the {size} with "
                    "the same content are compared."
                )


def cell_differences(cells: Comparison, known: Sequence[Pair] = ()) -> dict[Pair, CellDifference]:
    pairs = cells.on_tasks_and_suites(known)
    return {pair: _difference(cells, pair, len(pairs)) for pair in pairs}


def _difference(cells: Comparison, pair: Pair, among: int) -> CellDifference:
    scores = (cells.measurer.score(pair.basis(place), pair.weights) for place in (0, 1))
    a_score, b_score = (None if math.isnan(score) else score for score in scores)
    flips = _flips(pair)
    effect = pair.effect(CELL, None)
    detectable = pair.gap.detectable(pair.level) if pair.is_tested else None
    return CellDifference(
        pair.a.cell.id,
        pair.b.cell.id,
        pair.a.name,
        pair.b.name,
        pair.task,
        pair.items,
        pair.partial,
        a_score,
        b_score,
        effect.difference,
        effect.ci95,
        effect.p_value,
        p_uncorrected=pair.gap.p_value if pair.is_tested else None,
        detectable=detectable,
        gained=tuple(item for item, is_right in flips if is_right),
        lost=tuple(item for item, is_right in flips if not is_right),
        significant=effect.outcome != "unclear",
        verdict=_verdict(pair, detectable, among),
        ci95_uncorrected=pair.gap.interval() if pair.is_tested else None,
        caveat=pair.caveat,
    )


def _flips(pair: Pair) -> list[tuple[str, bool | None]]:
    """Each item of a single task that one side alone has right, and whether that is b."""
    if not (shared := pair.shared.get(pair.task)):
        return []
    correct = shared.task.answer.correct
    both = zip(*(shared.records_of(result) for [result] in shared.results), strict=True)
    changed = [(x, y) for x, y in both if x.prediction != y.prediction]
    return [(x.id, correct(y)) for x, y in changed if correct(x) != correct(y)]


def _verdict(pair: Pair, detectable: float | None, among: int) -> str:
    a, b, gap = pair.a.name, pair.b.name, pair.gap.value
    where = f"{pair.task} (partial)" if pair.partial else pair.task
    if not pair.is_tested:
        return f"On {where}, the score of {a} or of {b} is undefined."
    better, worse = (b, a) if gap > 0 else (a, b)
    if pair.outcome(None) != "unclear":
        return f"On {where}, {better} is better than {worse}, by {abs(gap):.1f} points."
    if pair.caveat:
        return (
            f"On {where}, {better} leads {worse} by {abs(gap):.1f} points, but unread replies "
            "account for that."
        )
    if pair.gap.p_value < LEVEL:
        return (
            f"On {where}, there is no clear difference: {better} leads {worse} by {abs(gap):.1f} "
            f"points, which would be clear alone, but is not among {among:,} comparisons."
        )
    unclear = f"On {where}, there is no clear difference between {a} and {b}"
    if detectable is None:
        return f"{unclear}: there are too few items to show one."
    return (
        f"{unclear}: {counted(pair.items, 'item')} would show one of about {detectable:.1f} points "
        "four times in five."
    )
