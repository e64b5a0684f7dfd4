"""How much each cluster moves a score, for any metric: found by leaving it out."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from promptbench_sg.analysis.metrics import Array, Scorer, score_of
from promptbench_sg.core.hashing import permutation

_MOST_LEFT_OUT = 300
"""Where clusters are of more kinds than this, they are left out in this many random portions."""


@dataclass(frozen=True)
class Jackknife:
    score: float
    """NaN where it is undefined."""
    deviations: Array
    """One for each cluster or portion. Their squares add up to the score's variance."""
    bias: float = 0.0
    """By how much the score is too high on average, at this number of clusters."""

    def in_portions(self) -> "Jackknife":
        """The same, regrouped to line up with one whose clusters were left out in portions."""
        size = len(self.deviations)
        if size <= _MOST_LEFT_OUT:
            return self
        return Jackknife(self.score, np.bincount(_portions(size), self.deviations))


def lined_up(figures: Sequence[Jackknife]) -> Sequence[Jackknife]:
    """Figures on the same items, with deviations that can be added and subtracted."""
    is_mixed = len({len(each.deviations) for each in figures}) > 1
    return [each.in_portions() for each in figures] if is_mixed else figures


@lru_cache(maxsize=16)
def _portions(size: int) -> Array:
    return np.asarray(np.fromiter(permutation(size, "portions"), int) % _MOST_LEFT_OUT)


def kinds_of(signatures: Array) -> tuple[Array, Array]:
    """One cluster of each kind, and each cluster's kind. Right-or-wrong items are of two kinds."""
    order = np.lexsort(signatures.T)
    starts = np.append(True, np.any(np.diff(signatures[order], axis=0) != 0, axis=1))
    kinds = np.empty(len(order), int)
    kinds[order] = starts.cumsum() - 1
    return order[starts], kinds


def jackknife(scoring: Scorer, metric: str | None = None) -> Jackknife:
    """The score, or one of its metrics, with each cluster left out in turn."""
    examples, kind = kinds_of(scoring.signatures)
    portions = _portions(len(kind)) if len(examples) > _MOST_LEFT_OUT else None
    counts = np.bincount(kind)
    if portions is None:
        left_out = np.eye(len(counts))
    else:
        left_out = np.zeros((_MOST_LEFT_OUT, len(counts)))
        np.add.at(left_out, (portions, kind), 1)
    with np.errstate(invalid="ignore", divide="ignore"):
        metrics = scoring.metrics(examples, np.vstack([counts, counts - left_out]))
    scores = metrics[metric] if metric else score_of(metrics)
    without = scores[1:][kind] if portions is None else scores[1:]
    size = len(without)
    deviations = (without.mean() - without) * np.sqrt((size - 1) / size)
    return Jackknife(float(scores[0]), deviations, (size - 1) * float(without.mean() - scores[0]))
