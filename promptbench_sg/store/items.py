"""A run's `items.jsonl`, `prompts.jsonl` and `fields.jsonl`."""

import io
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import Any, Protocol, overload

import msgspec

from promptbench_sg.core.cell import Cell
from promptbench_sg.core.collector import collector_paused
from promptbench_sg.core.errors import InputError
from promptbench_sg.core.files import MEGABYTE, parse_json, read_bytes
from promptbench_sg.core.frozen import checked
from promptbench_sg.core.messages import Form, Prefix, Question
from promptbench_sg.core.record import Record
from promptbench_sg.core.task import Task
from promptbench_sg.store.migrations.runs import with_confidence

ITEMS, PROMPTS, FIELDS = "items.jsonl", "prompts.jsonl", "fields.jsonl"
MAX_FILE_BYTES = 8192 * MEGABYTE
_CHOICES_AS = "choices_as"
_LONG_CHOICES = 1000  # characters
_ALWAYS = ("id", "gold", "prediction", "status")
_PROMPT_PARTS = ("prefix", "question")
_STORED_APART = (*_PROMPT_PARTS, "fields")
_WHEN_SET = tuple(name for name in Record.__struct_fields__ if name not in _STORED_APART)
_values_of = attrgetter(*_WHEN_SET)


class Answered(Protocol):
    """One cell's records on one task."""

    @property
    def cell(self) -> Cell: ...
    @property
    def task(self) -> Task: ...
    @property
    def records(self) -> Sequence[Record]: ...


def item_row(result: Answered, record: Record) -> dict[str, Any]:
    """A record's row, as it is read back from its line."""
    row = _row(_start_of_rows(result), record)
    return {name: list(value) if type(value) is tuple else value for name, value in row.items()}


def item_lines(results: Sequence[Answered], prompts: "PromptLines") -> Iterator[dict[str, Any]]:
    for result in results:
        start = _start_of_rows(result)
        for record in result.records:
            row = _row(start, record)
            if record.prefix and record.question:
                row["prefix"] = prompts.number_of_prefix(record.prefix)
                row["question"] = prompts.number_of_question(record.question)
            yield row


def _start_of_rows(result: Answered) -> dict[str, Any]:
    cell = result.cell
    always = dict.fromkeys((*_ALWAYS, "logprobs" if cell.scoring == "logit" else "reply"))
    return {"cell": cell.id, "model": cell.model, "task": result.task.name, **always}


def _row(start: dict[str, Any], record: Record) -> dict[str, Any]:
    row = start.copy()
    row["gold"], row["prediction"] = record.gold, record.prediction  # even an empty set of labels
    for name, value in zip(_WHEN_SET, _values_of(record), strict=False):
        if value is not None and value != ():
            row[name] = value
    return row


def field_lines(results: Sequence[Answered]) -> Iterator[dict[str, Any]]:
    """Each item's fields, once however many cells have the item."""
    seen = set()
    for result in results:
        task = result.task.name
        for record in result.records:
            if record.fields is not None and (key := (task, record.id)) not in seen:
                seen.add(key)
                yield {"task": task, "id": record.id, "fields": dict(record.fields)}


class _FieldsLine(msgspec.Struct):
    task: str
    id: str
    fields: dict[str, Any]


class PromptLines:
    """Shots, prefixes and questions, each written once and referred to by line number."""

    def __init__(self) -> None:
        self.lines: list[dict[str, Any]] = []
        self.shares_choices = False
        """Whether some question has its choices from another line."""
        self._numbers: dict[object, int] = {}
        self._first_with: dict[object, int] = {}

    def number_of_prefix(self, prefix: Prefix) -> int:
        if prefix not in self._numbers:
            line = {name: getattr(prefix, name) for name in ("form", "instruction", "separator")}
            shots = [self._add(shot, {"shot": shot}) for shot in prefix.shots]
            self._add(prefix, {**line, "shot_separator": prefix.shot_separator, "shots": shots})
        return self._numbers[prefix]

    def number_of_question(self, question: Question) -> int:
        if (key := id(question)) not in self._numbers:
            line: dict[str, Any] = {"choices": question.choices, "aliases": question.aliases}
            if (first := self._first_with_choices_of(question)) is not None:
                line, self.shares_choices = {_CHOICES_AS: first}, True
            self._add(key, {"text": question.text, **line})
        return self._numbers[key]

    def _first_with_choices_of(self, question: Question) -> int | None:
        """The line of an earlier question with the same choices, if those are long."""
        objects = id(question.choices), id(question.aliases)
        if objects in self._first_with:
            return self._first_with[objects]
        choices = question.choices
        if len("".join([*choices, *choices.values()])) < _LONG_CHOICES:
            return None
        pairs = tuple(choices.items()), tuple(question.aliases.items())
        first = self._first_with[objects] = self._first_with.setdefault(pairs, len(self.lines))
        return first if first < len(self.lines) else None

    def _add(self, key: object, line: dict[str, Any]) -> int:
        if key not in self._numbers:
            self._numbers[key] = len(self.lines)
            self.lines.append(line)
        return self._numbers[key]


