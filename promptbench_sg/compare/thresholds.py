"""`--precision`: how much of the work can be left to each side."""

from collections.abc import Iterator, Sequence

import numpy as np

from promptbench_sg.analysis.thresholds import threshold_for
from promptbench_sg.compare.sides import Side
from promptbench_sg.core.errors import InputError
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.verdict import Threshold

HOW_TO_GET_A_CONFIDENCE = (
    "It comes with --scoring logit, a decision endpoint, a vote such as --repeats 5 --vote repeat, "
    "or a column `confidence` in a table of predictions."
)


def has_confidences(results: Sequence[Result]) -> bool:
    return any(record.confidence is not None for each in results for record in each.scored)


def thresholds_of(sides: Sequence[Side], percent: float) -> Iterator[Threshold]:
    """The threshold of each side that has confidences, on each of its tasks."""
    for side in sides:
        for results in side.results.values():
            if has_confidences(results):
                yield _threshold(side.name, results, percent)


def threshold_of(result: Result, percent: float) -> float | None:
    """The confidence from which that precision is shown. None if there is none."""
    if not has_confidences([result]):
        raise InputError(
            f"--precision needs labelled items with a confidence, and {result.cell.model} has "
            f"none here. {HOW_TO_GET_A_CONFIDENCE}"
        )
    return _threshold("", [result], percent).threshold


def _threshold(level: str, results: Sequence[Result], percent: float) -> Threshold:
    """A side's prompts are pooled, and an item counts once however many of them it was asked by."""
    task = results[0].task
    records = [record for result in results for record in result.scored]
    rated = [r for r in records if r.status == "ok" and r.confidence is not None]
    confidences = np.array([record.confidence for record in rated])
    right = ~np.array(list(map(task.answer.is_wrong, rated)), dtype=bool)
    clusters = np.unique([record.cluster for record in rated], return_inverse=True)[1]
    found = threshold_for(percent / 100, confidences, right, clusters) if rated else None
    items = max(len(result.scored) for result in results)
    if found is None:
        return Threshold(level, None, 0.0, None, task.name, items, percent)
    accepted = right[confidences >= found]
    coverage, precision = len(accepted) / len(records), 100 * float(accepted.mean())
    return Threshold(level, found, coverage, precision, task.name, items, percent)
