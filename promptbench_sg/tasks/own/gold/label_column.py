"""The label column, after what applies to every kind of answer: patterns, names and gaps."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.notation import last_boxes
from promptbench_sg.core.patterns import UserPattern
from promptbench_sg.tasks.own.gold.missing import missing_values
from promptbench_sg.tasks.own.gold.target import class_key
from promptbench_sg.tasks.own.settings import Part, Settings
from promptbench_sg.tasks.own.table import Row, Table, cell_text, quote

_GSM8K = re.compile(r"(?m)^#### *(.+)\s*\Z")


@dataclass(frozen=True)
class LabelColumn:
    field: str
    by_part: Mapping[Part, list[Row]]
    names: tuple[str, ...] = ()
    """The classes in the order of their numbers, where a schema or the task file names them."""
    warnings: tuple[str, ...] = ()

    @cached_property
    def rows(self) -> list[Row]:
        return [row for rows in self.by_part.values() for row in rows]


def read_label_column(tables: Mapping[Part, Table], settings: Settings) -> LabelColumn:
    field = settings.label_field
    by_part = {part: table.rows for part, table in tables.items()}
    names = {part: _class_names(table, settings) for part, table in tables.items()}
    rows = [row for table in tables.values() for row in table.rows]
    absent, warnings = missing_values(rows, any(names.values()), settings)
    extract = _extractor(rows, settings)

    def cleaned(row: Row, numbered: Mapping[str, str]) -> Row:
        cell = row.cells.get(field, "")
        if isinstance(cell, str) and cell in absent:
            return row.with_cell(field, "")
        if extract and row.text(field):
            cell = extract(row)
        return row.with_cell(field, _named(cell, numbered)) if extract or numbered else row

    for part, rows in by_part.items():
        numbered = {str(number): name for number, name in enumerate(names[part])}
        by_part[part] = [cleaned(row, numbered) for row in rows]
    every = tuple(dict.fromkeys(name for each in names.values() for name in each))
    return LabelColumn(field, by_part, every, tuple(warnings))


def _class_names(table: Table, settings: Settings) -> tuple[str, ...]:
    """A task file that speaks of the numbers themselves keeps them."""
    names = table.class_names.get(settings.label_field, ())
    if settings.labels and {*map(class_key, settings.labels)}.isdisjoint(map(class_key, names)):
        return ()
    if settings.answer == "number" or settings.first_index is not None:
        return ()
    return settings.class_names or names


def _named(cell: Any, numbered: Mapping[str, str]) -> Any:
    if isinstance(cell, list):
        return [_named(each, numbered) for each in cell]
    return cell if isinstance(cell, dict) else numbered.get(class_key(cell_text(cell)), cell)


def _extractor(rows: Sequence[Row], settings: Settings) -> Callable[[Row], str] | None:
    """What takes the gold out of a worked solution: the user's pattern, GSM8K's mark, or a box."""
    field, pattern = settings.label_field, settings.pattern
    if pattern:
        return lambda row: _extract(row, field, pattern)
    cells = [cell for row in rows if (cell := row.cells.get(field))]
    if settings.answer in ("", "class", "labels") or not all(isinstance(x, str) for x in cells):
        return None
    if all(map(_GSM8K.search, cells)):
        return lambda row: str(_GSM8K.findall(row.text(field))[-1]).strip()
    if settings.answer == "math" and any(r"\boxed" in cell for cell in cells):
        return lambda row: [row.text(field), *(box for box, *_ in last_boxes(row.text(field)))][-1]
    return None


def _extract(row: Row, field: str, pattern: UserPattern) -> str:
    """The last match, since a worked solution ends with its result."""
    text = row.text(field)
    try:
        matches = pattern.all(text)
    except InputError as error:
        raise row.error(f"`pattern` cannot be used. {error}") from None
    groups = (matches[-1].groups() or [matches[-1][0]]) if matches else []
    if found := next(filter(None, groups), "").strip():
        return found
    raise row.error(
        f"`pattern` finds no answer in {quote(text[-57:])}. Correct the pattern or the "
        "row, or clear the cell."
    )
