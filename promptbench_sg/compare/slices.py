"""`--slice`: the comparison again, on each value of a column."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from promptbench_sg.analysis.metrics import F1_METRICS
from promptbench_sg.compare.comparison import Comparison
from promptbench_sg.compare.pairing import Basis
from promptbench_sg.compare.pairs import Pair
from promptbench_sg.compare.sides import Side
from promptbench_sg.compare.slicing import Slicing
from promptbench_sg.compare.standings import standing_alone
from promptbench_sg.core.answers import Classes
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.experiment import Comparing
from promptbench_sg.core.gold import parts_of
from promptbench_sg.core.record import Record
from promptbench_sg.core.task import Task
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.run import Run
from promptbench_sg.runs.selection import NO_COLUMNS
from promptbench_sg.runs.verdict import Slice, Standing


@dataclass(frozen=True, eq=False)
class Sliced:
    """The sides on the items of one slice."""

    column: str
    value: str
    comparison: Comparison
    """It has no pairs where there is one side."""
    wholes: Mapping[Result, Result]
    """Each of its results -> the one that it is a part of."""

    @cached_property
    def rows(self) -> list[tuple[Standing, Basis]]:
        found = self.comparison
        if found.pairs:
            return [(row, found.basis[side]) for side, row in found.standings.items()]
        return list(filter(None, map(standing_alone, found.given)))

    @property
    def by_accuracy(self) -> set[str]:
        """The tasks that lack a label here which their own metrics need."""
        parts = self.wholes.items()
        return {part.task.name for part, whole in parts if part.task.metrics != whole.task.metrics}

    def worst_pair_of(self, name: str) -> Pair | None:
        """The pair of that side, as b, and the rival that leads it most clearly, or the best."""
        found = self.comparison
        own = (found.against(side).values() for side in found.sides if side.name == name)
        pairs = [x if x.b.name == name else x.reversed() for each in own for x in each]
        lost = [pair for pair in pairs if pair.is_lost_by(pair.b, found.how.margin)]
        lost = lost or [pair for pair in pairs if pair.winner is pair.a]
        return min(lost, key=lambda pair: pair.gap.value, default=next(iter(pairs), None))

    def figures(self, subject: str) -> Slice:
        found, standings = self.comparison, tuple(row for row, _ in self.rows)
        by, margin = found.by, found.how.margin
        effects = tuple(pair.effect(by, margin) for pair in found.headlines)
        closest = pair.effect(by, margin) if (pair := self.worst_pair_of(subject)) else None
        items = max(row.n for row in standings)
        by_accuracy = bool(self.by_accuracy)
        return Slice(self.column, self.value, items, standings, effects, closest, by_accuracy)


def slices_of(
    sides: Sequence[Side], by: str, how: Comparing, baseline: Side | None
) -> list[Sliced]:
    records = [record for side in sides for result in side.run_of for record in result.scored]
    if not records:
        return []
    if all(record.fields is None for record in records) and how.slice != ("gold",):
        raise InputError(f"--slice {NO_COLUMNS}")
    family: list[Comparison] = []
    found = []
    for asked in how.slice:
        slicing = Slicing(asked, records)
        for value, parts, wholes in _divided(sides, slicing):
            pairs = _against(baseline.name, parts) if baseline else None
            family.append(Comparison(parts, by, Comparing(margin=how.margin), pairs, family))
            found.append(Sliced(slicing.column, value, family[-1], wholes))
    return [each for each in found if each.rows]


def _against(name: str, sides: Sequence[Side]) -> list[tuple[Side, Side]]:
    return [(a, b) for a in sides if a.name == name for b in sides if b is not a]


def _divided(
    sides: Sequence[Side], slicing: Slicing
) -> Iterator[tuple[str, list[Side], dict[Result, Result]]]:
    members: dict[tuple[str, Result], list[Record]] = defaultdict(list)
    results = [result for side in sides for result in side.run_of]
    for result in results:
        for record in result.scored:
            for value in slicing.of(record):
                members[value, result].append(record)
    everywhere = _golds((result, result.scored) for result in results)
    for value in slicing.names:
        parts, wholes = [], {}
        here = _golds((result, members.get((value, result), ())) for result in results)
        for side in sides:
            part = Side(side.name, side.group, side.model)
            for whole, run in side.run_of.items():
                if records := members.get((value, whole)):
                    task = _task_on(whole.task, here[whole.task.name], everywhere[whole.task.name])
                    result = Result(whole.cell, task, whole.split, whole.lacks_items, records)
                    wholes[result] = whole
                    part.add(result, _scaled(run, len(records) / len(whole.scored)))
            parts += [part] if part.results else []
        yield value, parts, wholes


def _golds(parts: Iterable[tuple[Result, Sequence[Record]]]) -> Mapping[str, set[object]]:
    """Task -> the labels that these records have as their gold."""
    found: dict[str, set[object]] = defaultdict(set)
    for result, records in parts:
        for record in records if result.task.labels else ():
            found[result.task.name].update(parts_of(record.gold))
    return found


def _task_on(task: Task, golds: set[object], of_all: set[object]) -> Task:
    """A slice that lacks a label is scored by accuracy, as one mistake makes that label's F1 0."""
    has_one = isinstance(task.answer, Classes) and len(golds) == 1
    lacks_one = task.positive not in golds if task.positive else golds < of_all
    if has_one or (lacks_one and F1_METRICS.intersection(task.metrics)):
        return replace(task, metrics=("accuracy",), positive=None)
    return task


def _scaled(run: Run, share: float) -> Run:
    """A run that stopped early had come as far through each slice as through its whole task."""
    if not (looks := run.manifest.looks):
        return run
    sizes = {task: math.ceil(share * size) for task, size in looks.sizes.items()}
    return Run.of_results((), run.manifest.changed(looks=looks.changed(sizes=sizes)))
