"""Parquet and Arrow files."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from promptbench_sg.core.errors import InputError, missing_extra
from promptbench_sg.core.files import read_bytes
from promptbench_sg.tasks.own.limits import (
    MAX_FILE_BYTES,
    MAX_UNPACKED_BYTES,
    check_shape,
    check_unpacked,
)
from promptbench_sg.tasks.own.table import Hints, Table, field_name, field_names, from_records, tidy

_BATCH_ROWS = 65_536


def read_table(path: Path) -> Any:
    """A pyarrow Table from Parquet, or from Arrow's stream or file format."""
    return _unpack(read_bytes(path, MAX_FILE_BYTES), path)


def read_columnar(content: bytes, path: Path, hints: Hints) -> Table:
    return from_arrow(_unpack(content, path), path)


def from_arrow(table: Any, path: Path) -> Table:
    check_shape(path, table.num_rows, table.num_columns)
    with _damage_reported(path):
        field_names(table.column_names, str(path))
        names = [name for name in table.column_names if not name.startswith("__index_level_")]
        columns = [_values(table[name], path) for name in names]
    records = (dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True))
    read = from_records(enumerate(records, 1), f"{path}, row")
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


def _unpack(content: bytes, path: Path) -> Any:
    try:
        import pyarrow
    except ImportError:
        raise missing_extra("Reading Parquet or Arrow", "parquet") from None

    with _damage_reported(path):
        schema, batches = _open(pyarrow.BufferReader(content), content[:6], path)
        kept, rows, size = [], 0, 0
        for batch in batches:
            batch.validate(full=True)
            rows, size = rows + batch.num_rows, size + batch.nbytes
            check_shape(path, rows, batch.num_columns)
            check_unpacked(path, size)
            kept.append(batch)
        return pyarrow.Table.from_batches(kept, schema).combine_chunks()


def _open(file: Any, magic: bytes, path: Path) -> tuple[Any, Iterator[Any]]:
    from pyarrow import ipc, parquet

    if magic.startswith(b"PAR1"):
        reader = parquet.ParquetFile(file)
        about = reader.metadata
        sizes = [about.row_group(each).total_byte_size for each in range(about.num_row_groups)]
        check_shape(path, about.num_rows, about.num_columns)
        check_unpacked(path, sum(sizes))
        # A repeated value is stored once, so each row may unpack to the size of its whole group.
        batch_rows = min(_BATCH_ROWS, MAX_UNPACKED_BYTES // max([1, *sizes]))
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
