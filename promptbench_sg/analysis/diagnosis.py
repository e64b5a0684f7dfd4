"""Figures that help to read a score: the baseline, calibration error, categories, confusions."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from promptbench_sg.analysis.metrics import METRICS, exact_metrics
from promptbench_sg.core.answers import Classes
from promptbench_sg.core.record import Record
from promptbench_sg.core.task import Task

_CONFIDENCE_BINS = 10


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


def calibration_error(task: Task, records: Sequence[Record]) -> float | None:
    """Expected calibration error over ten equal bins of confidence, in points."""
    answer = task.answer
    ranked = [(r.confidence, answer.correct(r)) for r in records if r.confidence is not None]
    if not ranked:
        return None
    confidence, correct = np.array(ranked, dtype=float).T
    bins = np.minimum((confidence * _CONFIDENCE_BINS).astype(int), _CONFIDENCE_BINS - 1)
    return float(100 * np.abs(np.bincount(bins, confidence - correct)).sum() / len(ranked))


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
