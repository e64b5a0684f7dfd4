"""`pbsg show`: a run's items, classes and suspect labels in the terminal."""

import math
import textwrap
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from promptbench_sg.analysis.classes import ClassReport
from promptbench_sg.compare.suspects import Suspect
from promptbench_sg.core.record import Record
from promptbench_sg.core.text import counted, listed, printable, printable_line
from promptbench_sg.report.render.terminal import console, print_table
from promptbench_sg.report.table import Table, figure
from promptbench_sg.runs.result import Result
from promptbench_sg.runs.selection import Found

Lines = Iterator[tuple[str, str]]
"""(text, style)"""

_CHOICES_SHOWN = 3
_SHORT_REPLY = 70
_REPLY_WIDTH = 100
_REPLY_MARGIN = "  | "


def print_items(items: Sequence[Found], whole_prompt: bool, stating: Collection[str]) -> None:
    """Print each item with its answers.

    `stating` names the models whose scores are not log-probabilities of tokens.
    """
    _print(line for item in items for line in _item_lines(item, whole_prompt, stating))


def print_suspects(suspects: Sequence[Suspect]) -> None:
    _print(line for suspect in suspects for line in _suspect_lines(suspect))


def print_classes(result: Result, report: ClassReport, most_pairs: int) -> None:
    rows = [
        [
            each.label,
            *(f"{count:,}" for count in (each.n, each.predicted, each.unanswered)),
            *(figure(x, 2) for x in (each.precision, each.recall, each.f1)),
        ]
        for each in report.classes
    ]
    header = ["class", ">items", ">predicted", ">no answer", ">precision", ">recall", ">f1"]
    partial = " (partial)" if result.lacks_items else ""
    print_table(Table.of_texts(header, rows, f"{result.task.name}{partial}: {_setting(result)}"))
    if pairs := report.confusions[:most_pairs]:
        print_table(
            Table.of_texts(
                ["gold", "taken for", ">items", ">of that class"],
                [[p.gold, p.prediction, f"{p.count:,}", f"{p.share:.0f}%"] for p in pairs],
                f"Most confused: {len(pairs):,} of {counted(len(report.confusions), 'pair')}",
            )
        )


def _print(lines: Iterable[tuple[str, str]]) -> None:
    out = console()
    for text, style in lines:
        out.print(printable(text), style=style, soft_wrap=True)


def _setting(result: Result) -> str:
    cell = result.cell
    parts = filter(None, [cell.model, cell.template, cell.shots_in_words, cell.input])
    return printable_line(f"{', '.join(parts)} [{cell.id}]")


def _item_lines(item: Found, whole_prompt: bool, stating: Collection[str]) -> Lines:
    change = f" ({item.change})" if item.change else ""
    yield f"{item.result.task.name} item {item.record.id}{change}: {_setting(item.result)}", "bold"
    if whole_prompt and item.record.prefix:
        yield from _message_lines(item)
    else:
        yield from _question_lines(item.record)
    yield from _answer_lines(item, stating)
    if item.before:
        yield f"against {_setting(item.before.result)}", "dim"
        yield from _answer_lines(item.before, stating)
    yield "", ""


def _suspect_lines(suspect: Suspect) -> Lines:
    record = suspect.record
    yield f"{suspect.task} item {record.id}", "bold"
    yield from _question_lines(record)
    said = f"{listed(suspect.models)} say: {suspect.worded(record.prediction)}"
    yield f"{said}    gold: {suspect.worded(record.gold)}\n", "yellow"


def _message_lines(item: Found) -> Lines:
    sent = item.record.sent()
    for message in sent.messages() if sent else ():
        if item.result.cell.form == "chat":
            yield f"--- {message['role']} ---", "dim"
        yield message["content"], ""


def _question_lines(record: Record) -> Lines:
    if record.question:
        yield record.question.text, ""
    else:  # predictions made elsewhere
        yield from ((f"{name}: {value}", "") for name, value in (record.fields or {}).items())


def _answer_lines(item: Found, stating: Collection[str]) -> Lines:
    record = item.record
    if record.reasoning:
        yield _reply(record.reasoning, "reasoning"), "dim"
    if record.reply is not None:
        yield _reply(record.reply), "cyan"
    if record.votes:
        yield f"votes: {', '.join(f'{x} {count}' for x, count in record.votes.items())}", "cyan"
    if record.logprobs:
        stated = item.result.cell.model in stating
        name = "logs of the endpoint's own probabilities" if stated else "log-probabilities"
        yield f"{name}: {_likeliest(record.logprobs)}", "cyan"
    worded = item.result.task.answer.worded
    unread = f"none ({record.error or record.status})"
    answer = worded(record.prediction) if record.status == "ok" else unread
    style = "red" if item.is_wrong else "green"
    sure = "" if record.confidence is None else f"    confidence: {record.confidence:.3f}"
    yield f"prediction: {answer}    gold: {worded(record.gold)}{sure}", style


def _likeliest(logprobs: Mapping[str, float | None]) -> str:
    order = sorted(logprobs.items(), key=lambda each: math.inf if each[1] is None else -each[1])
    shown = [
        f"{x} {'unseen' if p is None else format(p, '.2f')}" for x, p in order[:_CHOICES_SHOWN]
    ]
    more = len(order) - len(shown)
    return ", ".join(shown) + (f", and {more:,} less likely" if more else "")


def _reply(text: str, name: str = "reply") -> str:
    """A short one is quoted, so that its spaces show. A margin sets a long one off from ours."""
    if len(text) <= _SHORT_REPLY and "\n" not in text.strip():
        return f"{name}: {text!r}"
    width = min(console().width, _REPLY_WIDTH) - len(_REPLY_MARGIN)
    lines = printable(text.replace("\r\n", "\n")).split("\n")
    wrapped = (part for line in lines for part in textwrap.wrap(line, max(width, 20)) or [""])
    return "\n".join([f"{name}:", *((_REPLY_MARGIN + part).rstrip() for part in wrapped)])
