"""From a file's suffix to its reader."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.files import decode_text, read_bytes
from promptbench_sg.tasks.own.columnar import read_columnar
from promptbench_sg.tasks.own.delimited import read_delimited
from promptbench_sg.tasks.own.json_rows import read_json
from promptbench_sg.tasks.own.limits import MAX_FILE_BYTES
from promptbench_sg.tasks.own.table import Hints, Row, Table, unify_newlines
from promptbench_sg.tasks.own.workbook import read_workbook

Reader = Callable[[bytes, Path, Hints], Table]


def _of_text(read: Callable[[str, Path, Hints], Table]) -> Reader:
    def read_bytes_as_text(content: bytes, path: Path, hints: Hints) -> Table:
        decoded = decode_text(content, path, hints.encoding)
        table = read(unify_newlines(decoded.text), path, hints)
        return replace(table, warnings=decoded.warnings + table.warnings)

    return read_bytes_as_text


READERS: dict[str, Reader] = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), _of_text(read_delimited)),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), _of_text(read_json)),
    **dict.fromkeys((".parquet", ".arrow"), read_columnar),
    ".xlsx": read_workbook,
}


@dataclass(frozen=True)
class DataFile:
    path: Path
    sha256: str
    fields: tuple[str, ...]
    rows: list[Row]
    warnings: tuple[str, ...]


def read_data_file(path: Path, hints: Hints) -> DataFile:
    reader = READERS.get(path.suffix.lower())
    if reader is None:
        raise InputError(f"Cannot read {path} as data. Save it as one of {', '.join(READERS)}.")
    content = read_bytes(path, MAX_FILE_BYTES)
    table = reader(content, path, hints)
    if not table.rows:
        raise InputError(f"{path} has no rows of data.")
    return DataFile(
        path, hashlib.sha256(content).hexdigest(), table.fields, table.rows, table.warnings
    )
