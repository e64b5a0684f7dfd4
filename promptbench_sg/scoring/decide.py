"""From stored responses to predictions. No model is involved, so it can be redone for free."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from promptbench_sg.core.answers import Answer
from promptbench_sg.core.cell import Cell
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.messages import Question, Response
from promptbench_sg.core.record import Prediction, Record, Status
from promptbench_sg.core.task import Task
from promptbench_sg.scoring import parsing, readers
from promptbench_sg.scoring.ranking import rank_all
from promptbench_sg.scoring.top_tokens import label_logprobs

_FEW_TIES = 0.05

Parser = Callable[[str, Mapping[str, str]], str | float | None]
"""(the reply; label -> its text) -> a choice's text, a label, a number, or None for no answer."""


def evidence(response: Response, question: Question, cell: Cell) -> dict[str, Any]:
    """The fields of a record that come from its response."""
    fields: dict[str, Any] = {"reply": response.text, "finish": response.finish}
    fields["reasoning"] = response.reasoning
    if cell.scoring == "generate":
        return fields
    if response.logprobs is None:
        fields["logprobs"], certain = label_logprobs(response.steps or (), question.choices)
        if not certain:
            fields["error"] = "The top tokens do not tell the choices apart"
    else:
        fields["logprobs"] = dict(zip(question.choices, response.logprobs, strict=True))
    if response.token_counts:
        fields["token_counts"] = dict(zip(question.choices, response.token_counts, strict=True))
    return fields


def decide(
    records: Sequence[Record], task: Task, cell: Cell, parser: Parser | None = None
) -> list[Record]:
    if cell.scoring == "logit":
        return rank_all(records, task.answer, cell)
    reader = _Reader(task.answer)
    return [_read(record, task.name, reader, parser) for record in records]


def is_judged_otherwise(records: Sequence[Record], task: Task, cell: Cell) -> bool:
    """Whether another tool scored them by more than their match with the gold.

    It may have run tests or asked a grader. Our own reading would then give a number that means
    nothing.
    """
    judged = [record for record in records if record.credit is not None]
    if not judged:
        return False
    if task.metrics != ("accuracy",) or any(record.credit not in (0, 1) for record in judged):
        return True
    if cell.scoring == "logit":
        ours = map(task.answer.correct, rank_all(judged, task.answer, cell))
        differing = sum(x != record.credit for x, record in zip(ours, judged, strict=True))
        return differing > _FEW_TIES * len(judged) or any(len(r.logprobs or ()) < 2 for r in judged)
    right = [record for record in judged if record.credit]
    return sum(map(_says_its_gold, right)) < len(right) / 2


def _says_its_gold(record: Record) -> bool:
    golds = record.gold if isinstance(record.gold, tuple) else [str(record.gold)]
    said = f"{record.prediction} {record.reply}".casefold()
    return any(gold.strip() and gold.strip().casefold() in said for gold in golds)


class _Reader:
    """Reads a reply once for all the items that share a template's choices."""

    def __init__(self, answer: Answer) -> None:
        self.answer = answer
        self._known: dict[object, Prediction] = {}

    def read(self, said: str, question: Question, cut: bool) -> Prediction:
        if not self.answer.is_one_choice:  # the question's own words then matter too
            return self.answer.read(said, question, readers, cut)
        # The records outlive this reader, so no id is used twice.
        key = said, cut, id(question.choices), id(question.aliases)
        if key not in self._known:
            self._known[key] = self.answer.read(said, question, readers, cut)
        return self._known[key]


def _read(record: Record, task: str, reader: _Reader, parser: Parser | None) -> Record:
    if record.status in ("failed", "too_long") or record.question is None:
        return record
    answer, reply, prediction = reader.answer, record.reply or "", None
    said = parsing.without_echo(reply, record.prefix, record.question.text)
    if answer.may_be_the_question and record.finish != "length" and not any(map(str.isalnum, said)):
        said = reply
    error = None
    if parser:
        given = _apply(parser, f"{task} item {record.id}", reply, record.question)
        if given is not None:
            prediction = answer.read_extracted(given, record.question, readers)
        if given is not None and prediction is None:
            error = f"the parser gave {given[:60]!r}"
    elif record.finish != "refusal":
        prediction = reader.read(said, record.question, cut=record.finish == "length")
    status: Status
    if prediction is not None:
        status = "ok"
    elif record.finish == "refusal" or parsing.is_refusal(said):
        status = "refused"
    else:
        status = "truncated" if record.finish == "length" else "unparsed"
    if record.confidence is not None and prediction != record.prediction:
        record = record.changed(confidence=None)
    return record.changed(prediction=prediction, status=status, error=error, extracted_by=None)


def _apply(parser: Parser, item: str, reply: str, question: Question) -> str | None:
    try:
        found = parser(reply, question.choices)
    except Exception as error:
        raise InputError(f"The parser failed on {item}: {error!r}") from error
    if found is None:
        return None
    return str(found).lower() if isinstance(found, bool) else str(found)
