"""The one comparison. Every table and sentence about which side is better is a view of it."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, reduce
from itertools import combinations

from promptbench_sg.analysis.gap import LEVEL
from promptbench_sg.compare.caveats import Caveats
from promptbench_sg.compare.measuring import Measurer
from promptbench_sg.compare.pairing import Basis, Shared, headline
from promptbench_sg.compare.pairs import Pair, corrected
from promptbench_sg.compare.sides import Side
from promptbench_sg.compare.standings import standing_of
from promptbench_sg.core.experiment import Comparing
from promptbench_sg.core.suites import SUITES
from promptbench_sg.runs.verdict import Effect, Standing, Stopped

MAX_SIDES = 100
SAVING = 0.05
"""A side counts as cheaper than another only if it saves this share of the price."""
_MOST_PAIRS_IN_DETAIL = 66
"""With more, there are no swap tests, and only the leading sides have rows for single tasks."""


class Comparison:
    """Sides set against each other. Each pair is judged on the cells and items that it shares."""

    def __init__(
        self,
        sides: Sequence[Side],
        by: str,
        how: Comparing,
        pairs: Sequence[tuple[Side, Side]] | None = None,
        family: Sequence["Comparison"] | None = None,
    ) -> None:
        """`pairs` are those to test, if not all. A `family` that it is in is corrected as one."""
        self._family = family
        self.by, self.how, self.given = by, how, sides
        self.measurer = Measurer(by)
        self._caveats = Caveats(self.measurer, by)
        self._tests_all = pairs is None
        self.asked_for = _all_pairs(sides) if pairs is None else pairs
        self.pairs = [pair for pair in self.asked_for if self.measurer.shared(*pair)]
        tested = {side for pair in self.pairs for side in pair}
        self.sides = [side for side in sides if side in tested]

    @property
    def is_a_contest(self) -> bool:
        """Whether all the sides are set against one another, so that one of them can be best."""
        return self._tests_all and len({side.group for side in self.sides}) == 1

    @property
    def stopped(self) -> Stopped | None:
        """How its run ended, if it is of one run that stopped by itself."""
        first, *others = dict.fromkeys(run for side in self.given for run in side.runs)
        return first.manifest.looks.stopped if first.manifest.looks and not others else None

    @cached_property
    def standings(self) -> dict[Side, Standing]:
        """The leader first."""
        return {side: self._rows[side].changed(ranks=self._ranks[side]) for side in self._order}

    @property
    def leader(self) -> Side:
        return self._order[0]

    def contenders_of(self, side: Side) -> list[Side]:
        """The sides that it has to beat to be best: all but the other settings of its model."""
        return [
            x for x in self._order if x is not side and not (side.model and x.model == side.model)
        ]

    @property
    def level_of_best(self) -> float:
        """The level of the leader's tests, as it was chosen among its model's settings."""
        return LEVEL / (len(self.sides) - len(self.contenders_of(self.leader)))

    @cached_property
    def level_of_the_margin(self) -> float:
        """The level of a side's worst case, corrected for the sides and slices that could pass."""
        candidates = len(self.sides) - 1
        if self._could_be_best == [self.leader] and all(map(self.price, self.sides)):
            candidates = sum(self.is_cheaper(x, self.leader) for x in self.sides) or candidates
        candidates *= len(self._family or [self])
        return min(2 * LEVEL / candidates, LEVEL)  # only one end of the interval is used

    @cached_property
    def best(self) -> Side | None:
        rivals, pairs = self.contenders_of(self.leader), self.against(self.leader)
        wins = all(rival in pairs and pairs[rival].winner is self.leader for rival in rivals)
        return self.leader if self.is_a_contest and rivals and wins else None

    @property
    def within_margin(self) -> list[Side]:
        """The sides that are shown to be within the margin of the best, whichever that is."""
        return list(self._bounds)

    def is_fast_enough(self, side: Side) -> bool:
        most, seconds = self.how.max_seconds, self._rows[side].seconds_p95
        return most is None or (seconds is not None and seconds <= most)

    def price(self, side: Side) -> float | None:
        return self._rows[side].cost_per_1000_usd

    def is_cheaper(self, side: Side, other: Side) -> bool:
        own, theirs = self.price(side), self.price(other)
        return own is not None and theirs is not None and own < (1 - SAVING) * theirs

    @cached_property
    def cheapest(self) -> Side | None:
        """The side to recommend under a margin. None where prices cannot tell.

        One that is lower in the standings takes the place only if it saves enough.
        """
        good = [side for side in self.within_margin if self.is_fast_enough(side)]
        costs_money = any(map(self.price, self.sides)) or self.how.max_seconds is not None
        if not (costs_money and good) or (good[1:] and None in map(self.price, good)):
            return None
        return reduce(lambda pick, side: side if self.is_cheaper(side, pick) else pick, good)

    @property
    def recommended(self) -> Side:
        """The one that a reader would take away."""
        return self.cheapest or next(filter(self.is_fast_enough, self._order), self.leader)

    @cached_property
    def headlines(self) -> list[Pair]:
        """A row shows the same worst case that a side's place within the margin rests on."""
        pairs = {pair: pair for pair in self._judged}
        for side, bounds in self._bounds.items():
            for pair, lowest in bounds.items():
                pairs[pair] = pairs[pair].at_most_behind(side, lowest)
        return list(pairs.values())

    @cached_property
    def on_tasks(self) -> list[Pair]:
        """Each pair on each task, corrected among themselves."""
        leading = {self.leader, self.recommended}
        rows = (
            self.measurer.pair(pair.a, pair.b, [task], exact=self._in_detail)
            for pair in self.headlines
            if self._in_detail or leading & {pair.a, pair.b}
            for task in self.measurer.shared(pair.a, pair.b)
            if task != pair.task
        )
        return list(map(self._caveats.added_to, corrected(list(rows))))

    def on_tasks_and_suites(self, known: Sequence[Pair]) -> list[Pair]:
        """Pairs of single cells on each task and complete suite, corrected as one family.

        A pair that is among the `known` ones has the outcome that it has there.
        """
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
        judged = {x.subject: x for pair in known for x in (pair, pair.reversed())}
        return [
            replace(judged[x.subject], a=x.a, b=x.b, shared=x.shared)
            if x.subject in judged
            else self._caveats.added_to(x)
            for x in corrected(rows)
        ]

    def effects(self) -> tuple[Effect, ...]:
        return tuple(x.effect(self.by, self.how.margin) for x in (*self.headlines, *self.on_tasks))

    def against(self, side: Side) -> dict[Side, Pair]:
        """Each rival that it was tested against, in the order of the standings."""
        return self._against(side, self.headlines)

    @cached_property
    def basis(self) -> dict[Side, Basis]:
        """What each side's score rests on: for each task, the most that it shares with a rival."""
        found: dict[Side, dict[str, tuple[Shared, int]]] = {side: {} for side in self.sides}
        for pair in sorted(self.pairs, key=lambda pair: sorted(side.key for side in pair)):
            for place, side in enumerate(pair):
                for task, shared in self.measurer.shared(*pair).items():
                    known = found[side].get(task)
                    if not known or _size(shared, place) > _size(*known):
                        found[side][task] = shared, place
        return {side: {t: own[t] for t in side.results if t in own} for side, own in found.items()}

    @property
    def _in_detail(self) -> bool:
        return len(self.pairs) <= _MOST_PAIRS_IN_DETAIL

    @cached_property
    def _rows(self) -> dict[Side, Standing]:
        return {side: standing_of(side, self.basis[side], self.measurer) for side in self.sides}

    @cached_property
    def _measured(self) -> list[Pair]:
        return [self.measurer.pair(*pair, exact=self._in_detail) for pair in self.pairs]

    @cached_property
    def _unasked(self) -> list[Pair]:
        """The pairs that were not asked for. The order and the ranks still go by all."""
        if self._tests_all or len(self.sides) > MAX_SIDES:
            return []
        asked = set(map(frozenset, self.pairs))
        others = (x for x in _all_pairs(self.sides) if frozenset(x) not in asked)
        return [self.measurer.pair(*x, exact=False) for x in others if self.measurer.shared(*x)]

    @cached_property
    def _order(self) -> list[Side]:
        """The sides, by how many rivals each is behind. A score on fewer items may mislead."""
        pairs = [x for x in (*self._measured, *self._unasked) if x.is_tested and x.gap.value]
        has_all = self._tests_all or len(self.sides) <= MAX_SIDES
        losses = Counter(x.a if x.gap.value > 0 else x.b for x in pairs if has_all)
        # Sides with different items can beat each other in a circle.
        clear = (x for x in corrected(pairs) if has_all and x.winner)
        clear_losses = Counter(x.a if x.gap.value > 0 else x.b for x in clear)
        scores = {x: -math.inf if row.score is None else row.score for x, row in self._rows.items()}
        tops = {x.group: scores[x] for x in sorted(self.sides, key=scores.__getitem__)}

        def place(side: Side) -> tuple[object, ...]:
            is_undefined = scores[side] == -math.inf
            return (
                -tops[side.group],
                side.group,
                is_undefined,
                losses[side],
                clear_losses[side],
                -scores[side],
                side.key,
            )

        return sorted(self.sides, key=place)

    @cached_property
    def _judged(self) -> list[Pair]:
        """The pairs, corrected by Holm's method unless the leader beats every contender.

        "Best" needs all of those tests to pass, so they need no correction for their number. They
        are corrected for the settings of the leader's model, since it is the best of those.
        """
        tested = [pair for each in self._family or [self] for pair in each._measured]
        every = dict(zip(tested, corrected(tested), strict=True))
        judged = {pair: every[pair] for pair in self._measured}
        if self._family or not self.pairs:
            return list(map(self._caveats.added_to, judged.values()))
        contenders, own = (
            self.contenders_of(self.leader),
            self._against(self.leader, self._measured),
        )
        tests = [own[rival] for rival in contenders if rival in own]
        if self.is_a_contest and not self.how.fail_on and tests and len(tests) == len(contenders):
            choices = len(self.sides) - len(contenders)
            p_value = choices * max(pair.gap.p_value for pair in tests)
            if p_value < LEVEL and all(pair.lead(self.leader) > 0 for pair in tests):
                for pair in tests:
                    level = max(LEVEL / choices, judged[pair].level)
                    judged[pair] = replace(
                        pair, p_value=min(p_value, judged[pair].p_value), level=level
                    )
        return list(map(self._caveats.added_to, judged.values()))

    @cached_property
    def _ranks(self) -> dict[Side, tuple[int, int]]:
        unasked = corrected([*self._measured, *self._unasked])[len(self._measured) :]
        pairs = (*self._judged, *map(self._caveats.added_to, unasked))
        decided = [(x.winner, x.rival_of(x.winner)) for x in pairs if x.winner]
        wins, losses = Counter(x for x, _ in decided), Counter(x for _, x in decided)
        sizes = Counter(side.group for side in self.sides)
        return {side: (1 + losses[side], sizes[side.group] - wins[side]) for side in self.sides}

    @cached_property
    def _could_be_best(self) -> list[Side]:
        return [side for side in self._order if self._ranks[side][0] == 1]

    @cached_property
    def _bounds(self) -> dict[Side, Mapping[Pair, float]]:
        """Each side that is within the margin -> its worst case against each that could be best.

        It must hold against all of those, so their number needs no correction. The number of
        sides that could be recommended does.
        """
        margin = self.how.margin
        if margin is None or not self.is_a_contest:
            return {}
        level = self.level_of_the_margin
        found: dict[Side, Mapping[Pair, float]] = {}
        for side in self._order:
            own, bars = (
                self._against(side, self._judged),
                [x for x in self._could_be_best if x is not side],
            )
            if own and all(bar in own for bar in bars):
                bounds = {own[bar]: own[bar].worst_case(side, level) for bar in bars}
                if all(lowest >= -margin for lowest in bounds.values()):
                    found[side] = bounds
        return found

    def _against(self, side: Side, pairs: Sequence[Pair]) -> dict[Side, Pair]:
        own = {x.rival_of(side): x for x in pairs if side in (x.a, x.b) and x.is_tested}
        return {rival: own[rival] for rival in self._order if rival in own}


def _all_pairs(sides: Sequence[Side]) -> list[tuple[Side, Side]]:
    return [(a, b) for a, b in combinations(sides, 2) if a.group == b.group]


def _size(shared: Shared, place: int) -> tuple[int, int]:
    return len(shared.items), len(shared.results[place])
