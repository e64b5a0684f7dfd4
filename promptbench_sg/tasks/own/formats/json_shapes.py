"""The ways in which lists and objects can hold a table."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from promptbench_sg.core.errors import InputError, unknown
from promptbench_sg.core.task import label_key
from promptbench_sg.core.text import counted
from promptbench_sg.tasks.own.formats.nested_rows import rows_inside, steps_down
from promptbench_sg.tasks.own.table import (
    Hints,
    Table,
    cell_text,
    field_name,
    from_records,
    listing,
    name_the_columns,
)


def from_document(document: list[Any] | dict[str, Any], hints: Hints, path: Path) -> Table:
    source = f"{path}, item"
    rows, inside = _follow(document, hints.rows, path)
    if isinstance(rows, list):
        steps = steps_down(rows, inside, hints)
        if steps or (inside and rows is not document):
            return from_nested(rows, steps or inside.split("."), hints, path)
        return from_rows(enumerate(rows, 1), hints, source)
    if _is_by_column(rows, hints):
        return _from_columns(rows, hints, source)
    if {"columns", "data"} <= rows.keys() and _holds_rows(rows["data"]):  # pandas' "split"
        if isinstance(rows["columns"], list) and not hints.columns:
            hints = replace(hints, columns=tuple(map(cell_text, rows["columns"])))
        return from_rows(enumerate(rows["data"], 1), hints, source)
    inner = [key for key, value in rows.items() if _holds_rows(value)]
    if _is_keyed(rows) and (not inner or _names_a_column(next(iter(rows.values())), hints)):
        return from_records(enumerate(rows.values(), 1), hints, source, keys=list(rows))
    # Rows as objects come first: beside them, a list of lists is something else.
    inner = [key for key in inner if _holds_objects(rows[key])] or inner
    if not inner:
        raise InputError(f"{path} has no list of rows. Save it as a list of objects, one a row.")
    if len(inner) > 1:
        raise InputError(
            f"{path} has several lists of rows: {listing(inner)}. Name one with `rows` in a "
            "task file."
        )
    return from_document(rows[inner[0]], replace(hints, rows=""), path)


def from_nested(values: Sequence[Any], steps: Sequence[str], hints: Hints, path: Path) -> Table:
    found = rows_inside(values, steps, path)
    table = from_rows(enumerate((row for _, row in found), 1), hints, f"{path}, item")
    rows = [replace(row, within=f"{steps[-1]} {found[row.number - 1][0]}") for row in table.rows]
    return replace(table, rows=rows)


def from_rows(values: Iterable[tuple[int, Any]], hints: Hints, source: str) -> Table:
    """The table of some JSON rows.

    Each row is an object, or an array in the order of `columns` or of a first row of names.
    """

    def records() -> Iterator[tuple[int, Mapping[str, Any]]]:
        columns: Sequence[str] = hints.columns
        for position, (number, value) in enumerate(values):
            if isinstance(value, Mapping):
                yield number, value
            elif len(columns) == 1 and _is_lone_cell(value, hints):
                yield number, {columns[0]: value}
            elif not isinstance(value, list | tuple):
                raise InputError(
                    f'{source} {number}: a row must be an object, like {{"text": "...", '
                    '"label": "..."}, or an array.'
                )
            elif position == 0 and _is_header(value, hints):
                columns = columns or value
            else:
                yield number, _named(value, columns, f"{source} {number}")

    return from_records(records(), hints, source)


def _is_lone_cell(value: object, hints: Hints) -> bool:
    """A list of new texts may have gaps, which keep their places."""
    return isinstance(value, str) or (hints.to_label and not isinstance(value, list | tuple))


def _is_header(row: Sequence[Any], hints: Hints) -> bool:
    if not all(isinstance(cell, str) for cell in row):
        return False
    if hints.columns:
        return list(map(field_name, row)) == list(map(field_name, hints.columns))
    return _names_a_column(row, hints) and len(set(row)) == len(row)


def _named(row: Sequence[Any], columns: Sequence[str], where: str) -> dict[str, Any]:
    if not columns:
        raise InputError(
            f"{where}: the row is an array, whose values have no names. Name them in a task file: "
            f"{name_the_columns(len(row))}."
        )
    if len(row) != len(columns):
        raise InputError(
            f"{where}: {counted(len(row), 'value')} where {len(columns)} are expected."
        )
    return dict(zip(columns, row, strict=True))


def _follow(document: Any, wanted: str, path: Path) -> tuple[list[Any] | dict[str, Any], str]:
    """The value at `wanted`, which is a key or several with dots between.

    It also gives the keys that lead into a list.
    """
    if not wanted or isinstance(document, list):
        return document, wanted
    known = {key: value for key, value in document.items() if isinstance(value, list | dict)}
    by_key = {label_key(key): value for key, value in known.items()}
    if label_key(wanted) in by_key:
        return by_key[label_key(wanted)], ""
    first, _, rest = wanted.partition(".")
    if label_key(first) in by_key:
        return _follow(by_key[label_key(first)], rest, path)
    raise unknown("list of rows", wanted, known, str(path))


def _names_a_column(names: Iterable[str], hints: Hints) -> bool:
    return not hints.expected.isdisjoint(map(field_name, names))


def _holds_objects(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(row, dict) for row in value)


def _holds_rows(value: Any) -> bool:
    if isinstance(value, dict):
        return len(value) > 1 and _is_keyed(value)
    return isinstance(value, list) and any(isinstance(row, dict | list) for row in value)


def _is_keyed(value: dict[str, Any]) -> bool:
    """An object of rows, each under its id."""
    if not value or not all(isinstance(row, dict) for row in value.values()):
        return False
    return bool(set.intersection(*(set(row) for row in value.values())))


def _is_by_column(value: dict[str, Any], hints: Hints) -> bool:
    """Whether it holds columns, as `Dataset.to_dict()` and `DataFrame.to_json()` write them."""
    columns = list(value.values())
    is_labelled = len(columns) > 1 and hints.label in map(field_name, value)
    needs_no_label = hints.to_label or not hints.label
    if not (is_labelled or (needs_no_label and _names_a_column(value, hints))):
        return False
    if all(isinstance(column, dict) for column in columns):
        return all(column.keys() == columns[0].keys() for column in columns)
    return all(isinstance(column, list) and len(column) == len(columns[0]) for column in columns)


def _from_columns(columns: dict[str, Any], hints: Hints, source: str) -> Table:
    first = next(iter(columns.values()))
    places = list(first) if isinstance(first, dict) else range(len(first))
    rows = ({name: column[place] for name, column in columns.items()} for place in places)
    table = from_records(enumerate(rows, 1), hints, source)
    return replace(table, rows=[replace(x, index=str(places[x.number - 1])) for x in table.rows])
