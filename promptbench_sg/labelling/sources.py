"""Where new rows come from: a data file, a task file that describes one, or memory."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.files import user_path
from promptbench_sg.core.text import listed
from promptbench_sg.labelling.new_items import NewItems
from promptbench_sg.tasks.own.formats.files import read_in_portions
from promptbench_sg.tasks.own.formats.json_shapes import from_document
from promptbench_sg.tasks.own.formats.memory import from_memory
from promptbench_sg.tasks.own.formats.text import open_text
from promptbench_sg.tasks.own.table import Hints, Table, field_name
from promptbench_sg.tasks.own.task_file import read_task_file

_IN_MEMORY = Path("rows")


def file_of(source: Any) -> Path | None:
    """The file that holds the rows, if they are not in memory."""
    if not isinstance(source, str | os.PathLike):
        return None
    path = user_path(source)
    return _described_by(path, Hints())[0] if path.suffix.lower() == ".toml" else path


def tables_in(source: Any, items: NewItems) -> Iterator[Table]:
    layout = items.task.layout
    label = (layout and field_name(layout.label)) or "label"
    hints = Hints(items.expected, label, to_label=True)
    if not isinstance(source, str | os.PathLike):
        return iter([_in_memory(source, hints, items.only_field)])
    path = user_path(source)
    if path.suffix.lower() == ".toml":
        return read_in_portions(*_described_by(path, hints))
    if not layout:
        return read_in_portions(path, hints)
    if layout.encoding and not _is_unicode(path):
        hints = replace(hints, encoding=layout.encoding)
    unlabelled = tuple(name for name in layout.columns if field_name(name) != label)
    return _first_that_fits(path, hints, [layout.columns, unlabelled], items)


def _in_memory(rows: Any, hints: Hints, only_field: str | None) -> Table:
    if isinstance(rows, Mapping):
        by_column = {name: [each] if isinstance(each, str) else each for name, each in rows.items()}
        if not all(isinstance(each, list) for each in by_column.values()):
            raise InputError('The rows are a list of dicts, such as [{"text": "..."}].')
        return from_document(by_column, hints, _IN_MEMORY)
    return from_memory(
        rows, _IN_MEMORY, replace(hints, columns=(only_field,) if only_field else ())
    )


def _described_by(task_file: Path, hints: Hints) -> tuple[Path, Hints]:
    """A task file says how its data is to be read. Of its splits, the last has the new rows."""
    settings = read_task_file(task_file, {})
    part = list(settings.parts.values())[-1]
    told = replace(settings.hints, rows=part.rows, sheet=part.sheet)
    return part.path, replace(told, expected=hints.expected, label=hints.label)


def _is_unicode(path: Path) -> bool:
    try:
        return path.is_file() and not open_text(path, "")[1]
    except InputError:
        return False


def _first_that_fits(
    path: Path, hints: Hints, headers: list[tuple[str, ...]], items: NewItems
) -> Iterator[Table]:
    """The task's own file had no header, and so this one may have none either."""
    if not headers[0] or not path.is_file():
        return read_in_portions(path, hints)
    problems = []
    for columns in [(), *filter(None, headers)]:
        try:
            first = next(tables := read_in_portions(path, replace(hints, columns=columns)))
            items.check_columns(first)
        except InputError as problem:
            problems.append(problem)
            continue
        note = f"{path} was read as the task's own file was, with no header: {listed(columns)}."
        return chain([replace(first, warnings=(*first.warnings, *[note] * bool(columns)))], tables)
    raise problems[0]
