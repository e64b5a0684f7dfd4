"""The label column, after what applies to every kind of answer: patterns, names and gaps."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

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
    pattern = settings.pattern
    if not pattern and settings.answer in ("text", "number") and _ends_like_gsm8k(rows, field):
        pattern = _GSM8K

    def cleaned(row: Row, numbered: Mapping[str, str]) -> Row:
        cell = row.cells.get(field, "")
        if isinstance(cell, str) and cell in absent:
            return row.with_cell(field, "")
        if pattern and row.text(field):
            cell = _extract(row, field, pattern)
        return row.with_cell(field, _named(cell, numbered)) if pattern or numbered else row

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


def _ends_like_gsm8k(rows: Sequence[Row], field: str) -> bool:
    cells = [cell for row in rows if (cell := row.cells.get(field))]
    return all(isinstance(cell, str) and _GSM8K.search(cell) for cell in cells)


def _extract(row: Row, field: str, pattern: re.Pattern[str]) -> str:
    """The last match, since a worked solution ends with its result."""
    matches = list(pattern.finditer(row.text(field)))
    groups = (matches[-1].groups() or [matches[-1][0]]) if matches else []
    if found := next(filter(None, groups), "").strip():
        return found
    raise row.error(
        f"`pattern` finds no answer in {quote(row.text(field)[-57:])}. Correct the pattern or the "
        "row, or clear the cell."
    )
