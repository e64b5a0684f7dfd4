"""95% intervals from a seeded bootstrap over whole clusters."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from promptbench_sg.analysis.gap import LEVEL
from promptbench_sg.analysis.jackknife import kinds_of
from promptbench_sg.analysis.macro_f1 import correction, macro_metrics
from promptbench_sg.analysis.metrics import (
    METRICS,
    Array,
    Scorer,
    defined,
    point_metrics,
    score_of,
    scorer,
)
from promptbench_sg.analysis.student import critical
from promptbench_sg.core.answers import Number
from promptbench_sg.core.frozen import Interval
from promptbench_sg.core.hashing import digest
from promptbench_sg.core.record import Record
from promptbench_sg.core.task import Task

RESAMPLES = 4000
RATINGS_TO_RESAMPLE = 30
_FEWEST_DEGREES = 5
_WEIGHTS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Estimate:
    metrics: dict[str, float | None]
    score: float | None
    draws: Array
    metric_intervals: dict[str, Interval | None]
    pull: float = 0.0
    """How far the smoothing has moved the draws."""


def generator(*seed: object) -> np.random.Generator:
    return np.random.default_rng(int(digest(*seed, length=16), 16))


def estimate(task: Task, records: Sequence[Record], scoring: Scorer | None = None) -> Estimate:
    """A task's metrics on these records, with their intervals.

    `scoring` is that of these records, if it is at hand.
    """
    if not records:
        unknown = np.full(RESAMPLES, np.nan)
        return Estimate(dict.fromkeys(task.metrics), None, unknown, dict.fromkeys(task.metrics))
    scoring = scoring or scorer(task, [records])
    metrics = point_metrics(scoring)
    kinds, counts = distinct(scoring.signatures)
    clusters = np.append(kinds, len(scoring.signatures) + np.arange(2))
    sizes = np.array(list(Counter(record.cluster for record in records).values()), dtype=float)
    # A mistake that was not seen may come in a large cluster, such as a row with many copies.
    prior = 1.0 if task.suite else math.sqrt((sizes**2).mean()) / sizes.mean()
    scale = np.append(np.ones(len(kinds)), [prior, prior])
    parts = [scoring.metrics(clusters, scale * x) for x in _resamples_for(task.name, counts)]
    draws = {name: np.concatenate([part[name] for part in parts]) for name in metrics}
    smoothed = scoring.metrics(clusters, scale * np.append(counts, [0.5, 0.5])[None])
    pulls = {
        name: float(np.nan_to_num(smoothed[name][0] - (x or 0))) for name, x in metrics.items()
    }
    for name in macro_metrics(task):
        draws[name], pulls[name] = _without_bias(scoring, name, draws[name]), 0.0
    if not task.suite and (stretch := _for_uneven_clusters(sizes)) > 1:
        draws = {name: _stretched(each, stretch, name) for name, each in draws.items()}
    if isinstance(task.answer, Number) and len(scoring.signatures) < RATINGS_TO_RESAMPLE:
        draws = _few_ratings(metrics, len(scoring.signatures), generator("interval", task.name))
    return Estimate(
        metrics,
        defined(np.mean(np.array(list(metrics.values()), dtype=float))),
        score_of(draws),
        {name: interval(value, draws[name]) for name, value in metrics.items()},
        sum(pulls.values()) / len(pulls),
    )


def _for_uneven_clusters(sizes: Array) -> float:
    """The factor by which resamples vary too little, where a few large clusters dominate."""
    few = (sizes**2).sum() ** 2 / (sizes**4).sum()
    if few > len(sizes) / 2:
        return 1.0
    degrees = max(round(few) - 1, _FEWEST_DEGREES)
    return critical(LEVEL, degrees) / critical(LEVEL, len(sizes)) * math.sqrt(1 + 1 / degrees)


def _stretched(draws: Array, factor: float, metric: str) -> Array:
    if not np.isfinite(draws).any():
        return draws
    centre = np.nanmedian(draws)
    return np.asarray(np.clip(centre + factor * (draws - centre), *METRICS[metric].range))


def _without_bias(scoring: Scorer, metric: str, draws: Array) -> Array:
    """Macro F1's draws, which keep only their shape. Its correction gives centres and a spread.

    The two centres take turns in the same order in every task, since biases add up over tasks.
    """
    found = correction(scoring, metric)
    if not found or not np.isfinite(draws).any():
        return draws
    noise, spread = draws - np.nanmean(draws), float(np.nanstd(draws))
    noise = noise * max(found.least_error / spread, 1) if spread else noise
    return np.asarray(np.clip(found.score + np.resize(found.shifts, len(draws)) + noise, 0, 100))


def mean_draws(estimates: Sequence[Estimate], weights: Sequence[float]) -> Array:
    """The draws of a weighted mean of tasks.

    The smoothing pulls each task's draws towards the middle. Over many small tasks those pulls
    would add up while the noise cancels, so the mean is pulled only as far as one task would.
    """
    draws = sum((w * each.draws for each, w in zip(estimates, weights, strict=True)), np.zeros(1))
    pull = sum(w * each.pull for each, w in zip(estimates, weights, strict=True))
    return np.asarray(np.minimum(draws - pull * (1 - 1 / len(estimates)), 100))


def _resamples_for(task: str, counts: Array) -> Iterable[Array]:
    """Seeded by task, so that the tasks of a suite are resampled independently."""
    if counts.max() == 1 and len(counts) * RESAMPLES <= _WEIGHTS_AT_ONCE:
        return _resamples_of_unlike_clusters(task, len(counts))
    return resample(counts, generator("interval", task))


@lru_cache(maxsize=2)
def _resamples_of_unlike_clusters(task: str, count: int) -> list[Array]:
    """The draws that every cell shares where no two clusters are alike, as in MultiRC."""
    return list(resample(np.ones(count, int), generator("interval", task)))


def _few_ratings(
    metrics: Mapping[str, float | None], count: int, random: np.random.Generator
) -> dict[str, Array]:
    """Fisher's distribution of a correlation. Resampling a few points only finds the same line."""
    if count < 4:
        return {name: np.full(RESAMPLES, np.nan) for name in metrics}
    noise = random.normal(0, np.sqrt(1.06 / (count - 3)), RESAMPLES)
    most = 1 - 1 / count**2  # a perfect correlation of a few points is not a sure one
    centres = np.arctanh((np.array(list(metrics.values()), dtype=float) / 100).clip(-most, most))
    return {name: 100 * np.tanh(z + noise) for name, z in zip(metrics, centres, strict=True)}


def distinct(signatures: Array) -> tuple[Array, Array]:
    """One cluster of each kind, and how many there are of it."""
    examples, kinds = kinds_of(signatures)
    return examples, np.bincount(kinds)


def blocks(total: int, width: int) -> Iterator[int]:
    step = max(_WEIGHTS_AT_ONCE // width, 1)
    return (min(step, total - start) for start in range(0, total, step))


def resample(counts: Array, random: np.random.Generator) -> Iterator[Array]:
    """How often each kind of cluster is drawn, and two more columns for smoothing.

    Those are an all-right and an all-wrong cluster, each with a random weight of mean one half
    (Jeffreys' prior). They keep an interval from collapsing at 0 and 100.
    """
    for size in blocks(RESAMPLES, len(counts)):
        drawn = random.multinomial(counts.sum(), counts / counts.sum(), size)
        yield np.hstack([drawn, random.gamma(0.5, size=(size, 2))])


def interval(point: float | None, draws: Array) -> Interval | None:
    usable = np.sort(draws[np.isfinite(draws)])
    if point is None or len(usable) < len(draws) / 2:
        return None
    tail = int(0.025 * len(usable))
    return min(float(usable[tail]), point), max(float(usable[-1 - tail]), point)
