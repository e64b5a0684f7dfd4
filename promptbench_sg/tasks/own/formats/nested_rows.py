"""Rows that stand in lists inside other lists, as SQuAD's questions do in their paragraphs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from promptbench_sg.core.errors import unknown
from promptbench_sg.core.task import label_key
from promptbench_sg.tasks.own.limits import check_shape
from promptbench_sg.tasks.own.table import Hints, field_name

_SQUAD = (("paragraphs", "qas"), ("qas",))
_VALUES_TRIED = 2


def steps_down(values: Sequence[Any], wanted: str, hints: Hints) -> Sequence[str]:
    """The keys that lead from these values to the rows. None, if they are the rows."""
    first = [each for each in values[:_VALUES_TRIED] if isinstance(each, dict)]
    if wanted:
        steps = wanted.split(".")
        return steps if any(_rows_in(each, steps[0]) for each in first) else ()
    if any(hints.label == field_name(str(key)) for each in first for key in each):
        return ()
    return next((steps for steps in _SQUAD if _lead_to_rows(first, steps)), ())


def rows_inside(values: Sequence[Any], steps: Sequence[str], path: Path) -> list[tuple[int, Any]]:
    """Each row after the number of what it is nested in, and with that one's other keys."""
    rows: list[tuple[int, Any]] = []
    for step in steps:
        rows = [(number, row) for number, x in enumerate(values) for row in _rows_in(x, step)]
        if not rows:
            keys = values[0] if values and isinstance(values[0], dict) else {}
            known = [key for key in keys if _rows_in(keys, key)]
            raise unknown("list of rows", step, known, str(path))
        check_shape(path, len(rows), len(rows[0][1]))
        values = [row for _, row in rows]
    return rows


def _lead_to_rows(values: Sequence[Any], steps: Sequence[str]) -> bool:
    for step in steps:
        values = [row for value in values[:_VALUES_TRIED] for row in _rows_in(value, step)]
    return bool(values)


def _rows_in(value: Any, key: str) -> list[dict[str, Any]]:
    """The objects listed under a key, each with the keys beside that one which it lacks."""
    if not isinstance(value, dict):
        return []
    around = {name: each for name, each in value.items() if label_key(name) != label_key(key)}
    rows = next((each for name, each in value.items() if name not in around), None)
    return [around | row for row in rows if isinstance(row, dict)] if isinstance(rows, list) else []
