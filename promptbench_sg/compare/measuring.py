"""A side's pooled score, and the gap between two sides, on the items that they share."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from promptbench_sg.analysis.gap import LEVEL, Gap
from promptbench_sg.analysis.intervals import Estimate, estimate, interval, mean_draws
from promptbench_sg.analysis.jackknife import jackknife
from promptbench_sg.analysis.macro_f1 import macro_metrics, shifts_of_the_score
from promptbench_sg.analysis.metrics import Array, score_range, scorer
from promptbench_sg.analysis.paired import Swaps, swap_test
from promptbench_sg.analysis.pooling import Contrast, Pool, combined, contrast, pool
from promptbench_sg.analysis.stopping import Stratum, widened
from promptbench_sg.analysis.student import critical
from promptbench_sg.compare.pairing import Basis, Shared, headline, shared_by
from promptbench_sg.compare.pairs import Pair
from promptbench_sg.compare.sides import Side
from promptbench_sg.core.frozen import Interval
from promptbench_sg.runs.result import Result


class Measurer:
    """Scores sides and pairs. It keeps each score, since many pairs need the same one."""

    def __init__(self, by: str) -> None:
        self._by = by
        self._shared: dict[tuple[Side, ...], dict[str, Shared]] = {}
        self._pools: dict[object, Pool] = {}
        self._contrasts: dict[Shared, Contrast] = {}
        self._swaps: dict[Shared, Swaps] = {}

    def shared(self, *sides: Side) -> dict[str, Shared]:
        """The items that all these sides have, by task."""
        if sides not in self._shared and sides[-1].key < sides[0].key:
            theirs = self.shared(*sides[::-1])
            self._shared[sides] = {t: theirs[t].reversed() for t in sides[0].results if t in theirs}
        if sides not in self._shared:
            tasks = (task for task in sides[0].results if all(task in x.results for x in sides))
            found = {task: shared_by([x.results[task] for x in sides], self._by) for task in tasks}
            self._shared[sides] = {task: each for task, each in found.items() if each}
        return self._shared[sides]

    def pair(self, a: Side, b: Side, tasks: Sequence[str] = (), exact: bool = True) -> Pair:
        """Two sides' uncorrected gap, on these tasks or on all that they share.

        `exact` asks for the swap test, which applies where each side is a single cell.
        """
        if b.key < a.key:  # random swaps then fall alike, whichever side is named first
            return self.pair(b, a, tasks, exact).reversed()
        every = self.shared(a, b)
        name, weights = headline(every[task].task for task in tasks or every)
        shared = {task: every[task] for task in weights}
        found = combined([(self._contrast(shared[task]), w) for task, w in weights.items()])
        gap = found.gap
        if strata := self._strata(a, b, weights):
            gap = widened(gap, list(strata.values()))
        elif exact and not math.isnan(gap.value) and _are_single_cells(shared):
            swaps = {self._swapping(shared[task]): weight for task, weight in weights.items()}
            gap = replace(gap, exact_p=swap_test(gap.value, swaps))
        return Pair(a, b, name, weights, shared, gap, *found.prompts(), found.over_prompts)

    def _strata(self, a: Side, b: Side, weights: Mapping[str, float]) -> dict[str, Stratum]:
        """How far each task had come, if either side's run looked at its results as it went."""
        looks = [x.manifest.looks for x in (*a.runs, *b.runs) if x.manifest.looks]
        if all(each.was_single for each in looks):
            return {}
        strata = {}
        for task, weight in weights.items():
            shared = self.shared(a, b)[task]
            size = max(each.sizes.get(task, shared.asked) for each in looks)
            variance = self._contrast(shared).gap.item_variance
            strata[task] = Stratum(weight, size, 1.0, min(shared.asked, size), variance)
        return strata

    def item_variance(self, shared: Shared) -> float:
        return self._contrast(shared).gap.item_variance

    def step(self, shared: Shared) -> float:
        return self._contrast(shared).gap.step

    def score(self, basis: Basis, weights: Mapping[str, float]) -> float:
        return math.fsum(w * self.pool(*basis[task]).mean.score for task, w in weights.items())

    def interval(self, basis: Basis, weights: Mapping[str, float]) -> Interval | None:
        score, own = (
            self.score(basis, weights),
            {t: basis[t][0].results[basis[t][1]] for t in weights},
        )
        if math.isnan(score):
            return None
        if all(len(results) == 1 for results in own.values()):
            # One cell has the same interval here as in its own row.
            found = [_estimate(basis[task][0], result) for task, [result] in own.items()]
            return interval(score, mean_draws(found, list(weights.values())))
        gap: Gap = combined(
            [(contrast(None, self.pool(*basis[t])), w) for t, w in weights.items()]
        ).gap
        if math.isnan(gap.error):
            return None
        reach = critical(LEVEL, gap.degrees) * gap.error
        lowest = sum(w * score_range(basis[task][0].task)[0] for task, w in weights.items())
        shifts = np.sum([w * _shifts(*basis[task]) for task, w in weights.items()], axis=0)
        low, high = score + min(0, *shifts) - reach, score + max(0, *shifts) + reach
        return max(float(low), lowest), min(float(high), max(lowest + gap.most, score))

    def pool(self, shared: Shared, place: int) -> Pool:
        """The cells of the side at that place, averaged."""
        results = shared.results[place]
        key = *results, shared.identity, shared.task.labels
        if key not in self._pools:
            records = list(map(shared.records_of, results))
            figures = [
                result.jackknife
                if _is_whole(result, shared)
                else jackknife(scorer(shared.task, [own]))
                for result, own in zip(results, records, strict=True)
            ]
            self._pools[key] = pool(shared.task, [each.cell for each in results], records, figures)
        return self._pools[key]

    def _contrast(self, shared: Shared) -> Contrast:
        if shared not in self._contrasts:
            self._contrasts[shared] = contrast(self.pool(shared, 0), self.pool(shared, 1))
        return self._contrasts[shared]

    def _swapping(self, shared: Shared) -> Swaps:
        if shared not in self._swaps:
            a, b = (shared.records_of(result) for [result] in shared.results)
            self._swaps[shared] = Swaps(shared.task, a, b)
        return self._swaps[shared]


def _are_single_cells(shared: Mapping[str, Shared]) -> bool:
    return all(len(side) == 1 for each in shared.values() for side in each.results)


def _is_whole(result: Result, shared: Shared) -> bool:
    """Whether the result's own figures apply as they are."""
    return result.identity == shared.identity and result.task.labels == shared.task.labels


def _shifts(shared: Shared, place: int) -> Array:
    """How far the truth may lie above a pooled macro F1. Pooling cells does not lessen its bias."""
    if not macro_metrics(shared.task):
        return np.zeros(2)
    scorers = (scorer(shared.task, [shared.records_of(x)]) for x in shared.results[place])
    return np.asarray(np.mean([shifts_of_the_score(shared.task, x) for x in scorers], axis=0))


def _estimate(shared: Shared, result: Result) -> Estimate:
    if _is_whole(result, shared):
        return result.estimate
    return estimate(shared.task, shared.records_of(result))
