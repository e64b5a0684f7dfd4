"""`pbsg show`: a run's items in the terminal, mistakes by default."""

from collections.abc import Iterator
from itertools import chain, islice, zip_longest

from promptbench_sg.core.errors import unknown
from promptbench_sg.core.messages import Request
from promptbench_sg.core.record import Record
from promptbench_sg.core.text import printable
from promptbench_sg.report.terminal.layout import console
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.run import Run


def print_items(
    run: Run, task: str | None, cell: str | None, only: str, limit: int, whole_prompt: bool
) -> None:
    results = [
        result for result in run.results if not task or task.lower() == result.task.name.lower()
    ]
    if task and not results:
        raise unknown("task in this run", task, {result.task.name for result in run.results})
    chosen = [result for result in results if cell in (None, result.cell.id, result.cell.model)]
    if cell and not chosen:
        raise unknown("cell", cell, {name for r in results for name in (r.cell.id, r.cell.model)})
    found = [[(each, r) for r in each.records if _matches(each, r, only)] for each in chosen]
    # A few of every task and cell, rather than only the first's.
    in_turn = filter(None, chain.from_iterable(zip_longest(*found)))
    out, shown = console(), 0
    for result, record in islice(in_turn, max(limit, 0)):
        shown += 1
        for text, style in _lines(result, record, whole_prompt):
            out.print(printable(text), style=style, soft_wrap=True)
    out.print(
        f"{shown:,} of {sum(map(len, found)):,} items ({only}). See --limit, --task and --only."
    )


def _matches(result: Result, record: Record, only: str) -> bool:
    if only == "failed":
        return record.status == "failed"
    if only == "all" or record.status != "ok":
        return True
    return only == "wrong" and result.task.answer.is_mistake(record)


def _lines(result: Result, record: Record, whole_prompt: bool) -> Iterator[tuple[str, str]]:
    cell = result.cell
    setting = f"{cell.model}, {cell.template}, {cell.shots}-shot [{cell.id}]"
    yield f"{result.task.name} item {record.id}: {setting}", "bold"
    if record.question and record.prefix and whole_prompt:
        request = Request(record.prefix, record.question.text, "generate")
        sent = request if record.shots_used is None else request.with_shots(record.shots_used)
        for message in sent.messages():
            if cell.form == "chat":
                yield f"--- {message['role']} ---", "dim"
            yield message["content"], ""
    elif record.question:
        yield record.question.text, ""
    if record.reply is not None:
        yield f"reply: {record.reply!r}", "cyan"
    if record.logprobs:
        scores = (
            f"{x} {'unseen' if p is None else format(p, '.2f')}" for x, p in record.logprobs.items()
        )
        yield f"log-probabilities: {', '.join(scores)}", "cyan"
    gold = " | ".join(record.gold) if isinstance(record.gold, tuple) else record.gold
    answer = (
        record.prediction if record.status == "ok" else f"none ({record.error or record.status})"
    )
    yield (
        f"prediction: {answer}    gold: {gold}\n",
        "green" if result.task.answer.correct(record) else "red",
    )
