"""The one comparison. Every table and sentence about which side is better is a view of it."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import combinations

from promptbench_sg.compare.measuring import Measurer
from promptbench_sg.compare.pairing import Basis, Shared, headline
from promptbench_sg.compare.pairs import Pair, corrected
from promptbench_sg.compare.sides import Side
from promptbench_sg.core.cell import AXES
from promptbench_sg.core.experiment import Comparing
from promptbench_sg.core.figures import total
from promptbench_sg.core.record import PROBLEMS, Record
from promptbench_sg.core.suites import SUITES
from promptbench_sg.core.text import listed
from promptbench_sg.runs.costs import spent_on
from promptbench_sg.runs.verdict import Effect, Standing, Stopped

MAX_SIDES = 100
_MOST_PAIRS_IN_DETAIL = 66
"""With more, there are no rows for single tasks, and no swap tests."""


class Comparison:
    """Each pair of sides is judged on the cells and items that those two share."""

    def __init__(
        self,
        sides: Sequence[Side],
        by: str,
        how: Comparing,
        pairs: Sequence[tuple[Side, Side]] | None = None,
    ) -> None:
        """`pairs` are those to test, if not all."""
        self.by, self.how, self.measurer = by, how, Measurer(by)
        self.given = sides
        self.tests_all = pairs is None
        self.asked_for = _all_pairs(sides) if pairs is None else pairs
        self.pairs = self._with_items(self.asked_for)
        tested = {side for pair in self.pairs for side in pair}
        self.sides = [side for side in sides if side in tested]

    @property
    def stopped(self) -> Stopped | None:
        """How its run ended, if it is of one run that stopped by itself."""
        first, *others = dict.fromkeys(run for side in self.given for run in side.runs)
        return first.manifest.looks.stopped if first.manifest.looks and not others else None

    @cached_property
    def headlines(self) -> list[Pair]:
        return corrected([self.measurer.pair(*x, exact=self._in_detail) for x in self.pairs])

    @cached_property
    def on_tasks(self) -> list[Pair]:
        """Each pair on each task, corrected among themselves."""
        rows = (
            self.measurer.pair(pair.a, pair.b, [task])
            for pair in (self.headlines if self._in_detail else ())
            for task in self.measurer.shared(pair.a, pair.b)
            if task != pair.task
        )
        return corrected(list(rows))

    def on_tasks_and_suites(self) -> list[Pair]:
        """As one family, for sides that are single cells. A suite needs every reply."""
        rows = []
        for a, b in self.pairs:
            shared = self.measurer.shared(a, b)
            rows += [self.measurer.pair(a, b, [task]) for task in shared]
            for suite in SUITES:
                members = {task: x for task, x in shared.items() if x.task.suite == suite}
                failed = any(r.counts["failed"] for x in members.values() for [r] in x.results)
                if (
                    members
                    and not failed
                    and headline(x.task for x in members.values())[0] == suite
                ):
                    whole = self.measurer.pair(a, b, list(members))
                    rows += [whole] if whole.is_tested else []
        return corrected(rows)

    def effects(self) -> tuple[Effect, ...]:
        return tuple(x.effect(self.by, self.how.margin) for x in (*self.headlines, *self.on_tasks))

    def against(self, side: Side) -> dict[Side, Pair]:
        """Each rival that it was tested against, in the order of the standings."""
        own = {x.rival_of(side): x for x in self.headlines if side in (x.a, x.b) and x.is_tested}
        return {rival: own[rival] for rival in self.standings if rival in own}

    @cached_property
    def standings(self) -> dict[Side, Standing]:
        """The highest score first."""
        found = {
            side: standing_of(side, self.basis[side], self.measurer).changed(
                ranks=self._ranks(side)
            )
            for side in self.sides
        }
        dropped = self.stopped.dropped if self.stopped else {}

        def place(side: Side) -> tuple[bool, float]:
            score = found[side].score
            return side.name in dropped, math.inf if score is None else -score

        return {side: found[side] for side in sorted(found, key=place)}

    @cached_property
    def basis(self) -> dict[Side, Basis]:
        """What each side's score rests on: for each task, the most that it shares with a rival."""
        found: dict[Side, dict[str, tuple[Shared, int]]] = {side: {} for side in self.sides}
        for pair in self.pairs:
            for place, side in enumerate(pair):
                for task, shared in self.measurer.shared(*pair).items():
                    known = found[side].get(task)
                    if not known or _size(shared, place) > _size(*known):
                        found[side][task] = shared, place
        return {side: {t: own[t] for t in side.results if t in own} for side, own in found.items()}

    def notes(self) -> list[str]:
        """What a reader must know of how the sides were matched."""
        return list(dict.fromkeys([*self._left_out(), *self._cut_down(), *self._unlike_methods()]))

    @property
    def _in_detail(self) -> bool:
        return len(self.pairs) <= _MOST_PAIRS_IN_DETAIL

    def _with_items(self, pairs: Sequence[tuple[Side, Side]]) -> list[tuple[Side, Side]]:
        return [pair for pair in pairs if self.measurer.shared(*pair)]

    @cached_property
    def _for_ranks(self) -> list[Pair]:
        """Where only some pairs were asked for, the ranks still go by all."""
        if self.tests_all or len(self.sides) > MAX_SIDES:
            return self.headlines
        asked = {frozenset((pair.a, pair.b)): pair for pair in self.headlines}
        pairs = self._with_items(_all_pairs(self.sides))
        exact = len(pairs) <= _MOST_PAIRS_IN_DETAIL
        every = corrected([self.measurer.pair(*pair, exact=exact) for pair in pairs])
        return [asked.get(frozenset((pair.a, pair.b)), pair) for pair in every]

    def _ranks(self, side: Side) -> tuple[int, int]:
        own = [pair for pair in self._for_ranks if side in (pair.a, pair.b)]
        ahead = sum(pair.is_won_by(side) for pair in own)
        behind = sum(pair.is_won_by(pair.rival_of(side)) for pair in own)
        return 1 + behind, sum(other.group == side.group for other in self.sides) - ahead

    def _left_out(self) -> Iterator[str]:
        levels: dict[str, set[str]] = {}
        for side, basis in self.basis.items():
            for task, (shared, place) in basis.items():
                used = [each.cell for each in shared.results[place]]
                for name, axis in AXES.items() if len(used) < len(side.results[task]) else ():
                    unused = {x.cell.level(axis) for x in side.results[task]}
                    unused -= {cell.level(axis) for cell in used}
                    levels.setdefault(name, set()).update(map(axis.describe, unused))
        tasks = [t for side in self.sides for t in side.results if t not in self.basis[side]]
        for names in filter(None, [*map(sorted, levels.values()), list(dict.fromkeys(tasks))]):
            yield f"Left out of the standings, as not all sides have it: {listed(names)}."
        if alone := [side.name for side in self.given if side not in self.basis]:
            yield f"Left out of the standings, with no items that another has: {listed(alone)}."

    def _cut_down(self) -> Iterator[str]:
        shared = {task: each for basis in self.basis.values() for task, (each, _) in basis.items()}
        fewer = [f"{t} {len(x.items):,} of {x.most:,}" for t, x in shared.items() if x.is_cut_down]
        if fewer and not self.stopped:
            yield f"The standings use the items that all sides have: {', '.join(fewer)}."

    def _unlike_methods(self) -> Iterator[str]:
        methods = {frozenset(cell.scoring for cell in side.cells) for side in self.sides}
        if len(methods) > 1 and self.by != "scoring":
            used = listed(sorted({scoring or "imported" for each in methods for scoring in each}))
            yield f"The sides differ in scoring method ({used}), which alone can move a score."


