"""CSV and TSV files, whatever their delimiter."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

from promptbench_sg.core.errors import InputError
from promptbench_sg.tasks.own.formats.grid import from_grid
from promptbench_sg.tasks.own.formats.header import HEADER_SEARCH_LINES, find_header
from promptbench_sg.tasks.own.formats.lines import Line, filled_lines
from promptbench_sg.tasks.own.formats.text import Text
from promptbench_sg.tasks.own.limits import MAX_FILE_BYTES, check_cells
from promptbench_sg.tasks.own.table import Hints, Table, field_name

_EXCEL_DECLARATION = re.compile(r'"?sep=([^\n"])"?[ ,;\t]*(?=\n)', re.IGNORECASE)
_NO_DELIMITER = "\x1f"
_QUOTED = "\ue000"  # stands for a quoted cell
_FASTTEXT_LABEL = "__label__"
_FASTTEXT_LINE = re.compile(rf"((?:{_FASTTEXT_LABEL}\S++\s*+)*+)(.*)")
_WELL_QUOTED = re.compile(r'"(?:[^"]|"")*+"')


class _QuotingError(InputError):
    pass


def read_delimited(text: Text, path: Path, hints: Hints) -> Iterator[Table]:
    # The limit is the whole process's, and 128 KB by default. Raising it harms no one.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FILE_BYTES))
    source, delimiter = f"{path}, line", hints.delimiter
    if declared := _EXCEL_DECLARATION.match(text.start):
        text, delimiter = text.after(declared.end()), delimiter or declared[1]
    if len(hints.columns) == 1 and not delimiter and path.suffix.lower() != ".csv":
        return _read_lines(text, hints, source)
    if not delimiter and text.start.lstrip().startswith(_FASTTEXT_LABEL):
        return _read_fasttext(text, hints, source)
    if not delimiter:
        candidates = ",;\t|" if path.suffix.lower() == ".csv" else "\t,;|"
        fits = {each: _fit(_sample(text.start, each), hints) for each in candidates}
        delimiter = max(fits, key=fits.__getitem__)
        if hints.columns and _is_label_then_text(text.start, hints, share=fits[delimiter][1]):
            return _read_spaced(text, hints, source)
    check_cells(path, max((block.count(delimiter) for block in text.blocks()), default=0))
    if hints.to_label and _is_one_column(_sample(text.start, delimiter), hints):
        return _read_one_column(text, hints, source)
    if delimiter == "\t":
        return _read_tabs(text, hints, source)
    if delimiter == " " and hints.columns:
        try:
            return _tried(partial(_read_quoted, text, delimiter, hints, source), hints)
        except InputError:
            return _read_spaced(text, hints, source)
    return _read_quoted(text, delimiter, hints, source)


def _tried(read: Callable[[], Iterator[Table]], hints: Hints) -> Iterator[Table]:
    """Raises now whatever error this way of reading would meet."""
    if not hints.to_label:
        return iter(list(read()))
    for _ in read():
        pass
    return read()


def _from_lines(lines: Iterable[Line], hints: Hints, source: str) -> Iterator[Table]:
    return from_grid(filled_lines(lines, hints, source), hints, source, delimited=True)


def _read_lines(text: Text, hints: Hints, source: str) -> Iterator[Table]:
    """One text a line, in which commas and quotes are just characters."""
    return _from_lines((Line(number, [line]) for number, line in text.numbered()), hints, source)


def _is_one_column(sample: list[Line], hints: Hints) -> bool:
    header = None if hints.columns else find_header(sample, hints)
    return len(hints.columns if header is None else sample[header].cells) == 1


def _read_one_column(text: Text, hints: Hints, source: str) -> Iterator[Table]:
    """Nothing needs a delimiter here, so any comma belongs to the text."""
    try:
        return _tried(partial(_read_quoted, text, _NO_DELIMITER, hints, source), hints)
    except _QuotingError:
        return _read_lines(text, hints, source)


def _is_label_then_text(text: str, hints: Hints, share: float) -> bool:
    """Whether each line is a text and its label, with only a space between them.

    `share` of the lines fit the best delimiter. A comma in some sentences is none.
    """
    if share == 1 or len(hints.columns) != 2 or hints.label not in map(field_name, hints.columns):
        return False
    lines = [line.split() for line in text.split("\n")[:100] if line.strip()]
    labels = [words[0 if field_name(hints.columns[0]) == hints.label else -1] for words in lines]
    if "\t" in text or min(map(len, lines), default=0) < 2:
        return False
    return share == 0 or (set(",;|").isdisjoint("".join(labels)) and share < 0.5)


def _read_spaced(text: Text, hints: Hints, source: str) -> Iterator[Table]:
    """Read lines whose columns are one word each, but for the text, which takes the rest."""
    split = str.rsplit if field_name(hints.columns[-1]) == hints.label else str.split
    lines = (Line(n, split(x.strip(), None, len(hints.columns) - 1)) for n, x in text.numbered())
    return _from_lines(lines, hints, source)


def _read_fasttext(text: Text, hints: Hints, source: str) -> Iterator[Table]:
    def cells(line: str) -> list[str]:
        labels, rest = _FASTTEXT_LINE.findall(line.strip())[0]
        return [",".join(labels.replace(_FASTTEXT_LABEL, "").split()), rest]

    lines = (Line(number, cells(line)) for number, line in text.numbered())
    return _from_lines(lines, replace(hints, columns=hints.columns or ("label", "text")), source)


def _sample(text: str, delimiter: str) -> list[Line]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter)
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


def _read_tabs(text: Text, hints: Hints, source: str) -> Iterator[Table]:
    """Read a TSV, with or without quoting.

    Some programs quote a TSV's cells. In others' files a quote is just a character.
    """

    def with_quotes_as_characters() -> Iterator[Table]:
        return _from_lines((Line(n, x.split("\t")) for n, x in text.numbered()), hints, source)

    cells = (cell for _, line in text.numbered() if '"' in line for cell in line.split("\t"))
    if all(_WELL_QUOTED.fullmatch(cell) for cell in cells if '"' in cell):
        return _read_quoted(text, "\t", hints, source)
    try:
        return _tried(with_quotes_as_characters, hints)
    except InputError as as_characters:
        try:  # a quoted cell may hold tabs and line breaks
            return _tried(partial(_read_quoted, text, "\t", hints, source), hints)
        except _QuotingError:
            raise as_characters from None


def _read_quoted(text: Text, delimiter: str, hints: Hints, source: str) -> Iterator[Table]:
    padded = _is_padded(text, delimiter, hints)
    return _from_lines(_parse(text, delimiter, padded, source), hints, source)


def _is_padded(text: Text, delimiter: str, hints: Hints) -> bool:
    """Typed with a space after each delimiter, which is then no part of the text.

    A cell whose quote comes straight after the delimiter says nothing either way.
    """
    sample = _sample(text.start, delimiter)
    top = find_header(sample, hints) or 0
    if not hints.columns and sample[top:] and "".join(sample[top].cells[1:2])[:1].strip():
        return False
    quoted = rf"(?<![^\n{re.escape(delimiter)}])( ?){_WELL_QUOTED.pattern}"
    lines = _sample(re.sub(quoted, rf"\1{_QUOTED}", text.start), delimiter)[top:]
    seconds = [x for line in lines if (x := "".join(line.cells[1:2])) not in ("", _QUOTED)]
    spaced = [cell.startswith(" ") for cell in seconds]
    return bool(spaced) and spaced[0] and sum(spaced) >= 0.75 * len(spaced)


def _parse(text: Text, delimiter: str, padded: bool, source: str) -> Iterator[Line]:
    reader = csv.reader(
        text.lines(),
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
