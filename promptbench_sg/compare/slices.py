"""`--slice`: the comparison again, on each value of a column."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from promptbench_sg.compare.comparison import Comparison
from promptbench_sg.compare.pairing import Basis
from promptbench_sg.compare.pairs import Pair
from promptbench_sg.compare.sides import Side
from promptbench_sg.compare.slicing import Slicing
from promptbench_sg.compare.standings import standing_alone
from promptbench_sg.core.answers import Classes
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.experiment import Comparing
from promptbench_sg.core.record import Record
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

    def pairs_of(self, name: str) -> list[Pair]:
        """That side, as b, against each rival, the best here first."""
        found = self.comparison
        own = (found.against(side).values() for side in found.sides if side.name == name)
        return [x if x.b.name == name else x.reversed() for pairs in own for x in pairs]

    def figures(self, recommended: str) -> Slice:
        found, standings = self.comparison, tuple(row for row, _ in self.rows)
        by, margin = found.by, found.how.margin
        effects = tuple(pair.effect(by, margin) for pair in found.headlines)
        closest = next((pair.effect(by, margin) for pair in self.pairs_of(recommended)), None)
        items = max(row.n for row in standings)
        return Slice(self.column, self.value, items, standings, effects, closest)


def slices_of(sides: Sequence[Side], by: str, how: Comparing) -> list[Sliced]:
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
            family.append(Comparison(parts, by, Comparing(margin=how.margin), family=family))
            found.append(Sliced(slicing.column, value, family[-1], wholes))
    return [each for each in found if each.rows]


def _divided(
    sides: Sequence[Side], slicing: Slicing
) -> Iterator[tuple[str, list[Side], dict[Result, Result]]]:
    members: dict[tuple[str, Result], list[Record]] = defaultdict(list)
    for result in (result for side in sides for result in side.run_of):
        for record in result.scored:
            for value in slicing.of(record):
                members[value, result].append(record)
    for value in slicing.names:
        parts, wholes = [], {}
        for side in sides:
            part = Side(side.name, side.group, side.model)
            for whole, run in side.run_of.items():
                if records := members.get((value, whole)):
                    result = _part_of(whole, records)
                    wholes[result] = whole
                    part.add(result, _scaled(run, len(records) / len(whole.scored)))
            parts += [part] if part.results else []
        yield value, parts, wholes


def _part_of(whole: Result, records: Sequence[Record]) -> Result:
    """Where all have one gold, F1 and MCC say nothing, and the share that is right does."""
    task = whole.task
    if isinstance(task.answer, Classes) and len({record.gold for record in records}) == 1:
        task = replace(task, metrics=("accuracy",), positive=None)
    return Result(whole.cell, task, whole.split, whole.lacks_items, records)


def _scaled(run: Run, share: float) -> Run:
    """A run that stopped early had come as far through each slice as through its whole task."""
    if not (looks := run.manifest.looks):
        return run
    sizes = {task: math.ceil(share * size) for task, size in looks.sizes.items()}
    return Run.of_results((), run.manifest.changed(looks=looks.changed(sizes=sizes)))
