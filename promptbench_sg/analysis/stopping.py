"""Buying items in rounds until a gap is known: where to spend, and when to stop.

The standard error is widened at each look by O'Brien and Fleming's rule, so that intervals and
p-values hold however early the run stops.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

from promptbench_sg.analysis.gap import Gap
from promptbench_sg.analysis.student import critical

COST_AT_LOOKS = (0.01, 0.02, 0.035, 0.06, 0.1, 0.18, 0.35, 0.6, 1.0)
"""The share of the whole run's cost that is spent by each look."""
_FOR_NINE_LOOKS = 1.055
"""Found by simulation, for 5% false alarms over these looks and the stop for futility."""
_FEWEST_ITEMS_A_TASK = 30
_FEWEST_ITEMS = 100
_FLIPS_TO_TRUST, _ITEMS_TO_TRUST = 20, 400
_ITEMS_OF_PRIOR = 50
_HOPELESS = 0.1


@dataclass(frozen=True)
class Stratum:
    """One task, as a source of items."""

    weight: float
    """In the headline score."""
    size: int
    price: float
    """Of an item, in any unit."""
    seen: int = 0
    variance: float = 0.0
    """Of the gap on the items seen."""


def _spreads(strata: Sequence[Stratum]) -> list[float]:
    """Each task's variance for one item, drawn towards the others' while it rests on few."""
    own = [0.0 if math.isnan(each.variance) else each.variance * each.seen for each in strata]
    usual = sum(own) / len(own) or 1.0
    return [
        (each.seen * mine + _ITEMS_OF_PRIOR * usual) / (each.seen + _ITEMS_OF_PRIOR)
        for each, mine in zip(strata, own, strict=True)
    ]


def allocate(strata: Sequence[Stratum], share: float) -> list[int]:
    """The items of each task that give the least variance for that share of the whole cost."""
    if share >= 1:
        return [each.size for each in strata]
    fewest = max(_FEWEST_ITEMS_A_TASK, _FEWEST_ITEMS // len(strata))
    worth = [
        s.weight * math.sqrt(v / s.price) for s, v in zip(strata, _spreads(strata), strict=True)
    ]

    def sizes(scale: float) -> list[int]:
        return [
            min(max(int(scale * each), s.seen, fewest), s.size)
            for s, each in zip(strata, worth, strict=True)
        ]

    allowance = share * sum(each.size * each.price for each in strata)
    low, high = 0.0, max(s.size / each for s, each in zip(strata, worth, strict=True) if each)
    for _ in range(40):
        middle = (low + high) / 2
        cost = sum(n * each.price for n, each in zip(sizes(middle), strata, strict=True))
        low, high = (middle, high) if cost <= allowance else (low, middle)
    return sizes(low)


def widened(gap: Gap, strata: Sequence[Stratum]) -> Gap:
    """A gap that is part of the way through, with the error that allows for the other looks."""
    parts = [(s, s.weight**2 * v) for s, v in zip(strata, _spreads(strata), strict=True)]
    shrinks = sum(v / s.size for s, v in parts) / sum(v / s.seen for s, v in parts)
    lasting = gap.prompt_variance / gap.variance if gap.prompt_variance else 0.0
    information = min(lasting + (1 - lasting) * shrinks, 1.0)
    return replace(gap, widening=_FOR_NINE_LOOKS / math.sqrt(information), information=information)


def can_be_trusted(gap: Gap, items: int) -> bool:
    """A variance that rests on a few flips may be far too small."""
    return (gap.flips >= _FLIPS_TO_TRUST or items >= _ITEMS_TO_TRUST) and not math.isnan(gap.error)


def is_hopeless(gap: Gap, items: int, level: float, margin: float | None) -> bool:
    """Whether all the items are very unlikely to tell the gap from zero, or from the margin."""
    if not can_be_trusted(gap, items):
        return False
    multiple = critical(level, gap.degrees) * _FOR_NINE_LOOKS
    distance, final = abs(gap.value) - (margin or 0.0), gap.variance * gap.information
    if final >= gap.variance:
        return True
    reach = multiple * math.sqrt(final)
    below = NormalDist(distance, math.sqrt(gap.variance - final)).cdf
    return below(-reach) + 1 - below(reach) < _HOPELESS
