"""What it would take to settle which side is best, and how likely that is to work."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from promptbench_sg.analysis.forecast import (
    FEWEST_DEGREES,
    Growth,
    Outlook,
    chance_of_an_answer,
    outlook,
    outlook_if_true,
)
from promptbench_sg.analysis.gap import FOR_80_PERCENT_POWER
from promptbench_sg.analysis.student import critical
from promptbench_sg.compare.comparison import Comparison
from promptbench_sg.compare.pairs import Pair
from promptbench_sg.compare.sides import Side
from promptbench_sg.core.figures import total
from promptbench_sg.runs.costs import price_of_an_answer

_LIKELY = 0.8
_WORTH_MORE_PROMPTS = 0.15
_GROWTHS = [1.1 * 1.02**n for n in range(193)]
"""By how many times a file could grow, up to 50."""


@dataclass(frozen=True)
class MoreItems:
    """Items that exist and were not used."""

    count: int
    limit: int | None
    """The `--limit` that takes them. None for all."""
    chance: float
    cost_usd: float | None
    is_in_the_files: bool
    """Otherwise the files hold only a part of the official split."""


@dataclass(frozen=True)
class MorePrompts:
    count: int
    chance: float
    cost_usd: float | None


@dataclass(frozen=True)
class MoreRows:
    """Rows of the user's own to label, if the gap is as it seems. None if they are too many."""

    count: int | None
    visible: float
    """The gap that today's items would show."""


@dataclass(frozen=True)
class AllUsed:
    visible: float


@dataclass(frozen=True)
class TooFew:
    pass


@dataclass(frozen=True)
class OtherData:
    """The sides have items that the other lacks, though each has all of its own file."""


Settling = MoreItems | MorePrompts | MoreRows | AllUsed | TooFew | OtherData


@dataclass(frozen=True)
class _Supply:
    """One task's items."""

    used: int
    in_files: int
    available: int
    variance: float
    """What it adds to the headline's now."""
    step: float

    def size(self, limit: int) -> int:
        return max(min(limit, self.available), self.used)

    def grown_to(self, size: float) -> Growth:
        return Growth(self.variance, self.step, self.used / size)


def settling(found: Comparison, side: Side, pairs: Sequence[Pair]) -> Iterator[Settling]:
    """What would settle whether that side is best.

    `pairs` set that side against each rival that is still undecided, the closest first.
    """
    if _have_other_data(pairs[0]):
        yield OtherData()
    elif math.isnan(pairs[0].gap.error):
        yield TooFew()
    else:
        yield from _Forecast(
            found, side, [x for x in pairs if not math.isnan(x.gap.error)]
        ).advice()


