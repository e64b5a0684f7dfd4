"""Figures that help to read a score: the baseline, calibration error, categories, confusions."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from promptbench_sg.analysis.metrics import METRICS, Array, exact_metrics
from promptbench_sg.core.answers import Classes
from promptbench_sg.core.frozen import Interval
from promptbench_sg.core.record import Record
from promptbench_sg.core.task import Task

_CONFIDENCE_BINS = 10
_NORMAL_REACH = 1.96
_MEAN_SIZE = math.sqrt(2 / math.pi)  # of a standard normal value


def majority_baseline(task: Task, records: Sequence[Record]) -> float | None:
    """The score of always giving the commonest label, or the positive one if that scores more."""
    if not isinstance(task.answer, Classes) or not records:
        return None
    commonest, count = Counter(record.gold for record in records).most_common(1)[0]
    if task.metrics == ("accuracy",):
        return 100 * count / len(records)
    scores = []
    for label in {str(commonest), task.positive or str(commonest)}:
        same = [Record(r.id, r.gold, label, "ok", group=r.group) for r in records]
        scores.append(np.mean([value or 0.0 for value in exact_metrics(task, same).values()]))
    return float(max(scores))


@dataclass(frozen=True)
class CalibrationError:
    """Expected calibration error over ten equal bins of confidence, in points."""

    value: float
    floor: float
    """What a perfectly calibrated model with these confidences would get, from noise alone."""
    interval: Interval


def calibration_error(task: Task, records: Sequence[Record]) -> CalibrationError | None:
    answer = task.answer
    rated = [record for record in records if record.confidence is not None]
    ranked = [(record.confidence, answer.correct(record)) for record in rated]
    if not ranked:
        return None
    confidence, correct = np.array(ranked, dtype=float).T
    bins = np.minimum((confidence * _CONFIDENCE_BINS).astype(int), _CONFIDENCE_BINS - 1)
    scale, sizes = 100 / len(ranked), np.bincount(bins)
    value = float(scale * np.abs(np.bincount(bins, confidence - correct)).sum())
    clusters = np.unique([record.cluster for record in rated], return_inverse=True)[1]
    widening = _for_clusters(clusters, bins, confidence, correct)
    if_calibrated = np.sqrt(widening * np.bincount(bins, confidence * (1 - confidence)))
    rates = (np.bincount(bins, correct) + widening / 2) / (sizes + widening)
    noise = scale * np.sqrt(widening * sizes * rates * (1 - rates))
    # Noise in any bin adds to the error and none cancels, so the interval reaches further down.
    reach = _NORMAL_REACH * float(np.linalg.norm(noise))
    lowest = value - _MEAN_SIZE * float(noise.sum()) - math.sqrt(1 - _MEAN_SIZE**2) * reach
    floor = float(scale * _MEAN_SIZE * if_calibrated.sum())
    return CalibrationError(
        value, floor, (max(min(lowest, value - reach), 0.0), min(value + reach, 100.0))
    )


def _for_clusters(clusters: Array, bins: Array, confidence: Array, correct: Array) -> Array:
    """By how many times each bin's variance grows, as a cluster's items tend to err together."""
    sizes = np.maximum(np.bincount(bins), 1)

    def growth(keys: Array, values: Array) -> Array:
        _, first, members = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        together = np.bincount(bins[first], np.bincount(members.ravel(), values) ** 2)
        return np.asarray(together / np.maximum(np.bincount(bins, values**2), 1e-9))

    seen = growth(
        clusters * len(sizes) + bins, correct - (np.bincount(bins, correct) / sizes)[bins]
    )
    # Copies share one reply, so they would err together even where none has erred yet.
    of_copies = growth(np.column_stack([clusters, confidence]), np.ones(len(bins)))
    return np.asarray(np.maximum(seen, of_copies).clip(1))


def by_category(task: Task, records: Sequence[Record]) -> dict[str, dict[str, float | None]]:
    members = defaultdict(list)
    for record in records:
        for category in set(record.categories):
            members[category].append(record)
    return {
        category: {"n": len(members[category]), **_defined_metrics(task, members[category])}
        for category in sorted(members)
    }


def _defined_metrics(task: Task, records: Sequence[Record]) -> dict[str, float | None]:
    """A correlation with a constant is 0 only by the leaderboards' convention for a whole task."""
    constant = min(len({r.gold for r in records}), len({r.prediction for r in records})) < 2
    return {
        name: None if constant and not value and METRICS[name].range[0] < 0 else value
        for name, value in exact_metrics(task, records).items()
    }
