"""What every format is read into: rows of cells under field names."""

import ast
import json
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, time
from itertools import groupby, islice
from typing import Any, TypeVar

from promptbench_sg.core.errors import InputError
from promptbench_sg.tasks.own.limits import MAX_NESTING, check_shape

T = TypeVar("T")
ROWS_A_TABLE = 2_000
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060"))
_QUOTED = r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\""""
_PYTHON_LIST = re.compile(rf"\[(?:\s*+(?:{_QUOTED})\s*+,?)++\s*+\]")
_PYTHON_FLAGS = re.compile(rf"\{{(?:\s*+(?:{_QUOTED}):\s*+(?:True|False|[\d.]++),?)++\s*+\}}")
ONE_TEXT_A_LINE = 'For one text a line, with no header, set columns = ["text"].'


@dataclass(frozen=True)
class Hints:
    """What the user has said about a file."""

    expected: frozenset[str] = frozenset()
    """Fields by which to tell the header from the titles above it."""
    label: str = "label"
    has_label_file: bool = False
    columns: tuple[str, ...] = ()
    rows: str = ""
    sheet: str = ""
    delimiter: str = ""
    encoding: str = ""
    to_label: bool = False
    """The rows are new ones, to be written out again. They then come in several tables, so that
    there may be any number, and each row keeps what was `given`."""


@dataclass(frozen=True, slots=True)
class Row:
    source: str
    """The file and how it counts, such as "reviews.csv, line"."""
    number: int
    cells: dict[str, Any]
    """Field -> text, or a list or object."""
    key: str = ""
    """The name under which it stands, in a JSON object of rows."""
    within: str = ""
    """What it is nested in with other rows, as questions are in their paragraph."""
    given: Mapping[str, Any] | None = None
    """Under `Hints.to_label`: heading -> value, as the file has them."""
    index: str = ""
    """Its number in a first column with no header, as pandas and R write it."""

    def with_cell(self, field: str, value: Any) -> "Row":
        return Row(self.source, self.number, self.cells | {field: value}, self.key, self.within)

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.source} {self.number}: {problem}")

    def text(self, field: str) -> str:
        """A cell that names something, without its outer spaces."""
        value = self.cells.get(field, "")
        if not isinstance(value, str):
            problem = f"{field!r} holds a list or object where one value is expected."
            if isinstance(value, dict) and value:
                key = field_name(str(next(iter(value))))
                problem += f" Name the key inside it with a dot, as in {field}.{key}."
            raise self.error(problem)
        return tidy(value)


@dataclass(frozen=True)
class Table:
    fields: tuple[str, ...]
    rows: list[Row]
    warnings: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()
    """The columns that a workbook hides."""
    class_names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Field -> the names that a schema gives to its numbers."""
    header_assumed: bool = False
    """The field names come from a line that looks like an item."""
    is_chat: bool = False
    sha256: str = ""


@contextmanager
def errors_with(warnings: Sequence[str]) -> Iterator[None]:
    """What was doubtful about a file, such as its encoding, is often why it then fails."""
    try:
        yield
    except InputError as error:
        raise InputError("\n".join([str(error), *warnings])) from None


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text.translate(_INVISIBLE)).strip()


def quote(text: str) -> str:
    """Users' text in a message."""
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def listing(names: Iterable[str]) -> str:
    shown = [quote(name) for name in names]
    return ", ".join(shown if len(shown) <= 30 else [*shown[:30], "..."])


def toml_list(names: Iterable[str]) -> str:
    """The names as a TOML list, for advice that can be pasted into a task file."""
    return json.dumps(list(names), ensure_ascii=False)


def name_the_columns(count: int) -> str:
    """The `columns` of a task file, as an example for rows of this many cells."""
    texts = ["text"] if count <= 2 else [f"text{n}" for n in range(1, min(count, 12))]
    return f"columns = {toml_list([*texts, 'label'])}"


def no_header_advice(columns: int) -> str:
    example = name_the_columns(columns)
    return f"If the file has no header, name its columns in a task file: {example}."


def unify_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def field_name(header: str) -> str:
    """A column's name in templates: `Review Text ` is `review_text`."""
    runs = groupby(tidy(header).lower(), _belongs_in_name)
    return "".join("".join(run) if kept else "_" for kept, run in runs)


def _belongs_in_name(character: str) -> bool:
    # Many scripts write their vowels as marks, which `\w` leaves out.
    return character == "_" or unicodedata.category(character)[0] in "LMN"


