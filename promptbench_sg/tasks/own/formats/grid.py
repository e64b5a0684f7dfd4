"""From the lines of a CSV file or a sheet to a table: titles, header, empty rows and columns."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import replace

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.task import label_key
from promptbench_sg.tasks.own.formats.header import check_is_header, header_position, may_be_an_item
from promptbench_sg.tasks.own.formats.lines import Line
from promptbench_sg.tasks.own.limits import check_shape
from promptbench_sg.tasks.own.table import (
    ONE_TEXT_A_LINE,
    Hints,
    Row,
    Table,
    errors_with,
    field_name,
    field_names,
    no_header_advice,
    portions,
    quote,
)

_QUOTING_HINT = "Put double quotes around text that holds the delimiter or a line break."


def from_grid(
    lines: Iterable[Line], hints: Hints, source: str, delimited: bool, hidden: Container[int] = ()
) -> Iterator[Table]:
    """The tables in some lines of cells.

    `lines` are not empty. A delimited file, unlike a sheet, spells out its empty cells.
    """
    parts = portions(lines, hints)
    if not (first := next(parts)):
        yield Table((), [])
        return
    if hints.columns:
        header, body = Line(first[0].number, list(hints.columns)), first
    else:
        position = header_position(first, hints, source)
        header, body = first[position], first[position + 1 :]
    yield _table(header, body, hints, source, delimited, hidden)
    for body in parts:
        yield _table(
            header, body, replace(hints, columns=(*header.cells,)), source, delimited, hidden
        )


def _table(
    header: Line,
    body: list[Line],
    hints: Hints,
    source: str,
    delimited: bool,
    hidden: Container[int],
) -> Table:
    named = {column: cell for column, cell in enumerate(header.cells) if field_name(cell)}
    fields = field_names(named.values(), f"{source} {header.number}")
    check_shape(f"{source} {header.number}", len(body), len(fields))

    # Files that were joined end to end repeat their header.
    header_keys = [label_key(cell) for cell in named.values()]
    body = [line for line in body if list(map(label_key, _pick(line, named))) != header_keys]
    is_guess = not hints.columns and hints.expected.isdisjoint(fields)
    advice = [] if hints.columns else [ONE_TEXT_A_LINE]
    is_guess = is_guess and (len(fields) == 1 or may_be_an_item(header, body))
    if not hints.has_label_file:
        advice = [no_header_advice(len(fields))] if is_guess else []
    if delimited and named:
        with errors_with(advice):
            _check_lengths(body, max(named) + 1, len(header.cells), source)
    warnings = [] if hints.columns else check_is_header(header, body, hints, source)
    _check_unnamed_columns(body, named, hidden, source)
    rows = []
    for line in body:
        if any(map(str.strip, cells := _pick(line, named))):
            given = _given(line, named, cells) if hints.to_label else None
            index = "" if 0 in named else line.cells[0].strip()
            by_field = dict(zip(fields, cells, strict=True))
            rows.append(Row(source, line.number, by_field, given=given, index=index))
    unseen = tuple(field for column, field in zip(named, fields, strict=True) if column in hidden)
    return Table(fields, rows, tuple(warnings), unseen, header_assumed=is_guess)


def _given(line: Line, named: Mapping[int, str], cells: list[str]) -> dict[str, str]:
    """A row's cells as given, with pandas' unnamed index, by which rows can be joined again."""
    index = {"": line.cells[0]} if 0 not in named and line.cells[0].strip() else {}
    return index | dict(zip(named.values(), cells, strict=True))


def _pick(line: Line, columns: Iterable[int]) -> list[str]:
    return [line.cells[column] if column < len(line.cells) else "" for column in columns]


def _check_lengths(body: list[Line], needed: int, header_length: int, source: str) -> None:
    usual = {header_length, *dict(Counter(len(line.cells) for line in body).most_common(1))}
    known_endings = {""} | {
        label_key(line.cells[needed - 1])
        for line in body
        if len(line.cells) in usual and len(line.cells) >= needed
    }
    for line in body:
        length = len(line.cells)
        # One more empty cell is a stray delimiter, unless the text before it has spilled over.
        spilled = length > needed and (
            any(map(str.strip, line.cells[header_length:]))
            or (length not in usual and label_key(line.cells[needed - 1]) not in known_endings)
        )
        if length < needed or spilled:
            fix = _QUOTING_HINT if spilled else f"Add the missing ones. {_QUOTING_HINT}"
            raise InputError(
                f"{source} {line.number}: {length} cell{'s' * (length != 1)} where {needed} are "
                f"expected. {fix}"
            )


def _check_unnamed_columns(
    body: list[Line], named: Container[int], hidden: Container[int], source: str
) -> None:
    for line in body:
        for column, cell in enumerate(line.cells):
            is_index = column == 0 and cell.strip().isdecimal()  # as pandas and R write it
            if column not in named and column not in hidden and cell.strip() and not is_index:
                raise InputError(
                    f"{source} {line.number}: {quote(cell)} is in column {column + 1}, which has "
                    "no header. Name the column or clear it. For a file with no header at all, "
                    "set `columns` in a task file."
                )
