"""95% intervals from a seeded bootstrap over whole clusters."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from promptbench_sg.analysis.metrics import Array, defined, point_metrics, score_of, scorer
from promptbench_sg.core.frozen import Interval
from promptbench_sg.core.hashing import digest
from promptbench_sg.core.record import Record
from promptbench_sg.core.task import Task

RESAMPLES = 4000
_WEIGHTS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Estimate:
    metrics: dict[str, float | None]
    score: float | None
    draws: Array
    metric_intervals: dict[str, Interval | None]


def generator(*seed: object) -> np.random.Generator:
    return np.random.default_rng(int(digest(*seed, length=16), 16))


def estimate(task: Task, records: Sequence[Record]) -> Estimate:
    if not records:
        unknown = np.full(RESAMPLES, np.nan)
        return Estimate(dict.fromkeys(task.metrics), None, unknown, dict.fromkeys(task.metrics))
    scoring = scorer(task, [records])
    metrics = point_metrics(scoring)
    kinds, counts = distinct(scoring.signatures)
    clusters = np.append(kinds, len(scoring.signatures) + np.arange(2))
    # Seeded by task, so that the tasks of a suite are resampled independently.
    resamples = resample(counts, generator("interval", task.name))
    parts = [scoring.metrics(clusters, each) for each in resamples]
    draws = {name: np.concatenate([part[name] for part in parts]) for name in metrics}
    return Estimate(
        metrics,
        defined(np.mean(np.array(list(metrics.values()), dtype=float))),
        score_of(draws),
        {name: interval(value, draws[name]) for name, value in metrics.items()},
    )


def distinct(signatures: Array) -> tuple[Array, Array]:
    """One cluster of each kind, and how many there are. 3,270 right-or-wrong items are 2 kinds."""
    order = np.lexsort(signatures.T)
    changes = np.any(np.diff(signatures[order], axis=0) != 0, axis=1)
    starts = np.flatnonzero(np.append(True, changes))
    return order[starts], np.diff(np.append(starts, len(order)))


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
