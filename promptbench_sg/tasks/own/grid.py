"""From the lines of a CSV file or a sheet to a table: titles, header, empty rows and columns."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.task import label_key
from promptbench_sg.tasks.own.limits import MAX_COLUMNS, check_shape
from promptbench_sg.tasks.own.table import Hints, Row, Table, field_name, field_names, quote

HEADER_SEARCH_LINES = 50
_LONGEST_HEADER = 500
_QUOTING_HINT = "Put double quotes around text that holds the delimiter or a line break."


@dataclass(frozen=True, slots=True)
class Line:
    number: int
    cells: list[str]
    after_gap: bool = False

    @property
    def extent(self) -> int:
        return max((count for count, cell in enumerate(self.cells, 1) if cell.strip()), default=0)

    @property
    def filled(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


def filled_lines(lines: Iterable[Line], source: str) -> list[Line]:
    kept, after_gap = [], False
    for count, line in enumerate(lines, 1):
        check_shape(f"{source} {line.number}", count, len(line.cells))
        is_empty = not any(map(str.strip, line.cells))
        if not is_empty:
            kept.append(Line(line.number, line.cells, after_gap))
        after_gap = is_empty
    return kept


def find_header(lines: Sequence[Line], hints: Hints) -> int | None:
    """Of the lines that name an expected column, the first widest: a title may name one too."""
    extents = {}
    for position, line in enumerate(lines[:HEADER_SEARCH_LINES]):
        if line.filled > 1 and not hints.expected.isdisjoint(_names(line)):
            extents[position] = line.extent
    return max(extents, key=extents.__getitem__, default=None)


def _names(line: Line) -> list[str]:
    return [field_name(cell[:_LONGEST_HEADER]) for cell in line.cells[:MAX_COLUMNS]]


def from_grid(lines: list[Line], hints: Hints, source: str, *, delimited: bool) -> Table:
    """`lines` are not empty. A delimited file, unlike a sheet, spells out its empty cells."""
    if not lines:
        return Table((), [])
    if hints.columns:
        header, body = Line(lines[0].number, list(hints.columns)), lines
    else:
        position = _header_position(lines, hints, source)
        header, body = lines[position], lines[position + 1 :]
    named = {column: cell for column, cell in enumerate(header.cells) if field_name(cell)}
    fields = field_names(named.values(), f"{source} {header.number}")
    check_shape(f"{source} {header.number}", len(body), len(fields))

    # Files that were joined end to end repeat their header.
    header_keys = [label_key(cell) for cell in named.values()]
    body = [line for line in body if list(map(label_key, _pick(line, named))) != header_keys]
    if delimited and named:
        _check_lengths(body, max(named) + 1, len(header.cells), source)
    _check_unnamed_columns(body, named, source)
    rows = [
        Row(source, line.number, dict(zip(fields, cells, strict=True)))
        for line in body
        if any(map(str.strip, cells := _pick(line, named)))
    ]
    return Table(fields, rows)


def _pick(line: Line, columns: Iterable[int]) -> list[str]:
    return [line.cells[column] if column < len(line.cells) else "" for column in columns]


def _header_position(lines: list[Line], hints: Hints, source: str) -> int:
    position = find_header(lines, hints)
    if position is None:
        widths = [line.filled for line in lines[:HEADER_SEARCH_LINES]]
        usual = max(Counter(widths).items(), key=lambda pair: (pair[1], pair[0]))[0]
        return next(position for position, width in enumerate(widths) if width >= usual)
    _check_above(lines, position, source)
    if position + 1 < len(lines):
        _check_below(lines[position], lines[position + 1], hints, source)
    return position


def _check_above(lines: list[Line], position: int, source: str) -> None:
    """A row of data may hold the word "label", and the rows above it are then no titles."""
    header = lines[position]
    width = header.filled
    start = max((each for each in range(position + 1) if lines[each].after_gap), default=0)
    for above in lines[start:position]:
        first = above.cells[0].strip()
        if above.filled == width and not (first.startswith("#") or first.endswith(":")):
            raise InputError(
                f"{source} {header.number} names the label column, but the header seems to be "
                f"{quote(first)}, ... above it. If that is a title, remove it or leave an empty "
                "row below it. If not, name one of its columns with --label."
            )


def _check_below(header: Line, below: Line, hints: Hints, source: str) -> None:
    """A title such as "Sentiment, March" can be as wide as the header."""
    upper, lower = _names(header), _names(below)
    # A label may well be spelled like its column: "spam" under "spam".
    moved = {name for name, above in zip(lower, upper, strict=False) if name != above}
    if hints.expected & set(upper) <= moved:
        raise InputError(
            f"{source} {header.number} or {below.number} could be the header. If the first is a "
            "title, remove it. If the second is an item, move it further down."
        )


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


def _check_unnamed_columns(body: list[Line], named: dict[int, str], source: str) -> None:
    for line in body:
        for column, cell in enumerate(line.cells):
            is_index = column == 0 and cell.strip().isdecimal()  # as pandas and R write it
            if column not in named and cell.strip() and not is_index:
                raise InputError(
                    f"{source} {line.number}: {quote(cell)} is in column {column + 1}, which has "
                    "no header. Name the column or clear it. For a file with no header at all, "
                    "set `columns` in a task file."
                )
