"""The labelled file, in the format that its name asks for."""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime
from itertools import islice
from pathlib import Path
from typing import IO, Any

import msgspec

from promptbench_sg.core.errors import InputError, missing_extra
from promptbench_sg.core.task import Task
from promptbench_sg.core.text import counted, printable
from promptbench_sg.tasks.own.formats.files import read_in_portions
from promptbench_sg.tasks.own.table import ROWS_A_TABLE, Hints, Row, cell_text

ADDED = ("prediction", "confidence", "status", "accepted")
"""The last only under --precision."""
Values = Mapping[str, Any]

_NUMBER = r"\d[\d.,]*+(?:[eE][-+]?\d++)?%?\s*+\Z"
# Where a spreadsheet would start a formula, even one that splits lines at semicolons.
_FORMULA = re.compile(
    rf"""\A(?=\s*+(?:[=@]|[-+](?!{_NUMBER}))\s*+\S)"""
    r"""|(?<=;)(?=[\s"]{0,9}(?:=|[-+@][^;\s]{0,200}[(|]))"""
)
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_SHEET_ROWS, _CELL_CHARACTERS, _CELL_DIGITS = 1_048_575, 32_767, 15
_encode = msgspec.json.Encoder(enc_hook=cell_text).encode


class Output:
    def __init__(self, path: Path, task: Task) -> None:
        self.path, self._task = path, task
        self.warnings: list[str] = []

    def check(self, rows: Sequence[Row]) -> None:
        """Is shown all the rows before anything is spent. Raises if the format cannot hold one."""

    def write(self, file: IO[bytes], names: Sequence[str], rows: Iterable[Values]) -> None:
        """Write the labelled rows.

        `names` starts with the input's columns, in the order in which `check` met them.
        """
        raise NotImplementedError


class _Delimited(Output):
    def write(self, file: IO[bytes], names: Sequence[str], rows: Iterable[Values]) -> None:
        text = io.TextIOWrapper(file, encoding="utf-8", newline="")
        dialect = "excel-tab" if self.path.suffix.lower() == ".tsv" else "excel"
        writer, marked = csv.writer(text, dialect, lineterminator="\n"), 0

        def inert(value: Any) -> str:
            nonlocal marked
            cell, marks = _FORMULA.subn("'", _as_text(value))
            marked += bool(marks)
            return cell

        writer.writerow(map(inert, names))
        writer.writerows([inert(row.get(name)) for name in names] for row in rows)
        text.detach()
        if marked:
            self.warnings.append(
                f"In {counted(marked, 'cell')} of {self.path}, an apostrophe was put before what a "
                "spreadsheet would run as a formula. A .jsonl or .xlsx file needs none."
            )


class _JsonLines(Output):
    def write(self, file: IO[bytes], names: Sequence[str], rows: Iterable[Values]) -> None:
        file.writelines(_encode(row) + b"\n" for row in rows)


class _JsonList(Output):
    def write(self, file: IO[bytes], names: Sequence[str], rows: Iterable[Values]) -> None:
        file.writelines((b",\n" if n else b"[\n") + _encode(row) for n, row in enumerate(rows))
        file.write(b"\n]\n")


class _Workbook(Output):
    _rows = 0

    def check(self, rows: Sequence[Row]) -> None:
        self._rows += len(rows)
        if self._rows > _SHEET_ROWS:
            raise InputError(f"A sheet holds at most {_SHEET_ROWS:,} rows. Write a .csv file.")
        for row in rows:
            for text in map(_as_text, (row.given or {}).values()):
                if len(text) > _CELL_CHARACTERS or _NOT_IN_XML.search(text):
                    raise row.error(
                        f"a sheet's cell holds no control character, and at most "
                        f"{_CELL_CHARACTERS:,} characters. Write a .csv or .jsonl file."
                    )

    def write(self, file: IO[bytes], names: Sequence[str], rows: Iterable[Values]) -> None:
        from openpyxl import Workbook
        from openpyxl.cell import WriteOnlyCell

        book = Workbook(write_only=True)
        sheet = book.create_sheet("predictions")

        def cell(value: Any) -> Any:
            if _fits_a_cell_as_it_is(value):
                return value
            text = _NOT_IN_XML.sub(lambda found: printable(found[0]), _as_text(value))
            made = WriteOnlyCell(sheet, text)
            made.data_type = "s"  # or one that starts with = would be a formula
            return made

        sheet.append(list(map(cell, names)))
        for row in rows:
            sheet.append([cell(row.get(name)) for name in names])
        book.save(file)


class _Parquet(Output):
    def __init__(self, path: Path, task: Task) -> None:
        super().__init__(path, task)
        try:
            import pyarrow
        except ImportError:
            raise missing_extra("Writing Parquet", "parquet") from None
        self._arrow, self._schema = pyarrow, pyarrow.schema([])

    def check(self, rows: Sequence[Row]) -> None:
        arrow, given = self._arrow, [row.given or {} for row in rows]
        headings = dict.fromkeys(heading for each in given for heading in each)
        try:
            found = arrow.table({name: [each.get(name) for each in given] for name in headings})
            schemas = [self._schema, found.schema]
            self._schema = arrow.unify_schemas(schemas, promote_options="permissive")
        except (arrow.ArrowException, OverflowError) as error:
            raise InputError(
                f"A column of Parquet holds one type, and these rows mix several ({error!s:.200}). "
                "Write a .jsonl file."
            ) from None

    def write(self, file: IO[bytes], names: Sequence[str], rows: Iterable[Values]) -> None:
        from pyarrow import parquet

        arrow, rest = self._arrow, iter(rows)
        types = {"confidence": arrow.float64(), "accepted": arrow.bool_()}
        if self._task.kind == "labels":
            types["prediction"] = arrow.list_(arrow.string())
        elif self._task.scale and not self._task.kind:
            types["prediction"] = arrow.float64()
        types |= dict(zip(names, self._schema.types, strict=False))
        schema = arrow.schema([(name, types.get(name, arrow.string())) for name in names])
        with parquet.ParquetWriter(file, schema) as writer:
            while some := list(islice(rest, 10 * ROWS_A_TABLE)):
                writer.write_table(arrow.Table.from_pylist(some, schema))


_BY_SUFFIX: dict[str, type[Output]] = {
    **dict.fromkeys((".csv", ".tsv"), _Delimited),
    **dict.fromkeys((".jsonl", ".ndjson"), _JsonLines),
    ".json": _JsonList,
    ".xlsx": _Workbook,
    ".parquet": _Parquet,
}


def output_for(path: Path, task: Task) -> Output:
    if path.suffix.lower() not in _BY_SUFFIX:
        raise InputError(
            f"-o takes a name that ends in one of {', '.join(_BY_SUFFIX)}, not {path}."
        )
    return _BY_SUFFIX[path.suffix.lower()](path, task)


def is_labelled_file(path: Path) -> bool:
    """Whether its last columns are those that we add. With more after them, it has been edited."""
    try:
        fields = next(read_in_portions(path, Hints(frozenset(ADDED)))).fields
    except InputError:
        return False
    return fields[-4:] == ADDED or fields[-3:] == ADDED[:3]


def _as_text(value: Any) -> str:
    return _encode(value).decode() if isinstance(value, list | dict) else cell_text(value)


def _fits_a_cell_as_it_is(value: Any) -> bool:
    if isinstance(value, datetime):
        return value.tzinfo is None
    if isinstance(value, int):
        return len(str(abs(value))) <= _CELL_DIGITS
    return math.isfinite(value) if isinstance(value, float) else isinstance(value, date | None)
