"""Cells that hold several labels or answers."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from promptbench_sg.tasks.own.gold.target import class_key
from promptbench_sg.tasks.own.table import Row, cell_text, field_name, quote, structured, tidy

_SEPARATORS = ("|", ";", ",", "\n")
_ALSO_INSIDE_NAMES = ("+", "/", " ")
_VALUES_TRIED, _LONGEST_LIST = 3_000, 300
_MARKS_AS_TEXT = {"1": 1, "1.0": 1, "true": 1, "0": 0, "0.0": 0, "false": 0}
_BRACKETED = re.compile(r"""\[\s*(?:["'].*["']|\d[\d\s,]*+)?\s*\]""", re.DOTALL)


def looks_like_lists(cells: Sequence[str]) -> str:
    """One of a column's different values that is a list. It is empty if there is none."""
    if all(map(_BRACKETED.fullmatch, cells)):
        return max(cells, key=len, default="")
    short = [cell for cell in cells[:_VALUES_TRIED] if len(cell) <= _LONGEST_LIST]
    found = (_list_with(separator, short) for separator in (*_SEPARATORS, *_ALSO_INSIDE_NAMES))
    return next(filter(None, found), "")


def _list_with(separator: str, cells: Sequence[str]) -> str:
    """A cell that is a list with this separator, whose parts also occur alone or at other places.

    That is not so of "Yes, definitely", or of "very good".
    """
    parts = {cell: list(filter(None, map(class_key, cell.split(separator)))) for cell in cells}
    places = defaultdict(set)
    for each in parts.values():
        for place, part in enumerate(each):
            places[part].add(place if len(each) > 1 else "alone")
    common = separator in _SEPARATORS
    labels = {part for part, at in places.items() if "alone" in at or (common and len(at) > 1)}
    several = [cell for cell, each in parts.items() if len(each) > 1]
    lists = [cell for cell in several if labels.issuperset(parts[cell])]
    if common:
        return lists[0] if lists and len(lists) * 3 >= len(several) else ""
    return lists[0] if len(lists) > 1 and len(lists) * 2 > len(several) else ""


def find_separator(cells: Sequence[str]) -> str:
    """The separator in a column that is known to hold lists of labels."""
    plain = [cell for cell in cells if not cell.startswith(("[", "{"))]
    tried = [cell for cell in plain[:_VALUES_TRIED] if len(cell) <= _LONGEST_LIST]
    used = [each for each in _SEPARATORS if any(each in cell for cell in plain)]
    if used:
        return next((each for each in used if _list_with(each, tried)), used[0])
    if all(re.fullmatch(r"[\d ]*+", cell) for cell in plain):
        return " "
    return next((each for each in _ALSO_INSIDE_NAMES if _list_with(each, tried)), ",")


def flags(row: Row, field: str) -> dict[str, bool] | None:
    """A cell that maps each label to whether it applies, as {"bread": 1, "eggs": 0} does."""
    found = structured(row, field)
    if not isinstance(found, dict):
        return None
    marks = {tidy(str(label)): mark for label, mark in found.items() if mark is not None}
    if len(marks) > 1:
        marks = {
            x: _MARKS_AS_TEXT.get(str(mark).strip().lower(), mark) for x, mark in marks.items()
        }
    if not all(isinstance(mark, int | float) for mark in marks.values()):
        return None
    if odd := [label for label, mark in marks.items() if mark not in (0, 1)]:
        raise row.error(
            f"{quote(field)} gives {quote(odd[0])} the value {marks[odd[0]]}. In a map of labels, "
            "each is 0 or 1. To score that key as a rating, pass "
            f"--label {field}.{field_name(odd[0])} --answer number."
        )
    return {label: bool(mark) for label, mark in marks.items()}


def entries(row: Row, field: str, separator: str) -> list[str] | None:
    """The labels in a cell. An empty cell gives None, which is not the empty list."""
    listed: Any = structured(row, field)
    if isinstance(listed, dict):
        listed = listed.get("text", listed)  # as SQuAD has its answers
    if listed is None:
        text = row.text(field)
        if not text:
            return None
        if separator and _BRACKETED.fullmatch(text):  # numpy's [4 27]
            listed = re.split(r"[\s,]+", text[1:-1])
        else:
            listed = text.split(separator) if separator else [text]
    if isinstance(listed, dict):
        raise row.error(
            f"{quote(field)} holds an object. Name the key inside it with a dot, as in "
            f"--label {field}.{field_name(str(next(iter(listed), 'KEY')))}."
        )
    values = listed if isinstance(listed, list) else [listed]
    values = [each.get("text", each) if isinstance(each, dict) else each for each in values]
    if any(isinstance(each, list | dict | bytes) for each in values):
        raise row.error(f"each entry of {quote(field)} must be a text or a number.")
    return list(filter(None, (tidy(cell_text(each)) for each in values)))
