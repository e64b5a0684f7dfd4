"""The paired difference between two sets of predictions for the same items."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from promptbench_sg.analysis.intervals import blocks, distinct, generator, resample
from promptbench_sg.analysis.metrics import Array, defined, score_of, scorer
from promptbench_sg.core.answers import Number
from promptbench_sg.core.record import Record
from promptbench_sg.core.task import Task

PERMUTATIONS = 20_000
_PERMUTATIONS_OF_RATINGS = 4_000
_DEVIATIONS_FOR_80_PERCENT_POWER = 1.96 + 0.84
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Difference:
    """b minus a."""

    value: float | None
    draws: Array
    """Over resampled clusters."""
    null: Array
    """With the two sides swapped in random clusters."""
    exact_p: float | None = None

    @property
    def p_value(self) -> float | None:
        if self.value is None or self.exact_p is not None:
            return self.exact_p
        as_extreme = ~(np.abs(self.null) < abs(self.value) - _ROUNDING)
        return float((as_extreme.sum() + 1) / (len(self.null) + 1))

    @property
    def detectable(self) -> float | None:
        """The true difference that a test at 5% would find four times in five."""
        usable = self.draws[np.isfinite(self.draws)]
        return float(_DEVIATIONS_FOR_80_PERCENT_POWER * usable.std()) if len(usable) else None


def difference(task: Task, a: Sequence[Record], b: Sequence[Record]) -> Difference:
    """`a` and `b` hold the same items in the same order."""
    scoring = scorer(task, [a, b])
    size = len(scoring.signatures) // 2
    kinds, counts = distinct(np.hstack([scoring.signatures[:size], scoring.signatures[size:]]))
    both = np.append(kinds, kinds + size)
    right, wrong = 2 * size, 2 * size + 1
    random = generator("paired", task.name)

    def score(clusters: Array, weights: Array) -> Array:
        return score_of(scoring.metrics(clusters, weights))

    def swapping(swapped: Array) -> Array:
        kept = counts - swapped
        return np.asarray(
            score(both, np.hstack([swapped, kept])) - score(both, np.hstack([kept, swapped]))
        )

    # The smoothing clusters disagree, once each way.
    of_a, of_b = np.append(kinds, [right, wrong]), np.append(kinds + size, [wrong, right])
    draws = [score(of_b, weights) - score(of_a, weights) for weights in resample(counts, random)]
    total = _PERMUTATIONS_OF_RATINGS if isinstance(task.answer, Number) else PERMUTATIONS
    null = [
        swapping(random.binomial(counts, 0.5, (n, len(counts)))) for n in blocks(total, len(both))
    ]
    independent_items = task.metrics == ("accuracy",) and size == len(a)
    return Difference(
        defined(swapping(np.zeros((1, len(counts))))[0]),
        np.concatenate(draws),
        np.resize(np.concatenate(null), PERMUTATIONS),
        _mcnemar(task, a, b) if independent_items else None,
    )


def _mcnemar(task: Task, a: Sequence[Record], b: Sequence[Record]) -> float:
    """The exact form of the swapping test, where each item is its own cluster."""
    rights = zip(map(task.answer.correct, a), map(task.answer.correct, b), strict=True)
    flips = [bool(second) for first, second in rights if first != second]
    n, fewer = len(flips), min(sum(flips), len(flips) - sum(flips))
    log_chances = (
        math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(n - k + 1) - n * math.log(2)
        for k in range(fewer + 1)
    )
    return 1.0 if n - 2 * fewer <= 1 else 2 * math.fsum(map(math.exp, log_chances))


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Adjusted so that the chance of any false claim among them stays at the level used."""
    known = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for rank, (p, index) in enumerate(known):
        adjusted[index] = highest = max(highest, min(p * (len(known) - rank), 1.0))
    return adjusted
