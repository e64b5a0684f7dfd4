"""What it would take to settle a pair that is unclear, and how likely that is to work."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from promptbench_sg.analysis.gap import FOR_80_PERCENT_POWER, LEVEL
from promptbench_sg.analysis.stopping import chance_of_settling
from promptbench_sg.analysis.student import critical
from promptbench_sg.compare.comparison import Comparison
from promptbench_sg.compare.pairing import records_behind
from promptbench_sg.compare.pairs import Pair
from promptbench_sg.core.figures import total
from promptbench_sg.runs.costs import price_of_an_answer

_LIKELY = 0.8
_WORTH_MORE_PROMPTS = 0.15
_MOST_GROWTH = 50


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
    sides: list[tuple[float | None, int]]
    """What an item costs on each side, and how many that side has bought already."""

    def size(self, limit: int) -> int:
        return max(min(limit, self.available), self.used)

    def cost(self, items: float) -> float | None:
        return total([price and price * max(items - bought, 0) for price, bought in self.sides])


def settling(found: Comparison, pair: Pair) -> Iterator[Settling]:
    gap, margin = replace(pair.gap, widening=1.0), found.how.margin
    if _have_other_data(pair):
        yield OtherData()
        return
    if math.isnan(gap.error):
        yield TooFew()
        return
    tasks = [_supply(found, pair, task) for task in pair.weights]
    choices = len(found.sides) - len(found.contenders_of(found.leader))
    multiple = critical(LEVEL / choices, max(gap.degrees, 30))
    unseen = gap.variance - gap.item_variance - gap.prompt_variance

    def from_items(limit: int) -> float:
        thinning = max(task.used / task.size(limit) for task in tasks)
        # Sides that go on agreeing come within a margin quickly, and never show a gap.
        assumed = unseen * (thinning if margin is None else thinning**2)
        return sum(t.variance * t.used / t.size(limit) for t in tasks) + assumed

    def chance(limit: int, times: int = 1) -> float:
        final = from_items(limit) + gap.prompt_variance / times
        return chance_of_settling(gap.value, gap.variance, final, multiple, margin)

    def cost(limit: int, times: int = 1) -> float | None:
        return total([task.cost(times * task.size(limit)) for task in tasks])

    everything, used = max(task.available for task in tasks), sum(task.used for task in tasks)
    ladder = (m * 10**e for e in range(1, 9) for m in (1, 2, 5))
    limit = next((x for x in ladder if x < everything and chance(x) >= _LIKELY), everything)
    if more := sum(task.size(limit) for task in tasks) - used:
        in_files = all(task.size(limit) <= task.in_files for task in tasks)
        named = limit if limit < everything else None
        yield MoreItems(more, named, chance(limit), cost(limit), in_files)
    if pair.over_prompts and chance(everything, 2) - chance(limit) >= _WORTH_MORE_PROMPTS:
        yield MorePrompts(2 * pair.prompts, chance(everything, 2), cost(everything, 2))
    elif not more:
        sure = multiple + FOR_80_PERCENT_POWER
        visible = sure * math.sqrt(gap.variance)
        if all(shared.task.suite for shared in pair.shared.values()):
            yield AllUsed(visible)
            return
        to_show = max(abs(gap.value), (margin or 0.0) - abs(gap.value))
        room = (to_show / sure) ** 2 - gap.prompt_variance
        growth = (gap.variance - gap.prompt_variance) / room if room > 0 else math.inf
        yield MoreRows(
            math.ceil(used * max(growth - 1, 0.1)) if growth < _MOST_GROWTH else None, visible
        )


def _have_other_data(pair: Pair) -> bool:
    """Most of the smaller side's items are not the other's, so that no limit is to blame."""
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
    sides = [
        (price and price * len(results), min(len(each.scored) for each in results))
        for place, results in enumerate(shared.results)
        for price in [price_of_an_answer(records_behind(pair.basis(place), task))]
    ]
    variance = pair.weights[task] ** 2 * found.measurer.item_variance(shared)
    return _Supply(used, in_files, available, variance, sides)
