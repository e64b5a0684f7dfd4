"""JSON and JSON Lines. People mix up the suffixes, so the content decides which it is."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from promptbench_sg.core.errors import InputError, unknown
from promptbench_sg.core.task import label_key
from promptbench_sg.tasks.own.limits import MAX_NESTING
from promptbench_sg.tasks.own.table import (
    Hints,
    Table,
    from_records,
    listing,
    quote,
)

_VISIBLE = re.compile(r"[^\s\ufeff]")
_BRACE_OR_STRING = re.compile(r'[{}]|("(?:[^"\\]|\\.)*+")(\s*+:)?')


class _RepeatedKeyError(Exception):
    pass


def read_json(text: str, path: Path, hints: Hints) -> Table:
    values = _values(text, path)
    start = list(islice(values, 2))
    if len(start) == 1:
        document = start[0][1]
        if isinstance(document, dict) and (hints.rows or path.suffix.lower() == ".json"):
            document = _rows_inside(document, hints.rows, path)
        if isinstance(document, list):
            return _table(enumerate(document, 1), f"{path}, item")
    return _table(chain(start, values), f"{path}, line")


def _table(values: Iterable[tuple[int, Any]], source: str) -> Table:
    def records() -> Iterator[tuple[int, dict[str, Any]]]:
        for number, value in values:
            if not isinstance(value, dict):
                raise InputError(
                    f'{source} {number}: a row must be an object, like {{"text": "...", '
                    '"label": "..."}.'
                )
            yield number, value

    return from_records(records(), source)


def _rows_inside(document: dict[str, Any], wanted: str, path: Path) -> list[Any]:
    lists = {
        key: value
        for key, value in document.items()
        if isinstance(value, list) and any(isinstance(row, dict) for row in value)
    }
    if wanted:
        lists, known = {k: v for k, v in lists.items() if label_key(k) == label_key(wanted)}, lists
        if not lists:
            raise unknown("list of rows", wanted, known, str(path))
    if not lists:
        raise InputError(f"{path} has no list of rows. Save it as a list of objects, one a row.")
    if len(lists) > 1:
        raise InputError(
            f"{path} has several lists of rows: {listing(lists)}. Name one with `rows` in a "
            "task file."
        )
    return next(iter(lists.values()))


def _values(text: str, path: Path) -> Iterator[tuple[int, Any]]:
    """Each top-level value, with the line on which it starts."""
    decoder = json.JSONDecoder(object_pairs_hook=_object)
    line, start, end = 1, 0, 0
    while found := _VISIBLE.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            begun = f", in the value that starts on line {line}" if error.lineno > line else ""
            raise InputError(
                f"{path}, line {error.lineno}, column {error.colno}: not valid JSON{begun}: "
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
