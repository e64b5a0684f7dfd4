"""Excel workbooks."""

import io
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from promptbench_sg.core.errors import InputError, unknown
from promptbench_sg.core.task import label_key
from promptbench_sg.tasks.own.formats.grid import from_grid
from promptbench_sg.tasks.own.formats.header import HEADER_SEARCH_LINES, find_header
from promptbench_sg.tasks.own.formats.lines import Line, filled_lines
from promptbench_sg.tasks.own.limits import MAX_COLUMNS, check_cells, check_unpacked
from promptbench_sg.tasks.own.table import Hints, Table, cell_text, listing

_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})"')
_COLUMN = re.compile(rb"<(?:\w{1,20}:)?col\s[^<>]{0,500}>")
_ATTRIBUTE = re.compile(rb"""(\w+)=["']([^"']*)["']""")
_FORMULA = re.compile(rb"<(?:\w{1,20}:)?f[ >/]")
_PLAIN_DIGITS = re.compile(r"(0{1,30})(?:\.(0{1,30}))?")


def read_workbook(content: bytes, path: Path, hints: Hints) -> Iterator[Table]:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            check_unpacked(path, sum(member.file_size for member in archive.infolist()))
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions
            book = _Book(content, path)
            title = _choose_sheet(book, hints)
            xml = book.xml(title)
            hidden = _hidden_columns(xml)
            lines = list(filled_lines(book.lines(title, xml), hints, book.source(title)))
    except InputError:
        raise
    except Exception as error:  # openpyxl reports damage with many unrelated types
        raise InputError(
            f"{path} is damaged, has a password, or is not an xlsx file ({str(error)[:200]}). "
            "Save it again, as xlsx or CSV."
        ) from None
    return from_grid(lines, hints, book.source(title), delimited=False, hidden=hidden)


class _Book:
    """openpyxl shows either formulas or their results, so a file may be opened twice."""

    def __init__(self, content: bytes, path: Path) -> None:
        self._content = content
        self.path = path
        self.results = self._open(data_only=True)

    @cached_property
    def _formulas(self) -> Any:
        return self._open(data_only=False)

    def _open(self, *, data_only: bool) -> Any:
        import openpyxl

        file = io.BytesIO(self._content)
        book = openpyxl.load_workbook(file, read_only=True, data_only=data_only, keep_links=False)
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs declare a wrong size
        return book

    def source(self, title: str) -> str:
        return f"{self.path}, sheet {title!r}, row"

    def top(self, title: str) -> list[Line]:
        rows = islice(self.results[title].values, 2 * HEADER_SEARCH_LINES)
        lines = (Line(0, [cell_text(value) for value in row]) for row in rows)
        return [line for line in lines if line.filled]

    def xml(self, title: str) -> bytes:
        """A read-only sheet does not tell of merged cells or hidden columns."""
        with self.results[title]._get_source() as file:
            return bytes(file.read())

    def lines(self, title: str, xml: bytes) -> Iterator[Line]:
        sheet = self.results[title]
        merges = _downward_merges(xml)
        formulas = self._formulas[title].rows if _FORMULA.search(xml) else iter(())
        carried: dict[int, tuple[int, str]] = {}
        cell_count = text_size = 0
        for number, row in enumerate(sheet.rows, 1):
            where = f"{self.source(title)} {number}"
            _check_results(row, next(formulas, ()), where)
            cells = {
                column: _text(cell) for column, cell in enumerate(row) if cell.value is not None
            }
            carried = {column: held for column, held in carried.items() if held[0] >= number}
            cells |= {column: text for column, (_, text) in carried.items()}
            for column, last_row in merges.get(number, ()):
                if column in cells:
                    carried[column] = last_row, cells[column]
            width = max(cells, default=-1) + 1
            cell_count += len(row)  # with the empty ones that only have a format
            text_size += sum(map(len, cells.values()))  # the file holds a repeated text once
            check_cells(where, cell_count)
            check_unpacked(self.path, text_size)
            yield Line(number, [cells.get(column, "") for column in range(width)])


def _choose_sheet(book: _Book, hints: Hints) -> str:
    sheets = book.results.worksheets
    if hints.sheet:
        titles = {label_key(sheet.title): str(sheet.title) for sheet in sheets}
        if label_key(hints.sheet) not in titles:
            raise unknown("sheet", hints.sheet, titles.values(), str(book.path))
        return titles[label_key(hints.sheet)]
    tops = {
        str(each.title): book.top(each.title) for each in sheets if each.sheet_state == "visible"
    }
    with_header = [title for title, top in tops.items() if find_header(top, hints) is not None]
    candidates = with_header or [title for title, top in tops.items() if top]
    if len(candidates) > 1:
        by_label = "" if with_header else "the label column with --label, or "
        raise InputError(
            f"{book.path}: the data could be in any of the sheets {listing(candidates)}. Name "
            f"{by_label}the sheet with `sheet` in a task file."
        )
    return candidates[0] if candidates else str(sheets[0].title)


def _downward_merges(xml: bytes) -> dict[int, list[tuple[int, int]]]:
    """First row -> (column, last row). Such a cell's value holds for each of its rows."""
    from openpyxl.utils import column_index_from_string

    merges = defaultdict(list)
    for letters, first, last in _MERGED.findall(xml):
        merges[int(first)].append((column_index_from_string(letters.decode()) - 1, int(last)))
    return merges


def _hidden_columns(xml: bytes) -> set[int]:
    hidden: set[int] = set()
    for element in _COLUMN.findall(xml)[:MAX_COLUMNS]:
        about = dict(_ATTRIBUTE.findall(element))
        if about.get(b"hidden") in (b"1", b"true") or float(about.get(b"width", 1)) == 0:
            hidden.update(range(int(about[b"min"]) - 1, min(int(about[b"max"]), MAX_COLUMNS)))
    return hidden


def _check_results(results: Any, formulas: Any, where: str) -> None:
    for result, formula in zip(results, formulas, strict=False):
        # A formula whose result is empty text has no value either, but has a type.
        if formula.data_type == "f" and result.value is None and result.data_type != "str":
            raise InputError(
                f"{where}: the formula in {formula.coordinate} has no stored result. Open the "
                "file in a spreadsheet program and save it."
            )


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, str):
        return cell_text(value.replace("_x000D_", "\r"))
    if type(value) not in (int, float):
        return cell_text(value)
    if isinstance(value, float):
        value = float(f"{value:.15g}")  # all the digits that a spreadsheet shows
    if digits := _PLAIN_DIGITS.fullmatch(cell.number_format or ""):
        shown = f"{value:0{len(digits[0]) + (value < 0)}.{len(digits[2] or '')}f}"
        if float(shown) == value:  # 007 and 2.50, but never a rounded number
            return shown
    return cell_text(value)
