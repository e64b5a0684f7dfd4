"""Fields inside objects, which a task file names with dots: `question.choices`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from promptbench_sg.core.errors import InputError
from promptbench_sg.tasks.own.table import Row, Table, field_name, quote, typed_cell

_ABSENT = object()


def parent_of(name: str, table: Table) -> str:
    """The column whose objects hold `name`. Empty if it is a column itself, or is nowhere."""
    first, *steps = map(field_name, name.split("."))
    if not steps or field_name(name) in table.fields or first not in table.fields:
        return ""
    return first if any(_get(row.cells[first], steps) is not _ABSENT for row in table.rows) else ""


def take_out(table: Table, name: str) -> Table:
    """The table with a nested value as a column: `question.choices` becomes `question_choices`."""
    if not (parent := parent_of(name, table)):
        return table
    field, steps = field_name(name), list(map(field_name, name.split(".")[1:]))
    rows = []
    for row in table.rows:
        found = _get(row.cells[parent], steps)
        if row.cells[parent] == [] and not steps[0].isdecimal():
            found = []  # no answers, rather than no label
        row = row.with_cell(field, "" if found is _ABSENT else _cell(found, row))
        row.cells[parent] = _without(row.cells[parent], steps)
        rows.append(row)
    return replace(table, fields=(*table.fields, field), rows=rows)


def spread(table: Table, parent: str) -> Table:
    """Gives what remains in a column's objects columns of its own, so that a prompt can show it."""
    inner = [dict(_leaves(row.cells[parent], parent)) for row in table.rows]
    empty = dict.fromkeys((field for leaves in inner for field in leaves if field != parent), "")
    if taken := [field for field in empty if field in table.fields]:
        raise InputError(
            f"A key inside {quote(parent)} and a column would both be the field "
            f"{quote(taken[0])}. Rename one."
        )
    rows = [
        replace(row, cells=empty | {k: _cell(v, row) for k, v in leaves.items()} | row.cells)
        for row, leaves in zip(table.rows, inner, strict=True)
    ]
    at = table.fields.index(parent) + 1
    return replace(table, fields=(*table.fields[:at], *empty, *table.fields[at:]), rows=rows)


def _cell(value: Any, row: Row) -> Any:
    return typed_cell(value, f"{row.source} {row.number}")


def _leaves(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    if not isinstance(value, dict):
        yield name, value
        return
    for key, inner in value.items():
        yield from _leaves(inner, f"{name}_{field_name(str(key))}")


def _key(keys: Iterable[Any], step: str) -> Any:
    return next((key for key in keys if field_name(str(key)) == step), _ABSENT)


def _get(value: Any, steps: Sequence[str]) -> Any:
    """The value at these steps. In a list, a number picks one entry, and a key is read in each."""
    if not steps:
        return value
    if isinstance(value, dict):
        return _get(value.get(_key(value, steps[0]), _ABSENT), steps[1:])
    if not isinstance(value, list):
        return _ABSENT
    if steps[0].isdecimal():
        return _get(value[int(steps[0])], steps[1:]) if int(steps[0]) < len(value) else _ABSENT
    found = [each for entry in value if (each := _get(entry, steps)) is not _ABSENT]
    return found or _ABSENT


def _without(value: Any, steps: Sequence[str]) -> Any:
    if isinstance(value, list) and not steps[0].isdecimal():
        return [_without(entry, steps) for entry in value]
    if not isinstance(value, list | dict):
        return value
    entries = value if isinstance(value, dict) else dict(enumerate(value))
    key = _key(entries, steps[0])
    kept = {
        each: _without(inner, steps[1:]) if each == key else inner
        for each, inner in entries.items()
        if each != key or len(steps) > 1
    }
    return kept if isinstance(value, dict) else list(kept.values())
