"""The new rows, read and checked once before anything is spent, and then kept on disk."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.task import Example
from promptbench_sg.core.text import counted
from promptbench_sg.labelling.new_items import NewItems
from promptbench_sg.labelling.output import ADDED, Output
from promptbench_sg.labelling.spool import Spool
from promptbench_sg.tasks.own.table import Row, Table, field_name, quote

_CHARACTERS_A_PORTION = 64_000_000

_Item = tuple[str, dict[str, Any], tuple[str, ...], Mapping[str, Any] | None, int]
"""An example's id, fields, labels and hidden fields, and its size in characters."""


class NewRows:
    def __init__(self, folder: Path | None) -> None:
        """`folder` is where they are kept meanwhile."""
        self._given: Spool[Mapping[str, Any]] = Spool(folder)
        self._items: Spool[_Item] = Spool(folder)
        self._headings: dict[str, None] = {}
        self.warnings: list[str] = []

    def close(self) -> None:
        self._given.close()
        self._items.close()

    def __len__(self) -> int:
        return self._items.count

    def read(self, tables: Iterable[Table], items: NewItems, output: Output | None) -> None:
        blank, warnings = 0, dict[str, None]()
        for table in tables:
            examples, rows = items.examples_in(table), list(map(_with_its_key, table.rows))
            if output:
                output.check(rows)
            for row in rows:
                self._headings |= dict.fromkeys(row.given or ())
            self._given.extend([row.given or {} for row in rows])
            self._items.extend(list(map(_as_item, examples)))
            blank += sum(map(items.is_blank, examples))
            warnings |= dict.fromkeys(table.warnings)
        if not self:
            raise InputError("There are no rows to label.")
        self.warnings += warnings
        if blank:
            self.warnings.append(
                f"In {counted(blank, 'row')}, every column that the prompt uses is empty, so the "
                "label says nothing about the row."
            )
        self.warnings += [
            f"The input's column {quote(heading)} is written as {quote(name)}."
            for heading, name in self._names().items()
            if name != heading
        ]

    def portions(self, most_rows: int) -> Iterator[list[Example]]:
        portion, size = [], 0
        for item_id, fields, labels, hidden, characters in self._items:
            portion.append(Example(item_id, fields, labels=labels, hidden=hidden))
            size += characters
            if len(portion) == most_rows or size > _CHARACTERS_A_PORTION:
                yield portion
                portion, size = [], 0
        if portion:
            yield portion

    @property
    def columns(self) -> list[str]:
        return list(self._names().values())

    def beside(
        self, added: Sequence[str], labels: Iterable[Sequence[Any]]
    ) -> Iterator[dict[str, Any]]:
        """Each row as it was given, and then the values of the columns that are `added`."""
        names = self._names()
        for given, values in zip(self._given, labels, strict=True):
            row = {names[heading]: value for heading, value in given.items()}
            row.update(zip(added, values, strict=False))
            yield row

    def _names(self) -> dict[str, str]:
        """Heading -> its name in the output, where the added columns keep theirs."""
        taken, names = {*ADDED, *map(field_name, self._headings)}, {}
        for heading in self._headings:
            name = heading
            while field_name(heading) in ADDED and field_name(name) in taken:
                name = f"input_{name}"
            taken.add(field_name(name))
            names[heading] = name
        return names


def _with_its_key(row: Row) -> Row:
    """The row with the id that it stood under in a JSON object, which would otherwise be lost."""
    if not row.key:
        return row
    return replace(row, given={"key" if "id" in row.cells else "id": row.key, **(row.given or {})})


def _as_item(example: Example) -> _Item:
    size = sum(len(str(value)) for value in example.fields.values())
    return example.id, dict(example.fields), example.labels, example.hidden, size
