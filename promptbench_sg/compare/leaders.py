"""Which sides lead: on one task, and on score and price together."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypeVar

from promptbench_sg.compare.comparison import Comparison
from promptbench_sg.compare.pairs import Pair, corrected
from promptbench_sg.compare.sides import Side

T = TypeVar("T")


def leaders(
    found: Comparison, sides: Sequence[Side], name: str, tasks: Sequence[str]
) -> dict[Side, Literal["best", "close"]]:
    """The highest on a task or a suite, and those that are not clearly behind it.

    Empty unless each of the sides can be tested against the highest.
    """
    pairs = {
        frozenset((pair.a, pair.b)): pair
        for pair in (*found.on_tasks, *found.headlines)
        if pair.task == name
    }

    def measured(a: Side, b: Side) -> Pair | None:
        if known := pairs.get(frozenset((a, b))):
            return known
        is_shared = set(tasks) <= found.measurer.shared(a, b).keys()
        return found.measurer.pair(a, b, tasks, exact=False) if is_shared else None

    top = sides[0]
    for side in sides[1:]:
        if (pair := measured(top, side)) and pair.lead(side) > 0:
            top = side
    rivals = [side for side in sides if side is not top]
    tests = [pair for side in rivals if (pair := measured(top, side)) and pair.is_tested]
    if not tests or len(tests) < len(rivals):
        return {}
    if any(frozenset((pair.a, pair.b)) not in pairs for pair in tests):
        tests = corrected(tests)  # with many sides, the comparison has not judged them all
    marks: dict[Side, Literal["best", "close"]] = {top: "best"}
    for side, pair in zip(rivals, tests, strict=True):
        if pair.winner is not top:
            marks[side] = "best" if abs(pair.gap.value) < 1e-9 else "close"
    return marks


def unbeaten(points: Mapping[T, tuple[float, float]]) -> list[T]:
    """The points that no other beats on both price and score, the cheapest first."""
    front: list[T] = []
    for key in sorted(points, key=lambda each: (points[each][0], -points[each][1])):
        if not front or points[key][1] > points[front[-1]][1] or points[key] == points[front[-1]]:
            front.append(key)
    return front
