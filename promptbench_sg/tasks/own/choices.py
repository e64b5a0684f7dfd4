"""Targets whose options vary by item."""

import json
import math
from collections.abc import Sequence
from string import ascii_lowercase
from typing import Any

from promptbench_sg.tasks.own.settings import Settings
from promptbench_sg.tasks.own.table import (
    Row,
    cell_text,
    field_name,
    listing,
    quote,
    tidy,
    typed_cell,
)
from promptbench_sg.tasks.own.target import Answer, Target, class_key

_LETTERS = {letter: position for position, letter in enumerate(ascii_lowercase)}


def option_columns(column: str, settings: Settings) -> Target:
    """A column for each option, as in MMLU. The columns' names are the labels."""
    labels = settings.choice_columns
    fields = [field_name(label) for label in labels]

    def answer(row: Row) -> Answer:
        texts = [row.text(field) for field in fields]
        options = _at_least_two({k: v for k, v in zip(labels, texts, strict=True) if v}, row)
        position = _gold_position(row, column, texts, fields, settings)
        return Answer(None if position is None else labels[position], options)

    return Target(answer, ("accuracy", "f1", "mcc", "em"), labels)


def option_lists(rows: Sequence[Row], column: str, settings: Settings) -> Target:
    """One column with a list of options, or with their scores. The texts are the labels."""
    field = field_name(settings.choice_columns[0])

    def answer(row: Row) -> Answer:
        listed = _options_in(row, field)
        scores = _scores(listed, row) if isinstance(listed, dict) else None
        # BIG-bench lists the best option first, so the file's order gives the gold away.
        texts = [_option_text(each, row) for each in listed] if scores is None else sorted(scores)
        options = _at_least_two({text: text for text in texts if text}, row)
        if scores is None or row.text(column):
            in_file_order = texts if scores is None else list(scores)
            position = _gold_position(row, column, in_file_order, (), settings)
            return Answer(None if position is None else in_file_order[position], options)
        top = max(scores.values())
        best = tuple(text for text in options if scores[text] == top)
        if len(best) == len(options) and top <= 0:
            return Answer(None, options)
        return Answer(best[0] if len(best) == 1 else best, options)

    # Some BIG-bench tasks spell the answer out in `target`, or explain it in `comment`.
    hidden = (field, "target", "comment") if has_scores(rows, settings) else ()
    return Target(answer, ("accuracy", "em"), hidden=hidden)


def has_scores(rows: Sequence[Row], settings: Settings) -> bool:
    """Whether the options come with scores, so that no label column is needed."""
    if not isinstance(settings.choices, str):
        return False
    field = field_name(settings.choices)
    return any(isinstance(_options_in(row, field), dict) for row in rows)


def _options_in(row: Row, field: str) -> list[Any] | dict[Any, Any]:
    value = row.cells[field]
    if isinstance(value, str):  # a CSV file or a sheet holds them as JSON
        try:
            value = typed_cell(json.loads(value), f"{row.source} {row.number}")
        except (ValueError, RecursionError):
            value = None
    if not isinstance(value, list | dict):
        raise row.error(
            f'{quote(field)} must hold a list of options, like ["red", "blue"], or their scores, '
            'like {"red": 1, "blue": 0}.'
        )
    return value


def _option_text(option: object, row: Row) -> str:
    if isinstance(option, list | dict | bytes):
        raise row.error("each option must be a text or a number.")
    return tidy(cell_text(option))


def _scores(listed: dict[Any, Any], row: Row) -> dict[str, float]:
    scores: dict[str, float] = {}
    for option, score in listed.items():
        text = _option_text(option, row)
        if score is None or not text:  # Parquet gives each row the keys of all the others
            continue
        if not isinstance(score, int | float) or not -math.inf < score < math.inf:
            raise row.error(f"the score of the option {quote(text)} must be a number.")
        if scores.setdefault(text, score) != score:
            raise row.error(f"the option {quote(text)} has two scores. Remove one.")
    return scores


def _at_least_two(options: dict[str, str], row: Row) -> dict[str, str]:
    if len(options) < 2:
        raise row.error("an item needs at least two options. Add them, or remove the row.")
    return options


def _gold_position(
    row: Row, column: str, texts: list[str], fields: Sequence[str], settings: Settings
) -> int | None:
    gold = row.text(column)
    if not gold:
        return None
    readings = _readings(gold, texts, fields, settings)
    if not readings:
        is_number = class_key(gold).isdecimal() and settings.first_index is None
        fix = (
            "If it counts the options, set `first_index` to 0 or 1."
            if is_number
            else "Give an option's letter or its text."
        )
        raise row.error(f"the answer {quote(gold)} is not one of {listing(texts)}. {fix}")
    agreed = sorted(set.intersection(*readings.values()))
    # In a list, equal texts are one label. In columns, they are two.
    if len({position if fields else texts[position] for position in agreed}) != 1:
        meanings = " or ".join(
            f"option {position + 1} (by its {way})"
            for way, positions in readings.items()
            for position in sorted(positions)[:5]
        )
        raise row.error(
            f"the answer {quote(gold)} could mean {meanings}. Correct the row, or set `label_is` "
            'to "letter", "text" or "column".'
        )
    if not texts[agreed[0]]:
        raise row.error(f"the answer {quote(gold)} names an empty option. Fill it in.")
    return agreed[0]


def _readings(
    gold: str, texts: list[str], fields: Sequence[str], settings: Settings
) -> dict[str, set[int]]:
    """Each way in which the gold names an option -> the positions that it names."""
    key = class_key(gold)
    positions = range(len(texts))
    if settings.first_index is not None and key.isdecimal():
        ways = {"number": {each for each in positions if key == str(each + settings.first_index)}}
    else:
        name = field_name(key)
        ways = {
            "column": {each for each, field in enumerate(fields) if field == name},
            "letter": {each for each in positions if each == _LETTERS.get(key.strip("()."))},
            "text": {each for each in positions if texts[each] == gold}
            or {each for each in positions if class_key(texts[each]) == key},
        }
        if settings.label_is:
            ways = {settings.label_is: ways[settings.label_is]}
    return {way: found for way, found in ways.items() if found}
