"""From a file's suffix to its reader."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.files import read_bytes
from promptbench_sg.tasks.own.columnar import read_columnar
from promptbench_sg.tasks.own.delimited import read_delimited
from promptbench_sg.tasks.own.json_rows import read_json
from promptbench_sg.tasks.own.limits import MAX_FILE_BYTES
from promptbench_sg.tasks.own.table import Hints, Row
from promptbench_sg.tasks.own.workbook import read_workbook

READERS = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), read_delimited),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), read_json),
    **dict.fromkeys((".parquet", ".arrow"), read_columnar),
    ".xlsx": read_workbook,
}


@dataclass(frozen=True)
class DataFile:
    path: Path
    sha256: str
    fields: tuple[str, ...]
    rows: list[Row]


def read_data_file(path: Path, hints: Hints) -> DataFile:
    reader = READERS.get(path.suffix.lower())
    if reader is None:
        raise InputError(f"Cannot read {path} as data. Save it as one of {', '.join(READERS)}.")
    content = read_bytes(path, MAX_FILE_BYTES)
    table = reader(content, path, hints)
    if not table.rows:
        raise InputError(f"{path} has no rows of data.")
    return DataFile(path, hashlib.sha256(content).hexdigest(), table.fields, table.rows)
