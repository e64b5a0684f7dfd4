"""CSV and TSV files, whatever their delimiter."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.files import MEGABYTE
from promptbench_sg.tasks.own.grid import (
    HEADER_SEARCH_LINES,
    Line,
    filled_lines,
    find_header,
    from_grid,
)
from promptbench_sg.tasks.own.limits import MAX_FILE_BYTES, check_cells
from promptbench_sg.tasks.own.table import Hints, Table

_EXCEL_DECLARATION = re.compile(r'"?sep=([^\n"])"?[ ,;\t]*(?=\n)', re.IGNORECASE)
_WELL_QUOTED = re.compile(r'"(?:[^"]|"")*+"')


class _QuotingError(InputError):
    pass


def read_delimited(text: str, path: Path, hints: Hints) -> Table:
    # The limit is the whole process's, and 128 KB by default. Raising it harms no one.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FILE_BYTES))
    source, delimiter = f"{path}, line", hints.delimiter
    if declared := _EXCEL_DECLARATION.match(text):
        text, delimiter = text[declared.end() :], delimiter or declared[1]
    if not delimiter:
        candidates = ",;\t|" if path.suffix.lower() == ".csv" else "\t,;|"
        delimiter = max(candidates, key=lambda each: _fit(_sample(text, each), hints))
    check_cells(path, text.count(delimiter))
    if delimiter == "\t":
        return _read_tabs(text, hints, source)
    return _read_quoted(text, delimiter, hints, source)


def _sample(text: str, delimiter: str) -> list[Line]:
    reader = csv.reader(io.StringIO(text[:MEGABYTE]), delimiter=delimiter)
    rows = (cells for cells in reader if any(map(str.strip, cells)))
    return [Line(0, cells) for cells in islice(rows, 2 * HEADER_SEARCH_LINES)]


def _fit(sample: list[Line], hints: Hints) -> tuple[bool, float]:
    """The right delimiter shows the expected columns, and cuts the most lines alike."""
    lengths = Counter(len(line.cells) for line in sample if len(line.cells) > 1)
    if hints.columns:
        alike = sum(line.filled <= len(hints.columns) <= len(line.cells) for line in sample)
        return alike > 0, alike / max(len(sample), 1)
    alike = max(lengths.values(), default=0)
    return find_header(sample, hints) is not None, alike / max(len(sample), 1)


def _read_tabs(text: str, hints: Hints, source: str) -> Table:
    """Some programs quote a TSV's cells. In others' files a quote is just a character."""
    numbered = enumerate(io.StringIO(text), 1)
    split = (Line(number, line.removesuffix("\n").split("\t")) for number, line in numbered)
    lines = filled_lines(split, source)
    quoted = (cell for line in lines for cell in line.cells if '"' in cell)
    if all(map(_WELL_QUOTED.fullmatch, quoted)):
        return _read_quoted(text, "\t", hints, source)
    try:
        return from_grid(lines, hints, source, delimited=True)
    except InputError as as_characters:
        try:  # a quoted cell may hold tabs and line breaks
            return _read_quoted(text, "\t", hints, source)
        except _QuotingError:
            raise as_characters from None


def _read_quoted(text: str, delimiter: str, hints: Hints, source: str) -> Table:
    padded = _is_padded(_sample(text, delimiter), hints)
    lines = filled_lines(_parse(text, delimiter, padded, source), source)
    return from_grid(lines, hints, source, delimited=True)


def _is_padded(sample: list[Line], hints: Hints) -> bool:
    """Typed with a space after each delimiter, which is then no part of the text."""
    lines = sample[find_header(sample, hints) or 0 :]
    spaced = [line.cells[1].startswith(" ") for line in lines if "".join(line.cells[1:2])]
    return bool(spaced) and spaced[0] and sum(spaced) >= 0.75 * len(spaced)


def _parse(text: str, delimiter: str, padded: bool, source: str) -> Iterator[Line]:
    reader = csv.reader(
        io.StringIO(text),
        delimiter=delimiter,
        strict=True,
        skipinitialspace=padded and delimiter != " ",
    )
    number = 1
    try:
        for cells in reader:
            yield Line(number, cells)
            number = reader.line_num + 1
    except csv.Error:
        raise _QuotingError(
            f"{source} {number}: a cell opens with a quote, and does not close with one. "
            'Close it, and write each quote inside it twice ("").'
        ) from None
