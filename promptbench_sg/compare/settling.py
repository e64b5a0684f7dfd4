"""What it would take to settle a comparison that is unclear."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from promptbench_sg.analysis.gap import FOR_80_PERCENT_POWER
from promptbench_sg.analysis.student import critical
from promptbench_sg.compare.comparison import Comparison, records_behind
from promptbench_sg.compare.pairs import Pair
from promptbench_sg.core.figures import total
from promptbench_sg.core.text import dollars
from promptbench_sg.runs.costs import spent_on

_MOST_PROMPTS = 100


@dataclass(frozen=True)
class _Supply:
    """One task's items."""

    used: int
    available: int
    variance: float
    """What it adds to the headline's now."""
    sides: Sequence[tuple[float | None, int]]
    """What an item costs on each side, and how many that side has bought already."""

    def size(self, limit: int) -> int:
        return max(min(limit, self.available), self.used)

    def extra_cost(self, items: float) -> float | None:
        return total([cost and cost * max(items - bought, 0) for cost, bought in self.sides])


@dataclass(frozen=True)
class Settling:
    text: str


def settling(found: Comparison, pair: Pair) -> Settling:
    return Settling(_what_would_settle(found, pair))


def _what_would_settle(found: Comparison, pair: Pair) -> str:
    """It takes the gap that was seen for the true one, and asks for four chances in five."""
    gap, prompts, level, margin = (
        replace(pair.gap, widening=1.0),
        pair.prompts,
        pair.level,
        found.how.margin,
    )
    tasks = [_supply(found, pair, name) for name in pair.weights]
    everything = max(task.available for task in tasks)
    more_items = any(task.available > task.used for task in tasks)
    if math.isnan(gap.error):
        return "There are too few items to tell." + (" Raise --limit." if more_items else "")
    to_show = max(abs(gap.value), (margin or 0.0) - abs(gap.value))
    multiple = critical(level, max(gap.degrees, 30)) + FOR_80_PERCENT_POWER
    wanted = (to_show / multiple) ** 2
    unseen = gap.variance - gap.item_variance - gap.prompt_variance

    def from_items(limit: int) -> float:
        thinning = max(task.used / task.size(limit) for task in tasks)
        return sum(t.variance * t.used / t.size(limit) for t in tasks) + unseen * thinning**2

    def price(limit: int, times: float = 1.0) -> str:
        extra = total([task.extra_cost(times * task.size(limit)) for task in tasks])
        return f", for about {dollars(extra)} more" if extra else ""

    limits = (m * 10**e for e in range(1, 9) for m in (1, 2, 5))
    for limit in (*(each for each in limits if each < everything), everything):
        grows = any(task.size(limit) > task.used for task in tasks)
        if grows and from_items(limit) + gap.prompt_variance <= wanted:
            how = f"--limit {limit}" if limit < everything else "all the items"
            return f"If the gap is as it seems, more items would settle it: {how}{price(limit)}."
    room = wanted - from_items(everything)
    if pair.over_prompts and room > 0:
        needed = max(math.ceil(prompts * gap.prompt_variance / room), prompts + 1)
        if needed <= _MOST_PROMPTS:
            items = " on all the items" if more_items else ""
            return (
                "The gap changes with the prompt. If it is as it seems, more prompts would settle "
                f"it: about {needed}{items}{price(everything, needed / prompts)}."
            )
    smallest = multiple * math.sqrt(from_items(everything) + gap.prompt_variance)
    limit_of_sight = f"only a gap of about {smallest:.1f} points or more."
    hint = " --margin can show that they are close enough." if margin is None else ""
    if more_items:
        cost = price(everything)
        return (
            "If the gap is as small as it seems, nothing within this benchmark can settle it. "
            f"Even all the items{cost and cost + ','} could detect {limit_of_sight}"
        )
    return (
        "Nothing within this benchmark can settle it: every item is used, and they can detect "
        f"{limit_of_sight}{hint}"
    )


def _supply(found: Comparison, pair: Pair, task: str) -> _Supply:
    shared = pair.shared[task]
    split, used = shared.results[0][0].split, len(shared.items)
    files = (run.manifest.data.get(task, {}).get(split) for run in pair.a.runs)
    # An item without a label, or whose reply failed, is not one that a higher limit would add.
    available = max([used, *(file.n for file in files if file)]) if shared.partial else used
    sides = [
        (cost and cost / used, min(len(each.scored) for each in shared.results[place]))
        for place in (0, 1)
        for cost in [spent_on(records_behind({task: (shared, place)}, task))]
    ]
    variance = pair.weights[task] ** 2 * found.measurer.item_variance(shared)
    return _Supply(used, available, variance, sides)
