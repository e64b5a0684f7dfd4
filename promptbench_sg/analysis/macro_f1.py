"""Where the true mean of the labels' F1 may lie, when some labels have few items.

The F1 of such a label is too low on average, and with no hit it is zero in every resample.
"""

from dataclasses import dataclass

import numpy as np

from promptbench_sg.analysis.jackknife import jackknife
from promptbench_sg.analysis.metrics import F1_METRICS, Array, Scorer
from promptbench_sg.core.task import Task


@dataclass(frozen=True)
class Correction:
    score: float
    shifts: Array
    """Two estimates of how far the truth lies above the score. An interval allows for both.

    The jackknife's falls short where many labels have an item or none. The other gives each label
    one more cluster that is as often right as all are, which is too kind to weak labels.
    """
    least_error: float


def macro_metrics(task: Task) -> list[str]:
    """Those of its metrics that are a mean over labels."""
    is_a_mean = bool(task.labels) and not task.positive
    return [name for name in task.metrics if is_a_mean and name in F1_METRICS]


def correction(scoring: Scorer, metric: str) -> Correction | None:
    """None where there are too few items to leave one out."""
    found = jackknife(scoring, metric)
    if not (scoring.by_label and np.isfinite(found.deviations).all()):
        return None
    hits, cases = scoring.by_label.hits_and_cases()
    share = (hits + hits.sum() / cases.sum()) / (cases + 1)
    f1, slope = 200 * share / (1 + share), 200 / (1 + share) ** 2
    error = np.sqrt((slope**2 * share * (1 - share) / (cases + 2)).sum()) / len(cases)
    return Correction(
        found.score,
        np.array([-found.bias, f1.mean() - found.score]),
        max(float(error), float(np.linalg.norm(found.deviations))),
    )


def shifts_of_the_score(task: Task, scoring: Scorer) -> Array:
    """The two shifts of the mean of all the task's metrics."""
    found = filter(None, (correction(scoring, name) for name in macro_metrics(task)))
    return np.asarray(sum((each.shifts for each in found), np.zeros(2)) / len(task.metrics))