def field_names(headers: Iterable[str], where: str) -> tuple[str, ...]:
    seen: dict[str, str] = {}
    for header in headers:
        field = field_name(header)
        if field in seen:
            raise InputError(
                f"{where}: the columns {quote(seen[field])} and {quote(header)} would both be "
                f"the field {quote(field)}. Rename one."
            )
        seen[field] = header
    return tuple(seen)


def cell_text(value: object) -> str:
    """A typed value as a CSV file of the same table would hold it."""
    match value:
        case str():
            return unify_newlines(value)
        case None:
            return ""
        case bool():
            return str(value).lower()
        case float():
            return "" if math.isnan(value) else repr(value).removesuffix(".0")
        case datetime() if value.time() == time() and not value.tzinfo:
            return str(value.date())
        case bytes():
            return unify_newlines(value.decode())
    return str(value)


def from_records(
    records: Iterable[tuple[int, Mapping[str, Any]]],
    hints: Hints,
    source: str,
    keys: Sequence[str] = (),
) -> Table:
    """The table of a typed format, whose rows, numbered from 1, name their own columns."""
    names: dict[tuple[str, ...], tuple[str, ...]] = {}
    fields: dict[str, str] = {}
    rows: list[Row] = []
    for number, record in records:
        where = f"{source} {number}"
        headers = tuple(record)
        if headers not in names:
            names[headers] = field_names(headers, where)
            fields.update(dict.fromkeys(filter(None, names[headers]), ""))
        check_shape(where, len(rows) + 1, len(fields))
        values = (typed_cell(value, where) for value in record.values())
        cells = dict(zip(names[headers], values, strict=True))
        cells.pop("", None)  # pandas' unnamed index
        key = keys[number - 1] if keys else ""
        if hints.to_label:  # even an empty one, so that the labels line up with the rows
            rows.append(Row(source, number, cells, key, given=record))
        elif any(not isinstance(cell, str) or cell.strip() for cell in cells.values()):
            rows.append(Row(source, number, cells, key))
    _check_keys(rows)
    filled = [Row(source, r.number, fields | r.cells, r.key, given=r.given) for r in rows]
    return Table(tuple(fields), filled)


def portions(members: Iterable[T], hints: Hints) -> Iterator[list[T]]:
    """The members of each table, of which there is at least one. A task's are all in one."""
    rest, size = iter(members), ROWS_A_TABLE if hints.to_label else None
    yield list(islice(rest, size))
    while portion := list(islice(rest, size)):
        yield portion


def _check_keys(rows: Sequence[Row]) -> None:
    """A key that only ever stands where a usual one is missing is that one, misspelt."""
    counts = Counter(key for row in rows for key in row.cells)
    usual = {key for key, count in counts.items() if count > len(rows) / 2}
    optional = {
        key for row in rows if len(row.cells.keys() & usual) == len(usual) for key in row.cells
    }
    for row in rows:
        if strays := row.cells.keys() - optional - usual:
            raise row.error(
                f"it has {quote(min(strays))} where most rows have "
                f"{quote(min(usual - row.cells.keys()))}. Correct the key, or add the usual one."
            )


def typed_cell(value: object, where: str) -> Any:
    try:
        cell = value if isinstance(value, list | dict) else cell_text(value)
        _check_contents(cell, where, MAX_NESTING)
    except UnicodeError:
        raise InputError(f"{where}: a value is not valid Unicode text. Remove it.") from None
    return cell


def structured(row: Row, field: str) -> list[Any] | dict[str, Any] | None:
    """A cell's list or object. A CSV file or a sheet holds it as JSON, or as pandas prints it."""
    value = row.cells.get(field, "")
    if isinstance(value, str) and value.lstrip()[:1] in ("[", "{"):
        value = typed_cell(_literal(value.strip()), f"{row.source} {row.number}")
    return value if isinstance(value, list | dict) else None


def _literal(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        pass
    try:
        if _PYTHON_LIST.fullmatch(text):  # one by one, since numpy leaves out the commas
            return [ast.literal_eval(each) for each in re.findall(_QUOTED, text)]
        if _PYTHON_FLAGS.fullmatch(text):
            return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        pass
    return None


def _check_contents(value: object, where: str, levels_left: int) -> None:
    if isinstance(value, str):
        value.encode()  # JSON can spell half of a surrogate pair, which no request can carry
    elif isinstance(value, list | tuple | dict):
        if not levels_left:
            raise InputError(f"{where}: nested deeper than the limit of {MAX_NESTING} levels.")
        for part in (*value, *value.values()) if isinstance(value, dict) else value:
            _check_contents(part, where, levels_left - 1)
