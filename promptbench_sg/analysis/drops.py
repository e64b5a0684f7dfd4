"""How much further one side's score falls on changed items than other sides' scores do."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from promptbench_sg.analysis.gap import LEVEL, Gap
from promptbench_sg.analysis.jackknife import lined_up
from promptbench_sg.analysis.metrics import Array
from promptbench_sg.analysis.pooling import Contrast, Pool, combined, contrast
from promptbench_sg.analysis.student import critical
from promptbench_sg.core.frozen import Interval

_SECOND_TEST = 1.75
"""A fair side must fail two tests to be named, so the second can have this many times the level."""
_MOST_LOG_ODDS = 3.0
_STRENGTHS_TRIED, _REFINEMENTS = 41, 3

_Curve = Callable[[Array, Array], tuple[Array, Array]]
"""Original scores and a strength from 0 to 1 -> the scores on changed items, and their slopes."""


@dataclass(frozen=True)
class Drop:
    tasks: Sequence[tuple[Pool, Pool, float]]
    """For each: the side on the originals, on the changed items, and the task's weight."""

    @cached_property
    def changes(self) -> list[tuple[Contrast, float]]:
        return [(contrast(before, after), weight) for before, after, weight in self.tasks]

    @property
    def other_variance(self) -> float:
        """The variance of its change from prompts and unseen flips.

        Sides share only that from items.
        """
        gap = combined(self.changes).gap
        return gap.variance - gap.item_variance


@dataclass(frozen=True)
class Scale:
    lowest: float
    guess: float
    highest: float


@dataclass(frozen=True)
class Excess:
    """A side's change of score, minus the mean change of the others."""

    value: float
    plain: Interval
    """If the changed items cost every model the same points."""
    interval: Interval
    """However they may cost points. Only this one says something about the side."""


def beyond(own: Drop, others: Sequence[Drop], scale: Scale, level: float) -> Excess | None:
    """How much further a side's score changes than the others' do.

    All have the same items. None where those are too few for an interval.
    """
    gap = _excess([own, *others])
    if math.isnan(gap.value) or math.isnan(gap.error):
        return None
    low, high = plain = gap.interval(level)
    reach = critical(min(_SECOND_TEST * level, LEVEL), gap.degrees)
    least, most = _Fits([own, *others]).unexplained(_curves(scale), reach)
    wider = max(min(low, least), -gap.most), min(max(high, most), gap.most)
    return Excess(gap.value, plain, wider)


def _excess(drops: Sequence[Drop]) -> Gap:
    shares = np.array([1.0, *[-1 / (len(drops) - 1)] * (len(drops) - 1)])
    tasks = []
    for task, (first, weight) in enumerate(drops[0].changes):
        # The noise of prompts adds up over the sides. That of items does not, as they share them.
        changes = (each.changes[task][0] for each in drops)
        whole = combined(list(zip(changes, shares.tolist(), strict=True)))
        before, after = np.split(_deviations(drops, task), 2)
        joint, alone = shares @ (after - before), first.items_only
        on_items = replace(
            alone,
            value=whole.items_only.value,
            item_variance=float(joint @ joint) if alone.clusters > 1 else math.nan,
            flips=min(whole.items_only.flips, alone.clusters),
            most=2 * alone.most,
        )
        tasks.append((replace(whole, items_only=on_items), weight))
    return combined(tasks).gap


def _pools(drops: Sequence[Drop], task: int) -> list[Pool]:
    """Every side on the originals, and then every side on the changed items."""
    return [
        *(each.tasks[task][0] for each in drops),
        *(each.tasks[task][1] for each in drops),
    ]


def _deviations(drops: Sequence[Drop], task: int) -> Array:
    means = lined_up([pool.mean for pool in _pools(drops, task)])
    return np.array([each.deviations for each in means])


def _curves(scale: Scale) -> list[_Curve]:
    """The ways in which changed items can cost fair models points."""
    width = scale.highest - scale.lowest

    def the_same_points(before: Array, strength: Array) -> tuple[Array, Array]:
        after = before + width * (2 * strength - 1)
        return after, np.ones_like(after)

    def a_share_of_the_lead_over_guessing(before: Array, strength: Array) -> tuple[Array, Array]:
        after = scale.guess + strength * (before - scale.guess)
        return after, np.broadcast_to(strength, after.shape)

    def the_same_odds(before: Array, strength: Array) -> tuple[Array, Array]:
        right, odds = (before - scale.lowest) / width, np.exp(_MOST_LOG_ODDS * (2 * strength - 1))
        total = 1 - right + right * odds
        return scale.lowest + width * right * odds / total, odds / total**2

    return [the_same_points, a_share_of_the_lead_over_guessing, the_same_odds]


class _Fits:
    """Curves fitted to the other sides, and how far the first side lies from each."""

    def __init__(self, drops: Sequence[Drop]) -> None:
        size = len(drops)
        scores, covariance = np.zeros(2 * size), np.zeros((2 * size, 2 * size))
        for task, (*_, weight) in enumerate(drops[0].tasks):
            scores += weight * np.array([pool.mean.score for pool in _pools(drops, task)])
            deviations = weight * _deviations(drops, task)
            covariance += deviations @ deviations.T
        covariance[size:, size:] += np.diag([each.other_variance for each in drops])
        self._before, self._after = np.split(scores, 2)
        self._covariance = covariance

    def unexplained(self, curves: Sequence[_Curve], reach: float) -> Interval:
        """The first side's distance from any curve that fits, by their likelihood ratio.

        The worse a curve fits the others, the less of `reach` is left for the first side.
        """
        misfit, distance, error = np.hstack([self._refined(curve, reach) for curve in curves])
        left = reach**2 - (misfit - misfit.min())
        distance, room = distance[left >= 0], error[left >= 0] * np.sqrt(left[left >= 0])
        return float((distance - room).min()), float((distance + room).max())

    def _refined(self, curve: _Curve, reach: float) -> Array:
        """The fits at the strengths that are nearly as good as this curve's best."""
        low, high = 0.0, 1.0
        for _ in range(_REFINEMENTS):
            strengths = np.linspace(low, high, _STRENGTHS_TRIED)
            fits = self._at(curve, strengths)
            good = np.flatnonzero(fits[0] <= fits[0].min() + reach**2)
            low, high = strengths[np.clip([good[0] - 1, good[-1] + 1], 0, len(strengths) - 1)]
        return fits

    def _at(self, curve: _Curve, strengths: Array) -> Array:
        """Three rows: the others' chi-square, the first side's distance, and its standard error."""
        expected, slopes = curve(self._before[None], strengths[:, None])
        each = np.broadcast_to(np.eye(len(self._before)), (*slopes.shape, len(self._before)))
        residual_of = np.concatenate([-slopes[:, :, None] * each, each], axis=2)
        precision = np.linalg.inv(residual_of @ self._covariance @ residual_of.swapaxes(1, 2))
        residuals = self._after - expected
        weighted = np.einsum("sij,sj->si", precision, residuals)
        distance, error = weighted[:, 0] / precision[:, 0, 0], precision[:, 0, 0] ** -0.5
        misfit = (weighted * residuals).sum(axis=1) - (distance / error) ** 2
        return np.array([misfit, distance, error])
