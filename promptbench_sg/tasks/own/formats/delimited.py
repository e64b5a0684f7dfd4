"""CSV and TSV files, whatever their delimiter."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.files import MEGABYTE
from promptbench_sg.tasks.own.formats.grid import from_grid
from promptbench_sg.tasks.own.formats.header import HEADER_SEARCH_LINES, find_header
from promptbench_sg.tasks.own.formats.lines import Line, filled_lines
from promptbench_sg.tasks.own.limits import MAX_FILE_BYTES, check_cells
from promptbench_sg.tasks.own.table import Hints, Row, Table, field_name

_EXCEL_DECLARATION = re.compile(r'"?sep=([^\n"])"?[ ,;\t]*(?=\n)', re.IGNORECASE)
_FASTTEXT_LABEL = "__label__"
_FASTTEXT_LINE = re.compile(rf"((?:{_FASTTEXT_LABEL}\S++\s*+)*+)(.*)")
_WELL_QUOTED = re.compile(r'"(?:[^"]|"")*+"')


class _QuotingError(InputError):
    pass


def read_delimited(text: str, path: Path, hints: Hints) -> Table:
    # The limit is the whole process's, and 128 KB by default. Raising it harms no one.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FILE_BYTES))
    source, delimiter = f"{path}, line", hints.delimiter
    if declared := _EXCEL_DECLARATION.match(text):
        text, delimiter = text[declared.end() :], delimiter or declared[1]
    if len(hints.columns) == 1 and not delimiter and path.suffix.lower() != ".csv":
        return _read_lines(text, hints.columns[0], source)
    if not delimiter and text.lstrip().startswith(_FASTTEXT_LABEL):
        return _read_fasttext(text, hints, source)
    if not delimiter:
        candidates = ",;\t|" if path.suffix.lower() == ".csv" else "\t,;|"
        fits = {each: _fit(_sample(text, each), hints) for each in candidates}
        delimiter = max(fits, key=fits.__getitem__)
        if hints.columns and _is_label_then_text(text, hints, share=fits[delimiter][1]):
            return _read_spaced(text, hints, source)
    check_cells(path, text.count(delimiter))
    if delimiter == "\t":
        return _read_tabs(text, hints, source)
    try:
        return _read_quoted(text, delimiter, hints, source)
    except InputError:
        if delimiter == " " and hints.columns:
            return _read_spaced(text, hints, source)
        raise


def _read_lines(text: str, column: str, source: str) -> Table:
    """One text a line, in which commas and quotes are just characters."""
    field = field_name(column)
    lines = filled_lines((Line(n, [x]) for n, x in enumerate(text.split("\n"), 1)), source)
    lines = lines[1:] if lines and lines[0].cells == [column] else lines
    return Table((field,), [Row(source, line.number, {field: line.cells[0]}) for line in lines])


def _is_label_then_text(text: str, hints: Hints, share: float) -> bool:
    """`share` of the lines fit the best delimiter. A comma in some sentences is none."""
    if share == 1 or len(hints.columns) != 2 or hints.label not in map(field_name, hints.columns):
        return False
    lines = [line.split() for line in text[:MEGABYTE].split("\n")[:100] if line.strip()]
    labels = [words[0 if field_name(hints.columns[0]) == hints.label else -1] for words in lines]
    if "\t" in text[:MEGABYTE] or min(map(len, lines), default=0) < 2:
        return False
    return share == 0 or (set(",;|").isdisjoint("".join(labels)) and share < 0.5)


def _read_spaced(text: str, hints: Hints, source: str) -> Table:
    """Each column is one word, but for the text, which takes the rest of the line."""
    split = str.rsplit if field_name(hints.columns[-1]) == hints.label else str.split
    numbered = enumerate(text.split("\n"), 1)
    lines = (Line(n, split(line.strip(), None, len(hints.columns) - 1)) for n, line in numbered)
    return from_grid(filled_lines(lines, source), hints, source, delimited=True)


def _read_fasttext(text: str, hints: Hints, source: str) -> Table:
    def cells(line: str) -> list[str]:
        labels, rest = _FASTTEXT_LINE.findall(line.strip())[0]
        return [",".join(labels.replace(_FASTTEXT_LABEL, "").split()), rest]

    lines = (Line(number, cells(line)) for number, line in enumerate(text.split("\n"), 1))
    named = replace(hints, columns=hints.columns or ("label", "text"))
    return from_grid(filled_lines(lines, source), named, source, delimited=True)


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
