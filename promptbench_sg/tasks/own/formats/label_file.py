"""Labels that come in a file of their own."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.files import decode_text, read_bytes
from promptbench_sg.core.hashing import digest
from promptbench_sg.core.text import counted
from promptbench_sg.tasks.own.formats.delimited import read_delimited
from promptbench_sg.tasks.own.formats.json_rows import json_values
from promptbench_sg.tasks.own.formats.json_shapes import from_rows
from promptbench_sg.tasks.own.formats.text import Text
from promptbench_sg.tasks.own.limits import MAX_FILE_BYTES
from promptbench_sg.tasks.own.table import (
    ONE_TEXT_A_LINE,
    Hints,
    Row,
    Table,
    field_name,
    listing,
    quote,
    tidy,
    typed_cell,
    unify_newlines,
)

_JSON_START = re.compile(r"\s*+[\[{]")
Labels = list[Any] | dict[str, Any]
"""In the order of the rows, or by their ids."""


def with_labels(table: Table, path: Path, id_field: str, hints: Hints) -> Table:
    label = hints.label
    if label in table.fields and any(row.cells[label] for row in table.rows):
        raise InputError(
            f"The labels come from {path}, but the data has a column {quote(label)} too. Leave "
            "out `label_file`, or set `label` to a new name."
        )
    content = read_bytes(path, MAX_FILE_BYTES)
    decoded = decode_text(content, path, hints.encoding)
    labels = _read(unify_newlines(decoded.text), path, table, id_field, label)
    if isinstance(labels, dict):
        labels = _by_id(labels, table.rows, id_field, path)
    elif len(hints.columns) == 1 and len(table.rows) < len(labels) == table.rows[-1].number:
        labels = [labels[row.number - 1] for row in table.rows]  # an empty line has a label too
    elif len(labels) != len(table.rows):
        raise InputError(
            f"{path} has {counted(len(labels), 'label')} for {counted(len(table.rows), 'row')}. "
            "It needs one a line, in the order of the rows, or their `id` beside each."
            + (f" {ONE_TEXT_A_LINE}" if table.header_assumed else "")
        )
    cells = (typed_cell(each, str(path)) for each in labels)
    return replace(
        table,
        fields=tuple(dict.fromkeys([*table.fields, label])),
        rows=[row.with_cell(label, cell) for row, cell in zip(table.rows, cells, strict=True)],
        warnings=table.warnings + decoded.warnings,
        sha256=digest(table.sha256, hashlib.sha256(content).hexdigest()),
    )


def _read(text: str, path: Path, data: Table, id_field: str, label: str) -> Labels:
    hints = Hints(frozenset({label, id_field} - {""}), label)
    if _JSON_START.match(text):
        values = [value for _, value in json_values(text, path)]
        document = values[0] if len(values) == 1 else values
        rows = list(document.values()) if isinstance(document, dict) else document
        if not any(isinstance(row, dict) for row in rows):
            return document if isinstance(document, dict) else rows
        table = from_rows(enumerate(rows, 1), hints, f"{path}, item")
        if isinstance(document, dict) and label in table.fields:
            return {list(document)[row.number - 1]: row.cells[label] for row in table.rows}
        return _from_table(table, data, id_field, label, path)
    lines = text.removesuffix("\n").split("\n")
    first = [field_name(cell.strip('" ')) for cell in re.split(r"[,;\t|]", lines[0])]
    has_one_more = sum(map(bool, lines)) == len(data.rows) + 1
    if len(first) > 1 and (label in first or (has_one_more and {*first} & {*data.fields})):
        [table] = read_delimited(Text.of(text), path, hints)
        return _from_table(table, data, id_field, label, path)
    ids = {field_name(row.text(id_field)) for row in data.rows} if id_field else set()
    if len(first) == 2 and first[0] in ids:
        [table] = read_delimited(Text.of(text), path, replace(hints, columns=(id_field, label)))
        return _from_table(table, data, id_field, label, path)
    lines = lines[1:] if first == [label] else lines
    while len(lines) > len(data.rows) and not lines[-1].strip():
        lines.pop()
    return [re.sub(r'^"(.*)"$', r"\1", line.strip()) for line in lines]


def _from_table(table: Table, data: Table, id_field: str, label: str, path: Path) -> Labels:
    # A column that both files have says which label is whose, and their order may differ.
    shared = [field for field in table.fields if field in data.fields and field != label]
    if label not in table.fields:
        own = [field for field in table.fields if field not in shared] or table.fields
        join = f", and `id` to one of {listing(shared)}" if shared and not id_field else ""
        raise InputError(
            f"{path} has no column {quote(label)}. Set `label` to one of {listing(own)}{join}."
        )
    if shared and id_field not in shared:
        raise InputError(
            f"{path} and the data both have {listing(shared)}. Name the column that joins them "
            "as `id`."
        )
    if not shared:
        return [row.cells[label] for row in table.rows]
    labels: dict[str, Any] = {}
    for row in table.rows:
        if labels.setdefault(row.text(id_field), row.cells[label]) != row.cells[label]:
            raise row.error(f"the id {quote(row.text(id_field))} has two labels. Remove one.")
    return labels


def _by_id(labels: dict[str, Any], rows: Sequence[Row], id_field: str, path: Path) -> list[Any]:
    """A row that the file leaves out has no label."""
    ids = [row.text(id_field) if id_field else row.key for row in rows]
    known = {tidy(key): value for key, value in labels.items()}
    if not any(ids):
        raise InputError(f"{path} gives labels by id. Name the data's column of ids as `id`.")
    if known.keys().isdisjoint(ids):
        raise InputError(
            f"{path} has none of the data's ids: it has {listing(list(known)[:3])}, and the data "
            f"{listing(ids[:3])}."
        )
    return [known.get(each, "") for each in ids]
