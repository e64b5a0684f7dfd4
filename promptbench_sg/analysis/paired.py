"""The exact test between two sets of predictions: swapping them in random clusters."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from promptbench_sg.analysis.intervals import blocks, distinct, generator
from promptbench_sg.analysis.metrics import Array, score_of, scorer
from promptbench_sg.core.record import Record
from promptbench_sg.core.task import Task

SWAPS_AT_ONCE = 1000
MOST_SWAPS = 20_000
_MOST_CLUSTERS_SWAPPED = 6_000_000
_ENOUGH_AS_EXTREME = 1000
_BEYOND_DOUBT = 1e-7
_ROUNDING = 1e-9


class Swaps:
    """The differences that arise when two sides swap their answers in random clusters.

    `a` and `b` hold the same items in the same order.
    """

    def __init__(self, task: Task, a: Sequence[Record], b: Sequence[Record]) -> None:
        self._task, self._a, self._b = task, a, b
        self._random = generator("paired", task.name)
        self._drawn: list[Array] = []

    def mcnemar(self) -> float | None:
        """The test in closed form, for accuracy where each item is its own cluster."""
        a, b, correct = self._a, self._b, self._task.answer.correct
        if self._task.metrics != ("accuracy",) or len({r.cluster for r in a}) < len(a):
            return None
        if any(r.credit not in (None, 0, 1) for side in (a, b) for r in side):
            return None
        rights = zip(map(correct, a), map(correct, b), strict=True)
        flips = [bool(second) for first, second in rights if first != second]
        n, fewer = len(flips), min(sum(flips), len(flips) - sum(flips))
        log_chances = (
            math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1) - n * math.log(2)
            for k in range(fewer + 1)
        )
        return 1.0 if n - 2 * fewer <= 1 else 2 * math.fsum(map(math.exp, log_chances))

    @property
    def affordable(self) -> int:
        return min(MOST_SWAPS, _MOST_CLUSTERS_SWAPPED // len(self._kinds[1]))

    def batch(self, number: int) -> Array:
        """b minus a after each of a thousand random swaps."""
        counts = self._kinds[1]
        while len(self._drawn) <= number:
            sizes = blocks(SWAPS_AT_ONCE, 2 * len(counts))
            swapped = (self._swapped(counts, size) for size in sizes)
            self._drawn.append(np.concatenate(list(map(self._difference, swapped))))
        return self._drawn[number]

    def _swapped(self, counts: Array, size: int) -> Array:
        """How many clusters of each kind change sides. A coin is far quicker than a binomial."""
        swapped = self._random.integers(2, size=(size, len(counts)), dtype=bool).astype(float)
        several = counts > 1
        swapped[:, several] = self._random.binomial(counts[several], 0.5, (size, several.sum()))
        return swapped

    @cached_property
    def _kinds(self) -> tuple[Array, Array]:
        """A cluster of each kind on both sides, and how many there are of it."""
        self._scoring = scorer(self._task, [self._a, self._b])
        first, second = np.split(self._scoring.signatures, 2)
        kinds, counts = distinct(np.hstack([first, second]))
        return np.append(kinds, kinds + len(first)), counts

    def _difference(self, swapped: Array) -> Array:
        both, counts = self._kinds
        kept = counts - swapped
        b, a = (
            self._scoring.metrics(both, np.hstack(w)) for w in ([swapped, kept], [kept, swapped])
        )
        return np.asarray(score_of(b) - score_of(a))


def swap_test(observed: float, tasks: Mapping[Swaps, float]) -> float:
    """The p-value of a weighted sum of differences. It stops swapping once the answer is plain."""
    if len(tasks) == 1 and (exact := next(iter(tasks)).mcnemar()) is not None:
        return exact
    most = max(min(swaps.affordable for swaps in tasks) // SWAPS_AT_ONCE, 1)
    null, size = np.empty(0), abs(observed) - _ROUNDING
    for number in range(most):
        null = np.append(null, sum(weight * s.batch(number) for s, weight in tasks.items()))
        as_extreme = int((~(np.abs(null) < size)).sum())
        # Counting cannot go below one in so many swaps. Hoeffding's bound on the tail can.
        spread = float(np.mean(null**2))
        bound = 2 * math.exp(-(size**2) / (2 * spread)) if spread and not as_extreme else 1.0
        if as_extreme >= _ENOUGH_AS_EXTREME or bound < _BEYOND_DOUBT:
            break
    return min((as_extreme + 1) / (len(null) + 1), bound)
