"""From a file to its reader: by its suffix, or else by how it begins."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.files import decode_text, read_bytes
from promptbench_sg.tasks.own.formats.columnar import read_columnar
from promptbench_sg.tasks.own.formats.delimited import read_delimited
from promptbench_sg.tasks.own.formats.json_rows import read_json
from promptbench_sg.tasks.own.formats.workbook import read_workbook
from promptbench_sg.tasks.own.limits import MAX_FILE_BYTES
from promptbench_sg.tasks.own.table import Hints, Table, errors_with, unify_newlines

Reader = Callable[[bytes, Path, Hints], Table]

_JSON_START = re.compile(r'\s*+(?:\{\s*+"|\[\s*+[\[{"])')
_OTHER_FORMATS = {
    *(".xls", ".xlsb", ".ods", ".numbers", ".doc", ".docx", ".pdf", ".html", ".xml", ".yaml"),
    *(".yml", ".jinja", ".py", ".pkl", ".gz", ".bz2", ".xz", ".zst", ".zip", ".tar", ".db"),
}


def _of_text(read: Callable[[str, Path, Hints], Table]) -> Reader:
    def read_bytes_as_text(content: bytes, path: Path, hints: Hints) -> Table:
        decoded = decode_text(content, path, hints.encoding)
        with errors_with(decoded.warnings):
            table = read(unify_newlines(decoded.text), path, hints)
        return replace(table, warnings=decoded.warnings + table.warnings)

    return read_bytes_as_text


def _read_any_text(text: str, path: Path, hints: Hints) -> Table:
    return (read_json if _JSON_START.match(text) else read_delimited)(text, path, hints)


READERS: dict[str, Reader] = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), _of_text(read_delimited)),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), _of_text(read_json)),
    **dict.fromkeys((".parquet", ".arrow"), read_columnar),
    ".xlsx": read_workbook,
}


def read_data_file(path: Path, hints: Hints) -> Table:
    if path.suffix.lower() in _OTHER_FORMATS:
        raise InputError(f"Cannot read {path} as data. Save it as one of {', '.join(READERS)}.")
    content = read_bytes(path, MAX_FILE_BYTES)
    reader = READERS.get(path.suffix.lower()) or _reader_by_content(content)
    table = reader(content, path, hints)
    if not table.rows:
        raise InputError(f"{path} has no rows of data.")
    return replace(table, sha256=hashlib.sha256(content).hexdigest())


def _reader_by_content(content: bytes) -> Reader:
    if content.startswith((b"PAR1", b"ARROW1", b"\xff\xff\xff\xff")):
        return read_columnar
    return read_workbook if content.startswith(b"PK\x03\x04") else _of_text(_read_any_text)