class _SharingLine(msgspec.Struct):
    text: str
    choices_as: int


class _PrefixLine(msgspec.Struct):
    form: Form
    instruction: str
    separator: str
    shot_separator: str
    shots: list[int]


def _stored_field(field: Any) -> tuple[Any, ...]:
    kind = int | None if field.name in _PROMPT_PARTS else field.type
    return (field.name, kind) if field.required else (field.name, kind, field.default)


# A record under its cell and task, with line numbers for the parts of its prompt.
_ItemLine: Any = msgspec.defstruct(
    "Item", [("cell", str), ("task", str), *map(_stored_field, msgspec.structs.fields(Record))]
)


def read_part(path: Path) -> bytes:
    """One of a run's files. A device would never end, and a pipe might never begin."""
    if path.exists() and not path.is_file():
        raise InputError(f"The run folder {path.parent} is damaged: {path.name} is not a file.")
    return read_bytes(path, MAX_FILE_BYTES)


class StoredItems:
    """Decoded on first use. The bytes are read at once, since the folder may then be replaced."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files = {name: read_part(folder / name) for name in (PROMPTS, ITEMS)}
        has_fields = (folder / FIELDS).exists()
        self._files[FIELDS] = read_part(folder / FIELDS) if has_fields else b""

    def of(self, cell_id: str, task: str, count: int) -> Sequence[Record]:
        return _LazyRecords(self, (cell_id, task), count)

    def check_count(self, name: str, count: int) -> None:
        content = self._files[name]
        if (found := content.count(b"\n") + (content[-1:] not in b"\n")) != count:
            raise self.damage(f"{name} has {found} of its {count} items")

    def damage(self, problem: str) -> InputError:
        return InputError(f"The run folder {self._folder} is damaged: {problem}.")

    @cached_property
    def decoded(self) -> Mapping[tuple[str, str], list[Record]]:
        shots: dict[int, tuple[str, str]] = {}
        prefixes: dict[int | None, Prefix | None] = {None: None}
        questions: dict[int | None, Question | None] = {None: None}
        records = defaultdict(list)
        try:
            with collector_paused():
                for number, (line, where) in enumerate(self._lines(PROMPTS)):
                    if "shot" in checked(line, dict, where):
                        shots[number] = checked(line["shot"], tuple[str, str], where)
                    elif "shots" in line:
                        parts = msgspec.structs.asdict(checked(line, _PrefixLine, where))
                        parts["shots"] = tuple(shots[each] for each in parts["shots"])
                        prefixes[number] = Prefix(**parts)
                    elif _CHOICES_AS in line:
                        sharing = checked(line, _SharingLine, where)
                        first = questions[sharing.choices_as]
                        questions[number] = first and replace(first, text=sharing.text)
                    else:
                        questions[number] = checked(line, Question, where)
                lines = (checked(line, _FieldsLine, where) for line, where in self._lines(FIELDS))
                fields_of = {(line.task, line.id): line.fields for line in lines}
                for line, where in self._lines(ITEMS):
                    item = checked(line, _ItemLine, where)
                    item.fields = fields_of.get((item.task, item.id))
                    if fields_of and item.fields is None:
                        raise self.damage(f"{FIELDS} lacks the item {item.id} of {item.task}")
                    item.prefix, item.question = prefixes[item.prefix], questions[item.question]
                    record = Record(*msgspec.structs.astuple(item)[2:])
                    records[item.cell, item.task].append(with_confidence(record))
        except KeyError as error:
            raise self.damage(f"{PROMPTS} lacks the part number {error}") from None
        self._files.clear()
        return records

    def _lines(self, name: str) -> Iterator[tuple[Any, str]]:
        path = str(self._folder / name)
        for number, line in enumerate(io.BytesIO(self._files[name]), 1):
            where = f"{path}, line {number}"
            yield parse_json(line, where), where


class _LazyRecords(Sequence[Record]):
    def __init__(self, stored: StoredItems, key: tuple[str, str], count: int) -> None:
        self._stored, self._key, self._count = stored, key, count

    @cached_property
    def _records(self) -> list[Record]:
        found = self._stored.decoded.get(self._key, [])
        if len(found) != self._count:
            raise self._stored.damage(f"{self._key[1]} has {len(found)} of its {self._count} items")
        return found

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Record]:
        return iter(self._records)

    @overload
    def __getitem__(self, index: int) -> Record: ...
    @overload
    def __getitem__(self, index: slice) -> list[Record]: ...
    def __getitem__(self, index: int | slice) -> Record | list[Record]:
        return self._records[index]
