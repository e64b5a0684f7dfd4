"""JSON and JSON Lines. People mix up the suffixes, so the content decides which it is."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.files import MEGABYTE
from promptbench_sg.tasks.own.formats.json_shapes import from_document, from_nested, from_rows
from promptbench_sg.tasks.own.formats.nested_rows import steps_down
from promptbench_sg.tasks.own.formats.text import Text
from promptbench_sg.tasks.own.limits import MAX_FILE_BYTES, MAX_NESTING
from promptbench_sg.tasks.own.table import Hints, Table, quote

_VISIBLE = re.compile(r"[^\s\ufeff]")
_BRACE_OR_STRING = re.compile(r'[{}]|("(?:[^"\\]|\\.)*+")(\s*+:)?')


class _RepeatedKeyError(Exception):
    pass


def read_json(text: Text, path: Path, hints: Hints) -> Iterator[Table]:
    """JSON Lines come a block at a time. Any other JSON can only be read whole."""
    if not (hints.to_label and _has_a_value_a_line(text.start)):
        yield _read_whole(_joined(text, path), path, hints)
        return
    lines = 0
    for block in text.blocks():
        values = list(json_values(block, path, lines))
        yield (table := _from_values(values[:2], values[2:], path, hints))
        if not (lines or hints.columns) and isinstance(values[0][1], list) and table.rows:
            hints = replace(hints, columns=tuple(table.rows[0].given or ()))
        lines += block.count("\n")


def _has_a_value_a_line(start: str) -> bool:
    try:
        return len(list(map(json.loads, start.lstrip().split("\n", 2)[:2]))) == 2
    except (ValueError, RecursionError):
        return False


def _joined(text: Text, path: Path) -> str:
    blocks, size = [], 0
    for block in text.blocks():
        blocks.append(block)
        if (size := size + len(block)) > MAX_FILE_BYTES:
            raise InputError(
                f"{path} is larger than the limit of {MAX_FILE_BYTES // MEGABYTE} MB. Save it as "
                "JSON Lines."
            )
    return "".join(blocks)


def _read_whole(text: str, path: Path, hints: Hints) -> Table:
    values = json_values(text, path)
    start = list(islice(values, 2))
    if len(start) == 1:
        document = start[0][1]
        may_be_one_row = path.suffix.lower() in (".jsonl", ".ndjson") and not hints.rows
        if isinstance(document, list) or (isinstance(document, dict) and not may_be_one_row):
            return from_document(document, hints, path)
    return _from_values(start, values, path, hints)


def _from_values(
    start: Sequence[tuple[int, Any]], values: Iterable[tuple[int, Any]], path: Path, hints: Hints
) -> Table:
    """The first two values, and the others."""
    if steps := steps_down([value for _, value in start], hints.rows, hints):
        return from_nested([value for _, value in chain(start, values)], steps, hints, path)
    return from_rows(chain(start, values), hints, f"{path}, line")


def json_values(text: str, path: Path, lines_before: int = 0) -> Iterator[tuple[int, Any]]:
    """Each top-level value, with the line on which it starts."""
    decoder = json.JSONDecoder(object_pairs_hook=_object)
    line, start, end = lines_before + 1, 0, 0
    while found := _VISIBLE.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            at = lines_before + error.lineno
            begun = f", in the value that starts on line {line}" if at > line else ""
            raise InputError(
                f"{path}, line {at}, column {error.colno}: not valid JSON{begun}: "
                f"{error.msg.removesuffix(' at')}."
            ) from None
        except _RepeatedKeyError:
            key, position = _find_repeated_key(text, start)
            line += text.count("\n", start, position)
            raise InputError(
                f"{path}, line {line}: the key {quote(key)} appears twice. Remove one."
            ) from None
        except ValueError:
            raise InputError(f"{path}, line {line}: a number is too long. Quote it.") from None
        except RecursionError:
            raise InputError(
                f"{path}, line {line}: nested deeper than the limit of {MAX_NESTING} levels."
            ) from None
        yield line, value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        raise _RepeatedKeyError
    return result


def _find_repeated_key(text: str, start: int) -> tuple[str, int]:
    """The decoder does not say where it was, so go over the same text again."""
    open_objects: list[set[str]] = []
    for token in _BRACE_OR_STRING.finditer(text, start):
        if token[0] == "{":
            open_objects.append(set())
        elif token[0] == "}":
            open_objects.pop()
        elif token[2]:
            key = json.loads(token[1])
            if key in open_objects[-1]:
                return key, token.start()
            open_objects[-1].add(key)
    return "", start
