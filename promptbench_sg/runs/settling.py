"""What it would take to settle a comparison that is unclear."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from promptbench_sg.analysis.gap import FOR_80_PERCENT_POWER
from promptbench_sg.analysis.student import critical
from promptbench_sg.core.figures import total
from promptbench_sg.core.text import dollars
from promptbench_sg.runs.measuring import Measurer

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


def what_would_settle(
    measurer: Measurer, a: int, b: int, level: float, margin: float | None
) -> str:
    """It takes the gap that was seen for the true one, and asks for four chances in five."""
    measured = measurer.measure(a, b, exact=False)
    gap, prompts = measured.gap, measured.contrast.prompts()[0]
    tasks = [_supply(measurer, a, b, name) for name in measurer.weights]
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
    if measured.contrast.over_prompts and room > 0:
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


def _supply(measurer: Measurer, a: int, b: int, task: str) -> _Supply:
    common = measurer.common[task]
    split = common.results[a][0].split
    files = (source.manifest.data.get(task, {}).get(split) for source in measurer.levels[a].sources)
    available = max([common.items, *(file.n for file in files if file)])
    # An item without a label, or whose reply failed, is not one that a higher limit would add.
    if not common.partial:
        available = common.items
    variance = measurer.measure(a, b, task, exact=False).gap.item_variance
    sides = [
        (cost and cost / common.items, min(len(each.scored) for each in common.results[side]))
        for side in (a, b)
        for cost in [measurer.cost(side, task)]
    ]
    return _Supply(common.items, available, measurer.weights[task] ** 2 * variance, sides)
