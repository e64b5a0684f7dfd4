"""Parquet and Arrow files."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from promptbench_sg.core.errors import InputError, missing_extra
from promptbench_sg.core.files import MEGABYTE, read_bytes
from promptbench_sg.tasks.own.limits import (
    MAX_FILE_BYTES,
    MAX_UNPACKED_BYTES,
    check_shape,
    check_unpacked,
)
from promptbench_sg.tasks.own.table import (
    ROWS_A_TABLE,
    Hints,
    Table,
    field_name,
    field_names,
    from_records,
    tidy,
)

_BATCH_ROWS = 65_536


def read_table(path: Path) -> Any:
    """A pyarrow Table from Parquet, or from Arrow's stream or file format."""
    [table] = _unpack(read_bytes(path, MAX_FILE_BYTES), path, in_portions=False)
    return table


def read_columnar(content: bytes | None, path: Path, hints: Hints) -> Iterator[Table]:
    """The tables of a Parquet or Arrow file.

    Without its `content`, the file is read as the tables are asked for.
    """
    before = 0
    for table in _unpack(content, path, hints.to_label):
        yield from_arrow(table, path, hints, before)
        before += table.num_rows


def from_arrow(table: Any, path: Path, hints: Hints, rows_before: int = 0) -> Table:
    check_shape(path, table.num_rows, table.num_columns)
    with _damage_reported(path):
        field_names(table.column_names, str(path))
        names = [name for name in table.column_names if not name.startswith("__index_level_")]
        columns = [_values(table[name], path) for name in names]
    records = (dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True))
    read = from_records(enumerate(records, rows_before + 1), hints, f"{path}, row")
    return replace(read, class_names=_class_names(table.schema.metadata or {}))


def _class_names(metadata: Mapping[bytes, bytes]) -> dict[str, tuple[str, ...]]:
    """The `datasets` library keeps each ClassLabel's names in the schema."""
    try:
        features = json.loads(metadata[b"huggingface"])["info"]["features"]
        return {field_name(name): found for name in features if (found := _names(features[name]))}
    except (LookupError, TypeError, ValueError, RecursionError):
        return {}


def _names(feature: Any) -> tuple[str, ...]:
    """A list of labels has its names one level down."""
    if isinstance(feature, list) and feature:
        return _names(feature[0])
    if not isinstance(feature, dict):
        return ()
    if feature.get("_type") != "ClassLabel":
        return _names(feature.get("feature"))
    return tuple(tidy(str(name)) for name in feature.get("names") or ())


def _unpack(content: bytes | None, path: Path, in_portions: bool) -> Iterator[Any]:
    """pyarrow Tables: just one, unless it is `in_portions`."""
    try:
        import pyarrow
    except ImportError:
        raise missing_extra("Reading Parquet or Arrow", "parquet") from None

    with (
        _damage_reported(path),
        pyarrow.OSFile(str(path)) if content is None else pyarrow.BufferReader(content) as file,
    ):
        schema, batches = _open(file, path, in_portions)
        kept, rows, size = [], 0, 0
        for batch in batches:
            batch.validate(full=True)
            rows, size = rows + batch.num_rows, size + batch.nbytes
            check_shape(path, rows, batch.num_columns)
            check_unpacked(path, size)
            kept.append(batch)
            if in_portions and rows >= ROWS_A_TABLE:
                table = pyarrow.Table.from_batches(kept, schema).combine_chunks()
                yield from (table.slice(at, ROWS_A_TABLE) for at in range(0, rows, ROWS_A_TABLE))
                kept, rows, size = [], 0, 0
        yield pyarrow.Table.from_batches(kept, schema).combine_chunks()


def _open(file: Any, path: Path, in_portions: bool) -> tuple[Any, Iterator[Any]]:
    from pyarrow import ipc, parquet

    magic = file.read(6)
    file.seek(0)
    if magic.startswith(b"PAR1"):
        reader = parquet.ParquetFile(file, buffer_size=MEGABYTE, pre_buffer=False)
        about = reader.metadata
        sizes = [about.row_group(each).total_byte_size for each in range(about.num_row_groups)]
        check_shape(path, 0 if in_portions else about.num_rows, about.num_columns)
        check_unpacked(path, max(sizes, default=0) if in_portions else sum(sizes))
        # A repeated value is stored once, so each row may unpack to the size of its whole group.
        most_rows = ROWS_A_TABLE if in_portions else _BATCH_ROWS
        batch_rows = min(most_rows, MAX_UNPACKED_BYTES // max([1, *sizes]))
        return reader.schema_arrow, reader.iter_batches(batch_rows, use_threads=False)
    if magic == b"ARROW1":
        reader = ipc.open_file(file)
        return reader.schema, map(reader.get_batch, range(reader.num_record_batches))
    reader = ipc.open_stream(file)
    return reader.schema, iter(reader)


def _values(column: Any, path: Path) -> list[Any]:
    from pyarrow import types

    if types.is_dictionary(column.type):
        return [value for chunk in column.chunks for value in _looked_up(chunk, path)]
    if types.is_float32(column.type):
        # By way of text, 0.1 stays 0.1 rather than 0.10000000149011612.
        column = column.cast("string").cast("float64")
    values: list[Any] = column.to_pylist()
    return [pairs and dict(pairs) for pairs in values] if types.is_map(column.type) else values


def _looked_up(chunk: Any, path: Path) -> list[Any]:
    """A dictionary-encoded column, whose size in the file says little of its size as rows."""
    entries, indices = _values(chunk.dictionary, path), chunk.indices.to_pylist()
    sizes = [len(str(entry)) for entry in entries]
    check_unpacked(path, sum(sizes[index] for index in indices if index is not None))
    return [None if index is None else entries[index] for index in indices]


@contextmanager
def _damage_reported(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # pyarrow reports damage with many unrelated types
        raise InputError(
            f"{path} is damaged, or is not a Parquet or Arrow file ({str(error).strip()[:200]}). "
            "Export or download it again."
        ) from None
