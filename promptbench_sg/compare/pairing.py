"""Like with like: the cells and items that two sides have in common."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from promptbench_sg.core.cell import AXES, Axis
from promptbench_sg.core.record import Record
from promptbench_sg.core.suites import SUITES, suite_score, suite_tasks
from promptbench_sg.core.task import Task
from promptbench_sg.runs.result import Result, identity_of
from promptbench_sg.runs.verdict import MEAN


@dataclass(frozen=True, eq=False)
class Shared:
    """One task, as some sides all have it."""

    task: Task
    results: Sequence[Sequence[Result]]
    """Each side's."""
    items: Sequence[Record]
    """As one of the results has them."""
    identity: int
    """Equal for the same items in the same order."""

    @property
    def partial(self) -> bool:
        return self.is_cut_down or any(r.lacks_items for side in self.results for r in side)

    @property
    def most(self) -> int:
        """The items of the result that has the most."""
        return max(len(result.scored) for side in self.results for result in side)

    @property
    def is_cut_down(self) -> bool:
        return len(self.items) < self.most

    @property
    def asked(self) -> int:
        """The items that every cell has answered, those without a gold included."""
        return min(len(r.records) - r.counts["failed"] for side in self.results for r in side)

    def reversed(self) -> "Shared":
        return replace(self, results=self.results[::-1])

    def records_of(self, result: Result) -> Sequence[Record]:
        """Its answers to the shared items, in their order."""
        if result.identity == self.identity:
            return result.scored
        return paired(self.items, result.scored)[1]


Basis = Mapping[str, tuple[Shared, int]]
"""Task -> what a side is scored on, and its place among those who share that."""


def records_behind(basis: Basis, task: str) -> list[Record]:
    shared, place = basis[task]
    return [record for result in shared.results[place] for record in shared.records_of(result)]


def shared_by(sides: Sequence[Sequence[Result]], by: str) -> Shared | None:
    """Each side's results on one task. None if they have no item in common, or other metrics."""
    results = _matched([[each for each in side if each.scored] for side in sides], by)
    if not all(results):
        return None
    first, *others = (result for side in results for result in side)
    if not all(first.task.is_scored_like(each.task) for each in others):
        return None
    items: Sequence[Record] = first.scored
    for each in {each.identity: each for each in others}.values():
        if each.identity != first.identity:
            items = paired(items, each.scored)[0]
    if not items:
        return None
    labels = tuple(dict.fromkeys(x for each in (first, *others) for x in each.task.labels))
    identity = first.identity if len(items) == len(first.scored) else identity_of(items)
    return Shared(replace(first.task, labels=labels), results, items, identity)


def _matched(sides: Sequence[Sequence[Result]], by: str) -> Sequence[Sequence[Result]]:
    """The cells whose other settings every side has.

    An axis on which the sides share no level is not matched, since nothing would be left.
    """
    if all(len(side) <= 1 for side in sides):
        return sides
    cells = [[result.cell for result in side] for side in sides]

    def is_shared(axis: Axis) -> bool:
        if axis.needs_shots and not all(any(cell.shots for cell in side) for side in cells):
            return False
        if any(cell.vote == axis.name for side in cells for cell in side):
            return False
        return bool(set.intersection(*({cell.level(axis) for cell in side} for side in cells)))

    axes = [axis for axis in AXES.values() if axis.name != by and is_shared(axis)]
    keyed = [{each: tuple(map(each.cell.level, axes)) for each in side} for side in sides]
    everywhere = set.intersection(*(set(keys.values()) for keys in keyed))
    if not everywhere:
        return sides
    return [[each for each, key in keys.items() if key in everywhere] for keys in keyed]


def paired(a: Sequence[Record], b: Sequence[Record]) -> tuple[Sequence[Record], Sequence[Record]]:
    """Items with the same content, whatever their ids, in whole groups. None is used twice."""
    if a is b or identity_of(a) == identity_of(b):
        return a, b
    copies = Counter(record.content for record in b)
    in_b = {(record.id, record.content): record for record in b}
    # Copies of an item go by their ids if those all agree, and otherwise in their order.
    by_id = all((r.id, r.content) in in_b for r in a if copies[r.content] > 1)
    matched = {r.id: in_b[key] for r in a if by_id and (key := (r.id, r.content)) in in_b}
    spare: dict[str, deque[Record]] = defaultdict(deque)
    for record in b:
        if matched.get(record.id) is not record:
            spare[record.content].append(record)
    pairs = []
    for record in a:
        if record.id in matched:
            pairs.append((record, matched[record.id]))
        elif spare[record.content]:
            pairs.append((record, spare[record.content].popleft()))
    lacking = Counter(r.group for r in a) - Counter(x.group for x, _ in pairs)
    pairs = [pair for pair in pairs if pair[0].group not in lacking]
    return [x for x, _ in pairs], [_grouped_like(x, y) for x, y in pairs]


def _grouped_like(model: Record, record: Record) -> Record:
    if (record.group, record.cluster) == (model.group, model.cluster):
        return record
    return record.changed(group=model.group, cluster=model.cluster)


def headline(tasks: Iterable[Task]) -> tuple[str, dict[str, float]]:
    """The name of the score that stands for these tasks, and each task's weight in it."""
    by_name = {task.name: task for task in tasks}
    for suite in SUITES:
        names = suite_tasks(suite)
        if all(name in by_name and by_name[name].suite == suite for name in names):
            return suite, {n: suite_score(suite, {m: float(m == n) for m in names}) for n in names}
    names = [name for name, task in by_name.items() if not task.diagnostic] or list(by_name)
    title = names[0] if len(names) == 1 else MEAN
    while len(names) > 1 and title in by_name:  # a user's task may have that name
        title += " of all"
    return title, dict.fromkeys(names, 1 / len(names))
