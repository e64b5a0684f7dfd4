"""A difference between two scores, with an interval and a p-value that always agree."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

from promptbench_sg.analysis.student import critical, two_sided_p
from promptbench_sg.core.frozen import Interval

LEVEL = 0.05
FOR_80_PERCENT_POWER = NormalDist().inv_cdf(0.8)
_UNSEEN_FLIPS = 3
_FLIPS_THAT_HALVE_THEM = 10
_SMALLEST_P = 1e-300


@dataclass(frozen=True)
class Gap:
    """b minus a, in points."""

    value: float
    item_variance: float
    """From the choice of items. NaN if there are too few to tell."""
    prompt_variance: float
    """From the choice of templates, seeds and variants, beyond what the items explain."""
    degrees: float
    flips: int
    """The clusters in which the two sides' answers differ."""
    step: float
    """How far one cluster can move it."""
    clusters: int
    most: float
    """The largest gap that the metrics allow."""
    exact_p: float | None = None
    """From swapping the two sides, where each is a single set of predictions."""
    widening: float = 1.0
    """Of the standard error, to pay for having looked at the result more than once."""
    information: float = 1.0
    """In a run that stops early: the variance on all the items, over the variance now."""
    flip_size: float = 1.0
    """What a flip is worth on average, against that of a whole cluster of the usual size."""

    @property
    def variance(self) -> float:
        """A few flips say little about how many there might have been, so some are assumed.

        Stray items that flip say little about how often a whole cluster does.
        """
        agreeing = 1 - self.flips / (self.clusters + 1)
        unseen = (
            agreeing * _UNSEEN_FLIPS / (1 + self.flips * self.flip_size / _FLIPS_THAT_HALVE_THEM)
        )
        return self.item_variance + self.prompt_variance + unseen * self.step**2

    @property
    def error(self) -> float:
        return self.widening * math.sqrt(self.variance)

    @cached_property
    def p_value(self) -> float:
        if self.exact_p is not None:
            return max(self.exact_p, _SMALLEST_P)
        if math.isnan(self.error):
            return 1.0
        all_flips_one_way = 2.0 ** (1 - min(self.flips, 900))
        return min(max(two_sided_p(self.value / self.error, self.degrees), all_flips_one_way), 1.0)

    def interval(self, level: float = LEVEL) -> Interval:
        """The gap's interval, which leaves out zero exactly if the p-value is below `level`."""
        size = abs(self.value)
        reach = math.inf if math.isnan(self.error) else critical(level, self.degrees) * self.error
        near, far = max(size - reach, -self.most), max(min(size + reach, self.most), size)
        # The p-value rests on fewer assumptions, so it decides where the two are at odds.
        if self.p_value >= level:
            near = min(near, 0.0)
        elif near <= 0:
            normal = NormalDist().inv_cdf
            near = size * max(1 - normal(level / 2) / normal(self.p_value / 2), 1e-9)
        return (near, far) if self.value >= 0 else (-far, 0.0 - near)

    def detectable(self, level: float = LEVEL) -> float | None:
        """The true gap that the test would show four times in five. None if there is no such."""
        if math.isnan(self.error) or 2.0 ** (1 - min(self.clusters, 900)) >= level:
            return None
        spread = math.sqrt(self.item_variance + self.prompt_variance) * self.widening
        usual = (critical(level, self.degrees) + FOR_80_PERCENT_POWER) * spread + self.step
        # Where the sides hardly disagree, a gap still takes enough flips to be no accident.
        flips = (FOR_80_PERCENT_POWER - NormalDist().inv_cdf(level / 2)) ** 2
        found = max(usual, flips * self.step)
        return found if found <= self.most else None


def holm(p_values: Sequence[float]) -> list[tuple[float, float]]:
    """Each test's corrected p-value, and the level that its own had to beat.

    From the first test that is not clear, all are held to that one's level. Tests that tie share a
    level, so that their order changes nothing.
    """
    found = [(1.0, LEVEL)] * len(p_values)
    highest, level, previous = 0.0, LEVEL, None
    for rank, (p_value, index) in enumerate(sorted((p, n) for n, p in enumerate(p_values))):
        remaining = len(p_values) - rank
        if highest < LEVEL and p_value != previous:
            level, previous = LEVEL / remaining, p_value
        adjusted = min(p_value * remaining, 1.0)
        highest = max(highest, adjusted if p_value < level else max(adjusted, LEVEL))
        found[index] = highest, level
    return found
