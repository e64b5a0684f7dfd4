"""How much each cluster moves a score, for any metric: found by leaving it out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from promptbench_sg.analysis.intervals import kinds_of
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


def jackknives(scorers: Sequence[Scorer]) -> list[Jackknife]:
    """For several sets of predictions on the same items. Their deviations line up."""
    kinds = [kinds_of(each.signatures) for each in scorers]
    portions = None
    if max(len(examples) for examples, _ in kinds) > _MOST_LEFT_OUT:
        size = len(scorers[0].signatures)
        portions = np.fromiter(permutation(size, "portions"), int) % _MOST_LEFT_OUT
    return [
        _jackknife(scoring, *kind, portions) for scoring, kind in zip(scorers, kinds, strict=True)
    ]


def _jackknife(scoring: Scorer, examples: Array, kind: Array, portions: Array | None) -> Jackknife:
    counts = np.bincount(kind)
    if portions is None:
        left_out = np.eye(len(counts))
    else:
        left_out = np.zeros((_MOST_LEFT_OUT, len(counts)))
        np.add.at(left_out, (portions, kind), 1)
    with np.errstate(invalid="ignore", divide="ignore"):
        scores = score_of(scoring.metrics(examples, np.vstack([counts, counts - left_out])))
    without = scores[1:][kind] if portions is None else scores[1:]
    size = len(without)
    return Jackknife(float(scores[0]), (without.mean() - without) * np.sqrt((size - 1) / size))
