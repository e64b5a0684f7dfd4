"""Saying a task's own golds back to the reader, before anything is spent.

If a model that answered with the gold would not be scored right, no score could be trusted. This
finds that out whatever the cause: an odd gold, a template's choices, or a fault in the reader.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from promptbench_sg.core.answers import Answer, Number
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.messages import Question
from promptbench_sg.core.open_answers import Formula, Text
from promptbench_sg.core.quantities import as_number, as_quantity, with_plain_numbers
from promptbench_sg.core.record import Record
from promptbench_sg.core.short_answers import ARTICLES, caseless, tokens
from promptbench_sg.core.task import Example
from promptbench_sg.planning.material import Item, Material
from promptbench_sg.prompting.vary import Variant
from promptbench_sg.scoring import readers

_WORDINGS = ("{}", "{}.", "The answer is {}.")
_GOLDS_SAID, _GOLDS_COMPARED = 200, 2_000
_MERE_PUNCTUATION = re.escape(".,;:!?'\"“”‘’«»()[]$€£%/_–—-。、")
_NOTABLE_SHARE = 0.02
"""Of the different golds. Among thousands, two may well differ as "IT" and "It" do."""


def check_read_back(material: Material, template: str) -> None:
    task, answer = material.task, material.task.answer
    if isinstance(answer, Formula):
        from promptbench_sg.core.formulas import check_library

        check_library()
    if task.suite and not (template.endswith(".jinja") and answer.same_choices_throughout):
        return  # a benchmark's golds and shipped prompts are the same in every run
    prompter = material.prompter(template, Variant())
    wordings = _WORDINGS[:1] if material.experiment.constrain else _WORDINGS
    misread = {}
    for example in _sample(material.items):
        rendered = prompter.render(example)
        question = rendered.question
        shown = answer.shown_in_shot(example.gold, question.choices, rendered.declares_choices)
        if shown and (fault := _fault(shown.strip(), wordings, example, question, answer)):
            misread[shown] = fault
    if misread:
        fault, cure = next(iter(misread.values())), _cure(list(misread), answer)
        raise InputError(f"{task.name}: a model that gave the gold would be wrong. {fault} {cure}")
    if isinstance(answer, Text) and not isinstance(answer, Formula):
        _check_told_apart(material, answer)


def _sample(items: Sequence[Item]) -> list[Example]:
    """Items with different golds. One of each shape comes first, to take in the odd ones."""
    by_gold = {x.example.gold: x.example for x in reversed(items) if x.example.gold is not None}
    by_shape = {
        re.sub(r"\d+", "0", re.sub(r"[^\W\d]+(?: [^\W\d]+)*", "a", str(gold))): gold
        for gold in by_gold
    }
    golds = list(dict.fromkeys([*by_shape.values(), *by_gold]))
    return [by_gold[gold] for gold in golds[:_GOLDS_SAID]]


def _fault(
    shown: str, wordings: Sequence[str], example: Example, question: Question, answer: Answer
) -> str:
    for wording in wordings:
        reply = wording.format(shown)
        reply = reply[:-1] if wording != "{}" and shown.endswith(".") else reply
        read = answer.read(reply, question, readers)
        record = Record(example.id, example.gold, read, "ok", reply, fields=example.fields)
        if read is None or (answer.is_mistake(record) and not isinstance(answer, Number)):
            outcome = "has no answer" if read is None else f"is read as {answer.worded(read)!r}"
            return f"For item {example.id}, the reply {reply!r:.200} {outcome}."
    return ""


def _cure(golds: Sequence[str], answer: Answer) -> str:
    if isinstance(answer, Text):
        return (
            "Correct such golds, or leave their items unscored with a task file's "
            f"missing = {json.dumps(golds, ensure_ascii=False)}."
        )
    return (
        "A reply cannot tell all the choices apart. Rename the labels, or give them other texts "
        "with `choices` in a template."
    )


def _check_told_apart(material: Material, answer: Text) -> None:
    firsts = (x.example.gold for x in material.items[:_GOLDS_COMPARED] if x.example.gold)
    golds = dict.fromkeys(str(answer.shown_in_shot(gold, {}, False)) for gold in firsts)
    merged = list(_merged(list(golds), answer))
    if merged and 2 * len(merged) >= _NOTABLE_SHARE * len(golds):
        raise InputError(
            f"{material.task.name}: the different golds {merged[0][0]!r} and {merged[0][1]!r} "
            "would count as one answer, since case, punctuation and leading zeros are ignored. If "
            "they are one, write them alike. If not, make each item a choice among options, with "
            "`choices` in a task file."
        )


def _merged(golds: Sequence[str], answer: Text) -> Iterator[tuple[str, str]]:
    """Pairs that are scored as equal, although they differ in more than their spelling."""
    alike = defaultdict(list)
    for gold in golds:
        alike[tokens(gold) if as_quantity(gold) is None else as_quantity(gold)].append(gold)
    for first, *others in alike.values():
        for other in others:
            differ = _essence(first) != _essence(other) or _are_two_symbols(first, other)
            if differ and answer.same(first, other):
                yield first, other


def _are_two_symbols(one: str, other: str) -> bool:
    """Whether case alone gives them two meanings, as with CO and Co but not UK and uk."""
    are_short = all(re.fullmatch("[A-Z][A-Za-z]", each) for each in (one, other))
    return are_short and one.lower() not in ("no", "ok")


def _essence(gold: str) -> object:
    """What no mere way of writing changes. It is worked out apart from the scoring, to check it."""
    if as_quantity(gold) is not None:
        return re.findall(r"^0+(?=\d)", gold)  # 007 is a code, and not the number 7
    text = re.sub(r"(?<=\d),(?=\d{3})|(?<=[^\W\d])\.", "", with_plain_numbers(gold))
    words = re.findall(rf"\d+(?:\.\d+)?|[^\W\d_]+|[^\s{_MERE_PUNCTUATION}]", text)
    values = (as_number(word) for word in words)
    plain = (caseless(x) if n is None else str(n) for x, n in zip(words, values, strict=True))
    return "".join(word for word in plain if word not in ARTICLES)
