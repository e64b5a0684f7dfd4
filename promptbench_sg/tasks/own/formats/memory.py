"""Rows that a program already holds."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.hashing import digest
from promptbench_sg.tasks.own.formats.columnar import from_arrow
from promptbench_sg.tasks.own.formats.json_shapes import from_rows
from promptbench_sg.tasks.own.limits import MAX_NESTING
from promptbench_sg.tasks.own.table import Hints, Table, cell_text


def from_memory(data: Any, name: Path, hints: Hints) -> Table:
    """The table of `data`, which is an Arrow table, or rows that are dicts, lists or tuples."""
    if hasattr(data, "schema") and hasattr(data, "column_names"):
        table = from_arrow(data, name, hints)
    elif isinstance(data, Iterable) and not isinstance(data, str | bytes | Mapping):
        rows = (_as_json(row, name, MAX_NESTING + 1) for row in data)
        table = from_rows(enumerate(rows, 1), hints, f"{name}, row")
    else:
        raise InputError(f"{name}: the data must be a list of rows, not a {type(data).__name__}.")
    if not table.rows:
        raise InputError(f"{name} has no rows of data.")
    cells = [repr(row.cells) for row in table.rows]
    return replace(table, sha256=digest(cells, table.class_names))


def _as_json(value: Any, name: Path, levels_left: int) -> Any:
    """The value as a JSON file would hold it, so numpy's types give the prompts of plain ones."""
    if not levels_left:
        raise InputError(f"{name}: nested deeper than the limit of {MAX_NESTING} levels.")
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _as_json(each, name, levels_left - 1) for key, each in value.items()}
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if isinstance(value, list | tuple):
        return [_as_json(each, name, levels_left - 1) for each in value]
    if type(value).__name__ in ("NAType", "NaTType"):  # pandas' marks of a missing value
        return None
    return value if isinstance(value, str | int | float | bytes | None) else cell_text(value)
