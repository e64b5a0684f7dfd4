"""The chance that more items answer "which is best?", going by the items seen."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from promptbench_sg.analysis.gap import Gap
from promptbench_sg.analysis.metrics import Array
from promptbench_sg.analysis.student import critical

_DRAWS = 4000
FEWEST_DEGREES = 30
_LIKELY_SHARE_OF_UNSEEN = 1 / 3
"""A test assumes three unseen flips, to be safe. Jeffreys' prior expects one."""


@dataclass(frozen=True)
class Outlook:
    """The leader against one rival, once more items are in."""

    lead: float
    drift: float
    """The standard deviation of how far they move the lead."""
    error: float
    """The lead's standard error then."""
    step: float
    """How far one flip moves it then, at the least."""
    degrees: float


@dataclass(frozen=True)
class Growth:
    """One task's part in a gap."""

    variance: float
    step: float
    seen: float
    """The share of its items at the end that are in now."""


def outlook(gap: Gap, lead: float, tasks: Sequence[Growth], times: int = 1) -> Outlook:
    """What a gap may become with more items. `times` multiplies the prompts."""
    left = sum(each.variance * each.seen for each in tasks) + gap.prompt_variance / times
    resolved = max(gap.item_variance + gap.prompt_variance - left, 0.0)
    unseen = gap.variance - gap.item_variance - gap.prompt_variance
    steps = [each.step * each.seen for each in tasks]
    shrinks = min(max(steps) / gap.step, 1.0)
    drift = math.sqrt(resolved + _LIKELY_SHARE_OF_UNSEEN * unseen * (1 - shrinks))
    return Outlook(lead, drift, math.sqrt(left + unseen * shrinks**2), min(steps), gap.degrees)


def outlook_if_true(gap: Gap, lead: float, tasks: Sequence[Growth]) -> Outlook:
    """The outlook if the true lead is the one seen, so that only the new items' luck moves it."""
    found = outlook(gap, lead, tasks)
    return replace(found, drift=found.drift * math.sqrt(max(each.seen for each in tasks)))


def chance_of_an_answer(
    rivals: Sequence[Outlook], level: float, margin: float | None, margin_level: float
) -> float:
    """The chance that the side which ends on top is clearly ahead of all, or within the margin."""
    leads, drifts, errors, steps, degrees = np.array(
        [(x.lead, x.drift, x.error, x.step, x.degrees) for x in rivals]
    ).T
    degrees = max(float(degrees.min()), FEWEST_DEGREES)
    scores = np.hstack([np.zeros((_DRAWS, 1)), drifts * _luck(len(rivals)) - leads])
    top = scores.argmax(axis=1)
    gaps = scores.max(axis=1, keepdims=True) - scores
    # However steady the sides are, a clear gap takes enough flips one way to be no accident.
    fewest_flips = math.ceil(1 - math.log2(level)) - 0.5
    to_be_clear = np.maximum(critical(level, degrees) * errors, fewest_flips * steps)
    decided = gaps > _between_all(to_be_clear)[top]
    if margin is not None:
        decided |= gaps + _between_all(critical(margin_level, degrees) * errors)[top] <= margin
    decided[np.arange(_DRAWS), top] = True
    return float(decided.all(axis=1).mean())


@lru_cache(maxsize=1)
def _luck(rivals: int) -> Array:
    """Draws of each rival's luck on the items to come, against the leader's.

    Half of it is the leader's own.
    """
    draws = np.random.default_rng(0).standard_normal((_DRAWS, rivals + 1))
    return np.asarray((draws[:, 1:] - draws[:, :1]) / math.sqrt(2))


def _between_all(from_leader: Array) -> Array:
    """A figure for every pair, the leader first. Two rivals take the mean of their own."""
    table = np.pad((from_leader[:, None] + from_leader) / 2, (1, 0))
    table[0, 1:] = table[1:, 0] = from_leader
    return table
