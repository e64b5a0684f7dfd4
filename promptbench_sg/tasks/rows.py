"""Benchmark files as rows that are parsed only when asked for.

Drawing three shots from a 136 MB training file then costs one pass over its bytes.
"""

import hashlib
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, chain
from pathlib import Path
from typing import Any, overload

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.files import MEGABYTE, decode_text, parse_json, read_bytes
from promptbench_sg.core.task import Example

Row = Mapping[str, Any]
MAX_FILE_BYTES = 2048 * MEGABYTE
_BLOCK_ROWS = 16
"""Of an Arrow table, converted at once: few for a shot, and enough for a whole split."""


@dataclass(frozen=True)
class Layout:
    """What is special about a task's official files."""

    nested_key: bytes = b""
    """A JSON key that marks a line as holding several examples."""
    item_key: bytes = b""
    """A key that each of those has once."""
    other_uses: int = 0
    """How often the line has that key besides."""
    columns: tuple[str, ...] = ()
    """For labelled TSVs that have no header."""


@dataclass(frozen=True)
class Rows:
    sha256: str
    counts: Sequence[int]
    """How many examples each row holds."""
    read: Callable[[int], Row]
    where: Callable[[int], str]
    warnings: tuple[str, ...] = ()


def open_rows(path: Path, layout: Layout, split: str) -> Rows:
    content = read_bytes(path, MAX_FILE_BYTES)
    sha256 = hashlib.sha256(content).hexdigest()
    if path.suffix in (".parquet", ".arrow"):
        from promptbench_sg.tasks.own.formats.columnar import read_table

        table = read_table(path)
        block = lru_cache(1)(lambda n: table.slice(n * _BLOCK_ROWS, _BLOCK_ROWS).to_pylist())
        return Rows(
            sha256,
            [1] * table.num_rows,
            lambda index: block(index // _BLOCK_ROWS)[index % _BLOCK_ROWS],
            lambda index: f"{path}, row {index + 1}",
        )
    content, warnings = _as_utf8(content, path)
    # Bytes split only at CR and LF. Text would also split at U+2028, which passages contain.
    lines = content.removeprefix(b"\xef\xbb\xbf").splitlines()
    del content
    numbers = [number for number, line in enumerate(lines) if line and not line.isspace()]

    def where(index: int) -> str:
        return f"{path}, line {numbers[index] + 1}"

    if path.suffix == ".jsonl":
        counts = [_count(lines[number], layout) for number in numbers]
        return Rows(
            sha256, counts, lambda i: parse_json(lines[numbers[i]], where(i)), where, warnings
        )

    # The official TSVs have no quoting, and a CSV reader would merge rows at stray quotes.
    header = layout.columns if split != "test" else ()
    if numbers and not header:
        header = tuple(name.strip().lower() for name in lines[numbers.pop(0)].decode().split("\t"))

    def read(index: int) -> Row:
        cells = lines[numbers[index]].decode().split("\t")
        if len(cells) != len(header):
            raise ValueError(f"{len(cells)} columns where {len(header)} are expected")
        return dict(zip(header, cells, strict=True))

    return Rows(sha256, [1] * len(numbers), read, where, warnings)


def table_rows(path: Path) -> Rows:
    """The rows of a table in any format that a user's own task may have."""
    from promptbench_sg.tasks.own.formats.files import read_data_file
    from promptbench_sg.tasks.own.table import Hints

    table = read_data_file(path, Hints(frozenset({"id", "idx", "label"})))
    rows = table.rows
    return Rows(
        table.sha256,
        [1] * len(rows),
        lambda index: {name: cell for name, cell in rows[index].cells.items() if cell != ""},
        lambda index: f"{rows[index].source} {rows[index].number}",
        table.warnings,
    )


def _as_utf8(content: bytes, path: Path) -> tuple[bytes, tuple[str, ...]]:
    decoded = decode_text(content, path)
    return content if decoded.encoding == "utf_8" else decoded.text.encode(), decoded.warnings


def _count(line: bytes, layout: Layout) -> int:
    if not layout.nested_key or b'"%s":' % layout.nested_key not in line:
        return 1
    # A quote inside a JSON string is escaped, so these bytes can only be a key.
    return max(line.count(b'"%s":' % layout.item_key) - layout.other_uses, 0)


class LazyExamples(Sequence[Example]):
    def __init__(self, rows: Rows, convert: Callable[[Row, int], list[Example]]) -> None:
        self._rows = rows
        self._convert = convert
        self._starts = list(accumulate(rows.counts, initial=0))
        self._parsed: dict[int, list[Example]] = {}

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[Example]:
        return chain.from_iterable(map(self._parse, range(len(self._rows.counts))))

    @overload
    def __getitem__(self, index: int) -> Example: ...
    @overload
    def __getitem__(self, index: slice) -> list[Example]: ...
    def __getitem__(self, index: int | slice) -> Example | list[Example]:
        position = range(len(self))[index]
        if isinstance(position, range):
            return [self[each] for each in position]
        row = bisect_right(self._starts, position) - 1
        if row not in self._parsed:
            self._parsed[row] = self._parse(row)
        return self._parsed[row][position - self._starts[row]]

    def _parse(self, index: int) -> list[Example]:
        try:
            examples = self._convert(self._rows.read(index), index)
            if len(examples) == self._rows.counts[index]:
                return examples
            problem = f"{len(examples)} items where {self._rows.counts[index]} are expected"
        except KeyError as error:
            problem = f"the field {error} is missing"
        except ValueError as error:
            problem = str(error)
        except (TypeError, AttributeError, IndexError, OverflowError):
            problem = "the row does not have this task's structure"
        raise InputError(f"{self._rows.where(index)}: {problem}.")
