"""The pooled scores of some levels, and the gaps between them, on the items that all have."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from promptbench_sg.analysis.gap import LEVEL, Gap
from promptbench_sg.analysis.intervals import estimate, interval
from promptbench_sg.analysis.metrics import score_range
from promptbench_sg.analysis.paired import Swaps, swap_test
from promptbench_sg.analysis.pooling import Contrast, combined, contrast, pools
from promptbench_sg.analysis.student import critical
from promptbench_sg.core.figures import total
from promptbench_sg.core.frozen import Interval
from promptbench_sg.core.record import PROBLEMS
from promptbench_sg.runs.levels import Common, Level, headline
from promptbench_sg.runs.result import cost_of_replies
from promptbench_sg.runs.verdict import Standing


@dataclass(frozen=True)
class Measured:
    """Level b against level a, on one task or on the headline."""

    a: str
    b: str
    task: str
    contrast: Contrast
    gap: Gap
    items: int
    partial: bool


class Measurer:
    def __init__(self, levels: Sequence[Level], common: Mapping[str, Common]) -> None:
        self.levels, self.common = levels, common
        self.headline, self.weights = headline(each.task for each in common.values())
        self._pools = {name: pools(each.task, each.sides) for name, each in common.items()}
        self._contrasts: dict[tuple[int, int, str], Contrast] = {}
        self._swaps: dict[tuple[int, int, str], Swaps] = {}

    def measure(
        self,
        a: int,
        b: int,
        task: str | None = None,
        exact: bool = True,
        weights: Mapping[str, float] | None = None,
    ) -> Measured:
        """On one task, on a suite with these weights, or else on the headline.

        `exact` asks for the swap test, which applies where each side is a single cell.
        """
        weights = weights or ({task: 1.0} if task else self.weights)
        found = combined([(self._contrast(a, b, name), weight) for name, weight in weights.items()])
        gap, common = found.gap, [self.common[name] for name in weights]
        single = all(len(each.sides[side]) == 1 for each in common for side in (a, b))
        if exact and single and not math.isnan(gap.value):
            swaps = {self._swapping(a, b, name): weight for name, weight in weights.items()}
            gap = replace(gap, exact_p=swap_test(gap.value, swaps))
        return Measured(
            self.levels[a].name,
            self.levels[b].name,
            task or self.headline,
            found,
            gap,
            items=sum(each.items for each in common),
            partial=any(each.partial for each in common),
        )

    def _contrast(self, a: int, b: int, task: str) -> Contrast:
        if (a, b, task) not in self._contrasts:
            self._contrasts[a, b, task] = contrast(self._pools[task][a], self._pools[task][b])
        return self._contrasts[a, b, task]

    def _swapping(self, a: int, b: int, task: str) -> Swaps:
        common = self.common[task]
        swaps = Swaps(common.task, common.sides[a][0].records, common.sides[b][0].records)
        return self._swaps.setdefault((a, b, task), swaps)

    def score(self, level: int, weights: Mapping[str, float]) -> float:
        return math.fsum(w * self._pools[name][level].mean.score for name, w in weights.items())

    def cost(self, level: int, task: str) -> float | None:
        cells = self.common[task].sides[level]
        return cost_of_replies(record for cell in cells for record in cell.records)

    def standing(self, level: int) -> Standing:
        """Its ranks are left for the comparisons to narrow."""
        scores = {name: each[level].mean.score for name, each in self._pools.items()}
        score = self.score(level, self.weights)
        common = [self.common[name] for name in self.weights]
        statuses = Counter(r.status for c in common for p in c.sides[level] for r in p.records)
        own = self.levels[level]
        return Standing(
            own.name,
            None if math.isnan(score) else score,
            None if math.isnan(score) else self._interval(level, score),
            ranks=(1, sum(other.rivals == own.rivals for other in self.levels)),
            cost_usd=total([self.cost(level, name) for name in self.weights]),
            task=self.headline,
            n=sum(each.items for each in common),
            partial=any(each.partial for each in common),
            tasks={name: None if math.isnan(each) else each for name, each in scores.items()},
            unread={k: statuses[k] / statuses.total() for k in PROBLEMS if statuses[k]},
            versions=own.versions,
        )

    def _interval(self, level: int, score: float) -> Interval | None:
        common = {name: self.common[name] for name in self.weights}
        if all(len(each.sides[level]) == 1 for each in common.values()):
            # One setting has the same interval here as in its own row.
            draws = []
            for name, each in common.items():
                [own], [result] = each.sides[level], each.results[level]
                found = result.estimate if own.scoring else estimate(each.task, own.records)
                draws.append(self.weights[name] * found.draws)
            return interval(score, np.sum(draws, axis=0))
        parts = [(contrast(None, self._pools[n][level]), w) for n, w in self.weights.items()]
        gap = combined(parts).gap
        if math.isnan(gap.error):
            return None
        reach = critical(LEVEL, gap.degrees) * gap.error
        lowest = sum(w * score_range(common[n].task)[0] for n, w in self.weights.items())
        return max(score - reach, lowest), min(score + reach, max(lowest + gap.most, score))
