"""How much further one side's score falls on changed items than other sides' scores do."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from promptbench_sg.analysis.gap import LEVEL, Gap
from promptbench_sg.analysis.jackknife import lined_up
from promptbench_sg.analysis.pooling import Pool, combined, contrast
from promptbench_sg.core.frozen import Interval

_FAR_APART, _MOST_ALLOWANCE = 3.0, 10.0
_ERRORS_OF_AN_EQUAL = 1.5
"""A side whose score is within this many standard errors of the others' needs no allowance."""


@dataclass(frozen=True)
class Drop:
    tasks: Sequence[tuple[Pool, Pool, float]]
    """For each: the side on the originals, on the changed items, and the task's weight."""

    @property
    def score(self) -> float:
        """On the changed items, which having seen the originals cannot raise."""
        return math.fsum(weight * after.mean.score for _, after, weight in self.tasks)

    @property
    def error(self) -> float:
        """The standard error of that score."""
        return math.hypot(
            *(w * np.linalg.norm(after.mean.deviations) for _, after, w in self.tasks)
        )


def beyond(
    own: Drop, others: Sequence[Drop], floor: float, level: float
) -> tuple[float, Interval | None]:
    """Its change minus their mean change. All have the same items, and `floor` is a guess's score.

    Harder items do not cost every model the same points. So the interval reaches up to
    zero unless the fall is also beyond what they would cost a side of this score.
    """
    plain = _excess(own, others, 1.0)
    if math.isnan(plain.value):
        return plain.value, None
    low, high = plain.interval(level)
    factor = _allowance(own, others, floor)
    if high < 0 and factor > 1:
        allowed = _excess(own, others, factor)
        # Others who hardly beat a guess have little to lose, so their steady scores show nothing.
        if allowed.value > plain.value or factor > _FAR_APART:
            high = min(max(high, allowed.interval(min(2 * level, LEVEL))[1]), 0.0)
    return plain.value, (low, high)


def _allowance(own: Drop, others: Sequence[Drop], floor: float) -> float:
    """Spoilt items cost a side in proportion to its lead over guessing. Harder ones cost the most
    where it is right half of the time."""
    scores = np.array([each.score for each in (own, *others)])
    unsure = math.hypot(*(each.error for each in others)) / len(others)
    if abs(scores[0] - scores[1:].mean()) < _ERRORS_OF_AN_EQUAL * math.hypot(own.error, unsure):
        return 1.0
    lead, noise = np.maximum(scores - floor, 0.0), np.abs(scores * (100 - scores))
    factors = [1.0, noise[0] / max(noise[1:].mean(), 1.0)]
    if lead[0] > lead[1:].mean():
        factors.append(lead[0] / max(lead[1:].mean() - unsure, lead[0] / _MOST_ALLOWANCE))
    return float(min(max(factors), _MOST_ALLOWANCE))


def _excess(own: Drop, others: Sequence[Drop], factor: float) -> Gap:
    shares = np.array([1.0, *[-factor / len(others)] * len(others)])
    tasks = []
    for parts in zip(own.tasks, *(each.tasks for each in others), strict=True):
        # The noise of prompts adds up over the sides. That of items does not, as they share them.
        gaps = [contrast(before, after) for before, after, _ in parts]
        whole = combined(list(zip(gaps, shares.tolist(), strict=True)))
        means = lined_up([pool.mean for before, after, _ in parts for pool in (before, after)])
        deviations = np.array([each.deviations for each in means])
        joint = shares @ (deviations[1::2] - deviations[::2])
        first = gaps[0].items_only
        on_items = replace(
            first,
            value=whole.items_only.value,
            item_variance=float(joint @ joint) if first.clusters > 1 else math.nan,
            flips=min(whole.items_only.flips, first.clusters),
            most=(1 + factor) * first.most,
        )
        tasks.append((replace(whole, items_only=on_items), parts[0][2]))
    return combined(tasks).gap
