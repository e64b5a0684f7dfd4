"""Which classes a model gets right, and which it takes for one another."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from promptbench_sg.analysis.metrics import scorable
from promptbench_sg.core.record import Record
from promptbench_sg.core.task import Task


@dataclass(frozen=True)
class ClassScore:
    """Scores are in points, and None where nothing is counted under the fraction."""

    label: str
    n: int
    """The items that have this gold label."""
    predicted: int
    unanswered: int
    """Of its `n` items, those with no readable answer. They lower its recall."""
    precision: float | None
    recall: float | None
    f1: float | None


@dataclass(frozen=True)
class Confusion:
    gold: str
    prediction: str
    count: int
    share: float
    """Of the gold label's items, in percent."""


@dataclass(frozen=True)
class ClassReport:
    classes: tuple[ClassScore, ...]
    """In the order of the task's labels."""
    confusions: tuple[Confusion, ...]
    """Every pair that occurs, the commonest first."""


def class_report(task: Task, records: Sequence[Record]) -> ClassReport | None:
    """The confusions and the figures of each class.

    None unless each scored item has one of the task's labels as its gold.
    """
    scored = scorable(records)
    labels = set(task.labels)
    if not scored or not all(record.gold in labels for record in scored):
        return None
    pairs = Counter((record.gold, record.prediction) for record in scored)
    golds = Counter(record.gold for record in scored)
    predictions = Counter(record.prediction for record in scored)
    classes = tuple(
        ClassScore(
            label,
            n=golds[label],
            predicted=predictions[label],
            unanswered=pairs[label, None],
            precision=_percent(pairs[label, label], predictions[label]),
            recall=_percent(pairs[label, label], golds[label]),
            f1=_percent(2 * pairs[label, label], golds[label] + predictions[label]),
        )
        for label in task.labels
    )
    confusions = [
        Confusion(str(gold), str(prediction), count, 100 * count / golds[gold])
        for (gold, prediction), count in pairs.items()
        if prediction not in (None, gold)
    ]
    confusions.sort(key=lambda pair: (-pair.count, -pair.share, pair.gold, pair.prediction))
    return ClassReport(classes, tuple(confusions))


def _percent(part: int, whole: int) -> float | None:
    return 100 * part / whole if whole else None