class _Forecast:
    def __init__(self, found: Comparison, side: Side, pairs: Sequence[Pair]) -> None:
        self._found, self._side, self._closest = found, side, pairs[0]
        self._supplies = {x: {task: _supply(found, x, task) for task in x.weights} for x in pairs}

    def advice(self) -> Iterator[Settling]:
        tasks = [task for each in self._supplies.values() for task in each.values()]
        everything = max(task.available for task in tasks)
        ladder = (m * 10**e for e in range(1, 9) for m in (1, 2, 5))
        likely = (x for x in ladder if x < everything and self._chance(x) >= _LIKELY)
        limit = next(likely, everything)
        more = max(
            sum(task.size(limit) - task.used for task in each.values())
            for each in self._supplies.values()
        )
        chance = self._chance(limit) if more else 0.0
        if more:
            in_files = all(task.size(limit) <= task.in_files for task in tasks)
            named = limit if limit < everything else None
            yield MoreItems(more, named, chance, self._cost(limit), in_files)
        with_prompts = self._chance(everything, 2) if self._closest.over_prompts else 0.0
        if with_prompts - chance >= _WORTH_MORE_PROMPTS:
            yield MorePrompts(2 * self._closest.prompts, with_prompts, self._cost(everything, 2))
        elif not more:
            yield self._without_more_items()

    def _without_more_items(self) -> AllUsed | MoreRows:
        pair = self._closest
        multiple = critical(self._found.level_of_best, max(pair.gap.degrees, FEWEST_DEGREES))
        visible = (multiple + FOR_80_PERCENT_POWER) * math.sqrt(pair.gap.variance)
        if all(shared.task.suite for shared in pair.shared.values()):
            return AllUsed(visible)

        def is_enough(growth: float) -> bool:
            rivals = []
            for each, tasks in self._supplies.items():
                grown = [task.grown_to(growth * task.used) for task in tasks.values()]
                rivals.append(outlook_if_true(each.gap, each.lead(self._side), grown))
            return self._chance_with(rivals) >= _LIKELY

        enough = _GROWTHS[bisect_left(_GROWTHS, True, key=is_enough) :]
        return MoreRows(math.ceil(pair.items * (enough[0] - 1)) if enough else None, visible)

    def _chance(self, limit: int, times: int = 1) -> float:
        """The chance of an answer with that many items a task, and that many times the prompts."""
        rivals = []
        for pair, tasks in self._supplies.items():
            grown = [task.grown_to(task.size(limit)) for task in tasks.values()]
            rivals.append(outlook(pair.gap, pair.lead(self._side), grown, times))
        return self._chance_with(rivals)

    def _chance_with(self, rivals: Sequence[Outlook]) -> float:
        found = self._found
        return chance_of_an_answer(
            rivals, found.level_of_best, found.how.margin, found.level_of_the_margin
        )

    def _cost(self, limit: int, times: int = 1) -> float | None:
        """The cost for every side that a rerun would ask.

        A vote or a copy of a cell adds nothing.
        """
        found = self._found
        dropped = found.stopped.dropped if found.stopped else {}
        tasks = {name: x for each in self._supplies.values() for name, x in each.items()}
        asked = {
            (run, result.cell.effective(), result.task.name): result
            for side in found.sides
            for result, run in side.run_of.items()
            if side.name not in dropped and result.task.name in tasks
            if result.cell.scoring and not result.cell.vote
        }
        costs = []
        for result in asked.values():
            lacking = times * tasks[result.task.name].size(limit) - len(result.scored)
            price = price_of_an_answer(result.scored)
            costs += [price and price * lacking] if lacking > 0 else []
        return total(costs)


def _have_other_data(pair: Pair) -> bool:
    """Whether most of the smaller side's items are not the other's, so no limit is to blame."""
    for task, shared in pair.shared.items():
        split = shared.results[0][0].split
        files = (run.manifest.data.get(task, {}).get(split) for run in (*pair.a.runs, *pair.b.runs))
        fewest = min(len(result.scored) for side in shared.results for result in side)
        if len({file.sha256 for file in files if file}) > 1 and 2 * len(shared.items) < fewest:
            return True
    return False


def _supply(found: Comparison, pair: Pair, task: str) -> _Supply:
    shared = pair.shared[task]
    split, used = shared.results[0][0].split, len(shared.items)
    files = [x for run in pair.a.runs if (x := run.manifest.data.get(task, {}).get(split))]
    # An item without a label is not one that a higher limit would add.
    asked = max(len(result.records) for side in shared.results for result in side)
    labelled = max(sum(r.gold is not None for r in side[0].records) for side in shared.results)
    in_files = max([used, *(round(file.n * labelled / asked) for file in files)])
    available = in_files = in_files if shared.partial else used
    if shared.task.suite and any(file.partial for file in files):
        from promptbench_sg.tasks.registry import BENCHMARKS

        available = max(in_files, BENCHMARKS[task].sizes.get(split, 0) if task in BENCHMARKS else 0)
    variance = pair.weights[task] ** 2 * found.measurer.item_variance(shared)
    step = pair.weights[task] * found.measurer.step(shared)
    return _Supply(used, in_files, available, variance, step)
