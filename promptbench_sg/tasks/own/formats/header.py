"""Finding the header among titles, and noticing that there is none."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import median

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.task import label_key
from promptbench_sg.tasks.own.formats.lines import Line
from promptbench_sg.tasks.own.limits import MAX_COLUMNS
from promptbench_sg.tasks.own.table import Hints, field_name, no_header_advice, quote

HEADER_SEARCH_LINES = 50
_LONGEST_HEADER = 500
_ROWS_COMPARED = 1_000
_NUMBER = re.compile(r"[-+]?\d[\d.,]*+")
_NUMBER_OR_LETTER = re.compile(rf"{_NUMBER.pattern}|\(?[a-z]\)?")


def find_header(lines: Sequence[Line], hints: Hints) -> int | None:
    """The header's position: the first widest line that names an expected column.

    A title may name one too.
    """
    extents = {}
    for position, line in enumerate(lines[:HEADER_SEARCH_LINES]):
        # New rows need no second column.
        may_be_header = _width(lines, position) > 1 or hints.to_label
        if may_be_header and not hints.expected.isdisjoint(_names(line)):
            extents[position] = line.extent
    return max(extents, key=extents.__getitem__, default=None)


def _width(lines: Sequence[Line], position: int) -> int:
    """A line's filled cells, with the empty one that pandas writes above its index."""
    line, below = lines[position], lines[position + 1 : position + 2]
    is_indexed = any(x.cells[0].strip().isdecimal() and x.extent == line.extent for x in below)
    return line.filled + (is_indexed and not line.cells[0].strip())


def _names(line: Line) -> list[str]:
    return [field_name(cell[:_LONGEST_HEADER]) for cell in line.cells[:MAX_COLUMNS]]


def header_position(lines: list[Line], hints: Hints, source: str) -> int:
    position = find_header(lines, hints)
    if position is None:
        widths = [_width(lines, at) for at in range(min(len(lines), HEADER_SEARCH_LINES))]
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
                f"row below it. If not, name one of its columns with --label. "
                f"{no_header_advice(width)}"
            )


def _check_below(header: Line, below: Line, hints: Hints, source: str) -> None:
    """A title such as "Sentiment, March" can be as wide as the header."""
    upper, lower = _names(header), _names(below)
    # A label may well be spelled like its column: "spam" under "spam".
    moved = {name for name, above in zip(lower, upper, strict=False) if name != above}
    if hints.expected & set(upper) <= moved:
        raise InputError(
            f"{source} {header.number} or {below.number} could be the header. If the first is a "
            f"title, remove it. If the second is an item, move it further down. "
            f"{no_header_advice(header.filled)}"
        )


def check_is_header(header: Line, body: Sequence[Line], hints: Hints, source: str) -> list[str]:
    """Check that the first line is a header. `--label a` also finds a first row whose label is A.

    A real header may also be spelled like a label ("spam"), so the other cells decide.
    """
    names = _names(header)
    if hints.label not in names:
        return []
    columns = _columns_below(header, body)
    at = names.index(hints.label)
    if not _could_be_label(label_key(header.cells[at]), columns[at]):
        return []
    others = [
        (label_key(header.cells[other]), columns[other])
        for other, name in enumerate(names)
        if name and other != at and columns[other]
    ]
    message = (
        f"{source} {header.number} may be an item rather than a header: "
        f"{quote(header.cells[at])} is like the labels below it. "
        f"{no_header_advice(header.filled)} "
        "If it is the header, `columns` may repeat it."
    )
    if any(_looks_like_names(cell, column) for cell, column in others):
        return []
    if any(_looks_like_data(cell, column) for cell, column in others):
        raise InputError(message)
    return [message]


def may_be_an_item(header: Line, body: Sequence[Line]) -> bool:
    """Whether a first line that names no column which we expect looks like the rows below it."""
    cells = zip(map(label_key, header.cells), _columns_below(header, body), strict=False)
    pairs = [(cell, column) for cell, column in cells if cell and column]
    if any(cell in column or _NUMBER.fullmatch(cell) for cell, column in pairs):
        return True
    return any(_looks_like_data(*x) for x in pairs) and not all(map(_is_heading, header.cells))


def _is_heading(cell: str) -> bool:
    return len(cell.split()) <= 3 and not cell.rstrip().endswith((".", "!", "。"))


def _columns_below(header: Line, body: Sequence[Line]) -> list[list[str]]:
    return [
        [label_key(line.cells[at]) for line in body[:_ROWS_COMPARED] if at < len(line.cells)]
        for at in range(min(len(header.cells), MAX_COLUMNS))
    ]


def _could_be_label(cell: str, column: Sequence[str]) -> bool:
    def is_alike(other: str) -> bool:
        return bool(_NUMBER_OR_LETTER.fullmatch(other)) and other.isalpha() == cell.isalpha()

    return cell in column or (is_alike(cell) and all(map(is_alike, filter(None, column))))


def _looks_like_names(cell: str, column: Sequence[str]) -> bool:
    """One word above sentences, or above numbers."""
    if not cell.replace("_", "").isalpha() or cell in column:
        return False
    is_long = median(len(each.split()) for each in column) >= 4
    return is_long or all(map(_NUMBER.fullmatch, column))


def _looks_like_data(cell: str, column: Sequence[str]) -> bool:
    if cell in column or _NUMBER.fullmatch(cell):
        return True
    return len(cell.split()) >= 3 or cell.endswith((".", "?", "!", "。"))
