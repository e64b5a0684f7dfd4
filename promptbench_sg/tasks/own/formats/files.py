"""From a file to its reader: by its suffix, or else by how it begins."""

import hashlib
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.files import decode_text, read_bytes
from promptbench_sg.tasks.own.formats.columnar import read_columnar
from promptbench_sg.tasks.own.formats.delimited import read_delimited
from promptbench_sg.tasks.own.formats.json_rows import read_json
from promptbench_sg.tasks.own.formats.text import Text, open_text
from promptbench_sg.tasks.own.formats.workbook import read_workbook
from promptbench_sg.tasks.own.limits import MAX_FILE_BYTES
from promptbench_sg.tasks.own.table import Hints, Table, errors_with, unify_newlines

Reader = Callable[[bytes, Path, Hints], Iterator[Table]]
TextReader = Callable[[Text, Path, Hints], Iterator[Table]]

_JSON_START = re.compile(r'\s*+(?:\{\s*+"|\[\s*+[\[{"])')
_OTHER_FORMATS = {
    *(".xls", ".xlsb", ".ods", ".numbers", ".doc", ".docx", ".pdf", ".html", ".xml", ".yaml"),
    *(".yml", ".jinja", ".py", ".pkl", ".gz", ".bz2", ".xz", ".zst", ".zip", ".tar", ".db"),
}


_TEXT_READERS: dict[str, TextReader] = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), read_delimited),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), read_json),
}
_BINARY_READERS: dict[str, Reader] = {
    **dict.fromkeys((".parquet", ".arrow"), read_columnar),
    ".xlsx": read_workbook,
}
DATA_SUFFIXES = (*_TEXT_READERS, *_BINARY_READERS)


def read_data_file(path: Path, hints: Hints) -> Table:
    _check_suffix(path)
    content = read_bytes(path, MAX_FILE_BYTES)
    [table] = _tables_in(content, path, hints)
    if not table.rows:
        raise InputError(f"{path} has no rows of data.")
    return replace(table, sha256=hashlib.sha256(content).hexdigest())


def read_in_portions(path: Path, hints: Hints) -> Iterator[Table]:
    """New rows, as several tables. Only a workbook, a JSON document or a pipe is held whole."""
    _check_suffix(path)
    hints, reader = replace(hints, to_label=True), None
    if path.is_file():
        with path.open("rb") as file:
            reader = _binary_reader(file.read(6), path)
    if reader is read_columnar:
        return read_columnar(None, path, hints)
    if reader or not path.is_file():
        return _tables_in(read_bytes(path, MAX_FILE_BYTES), path, hints)
    return _tables_of_text(*open_text(path, hints.encoding), path, hints)


def _check_suffix(path: Path) -> None:
    if path.suffix.lower() in _OTHER_FORMATS:
        known = ", ".join(DATA_SUFFIXES)
        raise InputError(f"Cannot read {path} as data. Save it as one of {known}.")


def _tables_in(content: bytes, path: Path, hints: Hints) -> Iterator[Table]:
    if reader := _binary_reader(content, path):
        return reader(content, path, hints)
    decoded = decode_text(content, path, hints.encoding)
    return _tables_of_text(Text.of(unify_newlines(decoded.text)), decoded.warnings, path, hints)


def _tables_of_text(
    text: Text, warnings: tuple[str, ...], path: Path, hints: Hints
) -> Iterator[Table]:
    with errors_with(warnings):
        by_content = read_json if _JSON_START.match(text.start) else read_delimited
        for table in _TEXT_READERS.get(path.suffix.lower(), by_content)(text, path, hints):
            yield replace(table, warnings=warnings + table.warnings)


def _binary_reader(start: bytes, path: Path) -> Reader | None:
    if path.suffix.lower() in DATA_SUFFIXES:
        return _BINARY_READERS.get(path.suffix.lower())
    if start.startswith((b"PAR1", b"ARROW1", b"\xff\xff\xff\xff")):
        return read_columnar
    return read_workbook if start.startswith(b"PK\x03\x04") else None