def _all_pairs(sides: Sequence[Side]) -> list[tuple[Side, Side]]:
    return [(a, b) for a, b in combinations(sides, 2) if a.group == b.group]


def _size(shared: Shared, place: int) -> tuple[int, int]:
    return len(shared.items), len(shared.results[place])


def records_behind(basis: Basis, task: str) -> list[Record]:
    shared, place = basis[task]
    return [record for result in shared.results[place] for record in shared.records_of(result)]


def standing_of(side: Side, basis: Basis, measurer: Measurer) -> Standing:
    """Its ranks are left for the comparison to give."""
    name, weights = headline(shared.task for shared, _ in basis.values())
    score, scores = (
        measurer.score(basis, weights),
        {t: measurer.score(basis, {t: 1}) for t in basis},
    )
    records = {task: records_behind(basis, task) for task in weights}
    statuses = Counter(record.status for each in records.values() for record in each)
    return Standing(
        side.name,
        None if math.isnan(score) else score,
        measurer.interval(basis, weights),
        ranks=(1, 1),
        cost_usd=total(list(map(spent_on, records.values()))),
        task=name,
        n=sum(len(basis[task][0].items) for task in weights),
        partial=any(basis[task][0].partial for task in weights),
        tasks={task: None if math.isnan(each) else each for task, each in scores.items()},
        unread={kind: statuses[kind] / statuses.total() for kind in PROBLEMS if statuses[kind]},
        versions=side.versions,
    )


def standing_alone(side: Side) -> tuple[Standing, Basis] | None:
    """The score of any cells together, on their suite or else the mean of their tasks."""
    measurer = Measurer("")
    basis = {task: (shared, 0) for task, shared in measurer.shared(side).items()}
    return (standing_of(side, basis, measurer), basis) if basis else None
