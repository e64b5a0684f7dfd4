"""The shapes in which one cell holds an item's options."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_lowercase
from typing import Any

from promptbench_sg.tasks.own.table import Row, cell_text, field_name, quote, structured, tidy

_TEXT_KEYS = ("text", "content", "option", "choice", "choices", "value", "answer")
_LETTER_KEYS = ("label", "key", "letter", "id")
_OWN_LETTER = re.compile(r"\(?([a-z]) ?[.):]\s*+|\(?(\d{1,2})(?:\)\s*+|[.:]\s++)", re.IGNORECASE)


@dataclass(frozen=True)
class Options:
    texts: list[str]
    """In the file's order."""
    keys: Sequence[str] = ()
    """The letter or digit that the file gives to each."""
    scores: dict[str, float] | None = None


def read_options(row: Row, field: str) -> Options:
    value = structured(row, field)
    if value is None:
        raise row.error(
            f'{quote(field)} must hold a list of options, like ["red", "blue"], or their scores, '
            'like {"red": 1, "blue": 0}.'
        )
    if isinstance(value, list):
        if value and all(isinstance(each, dict) for each in value):
            return _from_objects(value, row)
        return Options([_text(each, row) for each in value])
    if value and all(isinstance(each, list) for each in value.values()):  # the Hub's shape
        if len(set(map(len, value.values()))) > 1:
            raise row.error(f"the lists in {quote(field)} differ in length. Correct the row.")
        entries = zip(*value.values(), strict=True)
        return _from_objects([dict(zip(value, each, strict=True)) for each in entries], row)
    given = {key: each for key, each in value.items() if each is not None}
    if _are_lettered(given):
        return _keyed(list(given), list(given.values()), row)
    return _scored(list(value.items()), row)


def _are_lettered(options: dict[Any, Any]) -> bool:
    """{"A": "red"} and {"A": 12, "B": 15} are options under their letters, not scores."""
    keys, values = [str(key).lower() for key in options], options.values()
    if any(isinstance(each, str) for each in values):
        return all(len(key) < 4 for key in keys)
    are_numbers = all(isinstance(each, int | float) for each in values)
    in_order = keys == list(ascii_lowercase[: len(keys)])
    return are_numbers and in_order and not all(0 <= each <= 1 for each in values)


def _from_objects(objects: list[dict[str, Any]], row: Row) -> Options:
    named = [{field_name(str(key)): value for key, value in each.items()} for each in objects]

    def column(keys: Sequence[str]) -> list[Any]:
        found = (key for key in keys if all(key in each for each in named))
        return [each[key] for each in named] if (key := next(found, None)) else []

    texts, keys = column(_TEXT_KEYS), column(_LETTER_KEYS)
    if not texts:
        raise row.error('each option must be a text, or like {"label": "A", "text": "red"}.')
    if scores := column(("labels", "score", "correct", "is_correct")):
        return _scored(list(zip(texts, scores, strict=True)), row)
    return _keyed(keys, texts, row) if keys else Options([_text(each, row) for each in texts])


def _keyed(keys: Sequence[Any], texts: Sequence[Any], row: Row) -> Options:
    names = [_text(key, row).strip("().").casefold() for key in keys]
    if len(set(names)) < len(names):
        raise row.error("two options have the same letter. Correct the row.")
    pairs = list(zip(names, texts, strict=True))
    if all(len(name) == 1 for name in names):
        pairs.sort(key=lambda pair: pair[0])
    return Options([_text(text, row) for _, text in pairs], [name for name, _ in pairs])


def _scored(pairs: Sequence[tuple[Any, Any]], row: Row) -> Options:
    scores: dict[str, float] = {}
    for option, score in pairs:
        text = _text(option, row)
        if score is None or not text:  # Parquet gives each row the keys of all the others
            continue
        if not isinstance(score, int | float) or not -math.inf < score < math.inf:
            raise row.error(f"the score of the option {quote(text)} must be a number.")
        if scores.setdefault(text, score) != score:
            raise row.error(f"the option {quote(text)} has two scores. Remove one.")
    return Options(list(scores), scores=scores)


def _text(option: object, row: Row) -> str:
    if isinstance(option, list | dict | bytes):
        raise row.error("each option must be a text or a number.")
    return tidy(cell_text(option))


def without_letters(texts: Sequence[str]) -> Options | None:
    """["A) red", "B) blue"] as letters and texts. None unless all are lettered, in order."""
    marks = [_OWN_LETTER.match(text) for text in texts if text]
    keys = [(mark[1] or mark[2]).lower() for mark in marks if mark]
    digits = [str(number) for number in range(1, len(marks) + 1)]
    if len(marks) < 2 or keys not in (list(ascii_lowercase[: len(marks)]), digits):
        return None
    bare = [_OWN_LETTER.sub("", text, count=1) for text in texts]
    if sum(map(bool, bare)) < len(marks):  # the options are "(A)" and "(B)" themselves
        return None
    twice = without_letters(bare)  # "A)A)59"
    return Options(twice.texts if twice else bare, keys)
