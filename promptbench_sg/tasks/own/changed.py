"""A user's file of changed rows, laid over the table of their originals."""

from dataclasses import replace
from pathlib import Path

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.text import counted
from promptbench_sg.tasks.own.columns import Read
from promptbench_sg.tasks.own.formats.files import read_data_file
from promptbench_sg.tasks.own.settings import Part, Settings
from promptbench_sg.tasks.own.table import Hints, Row, Table, field_name, listing, quote

_ID_COLUMNS = ("id", "idx")


class Overlay:
    """Reads the task's tables as `read` does, but one of them with the file's cells in place.

    So a changed row goes the way of every other, with its choices and its gold.
    """

    def __init__(self, settings: Settings, read: Read, part: Part, path: Path) -> None:
        self._settings, self._read, self._part, self._path = settings, read, part, path
        self.places: list[int] = []
        """Those of the rows that the file has."""

    def __call__(self, path: Path, hints: Hints) -> Table:
        table, part = self._read(path, hints), self._part
        if (path, hints.rows, hints.sheet) != (part.path, part.rows, part.sheet):
            return table
        expected = frozenset({*table.fields, *_ID_COLUMNS})
        changes = read_data_file(self._path, Hints(expected, hints.label, columns=hints.columns))
        key = self._id_column(table, changes)
        columns = [name for name in changes.fields if name in table.fields and name != key]
        if not set(columns) - {hints.label}:
            raise InputError(
                f"{self._path} has none of the columns of {part}: {listing(table.fields)}."
            )
        rows = list(table.rows)
        for place, change in self._matched(table, changes, key).items():
            cells = {name: x for name in columns if (x := change.cells.get(name, "")) != ""}
            old = rows[place]
            rows[place] = Row(change.source, change.number, old.cells | cells, old.key, old.within)
            self.places.append(place)
        return replace(table, rows=rows)

    def _id_column(self, table: Table, changes: Table) -> str | None:
        both = (x for x in changes.fields if x in table.fields and x.endswith("_id"))
        unique = (x for x in both if len({row.text(x) for row in table.rows}) == len(table.rows))
        names = [field_name(self._settings.id), *_ID_COLUMNS, *unique]
        return next((name for name in names if name in changes.fields), None)

    def _matched(self, table: Table, changes: Table, key: str | None) -> dict[int, Row]:
        if key is None and not changes.rows[0].key:
            if len(changes.rows) != len(table.rows):
                raise InputError(
                    f"{self._path} has {counted(len(changes.rows), 'row')}, and {self._part} has "
                    f"{len(table.rows):,}. Give it a column `id` that says which is which."
                )
            return dict(enumerate(changes.rows))
        column = key if key in table.fields else field_name(self._settings.id)
        ids = [
            row.text(column) if column else row.key or str(n) for n, row in enumerate(table.rows)
        ]
        places = {name: place for place, name in enumerate(ids)}
        if len(places) < len(ids):
            raise InputError(f"{self._part}: {quote(column)} repeats, so it cannot match rows.")
        matched: dict[int, Row] = {}
        for row in changes.rows:
            name = row.text(key) if key else row.key
            place = places.get(name, places.get(name.removesuffix(".0")))
            if place is None:
                raise row.error(f"no item of {self._settings.name} has the id {quote(name)}.")
            if matched.setdefault(place, row) is not row:
                raise row.error(f"an earlier row has the id {quote(name)} too.")
        return matched
