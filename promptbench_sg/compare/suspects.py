"""Items whose gold label may be the mistake: every model gives the same other answer."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from promptbench_sg.core.figures import mean
from promptbench_sg.core.record import Gold, Prediction, Record
from promptbench_sg.runs.result import Result

FEWEST_MODELS = 2


@dataclass(frozen=True)
class Suspect:
    task: str
    record: Record
    """One of the agreeing answers, with the item's id, question and gold."""
    models: tuple[str, ...]
    answers: int
    """How many cells gave that answer."""
    confidence: float | None
    """Their mean, where all have one."""
    worded: Callable[[Gold | Prediction], str]
    """Writes out this task's golds and predictions."""


def models_by_task(results: Sequence[Result]) -> dict[str, tuple[str, ...]]:
    """The models that have a score on each task."""
    models: dict[str, dict[str, None]] = defaultdict(dict)
    for result in results:
        if result.scored:
            models[result.task.name][result.cell.model] = None
    return {task: tuple(names) for task, names in models.items()}


def suspect_labels(results: Sequence[Result]) -> list[Suspect]:
    """The items that every model gets wrong alike, the surest first.

    Every model must give the answer, and no cell another. A reply with no answer takes no side.
    """
    models = models_by_task(results)
    by_item: dict[tuple[str, str, str], list[tuple[Result, Record]]] = defaultdict(list)
    for result in results:
        if len(models.get(result.task.name, ())) >= FEWEST_MODELS:
            for record in result.records:
                if record.status == "ok":
                    by_item[result.task.name, record.id, record.content].append((result, record))
    suspects = []
    for (task, _, _), answers in by_item.items():
        result, record = answers[0]
        unanimous = all(other.prediction == record.prediction for _, other in answers)
        from_all = {each.cell.model for each, _ in answers}.issuperset(models[task])
        if unanimous and from_all and result.task.answer.is_mistake(record):
            confidence = mean([other.confidence for _, other in answers])
            worded = result.task.answer.worded
            suspects.append(Suspect(task, record, models[task], len(answers), confidence, worded))
    return sorted(suspects, key=lambda suspect: -(suspect.confidence or 0))
