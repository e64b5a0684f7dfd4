"""A user's own task as plain JSON: the items as they were read, without their files."""

from collections.abc import Collection, Mapping
from dataclasses import MISSING, dataclass, fields, replace
from pathlib import Path
from typing import Any, get_type_hints

import msgspec

from promptbench_sg.core.errors import InputError
from promptbench_sg.core.frozen import checked
from promptbench_sg.core.task import Example, Split, Task

_DESCRIBING = [each for each in fields(Task) if each.name not in ("load", "load_changed")]
_TYPES = get_type_hints(Task)
# With their defaults, since a pack lacks the fields that were added after it was made.
_Description: Any = msgspec.defstruct(
    "Task",
    [
        (
            each.name,
            _TYPES[each.name],
            msgspec.NODEFAULT if each.default is MISSING else each.default,
        )
        for each in _DESCRIBING
    ],
)


@dataclass(frozen=True)
class _PackedSplit:
    examples: list[Example]
    sha256: str
    partial: bool
    shared_with: tuple[str, ...]
    identifiers: tuple[str, ...]


def packed(task: Task, splits: Collection[str], hidden: Collection[str]) -> dict[str, Any]:
    """A task as a pack holds it.

    Of the columns that no prompt shows, it keeps those in `hidden`.
    """
    assert task.load

    def example(each: Example) -> dict[str, Any]:
        kept = {name: value for name, value in (each.hidden or {}).items() if name in hidden}
        values = {field.name: getattr(each, field.name) for field in fields(Example)}
        return values | {"fields": dict(each.fields), "hidden": kept or None}

    def split(found: Split) -> dict[str, Any]:
        values = {field.name: getattr(found, field.name) for field in fields(_PackedSplit)}
        return values | {"examples": list(map(example, found.examples))}

    return {
        "task": {each.name: msgspec.to_builtins(getattr(task, each.name)) for each in _DESCRIBING},
        "splits": {name: split(task.load(name, None)) for name in splits},
    }


def unpacked(stored: Any, where: object) -> Task:
    parts = checked(stored, dict[str, Any], where)
    task = Task(**msgspec.structs.asdict(checked(parts.get("task"), _Description, where)))
    splits: Mapping[str, _PackedSplit] = checked(
        parts.get("splits"), dict[str, _PackedSplit], where
    )
    if task.suite or not all(each.examples for each in splits.values()):
        raise InputError(f"{where} is damaged: {task.name} is no task of a user's own, with items.")

    def load(name: str, data: Path | None) -> Split:
        if name not in splits:
            raise InputError(f"The pack has no {name} split of {task.name}, as its run used none.")
        return Split(**vars(splits[name]))

    return replace(task, load=load)
