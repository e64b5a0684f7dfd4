"""From a log to results: on a task of ours by our metrics, or on its own by the tool's scores."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from string import ascii_uppercase
from typing import Any

from promptbench_sg.core.answers import Number
from promptbench_sg.core.cell import Cell
from promptbench_sg.core.hashing import digest
from promptbench_sg.core.messages import Question
from promptbench_sg.core.quantities import as_quantity
from promptbench_sg.core.record import Prediction, Record
from promptbench_sg.core.task import Example, Kind, Task
from promptbench_sg.importing.imported import result_of
from promptbench_sg.importing.logs.labels import Pairs, labels_of_answers, labels_of_options
from promptbench_sg.importing.logs.log import Log, LoggedItem
from promptbench_sg.importing.logs.recognising import Recognised
from promptbench_sg.runs.result import Result
from promptbench_sg.scoring import readers
from promptbench_sg.scoring.ranking import deciding_shares
from promptbench_sg.scoring.top_tokens import label_logprobs
from promptbench_sg.tasks.own.gold.target import class_key

_UNREAD = {"length": "truncated", "refusal": "refused"}
_ANOTHER_TEXT = "(another text)"


def pairs_of(log: Log, found: Recognised) -> Pairs:
    return [(item, found.examples[item.id]) for item in log.items if item.id in found.examples]


def on_our_task(log: Log, cell: Cell, found: Recognised) -> list[Result] | None:
    """One for each epoch. None if the log's answers cannot be put in the task's terms."""
    task, pairs = found.material.task, pairs_of(log, found)
    if all(item.options for item, _ in pairs):
        if (labels := labels_of_options(task, pairs)) is None:
            return None
        outcomes = [_choice(item, own) for (item, _), own in zip(pairs, labels, strict=True)]
    elif task.labels and task.answer.is_one_choice:
        if (meanings := labels_of_answers(pairs)) is None:
            return None
        texts = {x.gold: item.targets[0].strip() for item, x in pairs if item.targets}
        choices = {label: texts.get(label, label) for label in task.labels}
        outcomes = [_class(item, x, task, meanings, choices) for item, x in pairs]
    else:
        outcomes = [_free_answer(item, example, task) for item, example in pairs]
    by_repeat: dict[int, dict[str, Mapping[str, Any]]] = defaultdict(dict)
    for (item, example), outcome in zip(pairs, outcomes, strict=True):
        by_repeat[item.repeat][example.id] = outcome
    return [
        _with_confidence(result_of(replace(cell, repeat=repeat), found.material, own, log.path))
        for repeat, own in by_repeat.items()
    ]


def on_its_own(log: Log, cell: Cell, name: str) -> list[Result]:
    """One for each epoch. Its items pair with those of other logs that have the same fields."""
    has_options = all(item.options for item in log.items)
    by_repeat: dict[int, list[Record]] = defaultdict(list)
    offered = set()
    for item in log.items:
        golds = item.targets or ("",)
        if has_options:
            offered.add(labels := _own_labels(item))
            golds = tuple(labels[at] for at in item.right) or golds
            outcome = _choice(item, labels)
            if item.logprobs and len(labels) == 1 and not item.credit:
                outcome["prediction"] = _ANOTHER_TEXT  # the text was not the model's likeliest
        else:
            outcome = _outcome(item, Question(item.prompt, {}), item.answer)
        if item.credit and outcome["status"] != "ok":  # as where several letters are right
            outcome |= {"status": "ok", "prediction": item.answer or ""}
        content = digest(item.fields, item.targets, length=16)
        record = Record(
            item.id,
            golds[0] if len(golds) == 1 else golds,
            group=item.id,
            cluster=content,
            content=content,
            fields={**item.fields, **(item.hidden or {})},
            credit=item.credit,
            **outcome,
        )
        by_repeat[item.repeat].append(record)
    task = _own_task(log, name, offered)
    return [
        _with_confidence(
            Result(replace(cell, repeat=n), task, log.split, _is_partial(log, records), records)
        )
        for n, records in by_repeat.items()
    ]


def _is_partial(log: Log, records: Sequence[Record]) -> bool:
    return log.size is None or len(records) < log.size


def _own_labels(item: LoggedItem) -> tuple[str, ...]:
    if item.are_lettered:
        return tuple(ascii_uppercase[: len(item.options)])
    seen: Counter[str] = Counter()
    labels = []
    for text in map(str.strip, item.options):
        seen[text] += 1
        labels.append(text if seen[text] == 1 else f"{text} ({seen[text]})")
    return tuple(labels)


def _own_task(log: Log, name: str, offered: set[tuple[str, ...]]) -> Task:
    labels: tuple[str, ...] = ()
    kind: Kind = ""
    if not offered:
        targets = (target for item in log.items for target in item.targets)
        kind = "text" if None in map(as_quantity, targets) else "exact_number"
    elif all(len(item.right) == 1 < len(item.options) for item in log.items) and (
        log.items[0].are_lettered or len(offered) == 1
    ):
        labels = max(offered, key=len)
    return Task(name, ("accuracy" if log.is_accuracy else "mean_score",), labels, kind=kind)


def _outcome(item: LoggedItem, question: Question, prediction: Prediction) -> dict[str, Any]:
    status = "ok" if prediction is not None else _UNREAD.get(item.stored.get("finish", ""))
    outcome = {**item.stored, "prefix": item.prefix, "question": question}
    if item.failed:
        return outcome | {"status": "failed"}
    outcome |= {"prediction": prediction, "status": status or "unparsed"}
    said = class_key(question.choices.get(str(prediction), ""))
    steps = [step for step in item.steps if said and class_key(step[0]) == said]
    if len(steps) == 1:  # otherwise it is not plain at which token the model answered
        outcome["logprobs"] = label_logprobs(steps, question.choices)[0]
    return outcome


def _choice(item: LoggedItem, labels: Sequence[str]) -> dict[str, Any]:
    words = dict(zip(labels, item.options, strict=True))
    question = Question(item.prompt, words)
    if item.are_lettered:
        question = Question(item.prompt, dict(zip(labels, ascii_uppercase, strict=False)), words)
    outcome = _outcome(item, question, None if item.chosen is None else labels[item.chosen])
    if item.logprobs:
        outcome["logprobs"] = dict(zip(labels, item.logprobs, strict=True))
    return outcome


def _class(
    item: LoggedItem,
    example: Example,
    task: Task,
    meanings: Mapping[str, str],
    choices: Mapping[str, str],
) -> dict[str, Any]:
    """Right and wrong are as the tool read them. `pbsg rescore` reads the replies our way."""
    question = Question(item.prompt, choices)
    prediction: Prediction = example.gold if item.credit == 1 else None
    if prediction is None and item.answer is not None:
        known = meanings.get(class_key(item.answer))
        prediction = known or task.answer.read(item.answer, question, readers)
        if item.credit is not None and prediction == example.gold:
            prediction = None
    return _outcome(item, question, prediction)


def _free_answer(item: LoggedItem, example: Example, task: Task) -> dict[str, Any]:
    question = Question(
        item.prompt, {x: x for x in task.answer.offered(example.labels or task.labels)}
    )
    prediction: Prediction = item.answer
    if item.answer is not None and (task.labels or isinstance(task.answer, Number)):
        prediction = task.answer.read(item.answer, question, readers)
    return _outcome(item, question, prediction)


def _with_confidence(result: Result) -> Result:
    records = [
        record.changed(confidence=shares[record.prediction])
        if len(shares) > 1 and isinstance(record.prediction, str) and record.prediction in shares
        else record
        for record, shares in zip(
            result.records, deciding_shares(result.records, result.cell), strict=True
        )
    ]
    return replace(result, records=records)
